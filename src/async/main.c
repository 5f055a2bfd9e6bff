/* A whole program as one coroutine. */
#include "core/layer.h"

#include <loop/coroutine.h>

/* loop_run gives 0 whether the work ran out or a stop came with the last of it. A layer is flushed
 * at the end of a run, while the two can still be told apart. */
struct stops {
    struct loop__layer layer;
    bool stopped;
};

static void note_stop(loop_t *loop, struct loop__layer *layer) {
    ((struct stops *)layer)->stopped = loop->attention & LOOP__STOPPING;
}

static const struct loop__layer_ops stops_layer = {.size = sizeof(struct stops),
                                                   .flush = note_stop};

struct ending {
    bool reached;
    int64_t result;
};

static void end(loop_t *loop, int64_t result, void *arg) {
    *(struct ending *)arg = (struct ending){true, result};
    loop_stop(loop);
}

static int64_t run_to_end(loop_t *loop, loop_coroutine_fn *fn, void *arg, struct ending *ending) {
    const struct stops *stops = loop__layer_add(loop, &stops_layer);
    if (!stops) return -ENOMEM;
    const loop_future start = loop_spawn(loop, fn, arg);
    int result = start.id < 0 ? (int)start.id : loop_then(loop, start, end, ending);
    while (result >= 0) {
        result = loop_run(loop);
        if (ending->reached) return ending->result;
        if (result == 0 && !stops->stopped) return -EDEADLK;
        loop_interrupt(loop, start);
    }
    return result;
}

int64_t loop_main(const loop_options *options, loop_coroutine_fn *start, void *arg) {
    loop_t *loop = loop_new(options);
    if (!loop) return -errno;
    struct ending ending = {0};
    const int64_t result = run_to_end(loop, start, arg, &ending);
    loop_free(loop);
    return result;
}
