/* Chains: callbacks whose results are futures in their turn.
 *
 * A chain's data is the step that it waits for, or NULL while the callback runs. That step's
 * context is the chain. */
#include "async/then.h"

static struct loop__future *current_step(const struct loop__future *chain) {
    return chain->data;
}

static struct loop__future *interrupt_step(loop_t *loop, struct loop__future *chain) {
    (void)loop;
    return current_step(chain);
}

static void pass_on(loop_t *loop, struct loop__node *node) {
    struct loop__future *step = loop__future_of(node);
    loop__future_pass(loop, step, step->context);
}

/* For a last step. An earlier one has a callback that must still run. */
static void give_up(loop_t *loop, struct loop__future *chain) {
    struct loop__future *step = current_step(chain);
    if (loop__is_settled(step) || step->consumer != pass_on) return;
    loop__let_go(step);
    loop__settle(loop, chain, -EDEADLK);
}

static void give_up_last(loop_t *loop, struct loop__future *chain) {
    struct loop__future *step = current_step(chain);
    struct loop__future *stand_in =
        loop__is_settled(step) ? NULL : loop__future_of_error(loop, -EDEADLK);
    if (!stand_in) return;
    stand_in->object.layer_fn = step->object.layer_fn;
    stand_in->object.arg = step->object.arg;
    stand_in->context = chain;
    chain->data = stand_in;
    loop__take(loop, stand_in, step->consumer);
    loop__let_go(step);
}

static const struct loop__operation chain_operation = {.name = "a chain",
                                                       .interrupt = interrupt_step,
                                                       .awaited = current_step,
                                                       .give_up = give_up,
                                                       .give_up_last = give_up_last};

static LOOP__SLOW void wait_for(loop_t *loop, struct loop__future *chain,
                                struct loop__future *step) {
    if (loop__waits_for(step, chain)) {
        loop__settle(loop, chain, -EDEADLK);
        return;
    }
    if (chain->object.state & LOOP__INTERRUPTED) loop__interrupt(loop, step);
    if (!loop__is_settled(step) && step->operation == &chain_operation && !step->next_share) {
        /* This chain takes the other's place, so that a loop of chains does not pile up. */
        struct loop__future *other = step;
        step = current_step(other);
        chain->object.state |= other->object.state & LOOP__INTERRUPTED;
        loop__future_free(loop, other);
    } else {
        loop__take(loop, step, pass_on);
    }
    step->context = chain;
    chain->data = step;
    loop__started(loop, step); /* an interrupt may have completed it at once */
}

/* Makes the future that the callback returned the chain's last step. */
static void follow(loop_t *loop, struct loop__future *chain, loop_future next) {
    struct loop__future *step = NULL;
    const int64_t error = loop__future_find(loop, next, &step);
    if (error < 0) {
        loop__settle(loop, chain, step == chain ? -EDEADLK : error);
    } else if ((step->object.state & (LOOP__SETTLED | LOOP__BY_TASK)) == LOOP__SETTLED) {
        loop__future_pass(loop, step, chain);
    } else {
        wait_for(loop, chain, step);
    }
}

/* A chain's callback that is about to run. */
struct link {
    struct loop__future *chain; /* NULL if there was no memory for it */
    void (*fn)(void);
    void *arg;
    int64_t result;
};

static LOOP__FAST struct link consume_step(loop_t *loop, struct loop__future *step) {
    struct link link = {step->context, step->object.layer_fn, step->object.arg, 0};
    link.result = loop__future_consume(loop, step);
    if (LOOP__LIKELY(link.chain)) link.chain->data = NULL;
    return link;
}

static void call_chained(loop_t *loop, struct loop__node *node) {
    if (loop__put_off(loop, loop__future_of(node))) return;
    const struct link link = consume_step(loop, loop__future_of(node));
    const loop_future next = ((loop_chain_fn *)link.fn)(loop, link.result, link.arg);
    if (LOOP__LIKELY(link.chain)) {
        follow(loop, link.chain, next);
    } else {
        loop_detach(loop, next);
    }
}

static loop__consumer_fn call_mapped;

/* Whether settling it would do no more than have its map run next. */
static LOOP__FAST bool maps_next(const loop_t *loop, const struct loop__future *chain) {
    return chain->consumer == call_mapped && !chain->object.state && loop__settles_plainly(chain) &&
           !(loop->attention & (LOOP__STOPPING | LOOP__HAS_BUDGET | LOOP__OBSERVED)) &&
           loop__queue_empty(&loop->microtasks);
}

static void call_mapped(loop_t *loop, struct loop__node *node) {
    struct loop__future *step = loop__future_of(node);
    if (loop__put_off(loop, step)) return;
    int64_t result = step->result;
    do {
        const struct link link = consume_step(loop, step);
        result = ((loop_map_fn *)link.fn)(loop, result, link.arg);
        step = link.chain;
    } while (LOOP__LIKELY(step && maps_next(loop, step)));

    if (LOOP__LIKELY(step)) {
        loop__settle(loop, step, result);
    } else if (result < 0) {
        loop__report(loop, result, chain_operation.name);
    }
}

static LOOP__FAST void attach(struct loop__future *step, struct loop__future *chain,
                              void (*fn)(void), void *arg) {
    step->context = chain;
    step->object.layer_fn = fn;
    step->object.arg = arg;
}

static LOOP__SLOW loop_future extend_any(loop_t *loop, loop_future future, void (*fn)(void),
                                         void *arg, loop__consumer_fn *consumer) {
    struct loop__future *step = NULL;
    const int64_t result = loop && fn ? loop__claim_for_callback(loop, future, &step) : -EINVAL;
    if (result < 0) return loop__failed(result);

    /* Without memory the callback still runs, and only its result is out of reach. */
    struct loop__future *chain = loop__reserved_future(loop, &chain_operation, step);
    attach(step, chain, fn, arg);
    loop__take(loop, step, consumer);
    if (chain) return loop__handle_of(chain);
    loop__interrupt(loop, step);
    return loop__failed(-ENOMEM);
}

/* Most steps are pending, and extending one then takes no call. */
static LOOP__FAST loop_future extend(loop_t *loop, loop_future future, void (*fn)(void), void *arg,
                                     loop__consumer_fn *consumer) {
    struct loop__future *step = loop && fn ? loop__untaken(loop, future) : NULL;
    if (LOOP__UNLIKELY(!step || loop__is_settled(step) || loop->closing ||
                       !loop__slot_at_hand(loop))) {
        return extend_any(loop, future, fn, arg, consumer);
    }
    const uint8_t tag = step->object.tag;
    struct loop__future *chain =
        loop__future_init(tag, loop__object_new(loop, 0, NULL), &chain_operation, step);
    attach(step, chain, fn, arg);
    step->consumer = consumer;
    return loop__handle_of(chain);
}

loop_future loop_chain(loop_t *loop, loop_future future, loop_chain_fn *fn, void *arg) {
    return extend(loop, future, (void (*)(void))fn, arg, call_chained);
}

loop_future loop_map(loop_t *loop, loop_future future, loop_map_fn *fn, void *arg) {
    return extend(loop, future, (void (*)(void))fn, arg, call_mapped);
}

bool loop__calls_chain(const struct loop__node *node) {
    return node->run == call_chained || node->run == call_mapped;
}
