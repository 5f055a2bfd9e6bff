/* A future's life: making, settling and interrupting it, and what loop_free does with it. */
#include "future/future.h"

/* How many slots are kept so that futures can still be taken when memory has run out. */
enum { RESERVE = 64 };

static const struct loop__kind future_kind;
static const struct loop__layer_ops futures_layer;

/* ---- Making ---- */

struct loop__futures *loop__futures_prepare(loop_t *loop) {
    struct loop__futures *futures = loop__futures_of(loop);
    if (!futures) {
        futures = loop__layer_add(loop, &futures_layer);
        if (!futures) return NULL;
        loop__kind_register(loop, &future_kind);
        futures->reserve_shortfall = RESERVE;
        loop__list_init(&futures->forget_owned.link);
    }
    for (; futures->reserve_shortfall > 0; futures->reserve_shortfall--) {
        struct loop__free_slot *slot = loop__object_new(loop, LOOP__LARGE_SLOT);
        if (!slot) return NULL;
        slot->next = futures->reserve;
        futures->reserve = slot;
    }
    return futures;
}

int loop__future_admit(loop_t *loop, bool may_complete_at_once) {
    struct loop__futures *futures = loop__futures_of(loop);
    if (futures && futures->refusing) {
        if (may_complete_at_once) return -ECANCELED;
        futures->persisted = true;
    }
    return loop__futures_prepare(loop) ? 0 : -ENOMEM;
}

void *loop__slot_from_reserve(loop_t *loop) {
    struct loop__futures *futures = loop__futures_of(loop);
    if (!futures) futures = loop__futures_prepare(loop);
    struct loop__free_slot *slot = futures ? futures->reserve : NULL;
    if (!slot) return NULL;
    futures->reserve = slot->next;
    futures->reserve_shortfall++;
    return slot;
}

struct loop__future *loop__settled_future(loop_t *loop, int64_t result) {
    struct loop__future *future = loop__reserved_future(loop, &loop__no_operation);
    if (!future) return NULL;
    future->state.settled = true;
    future->result = result;
    return future;
}

loop_future loop_settled(loop_t *loop, int64_t result) {
    const int error = loop__check(loop);
    if (error < 0 || result < 0) return loop__failed(error < 0 ? error : result);
    struct loop__future *future = loop__settled_future(loop, result);
    if (!future) return loop__failed(-ENOMEM);
    loop__adopt_owned(future, loop__owned_mark(loop), result);
    return loop__handle_of(future);
}

/* ---- Finding ---- */

int64_t loop__future_error(loop_t *loop, loop_future handle) {
    if (loop__find(loop, handle.id, LOOP__FUTURE_TAG)) return -LOOP_ETAKEN;
    return loop__check(loop) == 0 && handle.id < 0 ? handle.id : loop__find_error(loop, handle.id);
}

struct loop__future *loop__future_of_error(loop_t *loop, loop_future handle) {
    struct loop__future *future =
        loop__check(loop) < 0 ? NULL : loop__settled_future(loop, handle.id);
    if (future) loop__started(loop, future);
    return future;
}

/* ---- Settling and interrupting ---- */

static inline void store_and_deliver(loop_t *loop, struct loop__future *future, int64_t result) {
    LOOP__ASSERT(!loop__is_settled(future));
    future->state.settled = true;
    future->result = result;
    if (future->node.run) loop__future_deliver(loop, future);
}

/* For a future that keeps the loop alive, is being traced, or has shares. */
static LOOP__NOINLINE void settle_slowly(loop_t *loop, struct loop__future *future,
                                         int64_t result) {
    struct loop__share *first_share = future->first_share;
    loop__set_active(loop, &future->object, false);
    loop__observe_settled(loop, &future->object, future->operation->name);
    store_and_deliver(loop, future, result);
    if (!first_share) return;
    future->state.shared = true;
    loop__shares_settle(loop, first_share, result);
}

void loop__settle(loop_t *loop, struct loop__future *future, int64_t result) {
    if (future->object.flags || future->first_share) {
        settle_slowly(loop, future, result);
    } else {
        store_and_deliver(loop, future, result);
    }
}

void loop__future_pass(loop_t *loop, struct loop__future *from, struct loop__future *to) {
    if (from->state.must_yield) to->state.must_yield = true;
    if (from->state.shared) to->state.shared = true;
    to->state.holding = from->state.holding;
    loop__settle(loop, to, loop__future_consume(loop, from));
}

struct loop__future *loop__cancel_at_once(loop_t *loop, struct loop__future *future) {
    loop__settle(loop, future, -ECANCELED);
    return NULL;
}

const struct loop__operation loop__no_operation = {.name = "an operation",
                                                   .interrupt = loop__cancel_at_once};

void loop__interrupt(loop_t *loop, struct loop__future *future) {
    while (future && !future->state.settled && !future->state.interrupted) {
        future->state.interrupted = true;
        future = future->operation->interrupt(loop, future);
    }
}

int loop_interrupt(loop_t *loop, loop_future future) {
    struct loop__future *found = loop__find(loop, future.id, LOOP__FUTURE_TAG);
    if (!found) return loop__find_error(loop, future.id);
    loop__interrupt(loop, found);
    return 0;
}

/* ---- As a kind of object ---- */

static void wind_down(loop_t *loop, struct loop__object *object) {
    struct loop__future *future = (struct loop__future *)object;
    loop__futures_of(loop)->wound_down++;
    loop__interrupt(loop, future);
    if (!loop__is_settled(future) && future->operation->wind_down) {
        future->operation->wind_down(loop, future);
    }
}

static void end(loop_t *loop, struct loop__object *object) {
    (void)loop;
    (void)object;
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    const struct loop__future *future = (const struct loop__future *)object;
    if (future->state.has_callback) description->then = future->callback.any;
    description->settled = loop__is_settled(future);
    if (description->settled) return;

    const struct loop__operation *operation = future->operation;
    const struct loop__future *awaited = operation->awaited ? operation->awaited(future) : NULL;
    description->activity = operation->name;
    if (awaited) loop__describe_awaited(description, &awaited->object);
    if (operation->describe) operation->describe(loop, future, description);
}

static void check(const loop_t *loop, const struct loop__object *object) {
    (void)loop;
    const struct loop__future *future = (const struct loop__future *)object;
    LOOP__ASSERT(!future->state.has_callback || future->node.run);
    if (loop__is_settled(future)) {
        LOOP__ASSERT(!(object->flags & LOOP__ACTIVE));
        LOOP__ASSERT(future->result >= 0 || future->state.holding == LOOP__HOLDS_NOTHING);
    } else if (future->operation->awaited) {
        const struct loop__future *awaited = future->operation->awaited(future);
        LOOP__ASSERT(!awaited || (awaited->object.tag == LOOP__FUTURE_TAG && awaited->node.run));
    }
}

static const struct loop__kind future_kind = {.tag = LOOP__FUTURE_TAG,
                                              .name = "future",
                                              .refuses_cancel = true,
                                              .wind_down = wind_down,
                                              .end = end,
                                              .describe = describe,
                                              .check = LOOP__IF_CHECKING(check)};

/* ---- The layer ---- */

static void give_up(loop_t *loop, struct loop__object *object) {
    struct loop__future *future = (struct loop__future *)object;
    if (loop__is_settled(future)) {
        if (!future->node.run) loop__take(loop, future, loop__consume_detached, NULL);
    } else if (future->operation->give_up) {
        loop__futures_of(loop)->giving_up = true;
        future->operation->give_up(loop, future);
    }
}

static void give_up_last(loop_t *loop, struct loop__object *object) {
    struct loop__future *future = (struct loop__future *)object;
    if (loop__is_settled(future) || !future->operation->give_up_last) return;
    loop__futures_of(loop)->giving_up = true;
    future->operation->give_up_last(loop, future);
}

/* Nothing else can happen now. A settled future will never be taken, and a pending one is in a
 * cycle or waits for one. */
static void when_stuck(loop_t *loop, struct loop__layer *layer) {
    (void)layer;
    loop__each_object(loop, LOOP__FUTURE_TAG, give_up);
    if (loop__has_tasks(loop) || loop__has_microtasks(loop)) return;
    loop__each_object(loop, LOOP__FUTURE_TAG, give_up_last);
}

static void flush(loop_t *loop, struct loop__layer *layer) {
    (void)loop;
    struct loop__futures *futures = (struct loop__futures *)layer;
    futures->streak = 0;
    futures->last_completed = futures->last_taker = 0;
}

static const struct loop__layer_ops futures_layer = {.key = LOOP__FUTURE_LAYER,
                                                     .size = sizeof(struct loop__futures),
                                                     .flush = flush,
                                                     .when_stuck = when_stuck};
