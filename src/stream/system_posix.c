/* What streams need, on macOS and the BSDs. */
#include "stream/system.h"

#include "base/descriptor.h"
#include "base/pipe_end.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef LOOP_HAVE_KQUEUE
#include "base/kqueue_bsd.h"
#endif

/* On macOS and NetBSD, MSG_DONTWAIT does not keep send from waiting for room, and MSG_NBIO does.
 * macOS has it in its kernel's headers only. */
#if defined __APPLE__ && !defined MSG_NBIO
#define MSG_NBIO 0x20000
#elif !defined MSG_NBIO
#define MSG_NBIO 0
#endif
const int loop__send_without_waiting = MSG_DONTWAIT | MSG_NBIO;

#ifdef __APPLE__
const int loop__receive_close_on_exec = 0;
#else
const int loop__receive_close_on_exec = MSG_CMSG_CLOEXEC;
#endif
const int loop__send_more = 0;

size_t loop__socket_undelivered(int fd) {
    int count = 0;
#if defined SO_NWRITE
    socklen_t size = sizeof count;
    const int result = getsockopt(fd, SOL_SOCKET, SO_NWRITE, &count, &size);
#elif defined FIONWRITE
    const int result = ioctl(fd, FIONWRITE, &count);
#else
    const int result = ioctl(fd, TIOCOUTQ, &count);
#endif
    return result == 0 && count > 0 ? (size_t)count : 0;
}

/* Here /dev/fd opens a duplicate, which shares its flags. */
int loop__reopen_pipe(int fd) {
    (void)fd;
    return -1;
}

/* PIPE_BUF is only 512 bytes here, and only a kqueue says how much more room there is. */
static ssize_t measure_room(int fd) {
    ssize_t room = PIPE_BUF;
#ifdef LOOP_HAVE_KQUEUE
    /* On FreeBSD and NetBSD, a blocking write of 8 KB or more waits until it has been read. */
    enum { MOST = 8191 };
    const int queue = loop__open_queue();
    if (queue < 0) return room;
    struct kevent event;
    EV_SET(&event, (uintptr_t)fd, EVFILT_WRITE, EV_ADD, 0, 0, NULL);
    if (kevent(queue, &event, 1, &event, 1, &(struct timespec){0}) == 1 &&
        !(event.flags & EV_ERROR) && event.data > room) {
        room = event.data < MOST ? (ssize_t)event.data : MOST;
    }
    close(queue);
#else
    (void)fd;
#endif
    return room;
}

/* A pipe that is known to be broken is not written. Another writer may clear F_SETNOSIGPIPE. */
ssize_t loop__pipe_room(int fd, size_t wanted) {
    struct pollfd polled = {.fd = fd, .events = POLLOUT};
    if (poll(&polled, 1, 0) <= 0) return loop__pipe_has_ended(fd, POLLOUT) ? -EPIPE : -EAGAIN;
    if (polled.revents & (POLLHUP | POLLERR)) return -EPIPE;
    return wanted > PIPE_BUF ? measure_room(fd) : PIPE_BUF;
}

/* FreeBSD, OpenBSD and DragonFly have such pipes. */
bool loop__is_idle_two_way_pipe(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink == 0 && status.st_size == 0;
}

ssize_t loop__write_quietly(int fd, const struct iovec *pieces, int count) {
    (void)fd;
    (void)pieces;
    (void)count;
    errno = ENOTSUP;
    return -1;
}

int loop__open_socket_pair(int fds[2]) {
    return socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0 ? -errno : loop__flag_pair(fds);
}
