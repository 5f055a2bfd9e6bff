/* The workloads on watching a tree, on libuv. It has no recursive watch on Linux, so each directory
 * gets a watch and then a listing on the pool. */
#include <stdio.h>
#include <uv.h>

#include "workloads/tree.h"

static uv_loop_t loop;
static struct directory {
    uv_fs_t listing;
    uv_fs_event_t watch;
    char path[PATH_SIZE];
} directories[MOST_DIRECTORIES];
static size_t found, listed;

void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
}

static void on_change(uv_fs_event_t *watch, const char *name, int events, int status) {
    (void)watch, (void)name, (void)status;
    delivered += events == UV_CHANGE;
}

static void on_listing(uv_fs_t *listing);

static void add_directory(const char *parent, const char *name) {
    struct directory *directory = &directories[found++];
    BENCH_CHECK(snprintf(directory->path, PATH_SIZE, "%s/%s", parent, name) < PATH_SIZE);
    uv_fs_event_init(&loop, &directory->watch);
    BENCH_CHECK(uv_fs_event_start(&directory->watch, on_change, directory->path, 0) == 0);
    BENCH_CHECK(uv_fs_scandir(&loop, &directory->listing, directory->path, 0, on_listing) == 0);
}

static void on_listing(uv_fs_t *listing) {
    for (uv_dirent_t entry; uv_fs_scandir_next(listing, &entry) == 0;) {
        if (entry.type == UV_DIRENT_DIR) add_directory(listing->path, entry.name);
    }
    uv_fs_req_cleanup(listing);
    is_ready = ++listed == found;
}

void watch_tree(void) {
    found = listed = 0;
    add_directory(scratch, ".");
}

/* A new loop leaves behind the notices that inotify queues for the removals. */
void cancel_tree(void) {
    for (size_t i = 0; i < found; i++) uv_close((uv_handle_t *)&directories[i].watch, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    BENCH_CHECK(uv_loop_close(&loop) == 0);
    open_loop();
}

void take_turn(void) {
    uv_run(&loop, UV_RUN_ONCE);
}
