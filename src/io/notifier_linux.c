/* File news from inotify. Marks on one file share its watch descriptor, which is their number. */
#include "base/compiler.h"
#include "base/descriptor.h"
#include "io/notifier.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    ARRIVALS = IN_CREATE | IN_MOVED_TO,
    DEPARTURES = IN_DELETE | IN_MOVED_FROM,
    CHANGES = IN_MODIFY | IN_ATTRIB,
};

/* ---- Audiences: the marks that want the same news are a ring, whose first is in the table ---- */

/* A key is a number and one of these, or else a number and the hash of an entry's name. A mark that
 * has an entry is in two audiences, so that news of one name does not visit those for the rest. */
enum { WITHOUT_ENTRY, WITH_ENTRY };

/* Which of its seats a mark uses for each. */
enum seat { BY_NUMBER, BY_ENTRY };

static uint64_t key_of(int number, uint32_t kind) {
    return (uint64_t)kind << 32 | (uint32_t)number;
}

static uint64_t key_of_entry(int number, struct loop__entry_name entry) {
    uint32_t hash = 0;
    for (size_t i = 0; i < entry.length; i++) hash = hash * 131 + (unsigned char)entry.text[i];
    return key_of(number, hash > WITH_ENTRY ? hash : WITH_ENTRY + 1);
}

static struct loop__seat *first_of(const struct loop__notifier *notifier, uint64_t key) {
    return (struct loop__seat *)loop__table_find(&notifier->audiences, key);
}

static struct loop__seat *next_to(const struct loop__seat *seat) {
    return LOOP__OWNER(seat->ring.next, struct loop__seat, ring);
}

static void join(struct loop__notifier *notifier, struct loop__seat *seat, uint64_t key) {
    struct loop__seat *first = first_of(notifier, key);
    seat->entry.key = key;
    if (first) {
        loop__list_append(&first->ring, &seat->ring);
    } else {
        loop__list_init(&seat->ring);
        loop__table_add(&notifier->audiences, notifier->allocator, &seat->entry);
    }
}

static void leave(struct loop__notifier *notifier, const struct loop__seat *seat) {
    if (first_of(notifier, seat->entry.key) == seat) {
        loop__table_remove(&notifier->audiences, &seat->entry);
        struct loop__seat *next = next_to(seat);
        if (next != seat) loop__table_add(&notifier->audiences, notifier->allocator, &next->entry);
    }
    loop__list_cut(&seat->ring);
}

/* ---- Marks ---- */

int loop__notifier_open(struct loop__notifier *notifier) {
    const int fd = loop__own_descriptor(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (fd >= 0) notifier->fd = fd;
    return fd < 0 ? fd : 0;
}

void loop__notifier_close(struct loop__notifier *notifier, bool inherited) {
    (void)inherited;
    loop__close_descriptor(&notifier->fd);
}

int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path,
                     struct loop__entry_name entry) {
    const uint32_t events = ARRIVALS | DEPARTURES | IN_DELETE_SELF | IN_MOVE_SELF | IN_EXCL_UNLINK;
    const int number = inotify_add_watch(
        notifier->fd, path, IN_MASK_ADD | events | (entry.text ? IN_ONLYDIR : CHANGES));
    if (number < 0) return -errno;

    const bool moves = !mark->placed || mark->number != number;
    if (moves) {
        loop__mark_remove(notifier, mark);
        join(notifier, &mark->seats[BY_NUMBER],
             key_of(number, entry.text ? WITH_ENTRY : WITHOUT_ENTRY));
    } else if (entry.text) {
        leave(notifier, &mark->seats[BY_ENTRY]);
    }
    if (entry.text) join(notifier, &mark->seats[BY_ENTRY], key_of_entry(number, entry));
    mark->placed = true;
    mark->number = number;
    mark->entry = entry;
    return moves;
}

void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark) {
    if (!mark->placed) return;
    mark->placed = false;
    const bool was_alone = loop__list_empty(&mark->seats[BY_NUMBER].ring);
    leave(notifier, &mark->seats[BY_NUMBER]);
    if (mark->entry.text) leave(notifier, &mark->seats[BY_ENTRY]);

    const uint64_t others = key_of(mark->number, mark->entry.text ? WITHOUT_ENTRY : WITH_ENTRY);
    if (was_alone && notifier->fd >= 0 && !first_of(notifier, others)) {
        inotify_rm_watch(notifier->fd, mark->number);
    }
}

/* ---- News ---- */

static int change_of(uint32_t mask) {
    if (mask & ARRIVALS) return LOOP_PATH_CREATED;
    if (mask & DEPARTURES) return LOOP_PATH_REMOVED;
    return mask & CHANGES ? LOOP_PATH_CHANGED : LOOP__PATH_STIRRED;
}

static void tell(struct loop__seat *first, enum seat which, struct loop__listener listener,
                 int change, const char *name) {
    for (struct loop__seat *seat = first; seat;) {
        listener.report(listener.context, LOOP__OWNER(seat - which, struct loop__mark, seats),
                        change, name);
        seat = next_to(seat) == first ? NULL : next_to(seat);
    }
}

static void pass_on(const struct loop__notifier *notifier, const struct inotify_event *event,
                    struct loop__listener listener) {
    const int change = change_of(event->mask);
    const char *name = event->len ? event->name : NULL;
    if (change != LOOP_PATH_CHANGED) {
        const uint64_t key =
            name ? key_of_entry(event->wd, (struct loop__entry_name){name, strlen(name)})
                 : key_of(event->wd, WITH_ENTRY);
        tell(first_of(notifier, key), name ? BY_ENTRY : BY_NUMBER, listener, change, name);
    }
    struct loop__seat *on_file = first_of(notifier, key_of(event->wd, WITHOUT_ENTRY));
    tell(on_file, BY_NUMBER, listener, change, name);
    /* Losing a name shows first as a change of the count of links. */
    if (event->mask & IN_ATTRIB && !name) {
        tell(on_file, BY_NUMBER, listener, LOOP__PATH_STIRRED, NULL);
    }
}

void loop__notifier_read(struct loop__notifier *notifier, struct loop__listener listener) {
    _Alignas(struct inotify_event) char bytes[16384];
    const ssize_t size = read(notifier->fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        at += (ssize_t)(sizeof *event + event->len);
        if (event->mask & IN_Q_OVERFLOW) {
            listener.report(listener.context, NULL, LOOP_PATH_RESCAN, NULL);
        } else {
            pass_on(notifier, event, listener);
        }
    }
}
