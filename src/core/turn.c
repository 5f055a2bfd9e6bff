/* The turn, and the three ways to run it. */
#include "core/wait.h"

/* After this many, the last is finished before another starts: see loop_stop. */
enum { MOST_TURNS_CUT_SHORT = 8 };

/* How a turn ended, unless by an error. */
enum outcome { STOPPED, NO_WORK, NOTHING_READY, FINISHED };

LOOP__THREAD_LOCAL loop_t *loop__current;

loop_t *loop_current(void) {
    return loop__current;
}

void loop_stop(loop_t *loop) {
    if (loop && loop->running && !loop->closing) loop->attention |= LOOP__STOPPING;
}

static inline bool has_work(const loop_t *loop) {
    return loop->holds > 0 || !loop__queue_empty(&loop->tasks) ||
           !loop__queue_empty(&loop->microtasks) || (loop->mailbox && loop__mail_expected(loop));
}

static bool run_hooks(loop_t *loop, struct loop__roster *hooks, bool all) {
    return loop__list_empty(&hooks->members) || loop__hooks_run(loop, hooks, all);
}

static inline void flush_layers(loop_t *loop) {
    loop__check_fork(loop);
    for (struct loop__link *link = loop->layers.next; link != &loop->layers; link = link->next) {
        struct loop__layer *layer = loop__layer_of(link);
        if (layer->ops->flush) layer->ops->flush(loop, layer);
    }
}

/* Steps 2 to 4. What a stop leaves behind stays where it is, so they can be run again. */
static bool dispatch(loop_t *loop) {
    if (loop->attention & LOOP__HAS_FRAMES && !loop->frame_overran && !loop__frames_run(loop)) {
        return false;
    }
    const bool finished =
        (!loop__queue_before_mark(&loop->tasks) || loop__tasks_run(loop)) &&
        (loop__list_empty(&loop->descriptors.ready) || loop__watchers_run(loop)) &&
        (!loop->signals_due || loop__signals_run(loop)) &&
        (!loop->agenda || loop__timers_run(loop));

    /* A callback that leaves no request behind gets through without loop__attend seeing it. */
    if (finished && !(loop->attention & LOOP__HAS_FRAMES)) loop->frame_overran = false;
    return finished;
}

/* Whether this turn has a callback other than a frame's. */
static bool has_callback(loop_t *loop) {
    return loop__has_ready(loop) || loop__timers_next(loop, loop->now) <= loop->now;
}

static LOOP__SLOW bool attend_after_wait(loop_t *loop) {
    if (loop__is_observed(loop)) loop->observer->woke(loop);
    return loop__microtasks_drain(loop);
}

/* The three ways to run. */
enum manner { UNTIL_NO_WORK, ONCE, WHILE_READY };

static int turn(loop_t *loop, enum manner manner, loop_ns max_wait) {
    if (!run_hooks(loop, &loop->before_wait, false)) return STOPPED;
    flush_layers(loop);
    const bool work = has_work(loop);
    if (!work && manner == UNTIL_NO_WORK) return NO_WORK;

    const int result = loop__wait(loop, work ? max_wait : 0);
    if (result < 0) return result;
    loop__queue_mark(&loop->tasks);
    loop->due = loop->now;
    if (loop->agenda) loop__timers_reach(loop);
    if (loop->frame_overran) loop->frame_overran = has_callback(loop);
    const bool ready =
        manner != WHILE_READY || has_callback(loop) || loop__frames_next(loop) <= loop->now;

    loop->turns_cut_short++;
    if ((loop->attention && !attend_after_wait(loop)) ||
        !run_hooks(loop, &loop->after_wait, false) || !dispatch(loop)) {
        return STOPPED;
    }
    loop->turns_cut_short = 0;
    return ready ? FINISHED : NOTHING_READY;
}

static bool must_catch_up(const loop_t *loop) {
    return loop->attention & LOOP__HAS_MICROTASKS || loop->turns_cut_short >= MOST_TURNS_CUT_SHORT;
}

/* What an earlier run left. */
static int catch_up(loop_t *loop) {
    if (!loop__microtasks_run(loop)) return STOPPED;
    if (loop->turns_cut_short < MOST_TURNS_CUT_SHORT) return FINISHED;
    if (!dispatch(loop)) return STOPPED;
    loop->turns_cut_short = 0;
    return FINISHED;
}

/* The limit is the longest wait, or for WHILE_READY the budget. */
static int take_turns(loop_t *loop, enum manner manner, loop_ns limit) {
    loop_ns max_wait = limit;
    if (manner == WHILE_READY) {
        loop->budget_end = loop__deadline(loop__monotonic(), limit);
        loop->attention |= LOOP__HAS_BUDGET;
        max_wait = 0;
    } else if (manner == ONCE && must_catch_up(loop)) {
        max_wait = 0; /* that may call the very callback that the caller is waiting for */
    }

    int outcome = catch_up(loop);
    while (outcome == FINISHED) {
        outcome = turn(loop, manner, max_wait);
        if (manner == ONCE) break;
        const bool may_run_ahead = manner == UNTIL_NO_WORK && !loop->virtual_time;
        if (outcome == FINISHED && may_run_ahead && !loop__tasks_run_ahead(loop)) outcome = STOPPED;
    }
    if (manner != UNTIL_NO_WORK) run_hooks(loop, &loop->before_wait, true);
    return outcome;
}

static int run(loop_t *loop, enum manner manner, loop_ns limit) {
    if (!loop) return -EINVAL;
    if (loop->running) return -EBUSY;
    loop__check_fork(loop);

    loop_t *outer = loop__current;
    loop__current = loop;
    loop->running = true;
    loop->host_deadline = LOOP__NO_TIME;
    int result = take_turns(loop, manner, limit);
    loop->leaving = true;
    if (result != NO_WORK) flush_layers(loop);
    loop->leaving = false;
    loop->attention &= ~(unsigned)(LOOP__STOPPING | LOOP__HAS_BUDGET);
    loop->now = LOOP__NO_TIME;
    loop->running = false;
    loop__current = outer;

    if (loop->hosted) {
        const int rested = loop__host_rest(loop);
        if (result >= 0 && rested < 0) result = rested;
    }
    return result < 0 ? result : result != NO_WORK && has_work(loop);
}

int loop_run(loop_t *loop) {
    return run(loop, UNTIL_NO_WORK, LOOP_FOREVER);
}

int loop_run_once(loop_t *loop, loop_ns max_wait) {
    return run(loop, ONCE, max_wait);
}

int loop_run_for(loop_t *loop, loop_ns budget) {
    return run(loop, WHILE_READY, budget);
}
