/* Extends a watch to every directory below its path.
 *
 * A directory is first marked, on the loop's thread, and then listed, on the pool. So each entry is
 * either in the listing or has an event. The listing is the older of the two, so events are held
 * back while one is being made. A directory that moves is dropped, and found again under its new
 * name. */
#include "fs/disk.h"
#include "fs/watch.h"
#include "pool/pool.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* These bound the work in one step on the loop's thread, and the memory for held events. */
enum { MOST_IN_SCAN = 64, MOST_FREED = 256, MOST_HELD_BYTES = 4 << 20 };

/* The loop marks the next directories while the pool lists these, and one thread stays free. */
enum { MOST_SCANS = 3 };

struct directory {
    struct loop__mark mark;   /* not placed for the root, which has the watch's own */
    struct loop__entry entry; /* by parent and name */
    struct directory *parent; /* NULL for the root, and at the top of a dropped subtree */
    struct loop__link children, sibling;
    struct loop__link unscanned;
    bool is_new; /* it came after the watch began, so its entries are reported */
    const char *name;
    char path[]; /* below the root */
};

struct loop__tree {
    struct directory *root; /* or NULL */
    struct loop__table directories;
    struct loop__link unscanned; /* those that are not new come first */
    struct loop__link dropped;   /* subtrees to be freed, once no scan refers to them */

    loop_future scans[MOST_SCANS];
    size_t scan_count;
    struct loop__buffer *held;
    int when_scanned; /* the change to report once every old directory is scanned, or 0 */
    int last_error;   /* which is not reported again until something succeeds */

    size_t pattern_count;
    struct pattern {
        const char *text;
        bool is_anchored;
    } patterns[];
};

struct scan {
    struct loop__job job;
    struct loop__watch *watch; /* or NULL, once nobody wants the result */
    size_t count;
    struct listing {
        struct directory *directory; /* only for the loop's thread */
        enum loop__listing which;
        const char *path;
        loop_path_entry *entries;
        int64_t result;
    } listings[]; /* and then their paths */
};

static const struct loop__allocator *allocator_of(const struct loop__watch *watch) {
    return watch->watches->notifier.allocator;
}

/* Joins two parts of a path, of which either may be empty, in the layer's buffer. Returns NULL if
 * they do not fit. */
static const char *join(const struct loop__watch *watch, const char *first, const char *second) {
    char *joined = watch->watches->paths.resolved;
    if (strlen(first) + 1 + strlen(second) >= PATH_MAX) return NULL;
    char *end = stpcpy(joined, first);
    if (*first && *second) *end++ = '/';
    stpcpy(end, second);
    return joined;
}

static void report_error(struct loop__watch *watch, int error, const char *directory,
                         const char *name) {
    if (error == watch->tree->last_error && error != -EACCES) return;
    watch->tree->last_error = error;
    if (!loop__watch_record(watch->watches, &watch->pending, error, directory, name))
        watch->error = error;
    loop__watch_wake(watch);
}

static bool is_excluded(const struct loop__watch *watch, const struct directory *parent,
                        const char *name) {
    for (size_t i = 0; i < watch->tree->pattern_count; i++) {
        const struct pattern *pattern = &watch->tree->patterns[i];
        const char *path = pattern->is_anchored ? join(watch, parent->path, name) : NULL;
        if (fnmatch(pattern->text, path ? path : name, FNM_PATHNAME) == 0) return true;
    }
    return false;
}

/* ---- Directories ---- */

static uint64_t key_of(const struct directory *parent, const char *name) {
    return loop__hash_bytes((uintptr_t)parent, name, strlen(name));
}

static struct directory *find_child(const struct loop__tree *tree, const struct directory *parent,
                                    const char *name) {
    for (struct loop__entry *entry = loop__table_find(&tree->directories, key_of(parent, name));
         entry; entry = entry->next) {
        struct directory *child = LOOP__CONTAINER_OF(entry, struct directory, entry);
        if (child->parent == parent && strcmp(child->name, name) == 0) return child;
    }
    return NULL;
}

/* With no parent, it makes the root. */
static struct directory *add_directory(struct loop__watch *watch, struct directory *parent,
                                       const char *name, bool is_new) {
    struct loop__tree *tree = watch->tree;
    const char *above = parent ? parent->path : "";
    const char *path = join(watch, above, name);
    struct directory *directory =
        path ? loop__allocate_zeroed(allocator_of(watch), sizeof *directory + strlen(path) + 1)
             : NULL;
    if (!directory) {
        report_error(watch, path ? -ENOMEM : -ENAMETOOLONG, above, name);
        return NULL;
    }
    directory->mark.owner = &watch->target;
    directory->mark.role = LOOP__ON_SUBDIRECTORY;
    directory->parent = parent;
    directory->is_new = is_new;
    directory->name = stpcpy(directory->path, path) - strlen(name);
    directory->entry.key = key_of(parent, name);
    loop__table_add(&tree->directories, allocator_of(watch), &directory->entry);
    loop__list_init(&directory->children);
    loop__list_init(&directory->sibling);
    if (parent) loop__list_append(&parent->children, &directory->sibling);
    loop__list_append(is_new ? &tree->unscanned : tree->unscanned.next, &directory->unscanned);
    return directory;
}

static void drop(struct loop__tree *tree, struct directory *directory) {
    if (!directory) return;
    if (directory == tree->root) tree->root = NULL;
    directory->parent = NULL;
    loop__list_cut(&directory->sibling);
    loop__list_append(&tree->dropped, &directory->sibling);
}

static bool is_dropped(const struct loop__tree *tree, const struct directory *directory) {
    while (directory->parent) directory = directory->parent;
    return directory != tree->root;
}

/* Frees the deepest first, so that no directory outlives its parent. */
static void free_dropped(struct loop__watch *watch, size_t most) {
    struct loop__tree *tree = watch->tree;
    for (size_t freed = 0; freed < most && !loop__list_empty(&tree->dropped); freed++) {
        struct directory *directory =
            LOOP__CONTAINER_OF(tree->dropped.next, struct directory, sibling);
        while (!loop__list_empty(&directory->children)) {
            directory = LOOP__CONTAINER_OF(directory->children.next, struct directory, sibling);
        }
        loop__mark_remove(&watch->watches->notifier, &directory->mark);
        loop__table_remove(&tree->directories, &directory->entry);
        loop__list_cut(&directory->unscanned);
        loop__list_cut(&directory->sibling);
        loop__deallocate(allocator_of(watch), directory);
    }
}

/* ---- Events ---- */

static void collect(struct loop__watch *watch, struct loop__mark *mark,
                    struct loop__path_event event) {
    struct loop__tree *tree = watch->tree;
    struct directory *directory = mark->role == LOOP__ON_TARGET
                                      ? tree->root
                                      : LOOP__CONTAINER_OF(mark, struct directory, mark);
    if (!directory || is_dropped(tree, directory)) return;
    if (event.change < 0) report_error(watch, event.change, directory->path, "");
    /* What happens to the directory itself is reported by its parent. */
    if (!event.name || is_excluded(watch, directory, event.name)) return;

    struct loop__buffer **records = tree->scan_count ? &tree->held : &watch->pending;
    if (loop__buffer_size(tree->held) > MOST_HELD_BYTES ||
        !loop__watch_record(watch->watches, records, event.change, directory->path, event.name)) {
        watch->missed = true;
    }
    if (event.change != LOOP_PATH_CHANGED) drop(tree, find_child(tree, directory, event.name));

    /* One that could not be read may have been given new permissions. */
    if (event.is_directory && event.change != LOOP_PATH_REMOVED &&
        !find_child(tree, directory, event.name)) {
        add_directory(watch, directory, event.name, true);
    }
}

/* ---- Scanning ---- */

static int64_t list_all(struct loop__job *job) {
    struct scan *scan = (struct scan *)job;
    for (size_t i = 0; i < scan->count; i++) {
        struct listing *listing = &scan->listings[i];
        listing->result =
            loop__disk_list(AT_FDCWD, listing->path, listing->which, &listing->entries);
    }
    return 0;
}

static void free_listings(struct loop__job *job) {
    const struct scan *scan = (struct scan *)job;
    for (size_t i = 0; i < scan->count; i++) free(scan->listings[i].entries);
}

/* If a directory has gone, its parent has an event for that. */
static void give_up_on(struct loop__watch *watch, struct directory *directory, int error) {
    if (!loop__is_absence(error)) report_error(watch, error, directory->path, "");
    if (directory != watch->tree->root) drop(watch->tree, directory);
}

static void take_listing(struct loop__watch *watch, const struct listing *listing) {
    struct directory *directory = listing->directory;
    if (is_dropped(watch->tree, directory)) return;
    if (listing->result < 0) {
        give_up_on(watch, directory, (int)listing->result);
        return;
    }
    for (int64_t i = 0; i < listing->result; i++) {
        const char *name = listing->entries[i].name;
        if (is_excluded(watch, directory, name)) continue;
        if (directory->is_new && !loop__watch_record(watch->watches, &watch->pending,
                                                     LOOP_PATH_CREATED, directory->path, name)) {
            watch->error = -ENOMEM;
        }
        if (listing->entries[i].type == LOOP_FILE_DIRECTORY &&
            !find_child(watch->tree, directory, name)) {
            add_directory(watch, directory, name, directory->is_new);
        }
    }
}

static void release_held_events(struct loop__watch *watch) {
    struct loop__buffers *buffers = &watch->watches->buffers;
    struct loop__buffer **held = &watch->tree->held;
    if (*held && !loop__buffer_append(buffers, &watch->pending, loop__buffer_data(*held),
                                      loop__buffer_size(*held))) {
        watch->missed = true;
    }
    loop__buffer_clear(buffers, held);
}

static void forget_scan(struct loop__tree *tree, loop_future scan) {
    size_t index = 0;
    while (tree->scans[index].id != scan.id) index++;
    tree->scans[index] = tree->scans[--tree->scan_count];
}

/* A scan is cancelled only by a fork or loop_free, which then clear the tree. */
static void finish_scan(loop_t *loop, struct loop__job *job) {
    const struct scan *scan = (struct scan *)job;
    if (scan->watch) forget_scan(scan->watch->tree, loop__handle_of(job->future));
    if (scan->watch && job->result == 0) {
        for (size_t i = 0; i < scan->count; i++) take_listing(scan->watch, &scan->listings[i]);
        if (scan->watch->tree->scan_count == 0) release_held_events(scan->watch);
        loop__watch_wake(scan->watch);
    }
    free_listings(job);
    loop__settle(loop, job->future, 0);
}

/* Returns the size of its whole path, or 0 if it is not to be listed. */
static size_t mark_directory(struct loop__watch *watch, struct directory *directory) {
    if (is_dropped(watch->tree, directory)) return 0;
    const char *path = join(watch, watch->path, directory->path);
    int result = path ? 0 : -ENAMETOOLONG;
    if (path && directory->parent)
        result = loop__mark_place(&watch->watches->notifier, &directory->mark, path);
    if (result < 0) give_up_on(watch, directory, result);
    if (result > 0) watch->tree->last_error = 0;
    return path && result >= 0 ? strlen(path) + 1 : 0;
}

static int submit_scan(struct loop__watch *watch, struct directory *const *directories,
                       size_t count, size_t path_bytes) {
    static const struct loop__job_type type = {.operation = {.name = "scanning a watched tree",
                                                             .interrupt = loop__job_interrupt,
                                                             .describe = loop__job_describe},
                                               .lane = LOOP_LANE_FILES,
                                               .work = list_all,
                                               .finish = finish_scan,
                                               .abandon = free_listings};
    loop_t *loop = watch->watches->loop;
    struct loop__job *job = NULL;
    const int result = loop__job_new(
        loop, &type, sizeof(struct scan) + count * sizeof(struct listing) + path_bytes, &job);
    if (result < 0) return result;

    struct scan *scan = (struct scan *)job;
    scan->watch = watch;
    scan->count = count;
    char *path = (char *)&scan->listings[count];
    for (size_t i = 0; i < count; i++) {
        const enum loop__listing which =
            directories[i]->is_new ? LOOP__LIST_ALL : LOOP__LIST_DIRECTORIES;
        scan->listings[i] =
            (struct listing){.directory = directories[i], .which = which, .path = path};
        path = stpcpy(path, join(watch, watch->path, directories[i]->path)) + 1;
    }
    loop__take(loop, job->future, loop__consume_detached, NULL);
    watch->tree->scans[watch->tree->scan_count++] = loop__job_start(loop, job);
    return 0;
}

static struct directory *first_unscanned(const struct loop__tree *tree) {
    return loop__list_empty(&tree->unscanned)
               ? NULL
               : LOOP__CONTAINER_OF(tree->unscanned.next, struct directory, unscanned);
}

static void start_scan(struct loop__watch *watch) {
    struct directory *directories[MOST_IN_SCAN];
    size_t count = 0;
    size_t path_bytes = 0;
    for (int i = 0; i < MOST_IN_SCAN && first_unscanned(watch->tree); i++) {
        directories[count] = first_unscanned(watch->tree);
        loop__list_remove(&directories[count]->unscanned);
        const size_t size = mark_directory(watch, directories[count]);
        path_bytes += size;
        count += size > 0;
    }
    const int result = count > 0 ? submit_scan(watch, directories, count, path_bytes) : 0;
    for (size_t i = 0; i < count && result < 0; i++) give_up_on(watch, directories[i], result);
}

/* ---- The extension ---- */

/* Held events, dropped directories and the end of a scan all wait until no listing is being made.
 */
static bool advance(struct loop__watch *watch) {
    struct loop__tree *tree = watch->tree;
    const struct directory *next = first_unscanned(tree);
    const bool has_dropped = !loop__list_empty(&tree->dropped);
    const bool may_be_done = tree->when_scanned && (!next || next->is_new);
    const bool must_wait = tree->held || has_dropped || may_be_done || !next;
    if (tree->scan_count >= (must_wait ? 1 : MOST_SCANS)) return false;

    if (has_dropped) {
        free_dropped(watch, MOST_FREED);
    } else if (may_be_done) {
        watch->scan_result = tree->when_scanned;
        tree->when_scanned = 0;
    } else if (next) {
        start_scan(watch);
    } else {
        tree->last_error = 0;
        return false;
    }
    loop__watch_wake(watch);
    return true;
}

static void stop_scans(struct loop__watch *watch) {
    loop_t *loop = watch->watches->loop;
    struct loop__tree *tree = watch->tree;
    while (tree->scan_count > 0) {
        const loop_id id = tree->scans[--tree->scan_count].id;
        struct loop__future *future = (struct loop__future *)loop__object_of(loop, id);
        if (!future || loop__is_settled(future))
            continue; /* a fork or loop_free has abandoned it */
        ((struct scan *)loop__job_of(future))->watch = NULL;
        loop__interrupt(loop, future);
    }
    loop__buffer_clear(&watch->watches->buffers, &tree->held);
}

/* A rescan is reported once the new scan has ended, so that nothing is missed after it. */
static void restart(struct loop__watch *watch, int cause) {
    struct loop__tree *tree = watch->tree;
    stop_scans(watch);
    drop(tree, tree->root);
    if (cause != LOOP_PATH_REMOVED)
        tree->root = add_directory(watch, NULL, "", cause == LOOP_PATH_CREATED);
    if (cause == LOOP_PATH_RESCAN && !tree->when_scanned) tree->when_scanned = LOOP_PATH_RESCAN;
}

static void clear(struct loop__watch *watch) {
    stop_scans(watch);
    drop(watch->tree, watch->tree->root);
    free_dropped(watch, SIZE_MAX);
}

static void free_tree(struct loop__watch *watch) {
    loop__table_free(&watch->tree->directories, allocator_of(watch));
    loop__deallocate(allocator_of(watch), watch->tree);
}

/* As in .gitignore, a slash at the end does not anchor a pattern, but one anywhere else does.
 * Returns the end of the copy. */
static char *copy_pattern(struct pattern *pattern, const char *given, char *copy) {
    size_t length = strlen(given);
    while (length > 0 && given[length - 1] == '/') length--;
    memcpy(copy, given, length);
    copy[length] = '\0';
    pattern->is_anchored = strchr(copy, '/') != NULL;
    pattern->text = copy + (*copy == '/' ? 1 : strncmp(copy, "./", 2) == 0 ? 2 : 0);
    return copy + length + 1;
}

static struct loop__tree *new_tree(const loop_t *loop, const char *const *exclude) {
    size_t count = 0;
    size_t size = sizeof(struct loop__tree);
    for (; exclude && exclude[count]; count++)
        size += sizeof(struct pattern) + strlen(exclude[count]) + 1;
    struct loop__tree *tree = loop__allocate_zeroed(loop__allocator_of(loop), size);
    if (!tree) return NULL;
    loop__list_init(&tree->unscanned);
    loop__list_init(&tree->dropped);
    tree->when_scanned = LOOP_PATH_READY;
    tree->pattern_count = count;
    char *copy = (char *)&tree->patterns[count];
    for (size_t i = 0; i < count; i++) copy = copy_pattern(&tree->patterns[i], exclude[i], copy);
    return tree;
}

loop_id loop_path_watch_tree(loop_t *loop, const char *path, const char *const *exclude,
                             loop_path_fn *fn, void *arg) {
    static const struct loop__tree_ops ops = {collect, restart, advance, clear, free_tree};
    struct loop__watch *watch = NULL;
    const loop_id id = loop__watch_start(loop, path, fn, arg, &watch);
    if (id < 0) return loop__tree_error((int)id);
    watch->tree = new_tree(loop, exclude);
    if (!watch->tree) {
        loop__cancel(loop, id);
        return -ENOMEM;
    }
    watch->tree_ops = &ops;
    restart(watch, LOOP_PATH_READY);
    loop__watch_wake(watch);
    return id;
}
