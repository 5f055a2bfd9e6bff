/* Blocking work as the layers submit it to the pool: a job with a payload of its own, and a future.
 *
 *     struct stat_job { struct loop__job job; struct stat *out; char path[]; };
 *
 *     struct loop__job *job = NULL;
 *     const int result = loop__job_new(loop, &stat_type, sizeof(struct stat_job) + size, &job);
 *     if (result < 0) return loop__failed(result);
 *     ... fill in the payload ...
 *     return loop__job_start(loop, job);
 *
 * An operation of several steps takes the job's future as any consumer does, interrupts it with
 * loop__interrupt, and has `finish` hand it whatever does not fit in a result. */
#ifndef LOOP_POOL_H
#define LOOP_POOL_H

#include "future/future.h"

#include <loop/pool.h>

/* The future of a job. */
struct loop__job_future {
    struct loop__future future;
    struct loop__job *job;
};

static inline struct loop__job *loop__job_of(const struct loop__future *future) {
    return ((const struct loop__job_future *)future)->job;
}

/* A job is a struct that begins with this. */
struct loop__job {
    struct loop__link link;
    const struct loop__job_type *type;
    struct loop__future *future;
    int64_t result;

    /* The pool's own. */
    uint16_t offset;
    uint8_t stage;
    atomic_bool interrupted;
};

struct loop__job_type {
    struct loop__operation operation; /* {.name = "...", .interrupt = loop__job_interrupt} */
    loop_lane lane;

    /* On a thread of the pool, so it must not call the loop. It may call loop_job_interrupted. */
    int64_t (*work)(struct loop__job *job);

    /* On the loop's thread. It settles job->future and frees what the payload holds, and the
     * job is then freed. job->result is what `work` returned, or -ECANCELED if that never ran or
     * this is a forked child. It must not call the program. NULL settles with the result.
     *
     * A job that is abandoned, or was running at a fork, settles with -ECANCELED without this call.
     */
    void (*finish)(loop_t *loop, struct loop__job *job);

    /* If this is set, an interrupt or loop_free does not wait for a job that is running, so `work`
     * may touch nothing but the payload and memory from malloc. When it returns, this is called on
     * its thread, perhaps after the loop has gone, to free what the payload holds. */
    void (*abandon)(struct loop__job *job);

    bool must_run; /* even if it is interrupted before it starts, as closing a file must */
};

/* Makes a job of `size` bytes in all, with its payload unset, and its future. It fails as
 * loop__future_new does, or with -EAGAIN if the lane has no thread and none can be started. */
int loop__job_new(loop_t *loop, const struct loop__job_type *type, size_t size,
                  struct loop__job **job);

/* This must follow, with no call to the program between. The payload is then the thread's. */
loop_future loop__job_start(loop_t *loop, struct loop__job *job);

/* In place of loop__job_start, keeps the job on the loop's thread until one of the next two calls.
 * Meanwhile its owner handles interrupts, and must cancel it after a fork. */
loop_future loop__job_hold(loop_t *loop, struct loop__job *job);
void loop__job_start_held(loop_t *loop, struct loop__job *job);
void loop__job_cancel_held(loop_t *loop, struct loop__job *job);

struct loop__future *loop__job_interrupt(loop_t *loop, struct loop__future *future);

/* An operation's `describe`, which shows it as a job. */
static inline void loop__job_describe(const loop_t *loop, const struct loop__future *future,
                                      struct loop__description *description) {
    (void)loop;
    (void)future;
    description->kind = "job";
}

#endif
