/* A whole program as one coroutine. */
#include <loop/coroutine.h>

#include <errno.h>

struct ending {
    bool reached;
    int64_t result;
};

static void end(loop_t *loop, int64_t result, void *arg) {
    *(struct ending *)arg = (struct ending){true, result};
    loop_stop(loop);
}

static int64_t run_to_end(loop_t *loop, loop_future start, struct ending *ending) {
    int result = start.id < 0 ? (int)start.id : loop_then(loop, start, end, ending);
    while (result >= 0) {
        result = loop_run(loop);
        if (ending->reached) return ending->result;
        if (result == 0) return -EDEADLK;
        loop_interrupt(loop, start);
    }
    return result;
}

int64_t loop_main(const loop_options *options, loop_coroutine_fn *start, void *arg) {
    loop_t *loop = loop_new(options);
    if (!loop) return -errno;
    struct ending ending = {0};
    const int64_t result = run_to_end(loop, loop_spawn(loop, start, arg), &ending);
    loop_free(loop);
    return result;
}
