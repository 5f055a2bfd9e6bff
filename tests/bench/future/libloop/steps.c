/* The workloads that are timed both by callback and by await. */
#include "steps.h"

#include <signal.h>

/* The lanes take the two kinds of step in turn, and a step stands for `weight` operations. */
static void measure_lanes(step_fn *even, step_fn *odd, size_t count, size_t steps, size_t weight) {
    struct lane *lanes = bench_allocate(count, sizeof *lanes);
    while (bench_round()) {
        done = 0;
        bench_start();
        for (size_t i = 0; i < count; i++) {
            lanes[i] = (struct lane){i % 2 ? odd : even, steps / count};
            start_lane(&lanes[i]);
        }
        run_loop();
        bench_stop(steps * weight);
        BENCH_CHECK(done == steps);
    }
}

static void measure_side_by_side(step_fn *step, size_t lanes, size_t steps) {
    measure_lanes(step, step, lanes, steps, 1);
}

/* One lane, whose steps are each about `size` futures. */
static void measure_wide(step_fn *step, size_t size) {
    measure_lanes(step, step, 1, STEPS / size, size);
}

/* ---- Futures of futures ---- */

static loop_future source;
static size_t sharers;

/* The last to ask settles it. */
static loop_future share_step(loop_t *loop) {
    if (sharers++ == 0) source = loop_promise(loop, NULL, NULL);
    if (sharers < wanted) return loop_share(loop, source);
    sharers = 0;
    loop_settle(loop, source, 0);
    return source;
}

BENCH_WORKLOAD(share) {
    open_loop(size);
    measure_side_by_side(share_step, size, STEPS);
}

static void make_promises(loop_t *loop) {
    for (size_t i = 0; i < wanted; i++) futures[i] = loop_promise(loop, NULL, NULL);
}

static loop_future any_step(loop_t *loop) {
    make_promises(loop);
    const loop_future any = loop_any(loop, futures, wanted, NULL);
    loop_settle(loop, futures[wanted / 2], 0);
    return any;
}

BENCH_WORKLOAD(any) {
    open_loop(size);
    measure_wide(any_step, size);
}

static int64_t *outcomes;

static loop_future all_settled_step(loop_t *loop) {
    make_promises(loop);
    const loop_future all = loop_all_settled(loop, futures, wanted, outcomes);
    for (size_t i = 0; i < wanted; i++) loop_settle(loop, futures[i], 0);
    return all;
}

BENCH_WORKLOAD(all_settled) {
    open_loop(size);
    outcomes = bench_allocate(size, sizeof *outcomes);
    measure_wide(all_settled_step, size);
}

static loop_future timeout_step(loop_t *loop) {
    const loop_future promise = loop_promise(loop, NULL, NULL);
    const loop_future limited = loop_timeout(loop, promise, 10 * LOOP_SEC);
    loop_settle(loop, promise, 0);
    return limited;
}

BENCH_WORKLOAD(timeouts) {
    open_loop(size);
    measure_side_by_side(timeout_step, size, STEPS);
}

/* ---- From another thread ---- */

static _Alignas(128) loop_sender *sender;

void produce(size_t count) {
    for (size_t i = 0; i < count; i++) BENCH_CHECK(loop_post_settle(sender, futures[i], 0) == 0);
}

/* The timeout is what keeps the loop running. */
static loop_future post_settle_step(loop_t *loop) {
    make_promises(loop);
    ask_producer(wanted);
    return loop_timeout(loop, loop_all(loop, futures, wanted, NULL), 10 * LOOP_SEC);
}

static void measure_posts(size_t size, size_t batches) {
    open_loop(size);
    sender = loop_sender_new(the_loop, false);
    start_producer();
    measure_lanes(post_settle_step, NULL, 1, batches, size);
}

BENCH_WORKLOAD(post_settle_one) {
    measure_posts(1, KERNEL_WAITS);
}

BENCH_WORKLOAD(post_settle) {
    measure_posts(size, STEPS / size);
}

/* ---- Waits ---- */

static loop_future due_sleep_step(loop_t *loop) {
    return loop_sleep(loop, 0);
}

BENCH_WORKLOAD(due_sleep) {
    open_loop(size);
    measure_side_by_side(due_sleep_step, size, STEPS);
}

static int *ready_fds;

/* Waits end in the order they began, so each descriptor has one at a time. */
static loop_future wait_fd_step(loop_t *loop) {
    static size_t next;
    if (++next == wanted) next = 0;
    return loop_wait_fd(loop, ready_fds[next], LOOP_READ);
}

BENCH_WORKLOAD(wait_fd) {
    open_loop(size);
    ready_fds = open_ready_fds(size);
    measure_side_by_side(wait_fd_step, size, KERNEL_WAITS);
}

static loop_future wait_signal_step(loop_t *loop) {
    const loop_future caught = loop_wait_signal(loop, SIGUSR1);
    send_signal();
    return caught;
}

BENCH_WORKLOAD(wait_signal) {
    open_loop(size);
    measure_side_by_side(wait_signal_step, 1, KERNEL_WAITS);
}

BENCH_WORKLOAD(wait_frame) {
    the_loop = loop_new(&(loop_options){.frame_period = 1});
    BENCH_CHECK(the_loop);
    measure_side_by_side(loop_wait_frame, size, STEPS);
}

/* ---- A channel with room ---- */

static loop_id buffered;
static size_t item_sent, item_received;

static loop_future send_step(loop_t *loop) {
    return loop_channel_send(loop, buffered, &item_sent);
}

static loop_future receive_step(loop_t *loop) {
    return loop_channel_receive(loop, buffered, &item_received);
}

BENCH_WORKLOAD(buffered_channel) {
    open_loop(size);
    buffered = loop_channel_new(the_loop, size, sizeof item_sent);
    item_sent = 7;
    measure_lanes(send_step, receive_step, 2, STEPS, 1);
    BENCH_CHECK(item_received == item_sent);
}
