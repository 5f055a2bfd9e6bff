/* Futures, as operations make them and as consumers take them.
 *
 * An operation makes a future and later settles it. One consumer takes it. Once both have happened,
 * the future's own node is queued, and the node's `run`, which the consumer set, frees the future.
 * Settling therefore calls nobody and needs no memory, so it is safe anywhere and never recurses.
 *
 * Each operation has its own struct, which begins with a loop__future and fits a large slot. */
#ifndef LOOP_FUTURE_H
#define LOOP_FUTURE_H

#include "core/layer.h"

#include <loop/future.h>

struct loop__future;

/* Runs when the future has settled. It must free or discard the future. */
typedef void loop__consumer_fn(loop_t *loop, struct loop__node *node);

/* What one kind of operation does while its future is pending. Only the first two are required, and
 * none of these may call the program. */
struct loop__operation {
    const char *name;

    /* Asks the operation to end. It is called once at most, and may settle the future now or later.
     * It returns a future that must be interrupted next, or NULL. */
    struct loop__future *(*interrupt)(loop_t *loop, struct loop__future *future);

    /* Returns the one future that this one waits for, or NULL. */
    struct loop__future *(*awaited)(const struct loop__future *future);

    /* loop_free has begun, and its interrupt has left the future pending. */
    void (*wind_down)(loop_t *loop, struct loop__future *future);

    /* loop_free has found futures that wait for one another in a cycle, so this one must stop
     * waiting. `give_up_last` is called only if no `give_up` helped, so that futures which merely
     * wait for a cycle get its result. */
    void (*give_up)(loop_t *loop, struct loop__future *future);
    void (*give_up_last)(loop_t *loop, struct loop__future *future);

    /* Tells an observer what `name` and `awaited` do not. */
    void (*describe)(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description);
};

/* What a successful result owns, which must be released if nobody receives it. */
enum loop__holding {
    LOOP__HOLDS_NOTHING,
    LOOP__HOLDS_OBJECT,
    LOOP__HOLDS_DESCRIPTOR,
    LOOP__HOLDS_PERMIT
};

struct loop__future_state {
    bool settled;
    bool interrupted;
    bool by_task;      /* its node goes to the task queue, not the microtask queue */
    bool racing;       /* its context is a timeout, or a race that has no `results`: see race.h */
    bool has_callback; /* its consumer calls the program's `callback` */
    bool took;         /* it has taken something that would be lost if nobody received its result */
    bool must_yield : 1; /* the program gets the result by a task, whichever futures pass it on */
    bool shared : 1;     /* a share has the result too, so a failure is not reported */
    bool has_winner : 1; /* it is such a race, and its other members must take nothing */
    uint8_t holding;     /* an enum loop__holding */
};

/* A pending future keeps the loop alive if its operation has made its object active. */
struct loop__future {
    struct loop__object object;
    const struct loop__operation *operation;
    struct loop__future_state state;
    union {
        struct loop__share *first_share; /* while it is pending: see share.c */
        int64_t result;                  /* once it has settled */
    };

    /* The rest is set by the consumer. */
    struct loop__node node; /* its `run` is NULL until the future is taken */
    void *context;          /* for that `run` */
    union {
        struct {
            union {
                loop_then_fn *then;
                loop_chain_fn *chain;
                loop_map_fn *map;
                loop__any_fn *any;
            };
            void *arg;
        } callback;
        struct loop__link member; /* in a loop__future_set */
    };
};

/* The part of a coroutine that this layer uses. */
struct loop__activation {
    loop_id owned; /* what it last called loop_owned with */
};

/* After this many operations in a row have completed at once, the program must yield. */
enum { LOOP__LONGEST_STREAK = 64 };

/* The same, if the last one is a read of buffered input. A yield sends the replies so far, and for
 * pipelined requests that system call costs as much as hundreds of reads. */
enum { LOOP__LONGEST_BUFFERED_STREAK = 1024 };

/* The layer's state for one loop. */
struct loop__futures {
    struct loop__layer layer;
    struct loop__activation *running; /* the running coroutine, or NULL */
    bool refusing;                    /* that coroutine has been interrupted */
    bool persisted;                   /* and it has started an operation since its last await */
    unsigned streak;                  /* how many operations in a row have completed at once */

    /* The latest futures that completed at once, and that took something while untaken. */
    loop_id last_completed, last_taker;

    /* Outside a coroutine, what the running callback last called loop_owned with. */
    loop_id owned;
    struct loop__deferred forget_owned;

    struct loop__free_slot *reserve; /* slots that are kept for when memory runs out */
    unsigned reserve_shortfall;

    bool interrupting_sets;
    struct loop__future_set *sets_to_interrupt;

    /* During loop_free. */
    bool giving_up;        /* a cycle has been broken, so callers' memory may be gone */
    size_t wound_down;     /* how many futures there were */
    size_t late_callbacks; /* how many callbacks have been added since */

    loop_error_fn *on_error;
    void *on_error_arg;
    int (*return_permit)(loop_t *loop, loop_id semaphore); /* set by the first acquire */
};

/* Returns the state, which exists wherever a future does, or NULL. */
static inline struct loop__futures *loop__futures_of(const loop_t *loop) {
    return loop__layer_find(loop, LOOP__FUTURE_LAYER);
}

/* Makes the state if need be, and fills its reserve. Returns NULL if there is no memory. */
struct loop__futures *loop__futures_prepare(loop_t *loop);

/* ---- Making a future ---- */

static inline loop_future loop__failed(int64_t error) {
    return (loop_future){error};
}

static inline loop_future loop__handle_of(const struct loop__future *future) {
    return (loop_future){loop__id_of(&future->object)};
}

static inline struct loop__future *loop__future_init(loop_t *loop, void *slot,
                                                     const struct loop__operation *operation) {
    struct loop__future *future = slot;
    future->operation = operation;
    future->state = (struct loop__future_state){0};
    future->first_share = NULL;
    future->node.run = NULL;
    loop__object_set_tag(loop, &future->object, LOOP__FUTURE_TAG);
    return future;
}

/* The slow path of loop__future_make. Returns 0 if a future may be made. */
int loop__future_admit(loop_t *loop, bool may_complete_at_once);

static LOOP__ALWAYS_INLINE int loop__future_make(loop_t *loop,
                                                 const struct loop__operation *operation,
                                                 bool may_complete_at_once,
                                                 struct loop__future **future) {
    int result = loop__admit(loop, true);
    if (result < 0) return result;
    const struct loop__futures *futures = loop__futures_of(loop);
    if (LOOP__UNLIKELY(!futures || futures->reserve_shortfall || futures->refusing)) {
        result = loop__future_admit(loop, may_complete_at_once);
        if (result < 0) return result;
    }
    void *slot = loop__object_new(loop, LOOP__LARGE_SLOT);
    if (LOOP__UNLIKELY(!slot)) return -ENOMEM;
    *future = loop__future_init(loop, slot, operation);
    return 0;
}

/* Makes a pending future that does not keep the loop alive. Fails as loop__admit does, or with
 * -ENOMEM. The rest of the operation's struct is not set. */
static LOOP__ALWAYS_INLINE int loop__future_new(loop_t *loop,
                                                const struct loop__operation *operation,
                                                struct loop__future **future) {
    return loop__future_make(loop, operation, false, future);
}

/* The same, for an operation that may complete at once. An interrupted coroutine gets -ECANCELED,
 * since it might otherwise never notice its interrupt. */
static LOOP__ALWAYS_INLINE int loop__future_begin(loop_t *loop,
                                                  const struct loop__operation *operation,
                                                  struct loop__future **future) {
    return loop__future_make(loop, operation, true, future);
}

/* Makes the state if need be, and returns a slot from its reserve, or NULL. */
LOOP__COLD void *loop__slot_from_reserve(loop_t *loop);

/* Makes a future for a consumer such as a combinator. It works during loop_free, and draws on the
 * reserve if there is no memory. Returns NULL once that is used up. The loop has been checked. */
static inline void *loop__reserved_future(loop_t *loop, const struct loop__operation *operation) {
    void *slot = loop__futures_of(loop) ? loop__object_new(loop, LOOP__LARGE_SLOT) : NULL;
    if (LOOP__UNLIKELY(!slot)) slot = loop__slot_from_reserve(loop);
    return slot ? loop__future_init(loop, slot, operation) : NULL;
}

/* The same, for a future that has this result from the start. */
struct loop__future *loop__settled_future(loop_t *loop, int64_t result);

/* Frees a future that was never returned to the program, or whose result has been delivered. */
static inline void loop__future_free(loop_t *loop, struct loop__future *future) {
    loop__object_free(loop, &future->object);
}

/* ---- Settling ---- */

static inline bool loop__is_settled(const struct loop__future *future) {
    return future->state.settled;
}

static inline void loop__future_deliver(loop_t *loop, struct loop__future *future) {
    if (future->state.by_task) {
        loop__queue_task(loop, &future->node);
    } else {
        loop__queue_microtask(loop, &future->node);
    }
}

/* The future stays valid until the operation returns to the loop or calls the program. */
void loop__settle(loop_t *loop, struct loop__future *future, int64_t result);

/* The same, for a result that owns something if it is a success. */
static inline void loop__settle_holding(loop_t *loop, struct loop__future *future, int64_t result,
                                        enum loop__holding holding) {
    if (result >= 0) future->state.holding = (uint8_t)holding;
    loop__settle(loop, future, result);
}

/* Goes before settling a future with a result of the program's. If loop_owned has marked that
 * result, the future now owns it. */
static inline void loop__adopt_owned(struct loop__future *future, loop_id *owned, int64_t result) {
    if (LOOP__LIKELY(*owned == 0) || *owned != result) return;
    future->state.holding = result > INT32_MAX ? LOOP__HOLDS_OBJECT : LOOP__HOLDS_DESCRIPTOR;
    *owned = 0;
}

/* Where loop_owned keeps its mark for the code that is running. */
static inline loop_id *loop__owned_mark(const loop_t *loop) {
    struct loop__futures *futures = loop__futures_of(loop);
    return futures->running ? &futures->running->owned : &futures->owned;
}

/* Returns the handle of a new future that has settled already. If that makes the streak too long,
 * the program must yield. */
static inline loop_future loop__extend_streak(loop_t *loop, struct loop__future *future,
                                              unsigned longest) {
    const loop_future handle = loop__handle_of(future);
    struct loop__futures *futures = loop__futures_of(loop);
    futures->last_completed = handle.id;
    if (LOOP__UNLIKELY(++futures->streak > longest)) {
        futures->streak = 0;
        future->state.must_yield = true;
    }
    return handle;
}

/* Returns a new future's handle, whether or not it has settled. */
static inline loop_future loop__started(loop_t *loop, struct loop__future *future) {
    return loop__is_settled(future) ? loop__extend_streak(loop, future, LOOP__LONGEST_STREAK)
                                    : loop__handle_of(future);
}

/* Settles a future that has just been made and is not active, and returns its handle. */
static inline loop_future loop__completed_within(loop_t *loop, struct loop__future *future,
                                                 int64_t result, unsigned longest_streak) {
    future->state.settled = true;
    future->result = result;
    return loop__extend_streak(loop, future, longest_streak);
}

/* The same, for the usual streak. */
static inline loop_future loop__completed(loop_t *loop, struct loop__future *future,
                                          int64_t result) {
    return loop__completed_within(loop, future, result, LOOP__LONGEST_STREAK);
}

/* For a future that settles before it is returned. */
extern const struct loop__operation loop__no_operation;

/* The `interrupt` of an operation that has nothing to undo. */
struct loop__future *loop__cancel_at_once(loop_t *loop, struct loop__future *future);

/* Settles the shares of a future that is settling. */
void loop__shares_settle(loop_t *loop, struct loop__share *first, int64_t result);

/* Calls the error handler, unless the error is -ECANCELED. */
void loop__report(loop_t *loop, int64_t error, const char *source);

/* The same, by a microtask, for code that must not call the program. */
void loop__report_later(loop_t *loop, int error, const struct loop__operation *operation);

/* ---- Consuming ---- */

static inline struct loop__future *loop__future_of(struct loop__node *node) {
    return LOOP__CONTAINER_OF(node, struct loop__future, node);
}

/* Returns 0 or an error as an int. A negative number that does not fit is no valid id. */
static inline int loop__narrow(int64_t result) {
    return result < INT32_MIN ? -LOOP_EBADID : (int)result;
}

/* Checks the loop, and returns the future if it has not been taken, or else NULL. */
static LOOP__ALWAYS_INLINE struct loop__future *loop__future_find(loop_t *loop,
                                                                  loop_future handle) {
    struct loop__future *future = loop__find(loop, handle.id, LOOP__FUTURE_TAG);
    return LOOP__LIKELY(future && !future->node.run) ? future : NULL;
}

/* Says why loop__future_find returned NULL. For a handle that holds only an error, that is it. */
LOOP__COLD int64_t loop__future_error(loop_t *loop, loop_future handle);

struct loop__future *loop__future_of_error(loop_t *loop, loop_future handle);

/* Like loop__future_find, and makes a settled future for a handle that holds only an error. */
static LOOP__ALWAYS_INLINE struct loop__future *loop__future_claim(loop_t *loop,
                                                                   loop_future handle) {
    return LOOP__LIKELY(handle.id >= 0) ? loop__future_find(loop, handle)
                                        : loop__future_of_error(loop, handle);
}

/* Takes the future: `consumer` will run once it has settled. */
static inline void loop__take(loop_t *loop, struct loop__future *future,
                              loop__consumer_fn *consumer, void *context) {
    future->node.run = consumer;
    future->context = context;
    if (loop__is_settled(future)) loop__future_deliver(loop, future);
}

/* Frees a settled future, and returns its result. */
static LOOP__ALWAYS_INLINE int64_t loop__future_consume(loop_t *loop, struct loop__future *future) {
    const int64_t result = future->result;
    loop__future_free(loop, future);
    return result;
}

/* Settles `to` with the result of `from` and with what that owns, and frees `from`. */
void loop__future_pass(loop_t *loop, struct loop__future *from, struct loop__future *to);

/* Frees a settled future whose result nobody receives. It releases what the result owns, or reports
 * a failure, so it may call the program. */
void loop__future_discard(loop_t *loop, struct loop__future *future, const char *source);

/* The consumer of a detached future. */
loop__consumer_fn loop__consume_detached;

/* Detaches a future that was taken, and whose consumer has not run. */
static inline void loop__let_go(struct loop__future *future) {
    future->node.run = loop__consume_detached;
    future->state.has_callback = future->state.racing = false;
}

/* Does nothing for NULL, or for a future that has settled or has been interrupted before. */
void loop__interrupt(loop_t *loop, struct loop__future *future);

/* Whether `future` is `self`, or is found within a few steps to be waiting for it. */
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
