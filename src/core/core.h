/* What the parts of the core ask of one another. Each step of a turn that calls the program gives
 * false if the run must end. */
#ifndef LOOP_CORE_H
#define LOOP_CORE_H

#include "backend/backend.h"
#include "base/clock.h"
#include "core/layer.h"

/* ---- object.c ---- */

void loop__objects_wind_down(loop_t *loop);
void loop__objects_end(loop_t *loop);

/* ---- task.c ---- */

/* Tells the observer that a callback has returned, and ends the run if its budget is spent. */
static inline void loop__after_callback(loop_t *loop) {
    if (LOOP__LIKELY(!(loop->attention & (LOOP__OBSERVED | LOOP__HAS_BUDGET)))) return;
    if (loop__is_observed(loop)) loop->observer->end(loop);
    if (loop->attention & LOOP__HAS_BUDGET && loop__monotonic() >= loop->budget_end) {
        loop->attention |= LOOP__STOPPING;
    }
}

bool loop__microtasks_drain(loop_t *loop);

static inline bool loop__microtasks_run(loop_t *loop) {
    return !loop->attention || loop__microtasks_drain(loop);
}

/* Runs the tasks before the queue's mark. */
bool loop__tasks_run(loop_t *loop);

/* Runs later tasks too, while the turn is young. */
bool loop__tasks_run_ahead(loop_t *loop);

/* ---- timer.c ---- */

extern const struct loop__kind loop__timer_kind;

static inline loop_ns loop__read_clock(const loop_t *loop) {
    return LOOP__UNLIKELY(loop->virtual_time) ? loop->virtual_now : loop__monotonic();
}

/* Gives a time before which no timer is due. If that is `now` or earlier, one is. Timers that were
 * set in this turn count from here on. */
loop_ns loop__timers_next(loop_t *loop, loop_ns now);

loop_ns loop__timers_work_ahead_slowly(loop_t *loop, loop_ns now);

/* Does a little of what a great many timers will soon need. Gives when to call again. */
static inline loop_ns loop__timers_work_ahead(loop_t *loop, loop_ns now) {
    enum { FEW_PAGES = 128 };
    if (LOOP__LIKELY(loop->slots.page_count < FEW_PAGES)) return LOOP_FOREVER;
    return loop__timers_work_ahead_slowly(loop, now);
}

/* Lets in the timers that may fire in this turn. The loop has an agenda. */
void loop__timers_reach(loop_t *loop);

bool loop__timers_run(loop_t *loop);

/* ---- watcher.c ---- */

extern const struct loop__kind loop__watcher_kind;

bool loop__watchers_run(loop_t *loop);

/* ---- signal.c ---- */

/* Notes what has been caught, for loop__signals_run. */
void loop__signals_collect(loop_t *loop);
bool loop__signals_run(loop_t *loop);
void loop__signals_after_fork(loop_t *loop);

/* Has the handler ring this loop, which has a backend, if it does not already. */
int loop__signals_subscribe(loop_t *loop);
void loop__signals_free(loop_t *loop);

/* ---- frame.c ---- */

loop_ns loop__frames_next(const loop_t *loop);

/* Runs a frame if one is due. */
bool loop__frames_run(loop_t *loop);

/* ---- hook.c ---- */

/* With `all`, a stop keeps back only the microtasks. */
bool loop__hooks_run(loop_t *loop, struct loop__roster *hooks, bool all);

/* ---- mailbox.c ---- */

/* Moves what has been posted to the task queue. */
void loop__mail_collect(loop_t *loop);

/* Whether a sender with keep_alive is out, or something posted has not been collected. */
bool loop__mail_expected(const loop_t *loop);

/* Gives how many posts a node of the task queue has yet to run: 0 for a node that is anything else,
 * or is a forked child's parent's. If the next of them calls the program, it sets *next. */
size_t loop__posts_in(const loop_t *loop, const struct loop__node *node, loop_fn **next);

/* How many senders with keep_alive are out. */
size_t loop__keepers(const loop_t *loop);

/* How many posts and nodes have been sent and not collected. */
size_t loop__uncollected(const loop_t *loop);

/* Refuses further posts. A layer's nodes still come through. */
void loop__mailbox_close(loop_t *loop);

/* Parts the loop from its senders. */
void loop__mailbox_detach(loop_t *loop);

/* ---- host.c ---- */

/* Leaves the host's descriptor right for the time until the next run. */
int loop__host_rest(loop_t *loop);

/* ---- fork.c ---- */

/* Starts counting forks. */
int loop__watch_forks(void);

int loop__reopen_backend(loop_t *loop);

/* Makes sure that the loop has a backend, and that it is this process's own. */
static inline int loop__own_backend(loop_t *loop) {
    loop__check_fork(loop);
    return LOOP__LIKELY(loop->backend) ? 0 : loop__reopen_backend(loop);
}

/* The same, and that the doorbell can wake it. */
int loop__own_doorbell(loop_t *loop);

#endif
