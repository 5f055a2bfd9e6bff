/* The steps on libloop, with a coroutine for each lane. */
#include "libloop/steps.h"

static int64_t take_steps(loop_t *loop, void *arg) {
    const struct lane lane = *(const struct lane *)arg;
    for (size_t left = lane.left; left > 0; left--, done++) {
        BENCH_CHECK(loop_await(loop, lane.step(loop)) >= 0);
    }
    return 0;
}

void start_lane(struct lane *lane) {
    start(take_steps, lane);
}
