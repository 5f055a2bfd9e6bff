/* The loop itself. */
#ifndef LOOP_STATE_H
#define LOOP_STATE_H

#include "core/queue.h"
#include "core/roster.h"
#include "core/slots.h"

#include <stdatomic.h>

/* Reasons to do more after a callback than start the next. With none, one test is the whole cost.
 */
enum {
    LOOP__STOPPING = 1,
    LOOP__HAS_MICROTASKS = 2,
    LOOP__HAS_BUDGET = 4,
    LOOP__HAS_FRAMES = 8,
    LOOP__OBSERVED = 16,
};

/* For `now` and `host_deadline`: earlier than any time. */
#define LOOP__NO_TIME INT64_MIN

/* The kinds of object in use, and one more for tag 0. */
enum { LOOP__MOST_KINDS = 24 };

struct loop__descriptors {
    struct loop__descriptor *table; /* by number */
    size_t capacity;
    size_t in_kernel;
    int first_dirty; /* or -1 */
    bool has_stray;  /* the kernel reported a descriptor that nobody watches */
    struct loop__link ready;
};

struct loop_t {
    unsigned attention;
    bool running;
    bool leaving; /* the layers are being flushed for the last time in this run */
    bool closing; /* loop_free has begun */
    bool virtual_time;
    bool hosted;
    struct loop__queue tasks, microtasks;

    /* How many objects are work, and how many operations run on other threads. */
    size_t holds, outside;

    loop_ns now; /* this turn's time, if there is one */
    loop_ns due; /* what step 4 fires up to; it outlasts a turn that is cut short */
    loop_ns virtual_now;
    loop_ns budget_end;

    /* While a host waits for the loop, when its descriptor will become readable. */
    loop_ns host_deadline;
    loop_ns host_timer; /* what the backend was last told */

    /* The slots' current page, or NULL, as it always is while the loop is observed. */
    struct loop__page *page_at_hand;

    struct loop__slots slots;
    struct loop__blocks blocks;
    struct loop__agenda *agenda; /* made with the first timer */
    struct loop__descriptors descriptors;

    /* The object whose callback is running. If it ends meanwhile, `ended` stands in for it. */
    struct loop__object *self;
    struct {
        loop_id id;
        loop__release_fn *release;
        void *arg;
    } ended;

    struct loop__roster before_wait, after_wait;
    struct loop__link frames;
    loop_ns frame_period;
    loop_ns frame_time; /* when the latest frame began */
    bool frame_overran; /* it lasted until the next was due or the run was over */

    struct loop__signals *signals; /* made with the first signal watcher */
    bool signals_due;

    struct loop__mailbox *mailbox; /* made with the first sender */
    struct loop__link layers;
    struct loop__observer *observer; /* or NULL */
    unsigned turns_cut_short;
    unsigned plain_waits; /* that are still to be made without allowing for the kernel's slack */

    struct loop__backend *backend; /* NULL only if a forked child could not open its own */
    const char *backend_name;
    unsigned fork_count;

    struct loop__allocator allocator;
    void (*dropped)(loop_fn *fn, void *arg);
    const struct loop__kind *kinds[LOOP__MOST_KINDS]; /* by tag */

    /* Other threads write this, so it lies far from what is hot. See doorbell.h. */
    atomic_uint doorbell;
};

#endif
