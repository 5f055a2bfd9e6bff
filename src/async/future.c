/* A future's life: the layer's state, settling, interrupting and the end of the loop. */
#include "async/future.h"

/* Slots kept back so that futures can still be taken when memory has run out. */
enum { RESERVE = 64 };

/* ---- Making, and the reserve ---- */

struct loop__futures *loop__futures_prepare(loop_t *loop) {
    struct loop__futures *futures = loop__futures_of(loop);
    if (!futures) {
        futures = loop__layer_add(loop, &loop__futures_layer);
        if (!futures) return NULL;
        loop__list_cut(&futures->layer.link);
        loop__list_append(loop->layers.next, &futures->layer.link);
        futures->tag = loop__tag_of(loop, &loop__future_kind);
        futures->reserve_shortfall = RESERVE;
    }
    futures->persisted |= futures->refusing;
    for (; futures->reserve_shortfall > 0; futures->reserve_shortfall--) {
        struct loop__object *slot = loop__object_new(loop, 0, futures->reserve);
        if (!slot) return NULL;
        futures->reserve = slot;
    }
    return futures;
}

void *loop__reserved_slot(loop_t *loop) {
    struct loop__futures *futures = loop__futures_of(loop);
    if (LOOP__UNLIKELY(!futures)) futures = loop__futures_prepare(loop);
    if (LOOP__UNLIKELY(!futures)) return NULL;

    struct loop__object *slot = loop__object_new(loop, 0, NULL);
    if (LOOP__LIKELY(slot) || !futures->reserve) return slot;
    slot = futures->reserve;
    futures->reserve = slot->arg;
    futures->reserve_shortfall++;
    return slot;
}

struct loop__made loop__future_slowly(loop_t *loop, const struct loop__operation *operation,
                                      void *data, bool may_refuse) {
    const int result = loop__admit(loop, true);
    if (result < 0) return (struct loop__made){.error = result};
    const struct loop__futures *futures = loop__futures_of(loop);
    if (may_refuse && futures && futures->refusing) return (struct loop__made){.error = -ECANCELED};

    futures = loop__futures_prepare(loop);
    struct loop__object *slot = futures ? loop__object_new(loop, 0, NULL) : NULL;
    if (!slot) return (struct loop__made){.error = -ENOMEM};
    return (struct loop__made){.future = loop__future_init(futures->tag, slot, operation, data)};
}

/* ---- Settling ---- */

static LOOP__SLOW void settle_and_tell(loop_t *loop, struct loop__future *future, int64_t result) {
    struct loop__future *share = future->next_share;
    if (future->object.flags) {
        loop__set_active(loop, &future->object, false);
        loop__observe_settled(loop, &future->object, future->operation->name);
    }
    if (share) future->object.state |= LOOP__QUIET;
    loop__settle_plainly(loop, future, result);
    if (share) loop__shares_settle(loop, share, result);
}

void loop__settle(loop_t *loop, struct loop__future *future, int64_t result) {
    if (future->object.flags == LOOP__ACTIVE && !loop__is_observed(loop)) {
        loop__set_active(loop, &future->object, false);
    }
    if (loop__settles_plainly(future)) {
        loop__settle_plainly(loop, future, result);
    } else {
        settle_and_tell(loop, future, result);
    }
}

void loop__future_pass(loop_t *loop, struct loop__future *from, struct loop__future *to) {
    to->object.state |= from->object.state & (LOOP__LATE | LOOP__QUIET | LOOP__HOLDINGS);
    loop__settle(loop, to, loop__future_consume(loop, from));
}

/* ---- Interrupting ---- */

struct loop__future *loop__cancel_at_once(loop_t *loop, struct loop__future *future) {
    loop__settle(loop, future, -ECANCELED);
    return NULL;
}

const struct loop__operation loop__no_operation = {.name = "an operation",
                                                   .interrupt = loop__cancel_at_once};

void loop__interrupt(loop_t *loop, struct loop__future *future) {
    while (future && !(future->object.state & (LOOP__SETTLED | LOOP__INTERRUPTED))) {
        future->object.state |= LOOP__INTERRUPTED;
        future = future->operation->interrupt(loop, future);
    }
}

void loop__fan_out(loop_t *loop, struct loop__fan *fan) {
    struct loop__futures *futures = loop__futures_of(loop);
    fan->next = futures->fans;
    futures->fans = fan;
    if (futures->fanning) return;

    futures->fanning = true;
    while ((fan = futures->fans)) {
        futures->fans = fan->next;
        fan->spread(loop, fan);
    }
    futures->fanning = false;
}

int loop_interrupt(loop_t *loop, loop_future future) {
    struct loop__object *object = NULL;
    const int result = loop__find(loop, future.id, &loop__future_kind, &object);
    if (result == 0) loop__interrupt(loop, (struct loop__future *)object);
    return result;
}

/* ---- The end of the loop ---- */

static void wind_down(loop_t *loop, struct loop__object *object) {
    struct loop__future *future = (struct loop__future *)object;
    loop__futures_in_use(loop)->wound_down++;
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
    if (loop__calls_back(&future->node)) description->then = object->layer_fn;
    description->settled = loop__is_settled(future);
    if (description->settled) return;

    const struct loop__operation *operation = future->operation;
    const struct loop__future *awaited = operation->awaited ? operation->awaited(future) : NULL;
    description->activity = operation->name;
    if (awaited) loop__describe_awaited(description, &awaited->object);
    if (operation->describe) operation->describe(loop, future, description);
}

static struct loop__object *served_by(const loop_t *loop, struct loop__node *node) {
    if (loop__calls_back(node)) return &loop__future_of(node)->object;
    const struct loop__futures *futures = loop__futures_in_use(loop);
    struct loop__future *coroutine = futures->resumed_by ? futures->resumed_by(node) : NULL;
    return coroutine ? &coroutine->object : NULL;
}

const struct loop__kind loop__future_kind = {.name = "future",
                                             .wind_down = wind_down,
                                             .end = end,
                                             .describe = describe,
                                             .served_by = served_by,
                                             .refuses_cancel = true};

/* Nothing else can happen now. What is settled will never be taken, and what is pending is part of
 * a cycle. */
static LOOP__SLOW void clear_up(loop_t *loop, struct loop__futures *futures, bool last) {
    size_t number = 0;
    for (struct loop__object *object = NULL; (object = loop__slots_next(&loop->slots, &number));) {
        struct loop__future *future = (struct loop__future *)object;
        if (object->tag != futures->tag) continue;
        if (loop__is_settled(future)) {
            if (!future->consumer) loop__take(loop, future, loop__consume_detached);
            continue;
        }
        void (*give_up)(loop_t *, struct loop__future *) =
            last ? future->operation->give_up_last : future->operation->give_up;
        if (give_up) {
            futures->giving_up = true;
            give_up(loop, future);
        }
    }
}

static bool is_stuck(const loop_t *loop) {
    return loop->holds == 0 && loop->outside == 0 && loop__queue_empty(&loop->tasks) &&
           loop__queue_empty(&loop->microtasks);
}

static void flush(loop_t *loop, struct loop__layer *layer) {
    struct loop__futures *futures = (struct loop__futures *)layer;
    futures->streak = 0;
    if (LOOP__LIKELY(!loop->closing)) return;
    if (is_stuck(loop)) clear_up(loop, futures, false);
    if (is_stuck(loop)) clear_up(loop, futures, true);
}

const struct loop__layer_ops loop__futures_layer = {.size = sizeof(struct loop__futures),
                                                    .flush = flush};

_Static_assert(sizeof(struct loop__future) <= LOOP__SLOT_SIZE, "a future fits a slot");
