/* A game's fixed-rate main loop that gives libloop 2 ms a frame, to load a level as it plays. */
#include <loop.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ASSETS = 100 };
#define ASSET_TIME (500 * LOOP_US)
#define FRAME_TIME (LOOP_SEC / 60)
#define BUDGET (2 * LOOP_MS)

static void check(int64_t result) {
    if (result >= 0) return;
    fprintf(stderr, "game: %s\n", loop_strerror(result));
    exit(1);
}

static void load_asset(loop_t *loop, void *loaded) {
    for (loop_ns end = loop_clock(loop) + ASSET_TIME; loop_clock(loop) < end;) continue;
    ++*(int *)loaded;
}

static void spawn_enemy(loop_t *loop, void *enemies) {
    (void)loop;
    ++*(int *)enemies;
}

/* Stands in for the wait for the display: it sleeps until the next multiple of the frame time. */
static void wait_for_next_frame(loop_t *loop) {
    struct timespec rest = {.tv_nsec = (long)(FRAME_TIME - loop_clock(loop) % FRAME_TIME)};
    while (nanosleep(&rest, &rest) < 0 && errno == EINTR) continue;
}

int main(void) {
    loop_t *loop = loop_new(NULL);
    check(loop ? 0 : -errno);

    int loaded = 0, enemies = 0;
    for (int i = 0; i < ASSETS; i++) check(loop_task(loop, load_asset, &loaded));
    check(loop_every(loop, 100 * LOOP_MS, spawn_enemy, &enemies));

    for (int frame = 1; loaded < ASSETS; frame++) {
        /* This never waits, and what does not fit the budget stays queued for the next frame. */
        check(loop_run_for(loop, BUDGET));
        printf("frame %d: %d of %d assets, %d enemies\n", frame, loaded, ASSETS, enemies);
        wait_for_next_frame(loop);
    }
    return loop_free(loop);
}
