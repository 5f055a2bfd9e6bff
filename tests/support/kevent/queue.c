/* A queue's notes, and the epoll set that mirrors them. */
#include "simulation.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

static struct note **find_note(struct queue *queue, uintptr_t ident, short filter) {
    struct note **link = &queue->buckets[ident % BUCKETS];
    while (*link && ((*link)->wanted.ident != ident || (*link)->wanted.filter != filter))
        link = &(*link)->next;
    return link;
}

static void free_note(struct note *note) {
    if (note->owns_source) plain_close(note->source);
    free(note);
}

/* Epoll takes a descriptor once, so it is asked for all that the notes on that source want. */
static int mirror_source(const struct queue *queue, int set, const struct note *changed) {
    uint64_t bucket = changed->wanted.ident % BUCKETS;
    struct epoll_event entry = {.data.u64 = (uint64_t)changed->source * BUCKETS + bucket};
    for (const struct note *note = queue->buckets[bucket]; note; note = note->next)
        if (note->source == changed->source) entry.events |= note->interest;

    if (epoll_ctl(set, entry.events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, changed->source, &entry) == 0)
        return 0;
    if (errno == ENOENT && entry.events && !epoll_ctl(set, EPOLL_CTL_ADD, changed->source, &entry))
        return 0;
    /* A device with nothing to wait for, such as /dev/null, has no filters. */
    return errno == EPERM ? ENODEV : errno;
}

static void remove_note(const struct queue *queue, int set, struct note **link) {
    struct note *note = *link;
    *link = note->next;
    mirror_source(queue, set, note);
    if (note->filter->detach) note->filter->detach(note);
    free_note(note);
}

/* A note that is added again starts afresh, which for a timer discards an undelivered expiry. */
static int add_note(struct queue *queue, int set, const struct filter *filter,
                    const struct kevent *change) {
    struct note **link = find_note(queue, change->ident, change->filter);
    if (*link) remove_note(queue, set, link);
    int error = filter->id == EVFILT_VNODE ? start_following_files(queue, set) : 0;
    if (error) return error;

    struct note *note = allocate(sizeof *note);
    *note = (struct note){.wanted = *change, .filter = filter, .queue = queue};
    error = filter->attach(note);
    if (error) {
        free_note(note);
        return error;
    }

    note->next = *link;
    *link = note;
    error = mirror_source(queue, set, note);
    if (error) remove_note(queue, set, link);
    return error;
}

int queue_change(struct queue *queue, int set, const struct kevent *change) {
    const struct filter *filter = find_filter(change->filter);
    const int known = EV_ADD | EV_DELETE | EV_ONESHOT | EV_CLEAR | EV_RECEIPT;
    if (!filter || change->flags & ~known) return EINVAL;
    if (filter->takes_descriptor && !is_open_descriptor(change->ident)) return EBADF;
    if (change->flags & EV_ADD) return add_note(queue, set, filter, change);

    struct note **link = find_note(queue, change->ident, change->filter);
    if (!*link) return ENOENT;
    if (change->flags & EV_DELETE) remove_note(queue, set, link);
    return 0;
}

static int collect_source(struct queue *queue, int set, struct epoll_event ready,
                          struct kevent *events, int room) {
    int source = (int)(ready.data.u64 / BUCKETS);
    int count = 0;
    for (struct note **link = &queue->buckets[ready.data.u64 % BUCKETS]; *link && count < room;) {
        struct note *note = *link;
        struct kevent event = {.ident = note->wanted.ident,
                               .filter = note->wanted.filter,
                               .udata = note->wanted.udata};
        bool fires = note->source == source && note->filter->collect(note, ready.events, &event);
        if (fires) events[count++] = event;
        if (fires && note->wanted.flags & EV_ONESHOT)
            remove_note(queue, set, link);
        else
            link = &note->next;
    }
    return count;
}

int queue_collect(struct queue *queue, int set, struct kevent *events, int room) {
    follow_files(queue);
    struct epoll_event *ready = allocate((size_t)room * sizeof *ready);
    int sources = epoll_wait(set, ready, room, 0);
    int count = 0;
    for (int i = 0; i < sources; i++)
        count += collect_source(queue, set, ready[i], events + count, room - count);
    free(ready);
    return count;
}

void queue_forget_descriptor(struct queue *queue, int set, int fd) {
    uintptr_t ident = (uintptr_t)fd;
    for (struct note **link = &queue->buckets[ident % BUCKETS]; *link;) {
        if ((*link)->filter->takes_descriptor && (*link)->wanted.ident == ident)
            remove_note(queue, set, link);
        else
            link = &(*link)->next;
    }
}

void queue_free(struct queue *queue) {
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct note *note = queue->buckets[i], *next; note; note = next) {
            next = note->next;
            free_note(note);
        }
    }
    if (queue->inotify) plain_close(queue->inotify);
    free(queue);
}
