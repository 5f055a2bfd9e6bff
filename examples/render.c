/* An animation beside a slow job, done once in a blocking loop and once as one task an item, like
 * JavaScript's asyncForEach. Frames get in between tasks, but never into the middle of one. */
#include <loop.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ITEMS = 200, BAR_WIDTH = 40 };
#define ITEM_TIME (2 * LOOP_MS)
#define FRAME_PERIOD (LOOP_SEC / 60)

struct scene {
    int items_done;
    int drawn, missed;
    int64_t next_frame; /* its number on the grid of frames */
};

static void check(int64_t result) {
    if (result >= 0) return;
    fprintf(stderr, "render: %s\n", loop_strerror(result));
    exit(1);
}

static void draw(loop_t *loop, void *arg);

static void request_frame(loop_t *loop, struct scene *scene) {
    scene->next_frame = loop_clock(loop) / FRAME_PERIOD + 1;
    check(loop_frame(loop, draw, scene));
}

static void draw(loop_t *loop, void *arg) {
    struct scene *scene = arg;
    scene->drawn++;
    scene->missed += (int)(loop_clock(loop) / FRAME_PERIOD - scene->next_frame);
    if (scene->items_done < ITEMS) request_frame(loop, scene);

    if (!isatty(STDOUT_FILENO)) return;
    printf("%c [", "|/-\\"[scene->drawn % 4]);
    for (int i = 0; i < BAR_WIDTH; i++)
        putchar(i < scene->items_done * BAR_WIDTH / ITEMS ? '#' : ' ');
    fputs(scene->items_done < ITEMS ? "]\r" : "]\n", stdout);
    fflush(stdout);
}

static void process_item(loop_t *loop, void *scene) {
    for (loop_ns end = loop_clock(loop) + ITEM_TIME; loop_clock(loop) < end;) continue;
    ((struct scene *)scene)->items_done++;
}

static void in_a_blocking_loop(loop_t *loop, void *scene) {
    for (int i = 0; i < ITEMS; i++) process_item(loop, scene);
}

static void as_one_task_an_item(loop_t *loop, void *scene) {
    for (int i = 0; i < ITEMS; i++) check(loop_task(loop, process_item, scene));
}

static void animate_beside(loop_t *loop, loop_fn *job, const char *name) {
    struct scene scene = {0};
    request_frame(loop, &scene);
    check(loop_task(loop, job, &scene));
    check(loop_run(loop));
    printf("%s: %d frames drawn, %d missed\n", name, scene.drawn, scene.missed);
}

int main(void) {
    loop_t *loop = loop_new(&(loop_options){.frame_period = FRAME_PERIOD});
    check(loop ? 0 : -errno);
    animate_beside(loop, in_a_blocking_loop, "blocking loop");
    animate_beside(loop, as_one_task_an_item, "one task an item");
    return loop_free(loop);
}
