/* File news from inotify. Marks on one file share its watch descriptor, which is their number. */
#include "base/compiler.h"
#include "base/descriptor.h"
#include "io/notifier.h"

#include <errno.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    ARRIVALS = IN_CREATE | IN_MOVED_TO,
    DEPARTURES = IN_DELETE | IN_MOVED_FROM,
    CHANGES = IN_MODIFY | IN_ATTRIB,
    FIRST_BUCKETS = 15,
};

/* A mark is in two chains. The second spares a change in a directory from visiting the marks that
 * wait for its other entries. */
enum chain { BY_NUMBER, BY_ENTRY, CHAINS };

static struct loop__mark *mark_of(struct loop__link *link, enum chain chain) {
    return LOOP__OWNER(link - chain, struct loop__mark, links);
}

static struct loop__link *bucket_of(const struct loop__notifier *notifier, enum chain chain,
                                    int number, const char *entry) {
    size_t hash = (size_t)number;
    for (; entry && *entry; entry++) hash = hash * 131 + (unsigned char)*entry;
    return &notifier->buckets[hash % notifier->bucket_count * CHAINS + chain];
}

static void enchain(const struct loop__notifier *notifier, struct loop__mark *mark) {
    loop__list_append(bucket_of(notifier, BY_NUMBER, mark->number, NULL), &mark->links[BY_NUMBER]);
    loop__list_append(bucket_of(notifier, BY_ENTRY, mark->number, mark->entry),
                      &mark->links[BY_ENTRY]);
}

static void unchain(const struct loop__mark *mark) {
    loop__list_cut(&mark->links[BY_NUMBER]);
    loop__list_cut(&mark->links[BY_ENTRY]);
}

/* Keeps at least as many buckets as marks. */
static bool make_room(struct loop__notifier *notifier) {
    const struct loop__notifier old = *notifier;
    if (old.mark_count < old.bucket_count) return true;
    const size_t count = old.bucket_count ? 2 * old.bucket_count + 1 : FIRST_BUCKETS;
    struct loop__link *buckets = loop__allocate(old.allocator, CHAINS * count * sizeof *buckets);
    if (!buckets) return false;
    for (size_t i = 0; i < CHAINS * count; i++) loop__list_init(&buckets[i]);
    notifier->buckets = buckets;
    notifier->bucket_count = count;

    for (size_t i = 0; i < old.bucket_count; i++) {
        struct loop__link *bucket = &old.buckets[i * CHAINS + BY_NUMBER];
        while (!loop__list_empty(bucket)) {
            enchain(notifier, mark_of(loop__list_shift(bucket), BY_NUMBER));
        }
    }
    loop__deallocate(old.allocator, old.buckets);
    return true;
}

int loop__notifier_open(struct loop__notifier *notifier) {
    const int fd = loop__own_descriptor(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (fd >= 0) notifier->fd = fd;
    return fd < 0 ? fd : 0;
}

void loop__notifier_close(struct loop__notifier *notifier, bool inherited) {
    (void)inherited;
    loop__close_descriptor(&notifier->fd);
}

int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path) {
    if (!make_room(notifier)) return -ENOMEM;
    const uint32_t events = ARRIVALS | DEPARTURES | IN_DELETE_SELF | IN_MOVE_SELF | IN_EXCL_UNLINK;
    const int number = inotify_add_watch(
        notifier->fd, path, IN_MASK_ADD | events | (mark->entry ? IN_ONLYDIR : CHANGES));
    if (number < 0) return -errno;

    const bool moves = !mark->placed || mark->number != number;
    if (moves) {
        loop__mark_remove(notifier, mark);
        notifier->mark_count++;
    } else {
        unchain(mark);
    }
    mark->placed = true;
    mark->number = number;
    enchain(notifier, mark);
    return moves;
}

void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark) {
    if (!mark->placed) return;
    mark->placed = false;
    unchain(mark);
    notifier->mark_count--;

    const struct loop__link *bucket = bucket_of(notifier, BY_NUMBER, mark->number, NULL);
    for (struct loop__link *link = bucket->next; link != bucket; link = link->next) {
        if (mark_of(link, BY_NUMBER)->number == mark->number) return;
    }
    if (notifier->fd >= 0) inotify_rm_watch(notifier->fd, mark->number);
}

static int change_of(uint32_t mask) {
    if (mask & ARRIVALS) return LOOP_PATH_CREATED;
    if (mask & DEPARTURES) return LOOP_PATH_REMOVED;
    return mask & CHANGES ? LOOP_PATH_CHANGED : LOOP__PATH_STIRRED;
}

/* News of an entry goes to the marks that are for `entry`, or with NULL for no entry at all. */
static void pass_on(const struct loop__notifier *notifier, const struct inotify_event *event,
                    const char *entry, loop__news_fn *report, void *context) {
    const int change = change_of(event->mask);
    const enum chain chain = event->len ? BY_ENTRY : BY_NUMBER;
    const struct loop__link *bucket = bucket_of(notifier, chain, event->wd, entry);
    for (struct loop__link *link = bucket->next; link != bucket; link = link->next) {
        struct loop__mark *mark = mark_of(link, chain);
        if (mark->number != event->wd || (change == LOOP_PATH_CHANGED && mark->entry)) continue;
        if (event->len && !mark->entry != !entry) continue;
        report(context, mark, change, event->len ? event->name : NULL);
        /* Losing a name shows first as a change of the count of links. */
        if (event->mask & IN_ATTRIB && !event->len) report(context, mark, LOOP__PATH_STIRRED, NULL);
    }
}

void loop__notifier_read(struct loop__notifier *notifier, loop__news_fn *report, void *context) {
    _Alignas(struct inotify_event) char bytes[16384];
    const ssize_t size = read(notifier->fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        at += (ssize_t)(sizeof *event + event->len);
        if (event->mask & IN_Q_OVERFLOW) {
            report(context, NULL, LOOP_PATH_RESCAN, NULL);
        } else {
            if (event->len) pass_on(notifier, event, event->name, report, context);
            pass_on(notifier, event, NULL, report, context);
        }
    }
}
