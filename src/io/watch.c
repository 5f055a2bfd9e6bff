/* Watches on paths. Each has a mark on the file that its path names, and others on the directories
 * in which that name could change. When any stirs, all are placed afresh. */
#include "core/layer.h"
#include "io/buffer.h"
#include "io/notifier.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A mark on a directory, and the name in it that leads towards the file. */
struct holder {
    struct loop__mark mark;
    struct watch *watch;
    char name[NAME_MAX + 1];
};

/* A pair is for the path, and another for where it leads if it is a symbolic link. */
enum { OF_PATH = 0, OF_LINK_END = 2, HOLDERS = 4 };

struct watch {
    struct loop__object *object;
    struct loop__link link, ready_link;
    struct loop__mark file;
    struct holder holders[HOLDERS];

    bool lacks_directory;

    /* What it has yet to deal with. Each piece of news is a change as one byte, and then a name. */
    bool stirred, changed, missed;
    int error;
    struct loop__buffer *news;

    char path[]; /* absolute */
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
    struct loop__node node; /* goes on delivering after a stop or a fork */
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

static void remove_holders(struct watches *watches, struct watch *watch, int first) {
    for (int i = first; i < HOLDERS; i++)
        loop__mark_remove(&watches->notifier, &watch->holders[i].mark);
}

static void forget(struct watches *watches, struct watch *watch) {
    loop__mark_remove(&watches->notifier, &watch->file);
    remove_holders(watches, watch, OF_PATH);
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

/* ---- Following the name ---- */

static bool is_absence(int error) {
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP;
}

/* Marks the deepest directory on the path that exists, and cuts the path down to that. Gives how
 * many above the nearest it is. */
static int climb(struct watches *watches, struct holder *holder, char *path) {
    for (int height = 0;; height++) {
        char *slash = strrchr(path, '/');
        (void)snprintf(holder->name, sizeof holder->name, "%s", slash + 1);
        *slash = '\0';
        const int result = loop__mark_place(&watches->notifier, &holder->mark, *path ? path : "/");
        /* A directory may be searched and yet not be read. Then the file's own mark must do. */
        if (result >= 0 || result == -EACCES) return height;
        if (!is_absence(result) || !*path) return result;
    }
}

/* A directory that is in use tells nobody that it has been removed, so the one above is marked too.
 * Directories may come and go before their marks are placed, so this goes on until none has. */
static int mark_holders(struct watches *watches, struct holder pair[2], const char *whole) {
    enum { MOST_TRIES = 100 };
    int before = -1;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        char path[PATH_MAX];
        memcpy(path, whole, strlen(whole) + 1);
        const int height = climb(watches, &pair[0], path);
        if (height < 0 || height == before) return height;
        const int above = *path ? climb(watches, &pair[1], path) : 0;
        if (above < 0) return above;
        before = height;
    }
    return -EAGAIN;
}

/* Follows a symbolic link to its end, which need not exist. Gives how many links that took. */
static int follow_links(const char *path, char end[PATH_MAX]) {
    enum { MOST_LINKS = 40 };
    memcpy(end, path, strlen(path) + 1);
    int links = 0;
    for (; links < MOST_LINKS; links++) {
        char target[PATH_MAX];
        const ssize_t size = readlink(end, target, sizeof target);
        if (size < 0 && errno != EINVAL && !is_absence(-errno)) return -errno;
        if (size <= 0) break;
        char *place = *target == '/' ? end : strrchr(end, '/') + 1;
        if (size >= end + PATH_MAX - place) return -ENAMETOOLONG;
        memcpy(place, target, (size_t)size);
        place[size] = '\0';
    }
    return links;
}

/* Gives the change to the path itself, or 0, or -errno. */
static int place_marks(loop_t *loop, struct watches *watches, struct watch *watch) {
    int result = open_notifier(loop, watches);
    if (result == 0) result = mark_holders(watches, &watch->holders[OF_PATH], watch->path);
    if (result < 0) return result;
    watch->lacks_directory = result > 0;

    char end[PATH_MAX];
    result = follow_links(watch->path, end);
    if (result == 0) remove_holders(watches, watch, OF_LINK_END);
    if (result > 0) result = mark_holders(watches, &watch->holders[OF_LINK_END], end);
    if (result < 0) return result;

    const bool existed = watch->file.placed;
    result = loop__mark_place(&watches->notifier, &watch->file, watch->path);
    if (result >= 0) return result ? LOOP_PATH_CREATED : 0;
    if (!is_absence(result)) return result;
    loop__mark_remove(&watches->notifier, &watch->file);
    return existed ? LOOP_PATH_REMOVED : 0;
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

static void note(void *context, struct loop__mark *mark, int change, const char *name) {
    struct watches *watches = context;
    if (!mark) {
        rescan_all(watches);
        return;
    }
    const struct holder *holder = mark->entry ? (struct holder *)mark : NULL;
    struct watch *watch = holder ? holder->watch : LOOP__OWNER(mark, struct watch, file);
    if (holder) {
        if (name && strcmp(name, holder->name) != 0) return;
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

static void deliver(loop_t *loop, struct watches *watches) {
    while (!loop__list_empty(&watches->ready)) {
        loop__check_fork(loop);
        struct watch *watch = LOOP__OWNER(watches->ready.next, struct watch, ready_link);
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
        loop__notifier_read(&watches->notifier, note, watches);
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
    loop__deallocate(&loop->allocator, watches->notifier.buckets);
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
    char base[PATH_MAX] = "";
    if (!*path) return -ENOENT;
    if (*path != '/' && !getcwd(base, sizeof base)) return errno == ERANGE ? -ENAMETOOLONG : -errno;
    int length = snprintf(absolute, PATH_MAX, "%s%s%s", base, *base ? "/" : "", path);
    if (length < 0 || length >= PATH_MAX) return -ENAMETOOLONG;
    while (length > 1 && absolute[length - 1] == '/') absolute[--length] = '\0';
    return length;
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
    for (struct holder *holder = watch->holders; holder < watch->holders + HOLDERS; holder++) {
        holder->watch = watch;
        holder->mark.entry = holder->name;
    }
    memcpy(watch->path, absolute, size);
    loop__list_append(&watches->all, &watch->link);
    loop__list_init(&watch->ready_link);
    loop__set_active(loop, &slot->object, true);

    const loop_id id = loop__id_of(&slot->object);
    result = place_marks(loop, watches, watch);
    if (result >= 0 && watch->lacks_directory) result = -ENOENT;
    if (result < 0) loop_cancel(loop, id);
    return result < 0 ? result : id;
}
