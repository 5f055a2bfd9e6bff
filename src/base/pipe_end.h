/* Finds that the other end of a pipe has closed, on the systems that do not always report it.
 *
 * On macOS, only select sees that a named FIFO has lost its last writer or its last reader. On
 * NetBSD, kqueue does not wake the writer of a full pipe when the reader leaves. */
#ifndef LOOP_PIPE_END_H
#define LOOP_PIPE_END_H

#include <stdbool.h>

#if defined __APPLE__ || defined __NetBSD__ || defined LOOP_SIMULATED_KQUEUE
#define LOOP__PIPES_END_SILENTLY

#include <poll.h>
#include <stddef.h>
#include <sys/select.h>

/* With _DARWIN_C_SOURCE, select takes sets of any size. */
static inline bool loop__is_selected(int fd, short event) {
    enum { SETS = 10 };
    if (fd >= SETS * FD_SETSIZE) return false;
    fd_set sets[SETS] = {0};
    FD_SET(fd % FD_SETSIZE, &sets[fd / FD_SETSIZE]);
    struct timeval no_wait = {0};
    return select(fd + 1, event == POLLIN ? sets : NULL, event == POLLOUT ? sets : NULL, NULL,
                  &no_wait) > 0;
}

/* `event` is POLLIN for a pipe that is read, and POLLOUT for one that is written. Data or room may
 * come and go between two calls, so select has to disagree with poll both before and after it. */
static inline bool loop__pipe_has_ended(int fd, short event) {
    if (!loop__is_selected(fd, event)) return false;
    struct pollfd polled = {.fd = fd, .events = event};
    if (poll(&polled, 1, 0) == 0) return loop__is_selected(fd, event);
    return polled.revents & (POLLHUP | POLLERR);
}

#else

static inline bool loop__pipe_has_ended(int fd, short event) {
    (void)fd;
    (void)event;
    return false;
}

#endif
#endif
