/* The turn, and the three ways to run it. */
#include "core/wait.h"

/* After this many turns in a row are cut short, the last one is finished: see loop_stop. */
enum { MOST_TURNS_CUT_SHORT = 8 };

/* How a turn ended, unless by an error. */
enum outcome { STOPPED, NO_WORK, NOTHING_READY, FINISHED };

LOOP__THREAD_LOCAL loop_t *loop__current;

loop_t *loop_current(void) {
    return loop__current;
}

int loop_stop(loop_t *loop) {
    const int result = loop__check(loop);
    if (result == 0 && loop->running && !loop->closing) loop->attention |= LOOP__STOPPING;
    return result;
}

static bool run_hooks(loop_t *loop, struct loop__callback_list *hooks, bool all) {
    return loop__list_empty(&hooks->members) || loop__hooks_run(loop, hooks, all);
}

/* A stop does not hold these back, so each hook runs once for each wakeup. */
static LOOP__NOINLINE bool run_wake_hooks(loop_t *loop) {
    loop->wake_due = false;
    run_hooks(loop, &loop->on_wake, true);
    return !(loop->attention & LOOP__STOPPING);
}

/* A flush may end objects, whose release functions may leave more to flush. */
static inline void flush_layers(loop_t *loop) {
    for (;;) {
        loop__layers_call(loop, LOOP__LAYER_OP(flush));
        if (loop->closing) loop__unblock_layers(loop);
        if (LOOP__LIKELY(!(loop->attention & LOOP__NEEDS_CLEAN_UP))) break;
        loop__clean_up(loop);
    }
    if (LOOP__CHECKING) loop__check_invariants(loop);
    if (loop__is_observed(loop)) loop->observer->flushed(loop);
}

/* Runs the turn's tasks, descriptors, signals and timers. After a stop, whatever has not run stays
 * in its queue, so this can be called again to finish the turn. */
static bool dispatch(loop_t *loop) {
    if (loop->attention & LOOP__HAS_FRAMES && !loop->frame_overran && !loop__frames_run(loop)) {
        return false;
    }
    const bool finished =
        (!loop__queue_before_mark(&loop->tasks) || loop__tasks_run(loop)) &&
        (loop__list_empty(&loop->descriptors.ready) || loop__watchers_run(loop)) &&
        (!loop->signals_due || loop__signals_run(loop)) &&
        (!loop->wake_due || run_wake_hooks(loop)) && (!loop->timers || loop__timers_run(loop)) &&
        (!loop->real_timers || loop__real_timers_run(loop));

    /* loop__attend clears this after a callback, but is not called once no frame is requested. */
    if (finished && !(loop->attention & LOOP__HAS_FRAMES)) loop->frame_overran = false;
    return finished;
}

/* Whether this turn has a callback other than a frame's. */
static bool has_callback(loop_t *loop) {
    return loop__has_ready(loop) || loop__timers_next(loop, loop->now) <= loop->now;
}

static LOOP__NOINLINE bool attend_after_wait(loop_t *loop) {
    if (loop__is_observed(loop)) loop->observer->woke(loop);
    return loop__microtasks_drain(loop);
}

/* The three ways to run. */
enum mode { UNTIL_NO_WORK, ONCE, WHILE_READY };

static int turn(loop_t *loop, enum mode mode, loop_ns max_wait) {
    if (!run_hooks(loop, &loop->before_wait, false)) return STOPPED;
    flush_layers(loop);
    const bool alive = loop__is_alive(loop);
    if (!alive && mode == UNTIL_NO_WORK) return NO_WORK;

    const bool guarded = !loop__list_empty(&loop->wait_guards);
    if (LOOP__UNLIKELY(guarded)) loop__wait_guards_open(loop);
    const int result = loop__wait(loop, alive ? max_wait : 0);
    if (LOOP__UNLIKELY(guarded)) loop__wait_guards_close(loop);
    if (result < 0) return result;
    loop__queue_mark(&loop->tasks);
    loop->due = loop->now;
    if (loop->timers) loop__timers_begin_turn(loop);
    if (loop->frame_overran) loop->frame_overran = has_callback(loop);
    const bool ready =
        mode != WHILE_READY || has_callback(loop) || loop__frames_next(loop) <= loop->now;

    loop->turns_cut_short++;
    const bool finished = (!loop->attention || attend_after_wait(loop)) &&
                          run_hooks(loop, &loop->after_wait, false) && dispatch(loop);
    if (finished) loop->turns_cut_short = 0;
    if (finished && mode == UNTIL_NO_WORK && !loop->virtual_time) loop__tasks_run_ahead(loop);
    run_hooks(loop, &loop->after_turn, true);
    if (loop->attention & LOOP__STOPPING) return STOPPED;
    return ready ? FINISHED : NOTHING_READY;
}

static bool must_catch_up(const loop_t *loop) {
    return loop->attention & LOOP__HAS_MICROTASKS || loop->turns_cut_short >= MOST_TURNS_CUT_SHORT;
}

/* Finishes what an earlier run, or the program since then, has left. */
static int catch_up(loop_t *loop) {
    if (!loop__microtasks_run(loop)) return STOPPED;
    if (loop->turns_cut_short < MOST_TURNS_CUT_SHORT) return FINISHED;
    if (dispatch(loop)) loop->turns_cut_short = 0;
    run_hooks(loop, &loop->after_turn, true);
    return loop->attention & LOOP__STOPPING ? STOPPED : FINISHED;
}

/* The limit is the longest wait, or for WHILE_READY the budget. */
static int take_turns(loop_t *loop, enum mode mode, loop_ns limit) {
    /* This goes first, since it may queue microtasks, and must_catch_up has to see them. */
    if (loop->attention & LOOP__NEEDS_CLEAN_UP) loop__clean_up(loop);
    loop_ns max_wait = limit;
    if (mode == WHILE_READY) {
        loop->budget_end = loop__deadline(loop__monotonic(), limit);
        loop->attention |= LOOP__HAS_BUDGET;
        max_wait = 0;
    } else if (mode == ONCE && must_catch_up(loop)) {
        max_wait = 0; /* catching up may run the callback that the caller is waiting for */
    }

    int outcome = catch_up(loop);
    while (outcome == FINISHED) {
        outcome = turn(loop, mode, max_wait);
        if (mode == ONCE) break;
    }
    if (mode != UNTIL_NO_WORK) run_hooks(loop, &loop->before_wait, true);
    return outcome;
}

static int run(loop_t *loop, enum mode mode, loop_ns limit, bool *stopped) {
    int result = loop__check(loop);
    if (result < 0) return result;
    if (loop->running || loop->releasing) return -LOOP_ERUNNING;

    loop->outer = loop__current;
    loop__current = loop;
    atomic_store_explicit(&loop->running, true, memory_order_relaxed);
    loop->host_deadline = LOOP__NO_TIME;
    result = take_turns(loop, mode, limit);
    if (result != NO_WORK) flush_layers(loop);
    if (loop__is_observed(loop)) loop->observer->returning(loop);
    if (stopped) *stopped = loop->attention & LOOP__STOPPING;
    loop->attention &= ~(unsigned)(LOOP__STOPPING | LOOP__HAS_BUDGET);
    loop->now = LOOP__NO_TIME;
    atomic_store_explicit(&loop->running, false, memory_order_release);
    loop__current = loop->outer;

    if (loop->hosted) {
        const int prepared = loop__host_prepare(loop);
        if (result >= 0 && prepared < 0) result = prepared;
    }
    return result < 0 ? result : result != NO_WORK && loop__is_alive(loop);
}

int loop__run(loop_t *loop, bool *stopped) {
    return run(loop, UNTIL_NO_WORK, LOOP_FOREVER, stopped);
}

int loop_run(loop_t *loop) {
    return loop__run(loop, NULL);
}

int loop_run_once(loop_t *loop, loop_ns max_wait) {
    return run(loop, ONCE, max_wait, NULL);
}

int loop_run_for(loop_t *loop, loop_ns budget) {
    return run(loop, WHILE_READY, budget, NULL);
}
