/* A simulated kqueue(2) for Linux, written from the FreeBSD and macOS manuals. Where they differ,
 * it refuses what either refuses. It declares only what it simulates, so that code which needs
 * more does not compile. */
#ifndef SIMULATED_SYS_EVENT_H
#define SIMULATED_SYS_EVENT_H

#include <stdint.h>
#include <time.h>

struct kevent {
    uintptr_t ident;
    short filter;
    unsigned short flags;
    unsigned fflags;
    int64_t data;
    void *udata;
};

#define EV_SET(event, ident, filter, flags, fflags, data, udata) \
    (*(event) = (struct kevent){(ident), (filter), (flags), (fflags), (data), (udata)})

#define EVFILT_READ (-1)
#define EVFILT_WRITE (-2) /* `data` has the free space only for a pipe */
#define EVFILT_VNODE (-4)
#define EVFILT_PROC (-5) /* its events do not give the exit status in `data` */
#define EVFILT_TIMER (-7)

#define EV_ADD 0x0001
#define EV_DELETE 0x0002
#define EV_ONESHOT 0x0010
#define EV_CLEAR 0x0020 /* refused for EVFILT_READ and EVFILT_WRITE */
#define EV_RECEIPT 0x0040
#define EV_ERROR 0x4000
#define EV_EOF 0x8000

#define NOTE_NSECONDS 0x0008

#define NOTE_DELETE 0x0001
#define NOTE_WRITE 0x0002
#define NOTE_EXTEND 0x0004
#define NOTE_ATTRIB 0x0008
#define NOTE_LINK 0x0010
#define NOTE_RENAME 0x0020
#define NOTE_REVOKE 0x0040 /* never fires */

#define NOTE_EXIT 0x80000000

int kqueue(void);
int kevent(int queue, const struct kevent *changes, int change_count, struct kevent *events,
           int event_count, const struct timespec *timeout);

#endif
