/* loop_main: a whole program as one coroutine. */
#include "core/layer.h"

#include <loop/coroutine.h>

struct outcome {
    bool returned;
    int64_t result;
};

static void main_returned(loop_t *loop, int64_t result, void *arg) {
    *(struct outcome *)arg = (struct outcome){true, result};
    loop_stop(loop);
}

static int64_t run_to_end(loop_t *loop, loop_coroutine_fn *fn, void *arg, struct outcome *outcome) {
    const loop_future start = loop_spawn(loop, fn, arg);
    int result = start.id < 0 ? (int)start.id : loop_then(loop, start, main_returned, outcome);
    while (result >= 0) {
        bool stopped = false;
        result = loop__run(loop, &stopped);
        if (outcome->returned) return outcome->result;
        if (result == 0 && !stopped) return -EDEADLK;
        loop_interrupt(loop, start);
    }
    return result;
}

int64_t loop_main(const loop_options *options, loop_coroutine_fn *start, void *arg) {
    loop_t *loop = loop_new(options);
    if (!loop) return -errno;
    struct outcome outcome = {0}; /* loop_free may still write to it */
    const int64_t result = run_to_end(loop, start, arg, &outcome);
    loop_free(loop);
    return result;
}
