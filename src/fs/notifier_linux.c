/* File events from inotify. All the marks on one file share its watch descriptor. */
#include "base/compiler.h"
#include "base/descriptor.h"
#include "fs/notifier.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    ARRIVALS = IN_CREATE | IN_MOVED_TO,
    DEPARTURES = IN_DELETE | IN_MOVED_FROM,
    CHANGES = IN_MODIFY | IN_ATTRIB,
};

/* ---- Subscribers: the marks that want the same events form a ring, with one in the table ---- */

/* A key is a watch descriptor with either one of these or the hash of an entry's name. A parent's
 * mark is in two rings, so that an event for one name skips the marks for other names. */
enum { FOR_TARGETS, FOR_WAYPOINTS };

/* Which of its two subscriptions a mark uses for each kind of key. */
enum index { BY_DESCRIPTOR, BY_ENTRY };

static uint64_t key_of(int descriptor, uint32_t kind) {
    return (uint64_t)kind << 32 | (uint32_t)descriptor;
}

static uint64_t key_of_entry(int descriptor, const char *name) {
    const uint32_t hash = (uint32_t)loop__hash_bytes(0, name, strlen(name));
    return key_of(descriptor, hash > FOR_WAYPOINTS ? hash : FOR_WAYPOINTS + 1);
}

static struct loop__subscription *first_of(const struct loop__notifier *notifier, uint64_t key) {
    return (struct loop__subscription *)loop__table_find(&notifier->table, key);
}

static struct loop__subscription *next_to(const struct loop__subscription *subscription) {
    return LOOP__CONTAINER_OF(subscription->ring.next, struct loop__subscription, ring);
}

static void join(struct loop__notifier *notifier, struct loop__subscription *subscription,
                 uint64_t key) {
    struct loop__subscription *first = first_of(notifier, key);
    subscription->entry.key = key;
    if (first) {
        loop__list_append(&first->ring, &subscription->ring);
    } else {
        loop__list_init(&subscription->ring);
        loop__table_add(&notifier->table, notifier->allocator, &subscription->entry);
    }
}

static void leave(struct loop__notifier *notifier, const struct loop__subscription *subscription) {
    if (first_of(notifier, subscription->entry.key) == subscription) {
        loop__table_remove(&notifier->table, &subscription->entry);
        struct loop__subscription *next = next_to(subscription);
        if (next != subscription)
            loop__table_add(&notifier->table, notifier->allocator, &next->entry);
    }
    loop__list_cut(&subscription->ring);
}

/* ---- Marks ---- */

int loop__notifier_open(void) {
    return loop__own_descriptor(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
}

void loop__notifier_close(struct loop__notifier *notifier, bool inherited) {
    (void)inherited;
    loop__close_descriptor(&notifier->fd);
}

static uint32_t mask_of(enum loop__mark_role role) {
    uint32_t mask = IN_MASK_ADD | IN_DELETE_SELF | IN_MOVE_SELF | IN_EXCL_UNLINK;
    if (role != LOOP__ON_ANCESTOR) mask |= ARRIVALS | DEPARTURES;
    if (role != LOOP__ON_ANCESTOR && role != LOOP__ON_PARENT) mask |= CHANGES;
    return role == LOOP__ON_TARGET ? mask : mask | IN_ONLYDIR | IN_DONT_FOLLOW;
}

int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path) {
    const int descriptor = inotify_add_watch(notifier->fd, path, mask_of(mark->role));
    if (descriptor < 0) return -errno;
    if (mark->placed && mark->descriptor == descriptor) return 0;

    loop__mark_remove(notifier, mark);
    mark->placed = true;
    mark->descriptor = descriptor;
    join(notifier, &mark->subscriptions[BY_DESCRIPTOR],
         key_of(descriptor, loop__is_waypoint(mark) ? FOR_WAYPOINTS : FOR_TARGETS));
    if (mark->entry)
        join(notifier, &mark->subscriptions[BY_ENTRY], key_of_entry(descriptor, mark->entry));
    return 1;
}

void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark) {
    if (!mark->placed) return;
    mark->placed = false;
    const bool was_alone = loop__list_empty(&mark->subscriptions[BY_DESCRIPTOR].ring);
    leave(notifier, &mark->subscriptions[BY_DESCRIPTOR]);
    if (mark->entry) leave(notifier, &mark->subscriptions[BY_ENTRY]);

    const uint64_t others =
        key_of(mark->descriptor, loop__is_waypoint(mark) ? FOR_TARGETS : FOR_WAYPOINTS);
    if (was_alone && notifier->fd >= 0 && !first_of(notifier, others)) {
        inotify_rm_watch(notifier->fd, mark->descriptor);
    }
}

/* ---- Events ---- */

static int change_of(uint32_t mask) {
    if (mask & ARRIVALS) return LOOP_PATH_CREATED;
    if (mask & DEPARTURES) return LOOP_PATH_REMOVED;
    return mask & CHANGES ? LOOP_PATH_CHANGED : LOOP__PATH_INVALIDATED;
}

static void report(struct loop__notifier *notifier, uint64_t key, enum index index,
                   struct loop__path_event event) {
    struct loop__subscription *first = first_of(notifier, key);
    for (struct loop__subscription *next = first; next;) {
        notifier->report(notifier,
                         LOOP__CONTAINER_OF(next - index, struct loop__mark, subscriptions), event);
        next = next_to(next) == first ? NULL : next_to(next);
    }
}

static void dispatch(struct loop__notifier *notifier, const struct inotify_event *raw) {
    struct loop__path_event event = {change_of(raw->mask), raw->len ? raw->name : NULL,
                                     raw->mask & IN_ISDIR};
    if (event.change != LOOP_PATH_CHANGED && event.name) {
        report(notifier, key_of_entry(raw->wd, event.name), BY_ENTRY, event);
    } else if (event.change != LOOP_PATH_CHANGED) {
        report(notifier, key_of(raw->wd, FOR_WAYPOINTS), BY_DESCRIPTOR, event);
    }
    report(notifier, key_of(raw->wd, FOR_TARGETS), BY_DESCRIPTOR, event);

    /* Losing a name shows first as a change of the count of links. */
    if (raw->mask & IN_ATTRIB && !event.name) {
        event.change = LOOP__PATH_INVALIDATED;
        report(notifier, key_of(raw->wd, FOR_TARGETS), BY_DESCRIPTOR, event);
    }
}

void loop__notifier_read(struct loop__notifier *notifier) {
    const ssize_t size = read(notifier->fd, notifier->events, sizeof notifier->events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(notifier->events + at);
        at += (ssize_t)(sizeof *event + event->len);
        if (event->mask & IN_Q_OVERFLOW) {
            notifier->report(notifier, NULL, (struct loop__path_event){.change = LOOP_PATH_RESCAN});
        } else {
            dispatch(notifier, event);
        }
    }
}
