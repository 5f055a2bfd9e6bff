/* The core's ordering rules in virtual time, written as plainly as can be: one array of everything
 * that was ever queued or made, searched from the start for whatever runs next. */
#ifndef TEST_MODEL_H
#define TEST_MODEL_H

#include "support/support.h"

/* The calls that a program makes, on the library or on the model. */
struct api {
    int (*run)(loop_t *loop);
    int (*run_once)(loop_t *loop, loop_ns max_wait);
    int (*run_for)(loop_t *loop, loop_ns budget); /* 0 or LOOP_FOREVER: budgets are real time */
    int (*request_stop)(loop_t *loop);
    int (*task)(loop_t *loop, loop_fn *fn, void *arg);
    int (*microtask)(loop_t *loop, loop_fn *fn, void *arg);
    int (*post)(loop_t *loop, loop_fn *fn, void *arg); /* from the loop's own thread */
    loop_ns (*now)(loop_t *loop);
    loop_id (*at)(loop_t *loop, loop_ns when, loop_fn *fn, void *arg);
    loop_id (*after)(loop_t *loop, loop_ns delay, loop_fn *fn, void *arg);
    loop_id (*every)(loop_t *loop, loop_ns period, loop_fn *fn, void *arg);
    int (*reschedule)(loop_t *loop, loop_id timer, loop_ns delay);
    loop_id (*frame)(loop_t *loop, loop_fn *fn, void *arg);
    loop_id (*watch)(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg);
    int (*rewatch)(loop_t *loop, loop_id watcher, unsigned events); /* LOOP_READ or 0 */
    loop_id (*before_wait)(loop_t *loop, loop_fn *fn, void *arg);
    loop_id (*after_wait)(loop_t *loop, loop_fn *fn, void *arg);
    int (*cancel)(loop_t *loop, loop_id id);
    int (*keep_alive)(loop_t *loop, loop_id id, bool keep);
    int (*on_end)(loop_t *loop, loop_id id, void (*release)(void *arg));
    loop_id (*self)(const loop_t *loop);
};

enum kind { TASK, MICROTASK, POST, FUTURE, TIMER, FRAME, WATCHER, BEFORE_WAIT, AFTER_WAIT };
enum { MOST_ITEMS = 600, MOST_TURNS_CUT_SHORT = 8 };

struct item {
    enum kind kind;
    bool alive, exempt;
    bool paused; /* a watcher with no events, or a future that does not keep the loop alive */
    bool due;    /* it is yet to run in this turn, frame or round of hooks */
    loop_ns deadline, period;
    int armed; /* when it was last armed, as a count of armings */
    int fd;
    loop_fn *fn;
    loop_fd_fn *fd_fn;
    void (*release)(void *arg);
    void *arg;
};

extern struct item items[MOST_ITEMS]; /* by id, so the first is not used */

/* The model is the only one of its kind, so its calls ignore their loop. */
loop_t *model_reset(loop_ns frame_period);

/* ---- Items ---- */

loop_id add(struct item item);

struct item *find(loop_id id);

/* ---- The calls ---- */

int model_task(loop_t *loop, loop_fn *fn, void *arg);

int model_microtask(loop_t *loop, loop_fn *fn, void *arg);

loop_id model_after(loop_t *loop, loop_ns delay, loop_fn *fn, void *arg);

extern const struct api model_api;

#endif
