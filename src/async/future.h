/* Futures, as operations make them and as consumers take them.
 *
 * Settling calls nobody: it queues the future's own node, whose `run` the consumer has set. So it
 * is safe anywhere, needs no memory, and never recurses. */
#ifndef LOOP_FUTURE_H
#define LOOP_FUTURE_H

#include "core/layer.h"

#include <loop/future.h>

struct loop__future;

typedef void loop__consumer_fn(loop_t *loop, struct loop__node *node);

/* What a pending future is waiting for. */
struct loop__operation {
    const char *name;

    /* Asks the operation to end, once at most. It may settle the future now or later, but must not
     * call the program. It gives a future that is to be interrupted in turn, or NULL. */
    struct loop__future *(*interrupt)(loop_t *loop, struct loop__future *future);

    /* The one future that it waits for, if any. It may be NULL. */
    struct loop__future *(*awaited)(const struct loop__future *future);

    /* loop_free has begun, and an interrupt has left the future pending. It may be NULL. */
    void (*wind_down)(loop_t *loop, struct loop__future *future);

    /* For an operation that can be part of a cycle: loop_free finds that nothing else can happen,
     * so it must stop waiting. It may be NULL. */
    void (*give_up)(loop_t *loop, struct loop__future *future);

    /* Tells an observer what its name and `awaited` do not. It may be NULL. */
    void (*describe)(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description);

    /* The same, once no give_up is left: what merely waits for a cycle should end in its turn. */
    void (*give_up_last)(loop_t *loop, struct loop__future *future);
};

/* Bits of a future's object.state. */
enum {
    LOOP__SETTLED = 1,
    LOOP__INTERRUPTED = 2,
    LOOP__BY_TASK = 4, /* its node goes to the task queue */
    LOOP__LATE = 8,    /* the program must get it by a task, however it is passed on */
    LOOP__QUIET = 16,  /* a failure is not to be reported */

    /* What a successful result carries, and has to be given back if nobody receives it. */
    LOOP__HOLDS_OBJECT = 32,
    LOOP__HOLDS_DESCRIPTOR = 64,
    LOOP__HOLDS_PERMIT = 96,
    LOOP__HOLDINGS = 96,
};

/* The consumer has `context` and the object's fn and arg. The future is work while its object is
 * active, which it stops being when it settles. */
struct loop__future {
    struct loop__object object;
    union {
        void *context;
        const char *source; /* the operation's name, until a consumer needs the room */
    };
    union {
        struct loop__node node; /* once settled */
        struct {
            loop__consumer_fn *consumer; /* NULL until it is taken; it is also node.run */
            const struct loop__operation *operation;
            struct loop__future *next_share;
        };
    };
    union {
        int64_t result; /* once settled */
        void *data;     /* until then, the operation's */
        loop_id data_id;
    };
};

/* An interrupt that is to go to many futures. They are queued, so that nesting cannot recurse. */
struct loop__fan {
    void (*spread)(loop_t *loop, struct loop__fan *fan);
    struct loop__fan *next;
};

/* The most members of a combinator or group that one step sees to. Tasks do the rest, so that a
 * great many do not hold up a turn. */
enum { LOOP__SLICE = 1024 };

/* The layer's state for one loop. */
struct loop__futures {
    struct loop__layer layer;
    uint8_t tag;

    bool giving_up; /* loop_free has broken a cycle, so callers' memory may be gone */
    uint8_t reserve_shortfall;
    bool refusing;   /* an interrupted coroutine is running */
    bool persisted;  /* and has started an operation since its last await */
    unsigned streak; /* of operations that have completed at once */
    struct loop__coroutine *running;

    bool fanning;
    struct loop__fan *fans;

    struct loop__object *reserve; /* private slots, linked by arg */

    /* Within loop_free: the futures that it found, and the callbacks added since. */
    size_t wound_down, late_callbacks;

    loop_error_fn *on_error;
    void *on_error_arg;
    int (*return_permit)(loop_t *loop, loop_id semaphore);
    struct loop__future *(*resumed_by)(struct loop__node *node); /* a coroutine's, or NULL */
};

extern const struct loop__layer_ops loop__futures_layer;
extern const struct loop__kind loop__future_kind;

/* Gives the state, which is there wherever a future is. It is kept first among the layers. */
static inline struct loop__futures *loop__futures_of(const loop_t *loop) {
    struct loop__layer *first = loop__layer_of(loop->layers.next);
    const bool found = !loop__list_empty(&loop->layers) && first->ops == &loop__futures_layer;
    return LOOP__LIKELY(found) ? (struct loop__futures *)first : NULL;
}

/* The same, for a caller that has a future. */
static inline struct loop__futures *loop__futures_in_use(const loop_t *loop) {
    return (struct loop__futures *)loop__layer_of(loop->layers.next);
}

/* Makes the state if need be, and fills its reserve. Gives NULL if there is no memory for that. */
struct loop__futures *loop__futures_prepare(loop_t *loop);

/* ---- For operations ---- */

static inline loop_future loop__failed(int64_t error) {
    return (loop_future){error};
}

static inline loop_future loop__handle_of(const struct loop__future *future) {
    return (loop_future){loop__id_of(&future->object)};
}

/* Gives 0 or an error as an int. A wild id that does not fit must not be cut down to a success. */
static inline int loop__narrow(int64_t result) {
    return result < INT32_MIN ? -ENOENT : (int)result;
}

/* As loop__find, and an id that is an error is passed on. */
static inline int64_t loop__resolve(const loop_t *loop, loop_id id, const struct loop__kind *kind,
                                    struct loop__object **found) {
    const int result = loop__find(loop, id, kind, found);
    return result == -ENOENT && id < 0 ? id : result;
}

static inline struct loop__future *loop__future_init(uint8_t tag, struct loop__object *slot,
                                                     const struct loop__operation *operation,
                                                     void *data) {
    struct loop__future *future = (struct loop__future *)slot;
    slot->tag = tag;
    future->source = operation->name;
    future->consumer = NULL;
    future->operation = operation;
    future->next_share = NULL;
    future->data = data;
    return future;
}

/* Whether a future can be made with no more ado. */
static LOOP__FAST bool loop__future_at_hand(const loop_t *loop) {
    const struct loop__futures *futures = loop ? loop__futures_of(loop) : NULL;
    return LOOP__LIKELY(futures && !futures->reserve_shortfall && !futures->refusing &&
                        !loop->closing && loop__slot_at_hand(loop));
}

/* Makes a pending future, where the state and a slot are known to be there. */
static LOOP__FAST struct loop__future *
loop__future_from_hand(loop_t *loop, const struct loop__operation *operation, void *data) {
    const uint8_t tag = loop__futures_in_use(loop)->tag;
    return loop__future_init(tag, loop__object_new(loop, 0, NULL), operation, data);
}

/* A future, or why there is none. */
struct loop__made {
    struct loop__future *future;
    int error;
};

/* Makes a future in any other case. With `may_refuse`, an interrupted coroutine gets -ECANCELED. */
struct loop__made loop__future_slowly(loop_t *loop, const struct loop__operation *operation,
                                      void *data, bool may_refuse);

static LOOP__FAST int loop__future_make(loop_t *loop, const struct loop__operation *operation,
                                        void *data, bool may_refuse, struct loop__future **future) {
    if (LOOP__LIKELY(loop__future_at_hand(loop))) {
        *future = loop__future_from_hand(loop, operation, data);
        return 0;
    }
    const struct loop__made made = loop__future_slowly(loop, operation, data, may_refuse);
    *future = made.future;
    return made.error;
}

/* Makes a pending future that is not work. It checks the loop as loop__admit does. */
static LOOP__FAST int loop__future_new(loop_t *loop, const struct loop__operation *operation,
                                       void *data, struct loop__future **future) {
    return loop__future_make(loop, operation, data, false, future);
}

/* The same, for an operation that may complete at once. An interrupted coroutine is refused, since
 * it might otherwise never hear of its interrupt. */
static LOOP__FAST int loop__future_begin(loop_t *loop, const struct loop__operation *operation,
                                         void *data, struct loop__future **future) {
    return loop__future_make(loop, operation, data, true, future);
}

/* The same, for an operation on an object, which becomes the future's data. */
static LOOP__FAST int64_t loop__future_begin_on(loop_t *loop, loop_id id,
                                                const struct loop__kind *kind,
                                                const struct loop__operation *operation,
                                                struct loop__future **future) {
    struct loop__object *object = NULL;
    const int64_t result = loop__resolve(loop, id, kind, &object);
    return result < 0 ? result : loop__future_begin(loop, operation, object, future);
}

/* Frees a future that was never given out, or whose result has been delivered. */
static inline void loop__future_free(loop_t *loop, struct loop__future *future) {
    loop__object_free(loop, &future->object);
}

static inline void loop__future_deliver(loop_t *loop, struct loop__future *future) {
    if (future->object.state & LOOP__BY_TASK) {
        loop__queue_task(loop, &future->node);
    } else {
        loop__queue_microtask(loop, &future->node);
    }
}

/* The operation must not use the future afterwards. */
void loop__settle(loop_t *loop, struct loop__future *future, int64_t result);

/* The same, for a result that carries one of the LOOP__HOLDS_ things if it is a success. */
static inline void loop__settle_holding(loop_t *loop, struct loop__future *future, int64_t result,
                                        unsigned holding) {
    if (result >= 0) future->object.state |= (uint8_t)holding;
    loop__settle(loop, future, result);
}

/* Whether settling it has nothing to see to but its consumer. */
static inline bool loop__settles_plainly(const struct loop__future *future) {
    return LOOP__LIKELY(!future->object.flags && !future->next_share);
}

/* What is left of loop__settle for such a future. */
static LOOP__FAST void loop__settle_plainly(loop_t *loop, struct loop__future *future,
                                            int64_t result) {
    future->object.state |= LOOP__SETTLED;
    future->result = result;
    if (future->consumer) loop__future_deliver(loop, future);
}

/* Gives a new future's handle. If it has settled already, it counts as completed at once. */
static inline loop_future loop__started(loop_t *loop, struct loop__future *future) {
    enum { LONGEST_STREAK = 64 };
    if (future->object.state & LOOP__SETTLED) {
        struct loop__futures *futures = loop__futures_in_use(loop);
        if (LOOP__UNLIKELY(++futures->streak > LONGEST_STREAK)) {
            futures->streak = 0;
            future->object.state |= LOOP__LATE;
        }
    }
    return loop__handle_of(future);
}

/* Settles a new future that is not work, and gives its handle as loop__started does. */
static inline loop_future loop__completed(loop_t *loop, struct loop__future *future,
                                          int64_t result) {
    future->object.state = LOOP__SETTLED;
    future->result = result;
    return loop__started(loop, future);
}

/* For a future that is settled before it is given out. */
extern const struct loop__operation loop__no_operation;

/* An `interrupt` for an operation that has nothing to undo. */
struct loop__future *loop__cancel_at_once(loop_t *loop, struct loop__future *future);

/* Tells the error handler, unless the error is -ECANCELED. It calls the program. */
void loop__report(loop_t *loop, int64_t error, const char *source);

/* ---- For consumers ---- */

static inline bool loop__is_settled(const struct loop__future *future) {
    return future->object.state & LOOP__SETTLED;
}

static inline struct loop__future *loop__future_of(struct loop__node *node) {
    return LOOP__OWNER(node, struct loop__future, node);
}

/* Gives the future if it is there and has not been taken, and otherwise NULL. */
static LOOP__FAST struct loop__future *loop__untaken(const loop_t *loop, loop_future handle) {
    struct loop__future *future = (struct loop__future *)loop__slots_match(&loop->slots, handle.id);
    const bool is_future = future && loop->kinds[future->object.tag] == &loop__future_kind;
    return LOOP__LIKELY(is_future && !future->consumer) ? future : NULL;
}

/* Finds a future that has not been taken. One that holds only an error gives that. */
static inline int64_t loop__future_find(const loop_t *loop, loop_future handle,
                                        struct loop__future **future) {
    struct loop__object *object = NULL;
    const int64_t result = loop__resolve(loop, handle.id, &loop__future_kind, &object);
    *future = (struct loop__future *)object;
    return result == 0 && (*future)->consumer ? -EALREADY : result;
}

/* Frees a settled future, and gives its result. Such a future is never work. */
static LOOP__FAST int64_t loop__future_consume(loop_t *loop, struct loop__future *future) {
    const int64_t result = future->result;
    loop__slot_give(&loop->slots, &loop->blocks, &future->object);
    return result;
}

/* Has `consumer` run once the future has settled. It must free or discard the future. */
static inline void loop__take(loop_t *loop, struct loop__future *future,
                              loop__consumer_fn *consumer) {
    future->consumer = consumer;
    if (loop__is_settled(future)) loop__future_deliver(loop, future);
}

/* Gives a private slot, from the reserve if need be, even within loop_free. It can be NULL. */
void *loop__reserved_slot(loop_t *loop);

/* Makes a future in such a slot, or gives NULL. */
static LOOP__FAST struct loop__future *
loop__reserved_future(loop_t *loop, const struct loop__operation *operation, void *data) {
    if (loop__futures_of(loop) && loop__slot_at_hand(loop)) {
        return loop__future_from_hand(loop, operation, data);
    }
    struct loop__object *slot = loop__reserved_slot(loop);
    return slot ? loop__future_init(loop__futures_in_use(loop)->tag, slot, operation, data) : NULL;
}

/* NULL is fine, as is a future that has settled or has been interrupted before. */
void loop__interrupt(loop_t *loop, struct loop__future *future);

/* Calls fan->spread before the outermost interrupt returns. */
void loop__fan_out(loop_t *loop, struct loop__fan *fan);

/* Settles the futures that share one, starting from its next_share. */
void loop__shares_settle(loop_t *loop, struct loop__future *share, int64_t result);

/* Settles `to` with the result of `from` and all that it carries, and frees `from`. */
void loop__future_pass(loop_t *loop, struct loop__future *from, struct loop__future *to);

/* Frees a settled future that nobody receives. It may call the program's error handler. */
void loop__future_discard(loop_t *loop, struct loop__future *future, const char *source);

/* Whether a node is that of a future whose consumer is a callback of the program's. */
bool loop__calls_back(const struct loop__node *node);

/* The consumer of a detached future, whose `source` must be intact. */
loop__consumer_fn loop__consume_detached;

/* Makes a settled future, from the reserve if need be, or gives NULL. */
struct loop__future *loop__future_of_error(loop_t *loop, int64_t error);

/* As loop__future_find, and makes a future for one that holds only an error. */
static LOOP__FAST int64_t loop__future_claim(loop_t *loop, loop_future handle,
                                             struct loop__future **future) {
    if (LOOP__LIKELY(!loop || handle.id >= 0)) return loop__future_find(loop, handle, future);
    *future = loop__future_of_error(loop, handle.id);
    return *future ? 0 : handle.id;
}

/* Has a future that was taken, and is pending, end as a detached one instead. */
static inline void loop__let_go(struct loop__future *future) {
    future->source = future->operation->name;
    future->consumer = loop__consume_detached;
}

/* Whether `future` is `self`, or is seen within a few steps to be waiting for it. */
static inline bool loop__waits_for(const struct loop__future *future,
                                   const struct loop__future *self) {
    enum { STEPS = 16 };
    for (int step = 0; step < STEPS && future && !loop__is_settled(future); step++) {
        if (future == self) return true;
        future = future->operation->awaited ? future->operation->awaited(future) : NULL;
    }
    return false;
}

#endif
