/* The hot paths of futures, coroutines and the pool. */
#include "meter.h"

#include <loop/coroutine.h>
#include <loop/pool.h>
#include <loop/sync.h>

#include <semaphore.h>
#include <sys/eventfd.h>

static void add_result(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    done += (size_t)result;
}

static void thens(loop_t *loop) {
    for (int i = 0; i < OPERATIONS; i++) {
        const loop_future promise = loop_promise(loop, NULL, NULL);
        loop_then(loop, promise, add_result, NULL);
        loop_settle(loop, promise, 1);
    }
    loop_run(loop);
}

static int64_t add_one(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    return result + 1;
}

static void maps(loop_t *loop) {
    loop_future last = loop_settled(loop, 0);
    for (int i = 0; i < OPERATIONS; i++) last = loop_map(loop, last, add_one, NULL);
    loop_then(loop, last, add_result, NULL);
    loop_run(loop);
}

static void alls(loop_t *loop) {
    static loop_future promises[OPERATIONS];
    for (int i = 0; i < OPERATIONS; i++) promises[i] = loop_promise(loop, NULL, NULL);
    loop_then(loop, loop_all_settled(loop, promises, OPERATIONS, NULL), add_result, NULL);
    for (int i = 0; i < OPERATIONS; i++) loop_settle(loop, promises[i], 0);
    loop_run(loop);
}

/* ---- Coroutines ---- */

static loop_coroutine_fn *body;

static void run_body(loop_t *loop) {
    loop_detach(loop, loop_spawn(loop, body, NULL));
    loop_run(loop);
}

static void meter_coroutine(const char *name, void (*prepare)(loop_t *loop),
                            loop_coroutine_fn *fn) {
    body = fn;
    meter(name, prepare, run_body);
}

static int ready_fd;

static void open_ready_fd(loop_t *loop) {
    (void)loop;
    ready_fd = eventfd(1, 0);
    CHECK(ready_fd >= 0);
}

static int64_t waits_for_fd(loop_t *loop, void *arg) {
    (void)arg;
    for (int i = 0; i < OPERATIONS; i++) {
        done += loop_await(loop, loop_wait_fd(loop, ready_fd, LOOP_READ)) == LOOP_READ;
    }
    return 0;
}

static void settle(loop_t *loop, void *promise) {
    loop_settle(loop, *(const loop_future *)promise, 1);
}

static int64_t awaits(loop_t *loop, void *arg) {
    (void)arg;
    for (int i = 0; i < OPERATIONS; i++) {
        loop_future promise = loop_promise(loop, NULL, NULL);
        loop_task(loop, settle, &promise);
        done += (size_t)loop_await(loop, promise);
    }
    return 0;
}

static int64_t yields(loop_t *loop, void *arg) {
    (void)arg;
    for (int i = 0; i < OPERATIONS; i++) done += loop_await(loop, loop_yield(loop)) == 0;
    return 0;
}

static int64_t give_one(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    return 1;
}

static int64_t spawns(loop_t *loop, void *arg) {
    for (int i = 0; i < OPERATIONS; i++) {
        done += (size_t)loop_await(loop, loop_spawn(loop, give_one, arg));
    }
    return 0;
}

static loop_id channel;

static void open_channel(loop_t *loop) {
    channel = loop_channel_new(loop, 1, sizeof(size_t));
}

static int64_t send_ones(loop_t *loop, void *arg) {
    (void)arg;
    const size_t one = 1;
    for (int i = 0; i < OPERATIONS; i++) loop_await(loop, loop_channel_send(loop, channel, &one));
    return 0;
}

static int64_t receives(loop_t *loop, void *arg) {
    const loop_future sender = loop_spawn(loop, send_ones, arg);
    for (size_t i = 0, item = 0; i < OPERATIONS; i++) {
        loop_await(loop, loop_channel_receive(loop, channel, &item));
        done += item;
    }
    return loop_await(loop, sender);
}

/* ---- The pool ----
 *
 * Its one thread and the loop's take turns, so that the scheduler changes the counts little. */

static sem_t all_given, all_run;

static void open_pool(loop_t *loop) {
    CHECK(sem_init(&all_given, 0, 0) == 0 && sem_init(&all_run, 0, 0) == 0);
    CHECK(loop_set_pool_size(loop, LOOP_LANE_JOBS, 1) == 0);
}

static int64_t first_job(void *arg) {
    (void)arg;
    return sem_wait(&all_given) == 0;
}

static int64_t empty_job(void *arg) {
    (void)arg;
    return 1;
}

static int64_t last_job(void *arg) {
    (void)arg;
    return sem_post(&all_run) == 0;
}

static void jobs(loop_t *loop) {
    loop_then(loop, loop_job(loop, first_job, NULL), add_result, NULL);
    for (int i = 2; i < OPERATIONS; i++) {
        loop_then(loop, loop_job(loop, empty_job, NULL), add_result, NULL);
    }
    loop_then(loop, loop_job(loop, last_job, NULL), add_result, NULL);
    CHECK(sem_post(&all_given) == 0 && sem_wait(&all_run) == 0);
    loop_run(loop);
}

void meter_async(void) {
    meter("then", NULL, thens);
    meter("map", NULL, maps);
    meter("all", NULL, alls);
    meter_coroutine("await", NULL, awaits);
    meter_coroutine("yield", NULL, yields);
    meter_coroutine("spawn", NULL, spawns);
    meter_coroutine("channel", open_channel, receives);
    meter_coroutine("wait_fd", open_ready_fd, waits_for_fd);
    meter("job", open_pool, jobs);
}
