/* What the files of the core ask of one another. A step of the turn that calls the program returns
 * false if the run must end. */
#ifndef LOOP_CORE_H
#define LOOP_CORE_H

#include "backend/backend.h"
#include "base/clock.h"
#include "core/layer.h"

/* ---- Layers ---- */

/* Calls one member of loop__layer_ops, given by its offset, for each layer that has it. */
static inline void loop__layers_call(loop_t *loop, size_t member) {
    for (struct loop__link *link = loop->layers.next; link != &loop->layers; link = link->next) {
        struct loop__layer *layer = LOOP__CONTAINER_OF(link, struct loop__layer, link);
        loop__layer_fn *fn = *(loop__layer_fn *const *)(void *)((char *)layer->ops + member);
        if (fn) fn(loop, layer);
    }
}

#define LOOP__LAYER_OP(name) offsetof(struct loop__layer_ops, name)

/* ---- loop.c ---- */

/* During loop_free, before each wait: lets the layers end what would otherwise wait for ever. */
void loop__unblock_layers(loop_t *loop);

/* ---- object.c ---- */

void loop__objects_wind_down(loop_t *loop);
void loop__objects_end(loop_t *loop);

/* ---- task.c ---- */

/* The bits of `attention` that loop__clean_up handles, and those that loop__after_callback does. */
enum {
    LOOP__NEEDS_CLEAN_UP = LOOP__FORKED | LOOP__HAS_RELEASES | LOOP__HAS_DEFERRED,
    LOOP__NEEDS_AFTER_CALLBACK = LOOP__NEEDS_CLEAN_UP | LOOP__OBSERVED | LOOP__HAS_BUDGET,
};

/* Handles a fork, and runs the release functions and deferred calls. */
void loop__clean_up(loop_t *loop);

/* Cleans up after a callback, and tells the observer that it is over. */
static inline void loop__end_callback(loop_t *loop) {
    if (loop->attention & LOOP__NEEDS_CLEAN_UP) loop__clean_up(loop);
    if (loop__is_observed(loop)) loop->observer->end(loop);
}

/* The same, and ends the run if its budget is spent. */
static inline void loop__after_callback(loop_t *loop) {
    if (LOOP__LIKELY(!(loop->attention & LOOP__NEEDS_AFTER_CALLBACK))) return;
    loop__end_callback(loop);
    if (loop->attention & LOOP__HAS_BUDGET && loop__monotonic() >= loop->budget_end) {
        loop->attention |= LOOP__STOPPING;
    }
}

bool loop__microtasks_drain(loop_t *loop);

static inline bool loop__microtasks_run(loop_t *loop) {
    return !loop->attention || loop__microtasks_drain(loop);
}

/* Runs the tasks that were queued when the wait ended. */
bool loop__tasks_run(loop_t *loop);

/* Runs later tasks too, until the turn is 100 µs old. */
bool loop__tasks_run_ahead(loop_t *loop);

/* ---- timer/timer.c ---- */

static inline loop_ns loop__read_clock(const loop_t *loop) {
    return LOOP__UNLIKELY(loop->virtual_time) ? loop->virtual_now : loop__monotonic();
}

/* Returns a time before which no timer is due. If that is `now` or earlier, a timer is due. */
loop_ns loop__timers_next(loop_t *loop, loop_ns now);

loop_ns loop__timers_work_ahead_slowly(loop_t *loop, loop_ns now);

/* Sorts part of a crowded bucket before it is due. Returns when to call again. */
static inline loop_ns loop__timers_work_ahead(loop_t *loop, loop_ns now) {
    enum { FEW_PAGES = 128 }; /* too few for a bucket to be crowded */
    if (LOOP__LIKELY(loop->slots.page_count < FEW_PAGES)) return LOOP_FOREVER;
    return loop__timers_work_ahead_slowly(loop, now);
}

/* Moves the timers whose deadlines have been made earlier. The loop has a timer queue. */
void loop__timers_tidy(const loop_t *loop);

/* Fixes which timers may fire in this turn. The loop has a timer queue. */
void loop__timers_begin_turn(loop_t *loop);

bool loop__timers_run(loop_t *loop);

/* Under virtual time: how long until a timer on the real clock may be due, and firing those. */
loop_ns loop__real_timers_delay(loop_t *loop);
bool loop__real_timers_run(loop_t *loop);

/* ---- watcher.c ---- */

bool loop__watchers_run(loop_t *loop);

/* ---- signal.c ---- */

/* Notes which signals have been caught, for loop__signals_run. */
void loop__signals_collect(loop_t *loop);
bool loop__signals_run(loop_t *loop);
void loop__signals_after_fork(loop_t *loop);

/* Has the signal handler wake this loop, which must have a backend. Later calls do nothing. */
int loop__signals_subscribe(loop_t *loop);
void loop__signals_free(loop_t *loop);

/* ---- frame.c ---- */

loop_ns loop__frames_next(const loop_t *loop);

/* Runs a frame if one is due. */
bool loop__frames_run(loop_t *loop);

/* ---- hook.c ---- */

/* With `all`, every hook runs even after loop_stop. */
bool loop__hooks_run(loop_t *loop, struct loop__callback_list *hooks, bool all);

/* ---- wait_guard.c ---- */

void loop__wait_guards_open(loop_t *loop);
void loop__wait_guards_close(loop_t *loop);

/* ---- mailbox.c ---- */

/* Moves what has been posted to the task queue. It may first spin for a moment if `may_wait`. */
void loop__mail_collect(loop_t *loop, bool may_wait);

/* Whether a sender keeps the loop alive, or something posted has not been collected. */
bool loop__mail_expected(const loop_t *loop);

/* Returns how many posts a node of the task queue has yet to run, or 0 if it is no batch of this
 * process's posts. If the next post calls the program, it sets *next to that function. */
size_t loop__posts_in(const loop_t *loop, const struct loop__node *node, loop_fn **next);

/* Refuses further posts. A layer's messages still arrive. */
void loop__mailbox_close(loop_t *loop);

/* Separates the loop from its senders, which may outlive it. */
void loop__mailbox_detach(loop_t *loop);

static inline bool loop__is_alive(const loop_t *loop) {
    return loop->holds > 0 || loop__has_tasks(loop) || loop__has_microtasks(loop) ||
           loop->wake_due || (loop->mailbox && loop__mail_expected(loop));
}

/* ---- host.c ---- */

/* At the end of a run, arranges for loop_fd to become readable when there is next work to do. */
int loop__host_prepare(loop_t *loop);

/* ---- fork.c ---- */

/* How many forks lie between this process and the one that made the first loop. */
extern unsigned loop__fork_count;

/* Starts counting forks. */
int loop__watch_forks(void);

int loop__reopen_backend(loop_t *loop);

/* Opens a forked child's backend, if that has not been done. */
static inline int loop__need_backend(loop_t *loop) {
    return LOOP__LIKELY(loop->backend) ? 0 : loop__reopen_backend(loop);
}

/* The same, and makes sure that other threads can wake it. */
int loop__need_wakeup(loop_t *loop);

/* ---- invariants.c ---- */

void loop__check_invariants(loop_t *loop);

#endif
