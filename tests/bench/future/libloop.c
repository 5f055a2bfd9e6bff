/* The workloads for futures on libloop. Callbacks take the steps. */
#include "libloop/futures.h"
#include "libloop/pauses.h"
#include "libloop/steps.h"

static void take_step(loop_t *loop, int64_t result, void *arg) {
    struct lane *lane = arg;
    BENCH_CHECK(result >= 0);
    done++;
    if (--lane->left > 0) loop_then(loop, lane->step(loop), take_step, lane);
}

void start_lane(struct lane *lane) {
    loop_then(the_loop, lane->step(the_loop), take_step, lane);
}
