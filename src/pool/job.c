/* The program's own jobs. */
#include "pool/pool.h"

struct call_job {
    struct loop__job job;
    loop_job_fn *fn;
    void *arg;
};

static int64_t call(struct loop__job *job) {
    const struct call_job *self = (struct call_job *)job;
    return self->fn(self->arg);
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    loop__job_describe(loop, future, description);
    description->fn = (loop__any_fn *)((const struct call_job *)loop__job_of(future))->fn;
}

static const struct loop__job_type call_type = {
    .operation = {.name = "job", .interrupt = loop__job_interrupt, .describe = describe},
    .lane = LOOP_LANE_JOBS,
    .work = call,
};

loop_future loop_job(loop_t *loop, loop_job_fn *fn, void *arg) {
    struct loop__job *job = NULL;
    const int result =
        fn ? loop__job_new(loop, &call_type, sizeof(struct call_job), &job) : -EINVAL;
    if (result < 0) return loop__failed(result);
    struct call_job *self = (struct call_job *)job;
    self->fn = fn;
    self->arg = arg;
    return loop__job_start(loop, job);
}
