/* A kqueue of the library's own: close-on-exec, and above 2. */
#ifndef LOOP_KQUEUE_BSD_H
#define LOOP_KQUEUE_BSD_H

#include "base/descriptor.h"

#include <fcntl.h>
#include <sys/event.h>

/* The type of the lengths that kevent takes. */
#ifdef __NetBSD__
typedef size_t loop__kevent_count;
#else
typedef int loop__kevent_count;
#endif

/* No fork inherits a queue, so setting the flag late cannot leak it to another thread's child. */
static inline int loop__open_queue(void) {
    const int queue = loop__own_descriptor(kqueue());
    if (queue >= 0) fcntl(queue, F_SETFD, FD_CLOEXEC);
    return queue;
}

#endif
