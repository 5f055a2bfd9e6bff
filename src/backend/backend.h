/* What the core needs from the kernel. A backend keeps no watchers and runs no callbacks. */
#ifndef LOOP_BACKEND_H
#define LOOP_BACKEND_H

#include "base/memory.h"

struct loop__backend;

/* One descriptor's place in the kernel's set. The masks hold the bits that a watcher can ask for.
 */
struct loop__interest {
    int fd;
    uint32_t generation; /* comes back with each of its events */
    unsigned before;     /* what was last set; the descriptor may have been closed since */
    unsigned after;      /* 0 takes it out of the set */
};

/* Takes one event. A descriptor may be reported more than once in a wait. */
typedef void loop__event_fn(void *context, int fd, uint32_t generation, unsigned events);

/* Each call that can fail returns -errno, and then has changed nothing. */
struct loop__backend_ops {
    const char *name;
    size_t size; /* of the struct that begins with a loop__backend; it starts zeroed */

    /* The event bits that it can wait for, besides LOOP_READ and LOOP_WRITE. */
    unsigned rare_events;

    /* How much the kernel usually adds to a short timeout. */
    loop_ns slack;

    int (*open)(struct loop__backend *backend);

    /* `inherited` says that this is a forked child, which must leave the parent's set alone. */
    void (*close)(struct loop__backend *backend, bool inherited);

    /* Tells the kernel even if the masks are equal, since the number may name a new file. Returns
     * -EPERM for a file that cannot be waited for and so is always ready. Taking a descriptor
     * out always succeeds, even if the backend has since been given that number for its own use. */
    int (*set)(struct loop__backend *backend, struct loop__interest interest);

    /* Empties the set of descriptors, including any that were closed while a duplicate stayed
     * open. It is NULL where closing a descriptor always takes it out. */
    int (*clear)(struct loop__backend *backend);

    /* Waits until something is ready or the timeout has passed, and reports every descriptor that
     * is ready. It needs no memory. Returns 0 if the time ran out, 1 if a descriptor or a wake-up
     * ended the wait, and -EINTR if a signal did. */
    int (*wait)(struct loop__backend *backend, loop_ns timeout, loop__event_fn *report,
                void *context);

    /* Makes `wake` usable. Later calls do nothing. */
    int (*open_wake)(struct loop__backend *backend);

    /* Ends the current or the next wait. Safe on any thread and in a signal handler. */
    int (*wake)(struct loop__backend *backend);

    /* Returns the descriptor for a host to wait on, the same each time. NULL if there is none. */
    int (*open_host)(struct loop__backend *backend);

    /* Makes the host's descriptor readable no sooner than delay from now, or for LOOP_FOREVER not
     * at all. It replaces the earlier setting, even one that has expired. */
    int (*arm_host)(struct loop__backend *backend, loop_ns delay);
};

struct loop__backend {
    const struct loop__backend_ops *ops;
    const struct loop__allocator *allocator;
};

extern const struct loop__backend_ops loop__epoll, loop__kqueue, loop__poll;

/* Opens the backend of that name, or the system's best for NULL. */
int loop__backend_open(struct loop__backend **opened, const char *name,
                       const struct loop__allocator *allocator);
void loop__backend_close(struct loop__backend *backend, bool inherited);

#endif
