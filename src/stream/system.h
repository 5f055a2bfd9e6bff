/* The system calls that streams need and that differ between Linux and other systems. */
#ifndef LOOP_STREAM_SYSTEM_H
#define LOOP_STREAM_SYSTEM_H

#include <stdbool.h>
#include <sys/uio.h>

/* Returns how much a socket has been given that its peer has not acknowledged or read. Returns 0
 * where the system does not say. */
size_t loop__socket_undelivered(int fd);

/* Opens a pipe's writing end again, non-blocking and with flags of its own, or returns -1. */
int loop__reopen_pipe(int fd);

/* For a pipe that may be in blocking mode. Returns how many bytes one write is sure to put in it
 * without waiting, which is at least PIPE_BUF, or -EAGAIN, or -EPIPE. `wanted` is a hint. */
ssize_t loop__pipe_room(int fd, size_t wanted);

/* Whether fd, which is open for both directions, is a pipe that has a peer and no unread input. A
 * named FIFO that is open in that way is its own peer. */
bool loop__is_idle_two_way_pipe(int fd);

/* Like writev, without raising SIGPIPE. Fails with ENOTSUP where the system cannot do that. */
ssize_t loop__write_quietly(int fd, const struct iovec *pieces, int count);

/* Opens a pair of Unix stream sockets: non-blocking, close-on-exec and above 2. */
int loop__open_socket_pair(int fds[2]);

/* MSG_CMSG_CLOEXEC, or 0 where there is none. */
extern const int loop__receive_close_on_exec;

/* MSG_MORE, or 0 where there is none. */
extern const int loop__send_more;

/* The flags that keep send from waiting, even on a socket that is in blocking mode. */
extern const int loop__send_without_waiting;

#endif
