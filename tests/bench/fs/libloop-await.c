/* Reading a file on libloop, by a coroutine. */
#include "libloop/setup.h"

#include "workloads/positional.h"

#include <loop/coroutine.h>

static int64_t make_calls(loop_t *loop, void *lane) {
    while (advance(lane)) end_call(lane, loop_await(loop, start_call(loop, lane)));
    return 0;
}

void run_lanes(size_t count) {
    for (size_t i = 0; i < count; i++) {
        BENCH_CHECK(loop_detach(the_loop, loop_spawn(the_loop, make_calls, &lanes[i])) == 0);
    }
    BENCH_CHECK(loop_run(the_loop) == 0);
}
