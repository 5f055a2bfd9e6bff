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
    FIRST_BUCKETS = 16,
};

static struct loop__mark *mark_of(struct loop__link *link) {
    return LOOP__OWNER(link, struct loop__mark, link);
}

static struct loop__link *bucket_of(const struct loop__notifier *notifier, int number) {
    return &notifier->buckets[(size_t)number % notifier->bucket_count];
}

/* Keeps at least as many buckets as marks. */
static bool make_room(struct loop__notifier *notifier) {
    if (notifier->mark_count < notifier->bucket_count) return true;
    const size_t count = notifier->bucket_count ? 2 * notifier->bucket_count : FIRST_BUCKETS;
    struct loop__link *buckets = loop__allocate(notifier->allocator, count * sizeof *buckets);
    if (!buckets) return false;
    for (size_t i = 0; i < count; i++) loop__list_init(&buckets[i]);

    for (size_t i = 0; i < notifier->bucket_count; i++) {
        while (!loop__list_empty(&notifier->buckets[i])) {
            struct loop__link *link = loop__list_shift(&notifier->buckets[i]);
            loop__list_append(&buckets[(size_t)mark_of(link)->number % count], link);
        }
    }
    loop__deallocate(notifier->allocator, notifier->buckets);
    notifier->buckets = buckets;
    notifier->bucket_count = count;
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
        notifier->fd, path, IN_MASK_ADD | events | (mark->thorough ? CHANGES : IN_ONLYDIR));
    if (number < 0) return -errno;
    if (mark->placed && mark->number == number) return 0;

    loop__mark_remove(notifier, mark);
    mark->placed = true;
    mark->number = number;
    loop__list_append(bucket_of(notifier, number), &mark->link);
    notifier->mark_count++;
    return 1;
}

void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark) {
    if (!mark->placed) return;
    mark->placed = false;
    loop__list_cut(&mark->link);
    notifier->mark_count--;

    const struct loop__link *bucket = bucket_of(notifier, mark->number);
    for (struct loop__link *link = bucket->next; link != bucket; link = link->next) {
        if (mark_of(link)->number == mark->number) return;
    }
    if (notifier->fd >= 0) inotify_rm_watch(notifier->fd, mark->number);
}

static int change_of(uint32_t mask) {
    if (mask & ARRIVALS) return LOOP_PATH_CREATED;
    if (mask & DEPARTURES) return LOOP_PATH_REMOVED;
    return mask & CHANGES ? LOOP_PATH_CHANGED : LOOP__PATH_STIRRED;
}

static void pass_on(const struct loop__notifier *notifier, const struct inotify_event *event,
                    loop__news_fn *report, void *context) {
    const int change = change_of(event->mask);
    const struct loop__link *bucket = bucket_of(notifier, event->wd);
    for (struct loop__link *link = bucket->next; link != bucket; link = link->next) {
        struct loop__mark *mark = mark_of(link);
        if (mark->number != event->wd || (change == LOOP_PATH_CHANGED && !mark->thorough)) continue;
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
            pass_on(notifier, event, report, context);
        }
    }
}
