/* loop_chain and loop_map: callbacks whose own result is a future.
 *
 * A chain waits for one step at a time. The first step is the future that it was given, which holds
 * the callback. For loop_chain, the future that the callback returns is the last step. */
#include "future/then.h"

/* A step's `context` points to its chain, or is NULL if there was no memory for the chain. */
struct chain {
    struct loop__future future;
    struct loop__future *step; /* NULL while the callback runs */
};

static struct loop__future *current_step(const struct loop__future *future) {
    return ((const struct chain *)future)->step;
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    (void)loop;
    return current_step(future);
}

/* Only for a last step, since an earlier one has a callback that must still run. */
static void give_up(loop_t *loop, struct loop__future *future) {
    struct loop__future *step = current_step(future);
    if (loop__is_settled(step) || step->state.has_callback) return;
    loop__let_go(step);
    loop__settle(loop, future, -EDEADLK);
}

/* Replaces the step with one that has failed, so that the callback runs. */
static void give_up_last(loop_t *loop, struct loop__future *future) {
    struct loop__future *step = current_step(future);
    struct loop__future *failed =
        loop__is_settled(step) ? NULL : loop__settled_future(loop, -EDEADLK);
    if (!failed) return;
    failed->state.has_callback = step->state.has_callback;
    failed->callback = step->callback;
    ((struct chain *)future)->step = failed;
    loop__take(loop, failed, step->node.run, future);
    loop__let_go(step);
}

static const struct loop__operation chain_operation = {.name = "a chain",
                                                       .interrupt = interrupt,
                                                       .awaited = current_step,
                                                       .give_up = give_up,
                                                       .give_up_last = give_up_last};

/* ---- The last step ---- */

static void last_step_ended(loop_t *loop, struct loop__node *node) {
    struct loop__future *step = loop__future_of(node);
    loop__future_pass(loop, step, step->context);
}

static LOOP__NOINLINE void wait_for(loop_t *loop, struct chain *chain, struct loop__future *step) {
    if (chain->future.state.interrupted) loop__interrupt(loop, step);
    if (!loop__is_settled(step) && step->operation == &chain_operation && !step->first_share) {
        /* This chain takes over the other's step, so that chains in a loop do not pile up. */
        chain->step = current_step(step);
        chain->step->context = chain;
        chain->future.state.interrupted |= step->state.interrupted;
        loop__future_free(loop, step);
    } else {
        chain->step = step;
        loop__take(loop, step, last_step_ended, chain);
    }
    loop__started(loop, chain->step); /* an interrupt may have completed it at once */
}

/* Makes the future that the callback returned the chain's last step. */
static void follow(loop_t *loop, struct chain *chain, loop_future next) {
    struct loop__future *step = loop__future_find(loop, next);
    if (next.id == loop__handle_of(&chain->future).id || loop__waits_for(step, &chain->future)) {
        loop__settle(loop, &chain->future, -EDEADLK);
    } else if (!step) {
        loop__settle(loop, &chain->future, loop__future_error(loop, next));
    } else if (loop__is_settled(step) && !step->state.by_task) {
        loop__future_pass(loop, step, &chain->future);
    } else {
        wait_for(loop, chain, step);
    }
}

/* ---- The first step ---- */

/* Returns the step's chain, which has no step until the callback returns. */
static inline struct chain *leave_chain(const struct loop__future *step) {
    struct chain *chain = step->context;
    if (LOOP__LIKELY(chain)) chain->step = NULL;
    return chain;
}

static void call_chain_fn(loop_t *loop, struct loop__node *node) {
    struct loop__future *step = loop__future_of(node);
    if (!loop__ready_for_callback(loop, step)) return;
    struct chain *chain = leave_chain(step);
    loop_chain_fn *fn = step->callback.chain;
    void *arg = step->callback.arg;
    const loop_future next = fn(loop, loop__future_consume(loop, step), arg);
    if (LOOP__LIKELY(chain)) {
        follow(loop, chain, next);
    } else {
        loop_detach(loop, next);
    }
}

static void call_map_fn(loop_t *loop, struct loop__node *node) {
    struct loop__future *step = loop__future_of(node);
    if (!loop__ready_for_callback(loop, step)) return;
    struct chain *chain = leave_chain(step);
    loop_map_fn *fn = step->callback.map;
    void *arg = step->callback.arg;
    const int64_t result = fn(loop, loop__future_consume(loop, step), arg);
    if (LOOP__LIKELY(chain)) {
        loop__adopt_owned(&chain->future, &loop__futures_of(loop)->owned, result);
        loop__settle(loop, &chain->future, result);
    } else if (result < 0) {
        loop__report(loop, result, chain_operation.name);
    }
}

/* Without memory for the chain the callback still runs, and only its result is out of reach. */
static LOOP__ALWAYS_INLINE loop_future start(loop_t *loop, struct loop__future *step, void *arg,
                                             loop__consumer_fn *consumer) {
    struct chain *chain = loop__reserved_future(loop, &chain_operation);
    step->state.has_callback = true;
    step->callback.arg = arg;
    loop__take(loop, step, consumer, chain);
    if (LOOP__UNLIKELY(!chain)) {
        loop__interrupt(loop, step);
        return loop__failed(-ENOMEM);
    }
    chain->step = step;
    return loop__handle_of(&chain->future);
}

loop_future loop_chain(loop_t *loop, loop_future future, loop_chain_fn *fn, void *arg) {
    struct loop__future *step = NULL;
    const int64_t result = loop__claim_for_callback(loop, future, fn != NULL, &step);
    if (!step) return loop__failed(result);
    step->callback.chain = fn;
    return start(loop, step, arg, call_chain_fn);
}

loop_future loop_map(loop_t *loop, loop_future future, loop_map_fn *fn, void *arg) {
    struct loop__future *step = NULL;
    const int64_t result = loop__claim_for_callback(loop, future, fn != NULL, &step);
    if (!step) return loop__failed(result);
    step->callback.map = fn;
    return start(loop, step, arg, call_map_fn);
}
