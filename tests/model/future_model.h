/* The rules of futures, in terms of the model's timers, tasks and microtasks. */
#ifndef TEST_FUTURE_MODEL_H
#define TEST_FUTURE_MODEL_H

#include "model.h"

#include <loop/future.h>

/* No future that is given to these holds only an error, and no limit is for ever. */
struct future_api {
    loop_future (*promise)(loop_t *loop, loop_fn *on_interrupt, void *arg);
    loop_future (*sleep)(loop_t *loop, loop_ns delay);
    loop_future (*yield)(loop_t *loop);
    loop_future (*timeout)(loop_t *loop, loop_future future, loop_ns limit);
    int (*then)(loop_t *loop, loop_future future, loop_then_fn *fn, void *arg);
    int (*settle)(loop_t *loop, loop_future promise, int64_t result);
    int (*interrupt)(loop_t *loop, loop_future future);
};

enum operation { PROMISE, SLEEP, YIELD, TIMEOUT };

/* By id, beside the items of kind FUTURE. */
struct future {
    enum operation operation;
    bool settled, interrupted, timed_out;
    int64_t result;
    loop_id timer;
    struct future *inner;

    loop_fn *on_interrupt;
    void *interrupt_arg;

    loop_then_fn *consumer;
    void *consumer_arg;
};
extern struct future futures[MOST_ITEMS];

/* ---- The calls ---- */

extern const struct future_api model_future_api;

#endif
