/* The portable way to end a wait: a pipe whose reading end is in the backend's set. */
#ifndef LOOP_WAKE_PIPE_H
#define LOOP_WAKE_PIPE_H

/* Open it with loop__open_pipe. Both ends are -1 while it is closed. */
struct loop__wake_pipe {
    int fds[2];
};

/* Makes the reading end readable. Safe on any thread and in a signal handler. */
int loop__wake_pipe_fill(const struct loop__wake_pipe *wake);

void loop__wake_pipe_drain(const struct loop__wake_pipe *wake);
void loop__wake_pipe_close(struct loop__wake_pipe *wake);

/* Writes a wake-up to any non-blocking descriptor. One that is full is awake already. */
int loop__write_wake(int fd);

#endif
