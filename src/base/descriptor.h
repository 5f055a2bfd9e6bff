/* Descriptors that the library opens for itself: close-on-exec, and above 2. */
#ifndef LOOP_DESCRIPTOR_H
#define LOOP_DESCRIPTOR_H

/* Returns a duplicate of fd, or -errno. */
int loop__duplicate(int fd);

/* Takes the result of a call that opens a descriptor. Returns -errno if that call failed, and
 * otherwise the descriptor, moved if it took the number of a closed standard stream. If it cannot
 * be moved, it is closed. */
int loop__own_descriptor(int fd);

/* The same, for both ends of a new pipe or socket pair. On failure neither stays open. */
int loop__own_pair(int fds[2]);

/* The same, and makes them close-on-exec and non-blocking, where the call that made them cannot. */
int loop__flag_pair(int fds[2]);

/* Opens a non-blocking pipe. */
int loop__open_pipe(int fds[2]);

/* Closes *fd if it is open, and sets it to -1. */
void loop__close_descriptor(int *fd);

#endif
