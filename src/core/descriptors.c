/* The table of watched descriptors: merges each one's watchers, and keeps the kernel in step. */
#include "core/descriptors.h"

#include <fcntl.h>

int loop__descriptor_reserve(loop_t *loop, int fd) {
    struct loop__descriptors *all = &loop->descriptors;
    if (fd < 0) return -EBADF;
    if ((size_t)fd < all->capacity) return 0;
    if (fcntl(fd, F_GETFD) < 0) return -EBADF; /* a wild number must not size the table */

    struct loop__descriptor *table =
        loop__grow(&loop->allocator, all->table, &all->capacity, (size_t)fd + 1, sizeof *table);
    if (!table) return -ENOMEM;
    all->table = table;
    return 0;
}

struct loop__watcher *loop__descriptor_find(const loop_t *loop, int fd, loop_fd_fn *fn,
                                            const void *arg) {
    if (fd < 0 || (size_t)fd >= loop->descriptors.capacity) return NULL;
    struct loop__watcher *const first = loop->descriptors.table[fd].first;
    for (struct loop__watcher *watcher = first; watcher;) {
        if (watcher->fn == fn && watcher->arg == arg) return watcher;
        watcher = loop__next_sibling(watcher);
        if (watcher == first) break;
    }
    return NULL;
}

static void make_dirty(loop_t *loop, int fd) {
    struct loop__descriptor *entry = &loop->descriptors.table[fd];
    if (entry->dirty) return;
    entry->dirty = true;
    entry->next_dirty = loop->descriptors.first_dirty;
    loop->descriptors.first_dirty = fd;
}

static void add_sibling(struct loop__descriptor *entry, struct loop__watcher *watcher) {
    if (entry->first) {
        loop__list_append(&entry->first->sibling, &watcher->sibling);
    } else {
        entry->first = watcher;
    }
}

static void remove_sibling(struct loop__descriptor *entry, struct loop__watcher *watcher) {
    if (entry->first == watcher) {
        entry->first = loop__list_empty(&watcher->sibling) ? NULL : loop__next_sibling(watcher);
    }
    loop__list_remove(&watcher->sibling);
    loop__list_remove(&watcher->ready_link);
    watcher->ready = 0;
}

static LOOP__COLD void gather_rare_events(struct loop__descriptor *entry) {
    entry->rare_events = 0;
    for (const struct loop__watcher *watcher = entry->first; watcher;) {
        entry->rare_events |= watcher->events & LOOP__RARE_EVENTS;
        watcher = loop__next_sibling(watcher);
        if (watcher == entry->first) break;
    }
}

void loop__descriptor_change(loop_t *loop, struct loop__watcher *watcher, unsigned events) {
    struct loop__descriptor *entry = &loop->descriptors.table[watcher->fd];
    if (events && !watcher->events) add_sibling(entry, watcher);
    if (!events && watcher->events) remove_sibling(entry, watcher);
    entry->readers += (events & LOOP_READ) - (watcher->events & LOOP_READ);
    entry->writers += (events & LOOP_WRITE) / LOOP_WRITE;
    entry->writers -= (watcher->events & LOOP_WRITE) / LOOP_WRITE;
    const bool rare_events_change = (events ^ watcher->events) & LOOP__RARE_EVENTS;
    watcher->events = (uint8_t)events;
    if (rare_events_change) gather_rare_events(entry);

    if (loop__wanted_events(entry) == entry->in_kernel) return;
    make_dirty(loop, watcher->fd);
    if (events) loop__due_now(loop);
}

static LOOP__ALWAYS_INLINE int tell_kernel(loop_t *loop, int fd, unsigned events,
                                           uint32_t generation) {
    struct loop__descriptor *entry = &loop->descriptors.table[fd];
    const int result = loop->backend->ops->set(
        loop->backend, (struct loop__interest){fd, generation, entry->in_kernel, events});
    if (result < 0) return result;
    loop->descriptors.in_kernel += (size_t)(events != 0) - (entry->in_kernel != 0);
    entry->in_kernel = (uint8_t)events;
    entry->generation = generation;
    entry->refusal = 0;
    return 0;
}

static LOOP__NOINLINE void take_out(loop_t *loop, int fd) {
    const struct loop__descriptor *entry = &loop->descriptors.table[fd];
    if (entry->in_kernel) tell_kernel(loop, fd, 0, entry->generation);
}

int loop__descriptor_add(loop_t *loop, int fd, unsigned more) {
    int result = loop__need_backend(loop);
    if (result < 0) return result;

    struct loop__descriptor *entry = &loop->descriptors.table[fd];
    result = tell_kernel(loop, fd, loop__wanted_events(entry) | more, entry->generation + 1);
    if (result != -EPERM) return result;
    take_out(loop, fd);
    entry->refusal = result;
    return 0;
}

void loop__descriptor_drop(loop_t *loop, int fd) {
    struct loop__descriptor *entry = &loop->descriptors.table[fd];
    if (entry->first) return;
    take_out(loop, fd);
    entry->refusal = 0;
}

static LOOP__ALWAYS_INLINE void make_ready(loop_t *loop, const struct loop__descriptor *entry,
                                           unsigned events) {
    struct loop__watcher *watcher = entry->first;
    if (!watcher) return;
    const unsigned failure = events & (LOOP_HANGUP | LOOP_ERROR);
    do {
        const unsigned reported =
            LOOP__UNLIKELY(failure) ? failure | watcher->events : events & watcher->events;
        if (LOOP__LIKELY(reported) && LOOP__LIKELY(!watcher->ready)) {
            loop__list_append(&loop->descriptors.ready, &watcher->ready_link);
        }
        watcher->ready |= (uint8_t)reported;
        watcher = loop__next_sibling(watcher);
    } while (LOOP__UNLIKELY(watcher != entry->first));
}

/* A descriptor that is refused stays dirty, so its watchers receive the error in every turn. */
static void submit(loop_t *loop, int fd) {
    struct loop__descriptor *entry = &loop->descriptors.table[fd];
    const unsigned events = loop__wanted_events(entry);
    if (events == entry->in_kernel) return;

    const int result =
        entry->refusal == -EPERM ? -EPERM : tell_kernel(loop, fd, events, entry->generation);
    if (result == 0) return;
    take_out(loop, fd);
    entry->refusal = result;
    make_dirty(loop, fd);
    make_ready(loop, entry, result == -EPERM ? events & (LOOP_READ | LOOP_WRITE) : LOOP_ERROR);
}

void loop__descriptors_submit(loop_t *loop) {
    int fd = loop->descriptors.first_dirty;
    loop->descriptors.first_dirty = -1;
    while (fd >= 0) {
        struct loop__descriptor *entry = &loop->descriptors.table[fd];
        const int next = entry->next_dirty;
        entry->dirty = false;
        submit(loop, fd);
        fd = next;
    }
}

LOOP__COLD void loop__descriptors_reset(loop_t *loop) {
    struct loop__descriptors *all = &loop->descriptors;
    for (size_t fd = 0; fd < all->capacity; fd++) {
        if (all->table[fd].in_kernel) make_dirty(loop, (int)fd);
        all->table[fd].in_kernel = 0;
    }
    all->in_kernel = 0;
    all->has_stray = false;
}

void loop__descriptor_report(void *context, int fd, uint32_t generation, unsigned events) {
    loop_t *loop = context;
    const struct loop__descriptor *entry = &loop->descriptors.table[fd];
    if (LOOP__LIKELY(entry->in_kernel && entry->generation == generation)) {
        make_ready(loop, entry, events);
    } else {
        loop->descriptors.has_stray = true;
    }
}

LOOP__COLD bool loop__descriptors_purge(loop_t *loop) {
    loop->descriptors.has_stray = false;
    const struct loop__backend_ops *ops = loop->backend->ops;
    if (!ops->clear) return true;
    if (ops->clear(loop->backend) < 0) return false;
    loop__descriptors_reset(loop);
    return true;
}
