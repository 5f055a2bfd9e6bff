/* Watches on paths: collects the notifier's events, and calls the program. */
#include "fs/watch.h"

#include <string.h>
#include <unistd.h>

struct loop__watch_object {
    struct loop__object object;
    loop_path_fn *fn;
    void *arg;
    struct loop__watch *watch; /* or NULL, once it has been stopped */
};

static loop_fd_fn on_readable;

static int open_notifier(loop_t *loop, struct loop__watches *watches) {
    if (watches->watcher) return 0;
    int result = loop__notifier_open();
    if (result < 0) return result;
    watches->notifier.fd = result;
    result = loop__watcher_new(loop, watches->notifier.fd, on_readable, watches, &watches->watcher);
    if (result < 0) {
        loop__notifier_close(&watches->notifier, false);
        return result;
    }
    loop__watcher_set(loop, watches->watcher, LOOP_READ);
    return 0;
}

static void forget(struct loop__watches *watches, struct loop__watch *watch) {
    if (watch->tree) watch->tree_ops->clear(watch);
    loop__watched_path_remove(&watches->notifier, &watch->target);
    loop__buffer_clear(&watches->buffers, &watch->pending);
}

static void close_notifier(loop_t *loop, struct loop__watches *watches, bool inherited) {
    loop__watcher_free(loop, watches->watcher);
    watches->watcher = NULL;
    loop__notifier_close(&watches->notifier, inherited);
    for (struct loop__link *link = watches->all.next; link != &watches->all; link = link->next) {
        forget(watches, LOOP__CONTAINER_OF(link, struct loop__watch, link));
    }
}

/* Returns the change to the path itself, or 0, or an error. An error may also follow a change. */
static int place_marks(loop_t *loop, struct loop__watches *watches, struct loop__watch *watch) {
    int result = open_notifier(loop, watches);
    if (result < 0) return result;
    result = loop__watched_path_update(&watches->notifier, &watch->target, &watches->paths);
    if (result >= 0 && loop__watched_path_is_lost(&watch->target)) watch->error = -EACCES;
    return result;
}

/* ---- Collecting events ---- */

static void make_ready(struct loop__watches *watches, struct loop__watch *watch) {
    if (loop__list_empty(&watch->ready_link))
        loop__list_append(&watches->ready, &watch->ready_link);
}

static void deliver_later(loop_t *loop, struct loop__watches *watches) {
    if (watches->node_queued || loop__list_empty(&watches->ready)) return;
    watches->node_queued = true;
    loop__queue_task(loop, &watches->node);
}

void loop__watch_wake(struct loop__watch *watch) {
    make_ready(watch->watches, watch);
    deliver_later(watch->watches->loop, watch->watches);
}

static void rescan_all(struct loop__watches *watches) {
    for (struct loop__link *link = watches->all.next; link != &watches->all; link = link->next) {
        struct loop__watch *watch = LOOP__CONTAINER_OF(link, struct loop__watch, link);
        watch->invalidated = watch->missed = true;
        make_ready(watches, watch);
    }
}

bool loop__watch_record(struct loop__watches *watches, struct loop__buffer **records, int change,
                        const char *directory, const char *name) {
    const size_t size = sizeof change + strlen(directory) + 1 + strlen(name) + 1;
    char *start = loop__buffer_reserve(&watches->buffers, records, size);
    if (!start) return false;
    memcpy(start, &change, sizeof change);
    char *end = stpcpy(start + sizeof change, directory);
    if (*directory && *name) *end++ = '/';
    (*records)->end += (size_t)(stpcpy(end, name) + 1 - start);
    return true;
}

static void collect(struct loop__notifier *notifier, struct loop__mark *mark,
                    struct loop__path_event event) {
    struct loop__watches *watches = LOOP__CONTAINER_OF(notifier, struct loop__watches, notifier);
    if (!mark) {
        rescan_all(watches);
        return;
    }
    struct loop__watch *watch = LOOP__CONTAINER_OF(mark->owner, struct loop__watch, target);
    if (loop__is_waypoint(mark)) {
        if (event.name && strcmp(mark->entry, event.name) != 0) return;
        watch->invalidated = true;
    } else if (watch->tree && (event.name || mark->role == LOOP__ON_SUBDIRECTORY)) {
        watch->tree_ops->collect(watch, mark, event);
    } else if (event.name) {
        if (!loop__watch_record(watches, &watch->pending, event.change, "", event.name))
            watch->missed = true;
    } else if (event.change < 0) {
        watch->error = event.change;
    } else {
        *(event.change == LOOP_PATH_CHANGED ? &watch->changed : &watch->invalidated) = true;
    }
    make_ready(watches, watch);
}

/* ---- Calling the program ---- */

static bool take_flag(bool *flag) {
    const bool was = *flag;
    *flag = false;
    return was;
}

static int take_number(int *number) {
    const int was = *number;
    *number = 0;
    return was;
}

static int take_record(struct loop__watches *watches, struct loop__watch *watch) {
    const char *record = loop__buffer_data(watch->pending);
    int change = 0;
    memcpy(&change, record, sizeof change);
    const size_t length = (size_t)(stpcpy(watches->name, record + sizeof change) - watches->name);
    loop__buffer_consume(&watches->buffers, &watch->pending, sizeof change + length + 1);
    return change;
}

/* Returns the next change to deliver, or 0. `watches->name` is empty unless it is about an entry.
 */
static int next_change(loop_t *loop, struct loop__watches *watches, struct loop__watch *watch) {
    if (watch->pending) return take_record(watches, watch);
    *watches->name = '\0';
    if (watch->scan_result) return take_number(&watch->scan_result);

    const int moved = take_flag(&watch->invalidated) ? place_marks(loop, watches, watch) : 0;
    if (moved < 0) return moved;
    if (moved > 0) watch->changed = false;
    if (watch->tree && (moved > 0 || watch->missed)) {
        watch->tree_ops->restart(watch, watch->missed ? LOOP_PATH_RESCAN : moved);
    }
    if (watch->tree && take_flag(&watch->missed)) return take_number(&watch->error);
    if (moved > 0 && !watch->missed) return moved;

    if (watch->error) return take_number(&watch->error);
    const bool changed = take_flag(&watch->changed);
    if (take_flag(&watch->missed)) return LOOP_PATH_RESCAN;
    return changed ? LOOP_PATH_CHANGED : 0;
}

/* Placing a watch's marks takes microseconds, and one event can invalidate every watch. So a task
 * continues after a bounded number, and the rest of the loop gets its turn. */
static void deliver(loop_t *loop, struct loop__watches *watches) {
    enum { MOST_PLACINGS = 64 };
    for (int placings = 0; placings < MOST_PLACINGS && !loop__list_empty(&watches->ready);) {
        struct loop__watch *watch =
            LOOP__CONTAINER_OF(watches->ready.next, struct loop__watch, ready_link);
        placings += watch->invalidated && !watch->pending;
        int change = next_change(loop, watches, watch);
        if (change == 0) {
            loop__list_remove(&watch->ready_link);
            if (watch->tree && watch->tree_ops->advance(watch)) break;
            continue;
        }
        if (watch->tree) change = loop__tree_error(change);
        loop__enter(loop, &watch->object->object);
        watch->object->fn(loop, change, *watches->name ? watches->name : NULL, watch->object->arg);
        loop__leave(loop);
        if (!loop__checkpoint(loop)) break;
    }
    deliver_later(loop, watches);
}

static void deliver_by_node(loop_t *loop, struct loop__node *node) {
    struct loop__watches *watches = LOOP__CONTAINER_OF(node, struct loop__watches, node);
    watches->node_queued = false;
    deliver(loop, watches);
}

/* The kernel will not wait for the notifier, so no watch can receive events. */
static void fail_all(loop_t *loop, struct loop__watches *watches, int error) {
    close_notifier(loop, watches, false);
    for (struct loop__link *link = watches->all.next; link != &watches->all; link = link->next) {
        struct loop__watch *watch = LOOP__CONTAINER_OF(link, struct loop__watch, link);
        watch->error = error;
        watch->invalidated = false;
        make_ready(watches, watch);
    }
}

/* More is read only when everything is delivered, so what waits is bounded by the kernel's queue.
 */
static void on_readable(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    (void)events;
    struct loop__watches *watches = arg;
    const int refusal = watches->watcher ? loop__watcher_refusal(loop, watches->watcher) : 0;
    if (refusal) fail_all(loop, watches, refusal);
    if (watches->watcher && loop__list_empty(&watches->ready)) {
        loop__notifier_read(&watches->notifier);
    }
    deliver(loop, watches);
}

/* ---- Watches as objects ---- */

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__watch_object *self = (struct loop__watch_object *)object;
    struct loop__watch *watch = self->watch;
    if (!watch) return;
    forget(loop__layer_find(loop, LOOP__PATH_WATCH_LAYER), watch);
    if (watch->tree) watch->tree_ops->free(watch);
    loop__list_cut(&watch->link);
    loop__list_cut(&watch->ready_link);
    loop__memory_free(loop, watch);
    self->watch = NULL;
    loop__set_active(loop, object, false);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__watch_object *self = (const struct loop__watch_object *)object;
    description->fn = (loop__any_fn *)self->fn;
    if (self->watch) description->path = self->watch->path;
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct loop__watch_object *)object)->arg;
}

static const struct loop__kind watch_kind = {.tag = LOOP__PATH_WATCH_TAG,
                                             .callback_arg = callback_arg,
                                             .name = "path watch",
                                             .wind_down = end,
                                             .end = end,
                                             .describe = describe};

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    struct loop__watches *watches = (struct loop__watches *)layer;
    close_notifier(loop, watches, true);
    rescan_all(watches);
    deliver_later(loop, watches);
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct loop__watches *watches = (struct loop__watches *)layer;
    close_notifier(loop, watches, false);
    loop__table_free(&watches->notifier.table, loop__allocator_of(loop));
    loop__buffers_free(&watches->buffers);
}

static const struct loop__layer_ops watch_layer = {.key = LOOP__PATH_WATCH_LAYER,
                                                   .size = sizeof(struct loop__watches),
                                                   .after_fork = after_fork,
                                                   .destroy = destroy};

static struct loop__watches *watches_of(loop_t *loop) {
    struct loop__watches *watches = loop__layer_find(loop, LOOP__PATH_WATCH_LAYER);
    if (watches) return watches;
    watches = loop__layer_add(loop, &watch_layer);
    if (!watches) return NULL;
    watches->loop = loop;
    watches->notifier.allocator = loop__allocator_of(loop);
    watches->notifier.fd = -1;
    watches->notifier.report = collect;
    watches->buffers.allocator = loop__allocator_of(loop);
    watches->node.run = deliver_by_node;
    loop__list_init(&watches->all);
    loop__list_init(&watches->ready);
    return watches;
}

/* The watch must mean the same after a chdir. */
static int make_absolute(char absolute[PATH_MAX], const char *path) {
    if (!*path) return -ENOENT;
    size_t length = 0;
    if (*path != '/') {
        if (!getcwd(absolute, PATH_MAX)) return errno == ERANGE ? -ENAMETOOLONG : -errno;
        length = strlen(absolute);
        absolute[length++] = '/';
    }
    const size_t more = strnlen(path, PATH_MAX);
    if (length + more >= PATH_MAX) return -ENAMETOOLONG;
    memcpy(absolute + length, path, more + 1);
    for (length += more; length > 1 && absolute[length - 1] == '/';) absolute[--length] = '\0';
    return (int)length;
}

loop_id loop__watch_start(loop_t *loop, const char *path, loop_path_fn *fn, void *arg,
                          struct loop__watch **started) {
    int result = loop__admit(loop, path && fn);
    if (result < 0) return result;
    struct loop__watches *watches = watches_of(loop);
    if (!watches) return -ENOMEM;
    char *absolute = watches->paths.rest;
    result = make_absolute(absolute, path);
    if (result < 0) return result;

    const size_t size = (size_t)result + 1;
    struct loop__watch *watch =
        loop__allocate_zeroed(loop__allocator_of(loop), sizeof *watch + size);
    struct loop__watch_object *self = watch ? loop__object_new(loop, sizeof *self) : NULL;
    if (!self) {
        loop__memory_free(loop, watch);
        return -ENOMEM;
    }
    self->fn = fn;
    self->arg = arg;
    self->watch = watch;
    watch->object = self;
    watch->watches = watches;
    loop__watched_path_init(&watch->target, memcpy(watch->path, absolute, size));
    loop__list_append(&watches->all, &watch->link);
    loop__list_init(&watch->ready_link);
    loop__set_active(loop, &self->object, true);

    const loop_id id = loop__object_publish(loop, &self->object, &watch_kind);
    result = place_marks(loop, watches, watch);
    if (result >= 0 && watch->target.lacks_directory) result = -ENOENT;
    if (result >= 0 && watch->error) result = watch->error;
    if (result < 0) loop__cancel(loop, id);
    *started = result < 0 ? NULL : watch;
    return result < 0 ? result : id;
}

loop_id loop_path_watch(loop_t *loop, const char *path, loop_path_fn *fn, void *arg) {
    struct loop__watch *watch = NULL;
    return loop__watch_start(loop, path, fn, arg, &watch);
}
