/* A loop's pool: its lanes, and the futures of the jobs on them. */
#include "pool/pool.h"

#include "base/processors.h"
#include "pool/job_memory.h"
#include "pool/lane.h"

#include <string.h>

enum { LANES = LOOP_LANE_LOOKUPS + 1, DEFAULT_THREADS = 4, MOST_THREADS = 1024 };

struct pool {
    struct loop__layer layer;
    struct loop__lane *lanes[LANES]; /* each made with its first job */
    unsigned sizes[LANES];           /* or 0 */
    struct loop__job_block *block;
    bool mask_is_fresh; /* the signal mask has been read since the last wait */
};

static unsigned limit_of(loop_lane lane, unsigned size) {
    if (size > 0) return size;
    const long processors = lane == LOOP_LANE_JOBS ? loop__processors() : 0;
    if (processors > MOST_THREADS) return MOST_THREADS;
    return processors > DEFAULT_THREADS ? (unsigned)processors : DEFAULT_THREADS;
}

/* ---- The end of a job ---- */

static void finish(loop_t *loop, struct loop__job *job) {
    loop__external_work_end(loop);
    if (job->type->finish) {
        job->type->finish(loop, job);
    } else {
        loop__settle(loop, job->future, job->result);
    }
    const struct pool *pool = loop__layer_find(loop, LOOP__POOL_LAYER);
    loop__job_deallocate(loop, pool->block, job);
}

static void cancel(loop_t *loop, struct loop__job *job) {
    job->result = -ECANCELED;
    finish(loop, job);
}

/* Settles the future of a job that was abandoned or was running at a fork, without its payload. */
static void disown(loop_t *loop, struct loop__future *future) {
    loop__external_work_end(loop);
    loop__settle(loop, future, -ECANCELED);
}

struct loop__future *loop__job_interrupt(loop_t *loop, struct loop__future *future) {
    const struct pool *pool = loop__layer_find(loop, LOOP__POOL_LAYER);
    struct loop__job *job = loop__job_of(future);
    const enum loop__recall outcome = loop__lane_recall(pool->lanes[job->type->lane], job);
    if (outcome == LOOP__WITHDRAWN) cancel(loop, job);
    if (outcome == LOOP__ABANDONED) disown(loop, future);
    return NULL;
}

/* ---- The layer ---- */

static void flush(loop_t *loop, struct loop__layer *layer) {
    (void)loop;
    struct pool *pool = (struct pool *)layer;
    pool->mask_is_fresh = false;
    for (int lane = 0; lane < LANES; lane++) {
        if (pool->lanes[lane]) loop__lane_flush(pool->lanes[lane]);
    }
}

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    struct pool *pool = (struct pool *)layer;
    struct loop__link running, others;
    loop__list_init(&running);
    loop__list_init(&others);
    for (int lane = 0; lane < LANES; lane++) {
        if (pool->lanes[lane]) loop__lane_after_fork(pool->lanes[lane], &running, &others);
        pool->lanes[lane] = NULL;
    }
    while (!loop__list_empty(&running)) {
        struct loop__job *job = (struct loop__job *)loop__list_shift(&running);
        disown(loop, job->future);
        loop__job_deallocate(loop, pool->block, job);
    }
    while (!loop__list_empty(&others)) cancel(loop, (struct loop__job *)loop__list_shift(&others));
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    const struct pool *pool = (struct pool *)layer;
    for (int lane = 0; lane < LANES; lane++) {
        if (pool->lanes[lane]) loop__lane_free(pool->lanes[lane]);
    }
    if (pool->block) loop__block_give(loop__blocks_of(loop), pool->block);
}

/* loop_free is about to interrupt every job, so none may start until the next flush. */
static void wind_down(loop_t *loop, struct loop__layer *layer) {
    (void)loop;
    const struct pool *pool = (struct pool *)layer;
    for (int lane = 0; lane < LANES; lane++) {
        if (pool->lanes[lane]) loop__lane_pause(pool->lanes[lane]);
    }
}

static void check(loop_t *loop, struct loop__layer *layer) {
    (void)loop;
    const struct pool *pool = (struct pool *)layer;
    for (int lane = 0; lane < LANES; lane++) {
        if (pool->lanes[lane]) loop__lane_check(pool->lanes[lane]);
    }
}

static const struct loop__layer_ops pool_layer = {.key = LOOP__POOL_LAYER,
                                                  .size = sizeof(struct pool),
                                                  .flush = flush,
                                                  .after_fork = after_fork,
                                                  .wind_down = wind_down,
                                                  .destroy = destroy,
                                                  .check = LOOP__IF_CHECKING(check)};

static struct pool *pool_of(loop_t *loop) {
    struct pool *pool = loop__layer_find(loop, LOOP__POOL_LAYER);
    return LOOP__LIKELY(pool) ? pool : loop__layer_add(loop, &pool_layer);
}

/* ---- The start of a job ---- */

/* The program's jobs get the signal mask of the loop's thread, which a child of theirs inherits.
 * Reading it is a system call, so that is done at most once between two waits. */
static void copy_signal_mask(loop_t *loop, struct pool *pool, bool lane_is_new) {
    if (!lane_is_new && pool->mask_is_fresh) return;
    sigset_t mask;
    memset(&mask, 0, sizeof mask); /* the call may fill only a part */
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    loop__lane_set_mask(pool->lanes[LOOP_LANE_JOBS], &mask);
    pool->mask_is_fresh = loop__is_running(loop);
}

static int make_job(loop_t *loop, const struct loop__job_type *type, size_t size,
                    struct loop__job **job) {
    struct pool *pool = pool_of(loop);
    if (!pool) return -ENOMEM;
    struct loop__lane **lane = &pool->lanes[type->lane];
    const unsigned size_set = pool->sizes[type->lane];
    const bool is_new = !*lane;
    int result = *lane ? 0 : loop__lane_new(loop, limit_of(type->lane, size_set), finish, lane);
    if (result == 0 && type->lane == LOOP_LANE_JOBS) copy_signal_mask(loop, pool, is_new);
    if (result == 0) result = loop__lane_prepare(*lane);
    if (result < 0) return result;
    *job = loop__job_allocate(loop, &pool->block, type, size);
    return *job ? 0 : -ENOMEM;
}

int loop__job_new(loop_t *loop, const struct loop__job_type *type, size_t size,
                  struct loop__job **job) {
    struct loop__future *future = NULL;
    int result = loop__future_new(loop, &type->operation, &future);
    if (result < 0) return result;
    result = make_job(loop, type, size, job);
    if (result < 0) {
        loop__future_free(loop, future);
        return result;
    }
    ((struct loop__job_future *)future)->job = *job;
    (*job)->future = future;
    atomic_init(&(*job)->interrupted, false);
    return 0;
}

loop_future loop__job_hold(loop_t *loop, struct loop__job *job) {
    loop__set_active(loop, &job->future->object, true);
    loop__external_work_begin(loop);
    return loop__handle_of(job->future);
}

loop_future loop__job_start(loop_t *loop, struct loop__job *job) {
    const struct pool *pool = loop__layer_find(loop, LOOP__POOL_LAYER);
    const loop_future future = loop__job_hold(loop, job);
    loop__lane_add(pool->lanes[job->type->lane], job);
    return future;
}

void loop__job_start_held(loop_t *loop, struct loop__job *job) {
    const struct pool *pool = loop__layer_find(loop, LOOP__POOL_LAYER);
    loop__lane_prepare(pool->lanes[job->type->lane]); /* it has had a thread since loop__job_new */
    loop__lane_add(pool->lanes[job->type->lane], job);
}

void loop__job_cancel_held(loop_t *loop, struct loop__job *job) {
    cancel(loop, job);
}

int loop_set_pool_size(loop_t *loop, loop_lane lane, unsigned threads) {
    int result = loop__admit(loop, (unsigned)lane < LANES && threads <= MOST_THREADS);
    if (result < 0) return result;
    struct pool *pool = pool_of(loop);
    if (!pool) return -ENOMEM;
    if (pool->lanes[lane])
        result = loop__lane_set_limit(pool->lanes[lane], limit_of(lane, threads));
    if (result == 0) pool->sizes[lane] = threads;
    return result;
}
