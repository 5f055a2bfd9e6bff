/* Watches on paths: takes in the news of their trails, and tells the program. */
#include "core/layer.h"
#include "io/buffer.h"
#include "io/watch_trail.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

struct watch {
    struct loop__trail trail;
    struct loop__object *object;
    struct loop__link link, ready_link;

    /* What it has yet to deal with. Each piece of news is a change as one byte, and then a name. */
    bool stirred, changed, missed;
    int error;
    struct loop__buffer *news;

    char path[];
};

struct slot {
    struct loop__object object;
    struct watch *watch;
};

struct watches {
    struct loop__layer layer;
    struct loop__notifier notifier;
    struct loop__watcher *watcher;
    struct loop__buffers buffers;
    struct loop__link all, ready;
    struct loop__node node; /* goes on delivering after a stop, a fork or a long spell */
    bool node_queued;
};

static const struct loop__layer_ops watch_layer;
static loop_fd_fn on_readable;

static int open_notifier(loop_t *loop, struct watches *watches) {
    if (watches->watcher) return 0;
    int result = loop__notifier_open(&watches->notifier);
    if (result < 0) return result;
    result = loop__watcher_new(loop, watches->notifier.fd, on_readable, watches, &watches->watcher);
    if (result < 0) {
        loop__notifier_close(&watches->notifier, false);
        return result;
    }
    loop__watcher_set(loop, watches->watcher, LOOP_READ);
    return 0;
}

static void forget(struct watches *watches, struct watch *watch) {
    loop__trail_remove(&watches->notifier, &watch->trail);
    loop__buffer_clear(&watches->buffers, &watch->news);
}

static void close_notifier(loop_t *loop, struct watches *watches, bool inherited) {
    loop__watcher_free(loop, watches->watcher);
    watches->watcher = NULL;
    loop__notifier_close(&watches->notifier, inherited);
    for (struct loop__link *link = watches->all.next; link != &watches->all; link = link->next) {
        forget(watches, LOOP__OWNER(link, struct watch, link));
    }
}

static int place_marks(loop_t *loop, struct watches *watches, struct watch *watch) {
    const int result = open_notifier(loop, watches);
    return result < 0 ? result : loop__trail_place(&watches->notifier, &watch->trail);
}

/* ---- Taking news in ---- */

static void make_ready(struct watches *watches, struct watch *watch) {
    if (loop__list_empty(&watch->ready_link))
        loop__list_append(&watches->ready, &watch->ready_link);
}

static void rescan_all(struct watches *watches) {
    for (struct loop__link *link = watches->all.next; link != &watches->all; link = link->next) {
        struct watch *watch = LOOP__OWNER(link, struct watch, link);
        watch->stirred = watch->missed = true;
        make_ready(watches, watch);
    }
}

static void note_entry(struct watches *watches, struct watch *watch, int change, const char *name) {
    const size_t size = strlen(name) + 1;
    char *end = loop__buffer_reserve(&watches->buffers, &watch->news, 1 + size);
    if (!end) {
        watch->missed = true;
        return;
    }
    *end = (char)change;
    memcpy(end + 1, name, size);
    watch->news->end += 1 + size;
}

static bool is_named(struct loop__entry_name entry, const char *name) {
    return strncmp(name, entry.text, entry.length) == 0 && name[entry.length] == '\0';
}

static void note(void *context, struct loop__mark *mark, int change, const char *name) {
    struct watches *watches = context;
    if (!mark) {
        rescan_all(watches);
        return;
    }
    struct watch *watch = LOOP__OWNER(mark->owner, struct watch, trail);
    if (mark->entry.text) {
        if (name && !is_named(mark->entry, name)) return;
        watch->stirred = true;
    } else if (name) {
        note_entry(watches, watch, change, name);
    } else if (change < 0) {
        watch->error = change;
    } else {
        *(change == LOOP_PATH_CHANGED ? &watch->changed : &watch->stirred) = true;
    }
    make_ready(watches, watch);
}

/* ---- Telling the program ---- */

static bool take_flag(bool *flag) {
    const bool was = *flag;
    *flag = false;
    return was;
}

/* Gives the next thing to tell, or 0. The name stays empty unless it is about an entry. */
static int next_change(loop_t *loop, struct watches *watches, struct watch *watch,
                       char name[PATH_MAX]) {
    if (watch->news) {
        const char *news = loop__buffer_data(watch->news);
        const int change = (unsigned char)*news;
        const size_t size = strlen(news + 1) + 1;
        memcpy(name, news + 1, size);
        loop__buffer_consume(&watches->buffers, &watch->news, 1 + size);
        return change;
    }
    const int moved = take_flag(&watch->stirred) ? place_marks(loop, watches, watch) : 0;
    if (moved > 0) watch->changed = false;
    if (moved < 0 || (moved > 0 && !watch->missed)) return moved;

    const int error = watch->error;
    watch->error = 0;
    if (error) return error;
    const bool changed = take_flag(&watch->changed);
    if (take_flag(&watch->missed)) return LOOP_PATH_RESCAN;
    return changed ? LOOP_PATH_CHANGED : 0;
}

static void deliver_later(loop_t *loop, struct watches *watches) {
    if (watches->node_queued || loop__list_empty(&watches->ready)) return;
    watches->node_queued = true;
    loop__queue_task(loop, &watches->node);
}

/* Placing a watch's marks takes microseconds, and one event can stir every watch. So a task goes on
 * after a bounded number, and the rest of the loop gets its turn. */
static void deliver(loop_t *loop, struct watches *watches) {
    enum { MOST_PLACINGS = 64 };
    for (int placings = 0; placings < MOST_PLACINGS && !loop__list_empty(&watches->ready);) {
        loop__check_fork(loop);
        struct watch *watch = LOOP__OWNER(watches->ready.next, struct watch, ready_link);
        placings += watch->stirred && !watch->news;
        char name[PATH_MAX];
        name[0] = '\0';
        const int change = next_change(loop, watches, watch, name);
        if (change == 0) {
            loop__list_remove(&watch->ready_link);
            continue;
        }
        struct loop__object *object = watch->object;
        loop__enter(loop, object);
        ((loop_path_fn *)object->layer_fn)(loop, change, *name ? name : NULL, object->arg);
        loop__leave(loop);
        if (!loop__checkpoint(loop)) break;
    }
    deliver_later(loop, watches);
}

static void deliver_by_node(loop_t *loop, struct loop__node *node) {
    struct watches *watches = LOOP__OWNER(node, struct watches, node);
    watches->node_queued = false;
    deliver(loop, watches);
}

/* The kernel will not wait for the notifier, so no watch can hear anything. */
static void fail_all(loop_t *loop, struct watches *watches, int error) {
    close_notifier(loop, watches, false);
    for (struct loop__link *link = watches->all.next; link != &watches->all; link = link->next) {
        struct watch *watch = LOOP__OWNER(link, struct watch, link);
        watch->error = error;
        watch->stirred = false;
        make_ready(watches, watch);
    }
}

/* More is read only when all has been told, so what waits is bounded by the kernel's queue. */
static void on_readable(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    (void)events;
    struct watches *watches = arg;
    loop__check_fork(loop);
    const int refusal = watches->watcher ? loop__watcher_refusal(loop, watches->watcher) : 0;
    if (refusal) fail_all(loop, watches, refusal);
    if (watches->watcher && loop__list_empty(&watches->ready)) {
        loop__notifier_read(&watches->notifier, (struct loop__listener){note, watches});
    }
    deliver(loop, watches);
}

/* ---- Watches as objects ---- */

static void end(loop_t *loop, struct loop__object *object) {
    struct watch *watch = ((struct slot *)object)->watch;
    if (!watch) return;
    loop__check_fork(loop);
    forget(loop__layer_find(loop, &watch_layer), watch);
    loop__list_cut(&watch->link);
    loop__list_cut(&watch->ready_link);
    loop__deallocate(&loop->allocator, watch);
    ((struct slot *)object)->watch = NULL;
    loop__set_active(loop, object, false);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct watch *watch = ((const struct slot *)object)->watch;
    description->fn = object->layer_fn;
    if (watch) description->path = watch->path;
}

static const struct loop__kind watch_kind = {
    .name = "path watch", .wind_down = end, .end = end, .describe = describe};

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    struct watches *watches = (struct watches *)layer;
    close_notifier(loop, watches, true);
    rescan_all(watches);
    deliver_later(loop, watches);
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct watches *watches = (struct watches *)layer;
    close_notifier(loop, watches, false);
    loop__table_free(&watches->notifier.audiences, &loop->allocator);
    loop__buffers_free(&watches->buffers);
}

static const struct loop__layer_ops watch_layer = {
    .size = sizeof(struct watches), .after_fork = after_fork, .destroy = destroy};

static struct watches *watches_of(loop_t *loop) {
    loop__check_fork(loop);
    struct watches *watches = loop__layer_find(loop, &watch_layer);
    if (watches) return watches;
    watches = loop__layer_add(loop, &watch_layer);
    if (!watches) return NULL;
    watches->notifier = (struct loop__notifier){.allocator = &loop->allocator, .fd = -1};
    watches->buffers.allocator = &loop->allocator;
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

loop_id loop_path_watch(loop_t *loop, const char *path, loop_path_fn *fn, void *arg) {
    char absolute[PATH_MAX];
    int result = loop__admit(loop, path && fn);
    if (result == 0) result = make_absolute(absolute, path);
    if (result < 0) return result;

    const size_t size = (size_t)result + 1;
    struct watches *watches = watches_of(loop);
    struct watch *watch =
        watches ? loop__allocate_zeroed(&loop->allocator, sizeof *watch + size) : NULL;
    struct slot *slot = watch ? loop__object_new(loop, loop__tag_of(loop, &watch_kind), arg) : NULL;
    if (!slot) {
        loop__deallocate(&loop->allocator, watch);
        return -ENOMEM;
    }
    slot->object.layer_fn = (void (*)(void))fn;
    slot->watch = watch;
    watch->object = &slot->object;
    watch->trail.path = memcpy(watch->path, absolute, size);
    loop__list_append(&watches->all, &watch->link);
    loop__list_init(&watch->ready_link);
    loop__set_active(loop, &slot->object, true);

    const loop_id id = loop__id_of(&slot->object);
    result = place_marks(loop, watches, watch);
    if (result >= 0 && watch->trail.lacks_directory) result = -ENOENT;
    if (result < 0) loop_cancel(loop, id);
    return result < 0 ? result : id;
}
