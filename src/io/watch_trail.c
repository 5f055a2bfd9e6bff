/* Places the marks that follow a name. */
#include "io/watch_trail.h"

#include "io/disk.h"

#include <string.h>

/* Where a symbolic link leads, which need not exist, and the directories that hold that. */
struct loop__link_end {
    struct loop__mark holders[2];
    char path[];
};

static bool is_absence(int error) {
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP;
}

/* ---- Directories ---- */

/* Marks the deepest directory on the path that exists and is at least `lowest` above the nearest,
 * if there is one. Gives how many above the nearest it is. */
static int climb(struct loop__notifier *notifier, struct loop__mark *holder, const char *whole,
                 int lowest) {
    char path[PATH_MAX];
    size_t end = strlen(whole);
    memcpy(path, whole, end + 1);
    for (int height = 0;; height++) {
        const size_t slash = (size_t)(strrchr(path, '/') - path);
        const struct loop__entry_name entry = {whole + slash + 1, end - slash - 1};
        end = slash;
        path[end] = '\0';
        if (height < lowest && end == 0) return 0;
        if (height < lowest) continue;

        const int result = loop__mark_place(notifier, holder, end > 0 ? path : "/", entry);
        /* A directory may be searched and yet not be read. Then the file's own mark must do. */
        if (result >= 0 || result == -EACCES) return height;
        if (!is_absence(result) || end == 0) return result;
    }
}

/* A directory that is in use tells nobody that it has been removed, so the one above is marked
 * first. Directories may come and go meanwhile, so this goes on until the height was foreseen. */
static int mark_holders(struct loop__notifier *notifier, struct loop__trail *trail,
                        struct loop__mark holders[2], const char *path) {
    enum { MOST_TRIES = 100 };
    holders[0].owner = holders[1].owner = trail;
    for (int tries = 0, foreseen = 0; tries < MOST_TRIES; tries++) {
        const int above = climb(notifier, &holders[1], path, foreseen + 1);
        const int height = above < 0 ? above : climb(notifier, &holders[0], path, 0);
        if (height < 0 || height == foreseen) return height;
        foreseen = height;
    }
    return -EAGAIN;
}

static void remove_holders(struct loop__notifier *notifier, struct loop__mark holders[2]) {
    loop__mark_remove(notifier, &holders[0]);
    loop__mark_remove(notifier, &holders[1]);
}

/* ---- Symbolic links ---- */

static void drop_link_end(struct loop__notifier *notifier, struct loop__trail *trail) {
    if (trail->link_end) remove_holders(notifier, trail->link_end->holders);
    loop__deallocate(notifier->allocator, trail->link_end);
    trail->link_end = NULL;
}

/* Gives how many links it took to reach the end. */
static int follow_links(const char *path, char end[PATH_MAX]) {
    memcpy(end, path, strlen(path) + 1);
    int links = 0;
    for (; links < LOOP__MOST_LINKS; links++) {
        const int result = loop__disk_follow(AT_FDCWD, end);
        if (result == -EINVAL || is_absence(result)) break;
        if (result < 0) return result;
    }
    return links;
}

static int mark_link_end(struct loop__notifier *notifier, struct loop__trail *trail) {
    char end[PATH_MAX];
    const int links = follow_links(trail->path, end);
    if (links == 0) drop_link_end(notifier, trail);
    if (links <= 0) return links;

    if (!trail->link_end || strcmp(trail->link_end->path, end) != 0) {
        const size_t size = strlen(end) + 1;
        struct loop__link_end *made =
            loop__allocate_zeroed(notifier->allocator, sizeof *made + size);
        if (!made) return -ENOMEM;
        memcpy(made->path, end, size);
        drop_link_end(notifier, trail);
        trail->link_end = made;
    }
    return mark_holders(notifier, trail, trail->link_end->holders, trail->link_end->path);
}

/* ---- The whole trail ---- */

int loop__trail_place(struct loop__notifier *notifier, struct loop__trail *trail) {
    int result = mark_holders(notifier, trail, trail->holders, trail->path);
    if (result < 0) return result;
    trail->lacks_directory = result > 0;
    result = mark_link_end(notifier, trail);
    if (result < 0) return result;

    const bool existed = trail->file.placed;
    trail->file.owner = trail;
    result = loop__mark_place(notifier, &trail->file, trail->path, (struct loop__entry_name){0});
    if (result >= 0) return result ? LOOP_PATH_CREATED : 0;
    if (!is_absence(result)) return result;
    loop__mark_remove(notifier, &trail->file);
    return existed ? LOOP_PATH_REMOVED : 0;
}

void loop__trail_remove(struct loop__notifier *notifier, struct loop__trail *trail) {
    loop__mark_remove(notifier, &trail->file);
    remove_holders(notifier, trail->holders);
    drop_link_end(notifier, trail);
}
