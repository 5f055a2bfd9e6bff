/* Records a short program as a page that plays it, or as JSON for Perfetto.
 *
 *     visualize trace.html
 *     visualize trace.json
 */
#include <loop/coroutine.h>
#include <loop/inspect.h>
#include <loop/pool.h>
#include <loop/sync.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { FRAMES = 9, ROWS = 4, EDITS = 3 };

static void check(int64_t result) {
    if (result >= 0) return;
    fprintf(stderr, "visualize: %s\n", loop_strerror(result));
    exit(1);
}

/* Stands in for work. */
static void block(loop_ns duration) {
    struct timespec rest = {.tv_nsec = (long)duration};
    while (nanosleep(&rest, &rest) < 0 && errno == EINTR) continue;
}

/* ---- Callbacks ---- */

static void update_total(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    block(300 * LOOP_US);
}

static void render_row(loop_t *loop, void *arg) {
    block(5 * LOOP_MS);
    check(loop_microtask(loop, update_total, arg));
}

static void on_reply(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)events, (void)arg;
    block(LOOP_MS);
    check(loop_cancel(loop, loop_self(loop)));
    close(fd);
}

static void hide_tooltip(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    block(500 * LOOP_US);
}

/* This makes one of everything ready at once, so the steps after it show each rule of ordering:
 * microtasks, then tasks with a frame between two of them, then I/O, and then timers by deadline.
 * Closing the pipe's other end makes on_reply's end readable. */
static void on_click(loop_t *loop, void *other_end) {
    const loop_ns now = loop_clock(loop);
    check(loop_label(loop, loop_at(loop, now + LOOP_US, hide_tooltip, NULL), "hide the hint"));
    check(loop_at(loop, now, hide_tooltip, NULL));
    close(*(int *)other_end);
    for (int i = 0; i < ROWS; i++) check(loop_task(loop, render_row, NULL));
    check(loop_microtask(loop, update_total, NULL));
    check(loop_microtask(loop, update_total, NULL));
    block(2 * LOOP_MS);
}

static void draw(loop_t *loop, void *frames_left) {
    block(2 * LOOP_MS);
    if (--*(int *)frames_left > 0) check(loop_frame(loop, draw, frames_left));
}

/* This one holds up everything else, and costs frames. */
static void parse_on_the_loop(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    block(60 * LOOP_MS);
}

/* ---- Coroutines ---- */

/* This takes as long, but on the pool. */
static int64_t resize_image(void *arg) {
    (void)arg;
    block(60 * LOOP_MS);
    return 0;
}

static int64_t load_avatar(loop_t *loop, void *arg) {
    const int64_t result = loop_await(loop, loop_sleep(loop, 10 * LOOP_MS));
    return result < 0 ? result : loop_await(loop, loop_job(loop, resize_image, arg));
}

static int64_t edit(loop_t *loop, void *edits) {
    int64_t result = 0;
    for (int i = 0; i < EDITS && result >= 0; i++) {
        result = loop_await(loop, loop_sleep(loop, 55 * LOOP_MS));
        if (result >= 0) result = loop_await(loop, loop_channel_send(loop, *(loop_id *)edits, &i));
    }
    return result;
}

static int64_t autosave(loop_t *loop, void *edits) {
    int64_t result = 0;
    for (int i = 0, number = 0; i < EDITS && result >= 0; i++) {
        result = loop_await(loop, loop_channel_receive(loop, *(loop_id *)edits, &number));
        block(1500 * LOOP_US);
    }
    return result;
}

static void show_avatar(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    check(result);
    block(LOOP_MS);
}

static void label_functions(loop_t *loop) {
    check(LOOP_LABEL_FUNCTION(loop, update_total));
    check(LOOP_LABEL_FUNCTION(loop, render_row));
    check(LOOP_LABEL_FUNCTION(loop, on_reply));
    check(LOOP_LABEL_FUNCTION(loop, on_click));
    check(LOOP_LABEL_FUNCTION(loop, hide_tooltip));
    check(LOOP_LABEL_FUNCTION(loop, draw));
    check(LOOP_LABEL_FUNCTION(loop, parse_on_the_loop));
    check(LOOP_LABEL_FUNCTION(loop, resize_image));
    check(LOOP_LABEL_FUNCTION(loop, load_avatar));
    check(LOOP_LABEL_FUNCTION(loop, edit));
    check(LOOP_LABEL_FUNCTION(loop, autosave));
    check(LOOP_LABEL_FUNCTION(loop, show_avatar));
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: visualize OUT.html | OUT.json\n", stderr);
        return 1;
    }
    loop_t *loop = loop_new(NULL);
    check(loop ? 0 : -errno);
    label_functions(loop);
    check(loop_trace_start(loop, NULL));

    int frames_left = FRAMES, ends[2];
    check(pipe(ends) < 0 ? -errno : 0);
    check(loop_watch(loop, ends[0], LOOP_READ, on_reply, NULL));
    check(loop_frame(loop, draw, &frames_left));
    check(loop_after(loop, 25 * LOOP_MS, on_click, &ends[1]));
    check(loop_after(loop, 80 * LOOP_MS, parse_on_the_loop, NULL));
    check(loop_then(loop, loop_spawn(loop, load_avatar, NULL), show_avatar, NULL));
    loop_id edits = loop_channel_new(loop, 1, sizeof(int));
    check(loop_label(loop, edits, "edits"));
    check(loop_detach(loop, loop_spawn(loop, edit, &edits)));
    check(loop_detach(loop, loop_spawn(loop, autosave, &edits)));
    check(loop_run(loop));

    const int saved = loop_trace_save(loop, argv[1]);
    if (saved == -EINVAL) {
        fputs("visualize: the file's name must end in .html or .json\n", stderr);
    } else if (saved < 0) {
        fprintf(stderr, "visualize: %s: %s\n", argv[1], loop_strerror(saved));
    }
    loop_free(loop);
    return saved < 0;
}
