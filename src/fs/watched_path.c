/* Looks a path up one component at a time, as the kernel would, and marks each directory on the
 * way.
 *
 * Most directories report their own moving, so the busy ones above them need not be watched for
 * names. Three kinds of component cannot: a symbolic link, one that is missing, and the last. Each
 * of those is watched for in its parent. A directory that is in use does not report its own
 * removal, so that parent is watched for in the same way. A mark is always placed before the look
 * that it guards. */
#include "fs/watched_path.h"

#include "fs/disk.h"

#include <string.h>
#include <unistd.h>

struct loop__waypoint {
    struct loop__mark mark;
    struct loop__waypoint *previous;
    char entry[];
};

struct walk {
    struct loop__notifier *notifier;
    struct loop__watched_path *watched;
    struct loop__waypoint *waypoints;

    char *resolved; /* the path so far, with no links in it; it is empty for the root */
    size_t length;
    char *rest;  /* what is left to look up, at the end of its buffer */
    char *space; /* the start of that buffer */

    int parents_marked; /* how many of the last directories in `resolved` watch for the next name */
    int links;
    bool reached_name; /* the last component of the path as it was given */
    bool is_name_unwatched;
    bool finished;
};

static void free_waypoints(struct loop__notifier *notifier, struct loop__waypoint *waypoint) {
    for (struct loop__waypoint *previous = NULL; waypoint; waypoint = previous) {
        previous = waypoint->previous;
        loop__mark_remove(notifier, &waypoint->mark);
        loop__deallocate(notifier->allocator, waypoint);
    }
}

/* Marks the directory whose path is the first `length` bytes of `resolved`. `entry` ends at a slash
 * or a NUL, and is empty if the directory need not watch for a name. */
static int add_waypoint(struct walk *walk, size_t length, const char *entry) {
    const size_t size = strcspn(entry, "/");
    struct loop__waypoint *waypoint =
        loop__allocate_zeroed(walk->notifier->allocator, sizeof *waypoint + size + 1);
    if (!waypoint) return -ENOMEM;
    waypoint->mark.owner = walk->watched;
    waypoint->mark.role = size ? LOOP__ON_PARENT : LOOP__ON_ANCESTOR;
    waypoint->mark.entry = size ? memcpy(waypoint->entry, entry, size) : NULL;
    waypoint->previous = walk->waypoints;
    walk->waypoints = waypoint;

    const char following = walk->resolved[length];
    walk->resolved[length] = '\0';
    const int result =
        loop__mark_place(walk->notifier, &waypoint->mark, length ? walk->resolved : "/");
    walk->resolved[length] = following;
    return result;
}

/* ---- The text of the path ---- */

static size_t parent_length(const char *path, size_t length) {
    while (length > 0 && path[--length] != '/') continue;
    return length;
}

/* Skips slashes and "." components. */
static char *next_component(char *rest) {
    while (*rest == '/' || (*rest == '.' && (rest[1] == '/' || !rest[1]))) rest++;
    return rest;
}

static char *after_component(char *component) {
    return next_component(component + strcspn(component, "/"));
}

static void go_up(struct walk *walk) {
    walk->length = parent_length(walk->resolved, walk->length);
    walk->resolved[walk->length] = '\0';
    walk->parents_marked = 0;
}

/* Moves one component from `rest` to `resolved`. Returns 0 for "..". */
static int take_component(struct walk *walk) {
    const char *name = walk->rest;
    const size_t size = strcspn(name, "/");
    walk->rest = after_component(walk->rest);
    if (size == 2 && strncmp(name, "..", size) == 0) {
        go_up(walk);
        return 0;
    }
    if (walk->length + 1 + size >= PATH_MAX) return -ENAMETOOLONG;
    walk->resolved[walk->length] = '/';
    memcpy(walk->resolved + walk->length + 1, name, size);
    walk->length += 1 + size;
    walk->resolved[walk->length] = '\0';
    return 1;
}

/* If `resolved` is a symbolic link, puts its target in front of `rest`. Otherwise returns -EINVAL.
 */
static int follow_link(struct walk *walk) {
    const size_t room = (size_t)(walk->rest - walk->space);
    const ssize_t size = room ? readlinkat(AT_FDCWD, walk->resolved, walk->space, room) : 0;
    if (size < 0) return -errno;
    if ((size_t)size == room) return -ENAMETOOLONG;
    if (++walk->links > LOOP__MOST_LINKS) return -ELOOP;

    *--walk->rest = '/';
    walk->rest = memmove(walk->rest - size, walk->space, (size_t)size);
    if (*walk->rest == '/') walk->length = 0;
    go_up(walk);
    walk->rest = next_component(walk->rest);
    return 0;
}

/* ---- The walk ---- */

static int watch_for_name(struct walk *walk, size_t length) {
    const size_t parent = parent_length(walk->resolved, length);
    const int result = length ? add_waypoint(walk, parent, walk->resolved + parent + 1) : 0;
    return loop__is_absence(result) ? -EAGAIN : result; /* it was there a moment ago */
}

/* A directory may allow searching but not reading. Then only the marks below it have events. */
static int watch_in_parents(struct walk *walk) {
    int result = 0;
    if (walk->parents_marked < 2)
        result = watch_for_name(walk, parent_length(walk->resolved, walk->length));
    if (result < 0 && result != -EACCES) return result;
    result = walk->parents_marked < 1 ? watch_for_name(walk, walk->length) : 0;
    walk->is_name_unwatched = result == -EACCES;
    return walk->is_name_unwatched ? 0 : result;
}

/* The last two directories watch for the next name from the start, which saves marking them twice.
 */
static int enter_directory(struct walk *walk) {
    const bool is_near_end = !*after_component(after_component(walk->rest));
    const int result = add_waypoint(walk, walk->length, is_near_end ? walk->rest : "");
    if (result >= 0) walk->parents_marked = is_near_end ? walk->parents_marked + 1 : 0;
    return result;
}

/* Deals with the component that `resolved` ends with. */
static int visit(struct walk *walk) {
    const bool is_last = !*walk->rest;
    const int entered = is_last ? -ENOTDIR : enter_directory(walk);
    if (entered >= 0 || (entered != -EACCES && !loop__is_absence(entered))) return entered;

    int result = watch_in_parents(walk);
    if (result >= 0) result = walk->length ? follow_link(walk) : -EINVAL;
    if (result != -EINVAL) return result;
    walk->finished = is_last;
    if (is_last) return 0;

    /* It may have become a directory before its parent was marked. */
    walk->parents_marked = 0;
    result = enter_directory(walk);
    return result == -EACCES ? 0 : result;
}

/* Returns 0 at the end of the path, or at a component that is missing. */
static int walk_path(struct walk *walk) {
    int result = 0;
    while (result >= 0 && !walk->finished) {
        result = *walk->rest ? take_component(walk) : 0;
        if (!*walk->rest) walk->reached_name = true;
        if (result > 0 || (result == 0 && !*walk->rest)) result = visit(walk);
    }
    return loop__is_absence(result) ? 0 : result;
}

static int place_waypoints(struct loop__notifier *notifier, struct loop__watched_path *watched,
                           struct loop__path_buffers *buffers) {
    const size_t size = strlen(watched->path) + 1;
    char *rest = next_component(memcpy(buffers->rest + PATH_MAX - size, watched->path, size));
    struct walk walk = {.notifier = notifier,
                        .watched = watched,
                        .resolved = buffers->resolved,
                        .rest = rest,
                        .space = buffers->rest};
    *walk.resolved = '\0';
    const int result = walk_path(&walk);
    free_waypoints(notifier, result < 0 ? walk.waypoints : watched->waypoints);
    if (result < 0) return result;
    watched->waypoints = walk.waypoints;
    watched->lacks_directory = !walk.reached_name;
    watched->is_name_unwatched = walk.is_name_unwatched;
    return 0;
}

int loop__watched_path_update(struct loop__notifier *notifier, struct loop__watched_path *watched,
                              struct loop__path_buffers *buffers) {
    enum { MOST_TRIES = 100 };
    int result = -EAGAIN;
    for (int tries = 0; result == -EAGAIN && tries < MOST_TRIES; tries++)
        result = place_waypoints(notifier, watched, buffers);
    if (result < 0) return result;

    const bool existed = watched->file.placed;
    result = loop__mark_place(notifier, &watched->file, watched->path);
    if (result >= 0) return result ? LOOP_PATH_CREATED : 0;
    if (!loop__is_absence(result)) return result;
    loop__mark_remove(notifier, &watched->file);
    return existed ? LOOP_PATH_REMOVED : 0;
}

void loop__watched_path_remove(struct loop__notifier *notifier,
                               struct loop__watched_path *watched) {
    loop__mark_remove(notifier, &watched->file);
    free_waypoints(notifier, watched->waypoints);
    watched->waypoints = NULL;
}
