/* The core's hot paths. */
#include "meter.h"

#include <sys/eventfd.h>

enum { READY_DESCRIPTORS = 100 };

#define TIMEOUT (60 * LOOP_SEC)

static loop_id timers[OPERATIONS];
static loop_sender *sender;

static void count(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    done++;
}

static void tasks(loop_t *loop) {
    for (int i = 0; i < OPERATIONS; i++) loop_task(loop, count, NULL);
    loop_run(loop);
}

static void queue_next(loop_t *loop, void *arg) {
    if (++done < OPERATIONS) loop_task(loop, queue_next, arg);
}

static void task_chain(loop_t *loop) {
    loop_task(loop, queue_next, NULL);
    loop_run(loop);
}

static void microtasks(loop_t *loop) {
    for (int i = 0; i < OPERATIONS; i++) loop_microtask(loop, count, NULL);
    loop_run(loop);
}

static void open_sender(loop_t *loop) {
    sender = loop_sender_new(loop, false);
}

/* The loop's own thread posts, since a second would make the counts depend on the scheduler. */
static void posts(loop_t *loop) {
    for (int i = 0; i < OPERATIONS; i++) loop_post(sender, count, NULL);
    loop_run(loop);
}

/* Spreads the deadlines over the span that follows `first`, in no order. */
static void arm(loop_t *loop, loop_ns first, loop_ns span) {
    const loop_ns start = loop_now(loop) + first, step = span / OPERATIONS;
    for (unsigned i = 0; i < OPERATIONS; i++) {
        timers[i] = loop_at(loop, start + i * 761 % OPERATIONS * step, count, NULL);
    }
}

static void arm_timeouts(loop_t *loop) {
    arm(loop, TIMEOUT / 2, TIMEOUT / 2);
}

static void arm_and_cancel(loop_t *loop) {
    arm_timeouts(loop);
    for (int i = 0; i < OPERATIONS; i++) done += loop_cancel(loop, timers[i]) == 0;
}

static void push_back(loop_t *loop) {
    const loop_ns later = loop_now(loop) + TIMEOUT;
    for (int i = 0; i < OPERATIONS; i++) done += loop_reschedule_at(loop, timers[i], later) == 0;
}

static void arm_and_fire(loop_t *loop) {
    arm(loop, 0, 10 * LOOP_MS);
    pass_time(10 * LOOP_MS);
    loop_run(loop);
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd, (void)events;
    count(loop, arg);
}

static void watch_idle(loop_t *loop) {
    CHECK(loop_watch(loop, eventfd(0, 0), LOOP_READ, on_ready, NULL) > 0);
}

static void empty_turns(loop_t *loop) {
    for (int i = 0; i < OPERATIONS; i++) done += (size_t)loop_run_once(loop, 0);
}

static void watch_ready(loop_t *loop) {
    for (int i = 0; i < READY_DESCRIPTORS; i++) {
        CHECK(loop_watch(loop, eventfd(1, 0), LOOP_READ, on_ready, NULL) > 0);
    }
}

static void dispatch(loop_t *loop) {
    for (int i = 0; i < OPERATIONS / READY_DESCRIPTORS; i++) loop_run_once(loop, 0);
}

void meter_core(void) {
    meter("task", NULL, tasks);
    meter("task_chain", NULL, task_chain);
    meter("microtask", NULL, microtasks);
    meter("post", open_sender, posts);
    loop_sender_free(sender);
    meter("timer_arm_and_cancel", NULL, arm_and_cancel);
    meter("timer_push_back", arm_timeouts, push_back);
    meter("timer_arm_and_fire", NULL, arm_and_fire);
    meter("empty_turn", watch_idle, empty_turns);
    meter("dispatch", watch_ready, dispatch);
}
