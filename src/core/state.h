/* The loop's struct. Only the core uses its fields; layers use the functions of layer.h. */
#ifndef LOOP_STATE_H
#define LOOP_STATE_H

#include "core/callback_list.h"
#include "core/queue.h"
#include "core/slots.h"

#include <stdatomic.h>

/* Every kind of object that has an id. The core knows only the numbers of the layers' kinds, so a
 * program links only the kinds that it uses. */
enum loop__tag {
    LOOP__PRIVATE, /* no id finds the object */
    LOOP__TIMER_TAG,
    LOOP__WATCHER_TAG,
    LOOP__SIGNAL_TAG,
    LOOP__FRAME_TAG,
    LOOP__HOOK_TAG,
    LOOP__WAIT_GUARD_TAG,
    LOOP__FUTURE_TAG,
    LOOP__CHANNEL_TAG,
    LOOP__SEMAPHORE_TAG,
    LOOP__EVENT_TAG,
    LOOP__GROUP_TAG,
    LOOP__STREAM_TAG,
    LOOP__LISTENER_TAG,
    LOOP__UDP_TAG,
    LOOP__PROCESS_TAG,
    LOOP__PATH_WATCH_TAG,
    LOOP__TAG_COUNT
};

/* Every layer that keeps state in a loop. The order has no meaning. */
enum loop__layer_key {
    LOOP__FUTURE_LAYER,
    LOOP__SIGNAL_WAIT_LAYER,
    LOOP__STACK_LAYER,
    LOOP__POOL_LAYER,
    LOOP__STREAM_LAYER,
    LOOP__NET_LAYER,
    LOOP__UDP_LAYER,
    LOOP__PROCESS_LAYER,
    LOOP__FILE_LAYER,
    LOOP__PATH_WATCH_LAYER,
    LOOP__TEAM_LAYER,
    LOOP__THREAD_CHANNEL_LAYER,
    LOOP__INSPECT_LAYER,
    LOOP__LAYER_COUNT
};

/* The bits of `attention`: reasons to do more after a callback than start the next one. */
enum {
    LOOP__STOPPING = 1 << 0,
    LOOP__HAS_MICROTASKS = 1 << 1,
    LOOP__HAS_BUDGET = 1 << 2,
    LOOP__HAS_FRAMES = 1 << 3,
    LOOP__OBSERVED = 1 << 4,
    LOOP__HAS_DEFERRED = 1 << 5,
    LOOP__HAS_RELEASES = 1 << 6,
    LOOP__FORKED = 1 << 7, /* the running callback has forked, and this is the child */
};

/* For `owner`: no thread has this token. */
#define LOOP__NO_OWNER UINTPTR_MAX

/* For `now` and `host_deadline`: earlier than any time. */
#define LOOP__NO_TIME INT64_MIN

struct loop__descriptors {
    struct loop__descriptor *table; /* by number */
    size_t capacity;
    size_t in_kernel;
    int first_dirty; /* or -1 */
    bool has_stray;  /* the kernel reported a descriptor that nobody watches */
    struct loop__link ready;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are grouped by their use */
struct loop_t {
    unsigned attention;
    atomic_bool running; /* atomic so that a call from another thread can be refused */
    bool closing;        /* loop_free has begun */
    bool finished;       /* and it has run the last turn */
    bool virtual_time;
    bool hosted;    /* the program has asked for loop_fd */
    bool releasing; /* a release function is running */

    /* The loop__thread_token of the thread that last used the loop. */
    atomic_uintptr_t owner;

    struct loop__queue tasks, microtasks;
    size_t holds;         /* how many things keep the loop alive, apart from queues and senders */
    size_t layer_holds;   /* those of them that are no object: see loop__hold */
    size_t external_work; /* how many operations are running on other threads */

    loop_ns now; /* this turn's time, or LOOP__NO_TIME */
    loop_ns due; /* timers fire up to this time; it is kept when a turn is cut short */
    loop_ns virtual_now;
    loop_ns budget_end;

    loop_ns host_deadline; /* while a host waits: when loop_fd will become readable */
    loop_ns host_timer;    /* what the backend's timer for the host is set to */

    struct loop__slots slots;
    struct loop__blocks blocks;
    struct loop__timer_queue *timers;      /* made with the first timer */
    struct loop__timer_queue *real_timers; /* under virtual time, those on the real clock */
    struct loop__descriptors descriptors;

    /* The object whose callback is running. If it ends meanwhile, this becomes NULL, and the next
     * two keep its id and its release function until the callback returns. */
    struct loop__object *self;
    loop_id ended_self;
    struct loop__release *self_release;

    struct loop__link releases; /* of objects that have ended, waiting to be called */
    struct loop__link deferred; /* see loop__defer */

    struct loop__callback_list before_wait, after_wait, after_turn, on_wake;
    struct loop__link wait_guards;
    bool guarding; /* the functions of loop_around_wait are running, or the wait between them */
    bool wake_due; /* the hooks of loop_on_wake are to run in this turn */
    struct loop__link frames;
    loop_ns frame_period;
    loop_ns frame_time; /* when the latest frame began */
    bool frame_overran; /* that frame lasted until the next was due, or until the run ended */

    struct loop__signals *signals; /* made with the first signal watcher */
    bool signals_due;

    struct loop__mailbox *mailbox;         /* made with the first sender */
    const struct loop__observer *observer; /* or NULL */
    loop_t *outer; /* the loop whose callback is running this one, or NULL */
    unsigned turns_cut_short;
    unsigned plain_waits;   /* how many more waits ignore the kernel's timer slack */
    size_t unchecked_turns; /* since loop__check_invariants last did its work */

    struct loop__backend *backend; /* NULL in a forked child until it has opened its own */
    const char *backend_name;
    unsigned fork_count;

    struct loop__link layers; /* in the order that they were added */
    struct loop__layer *layer_by_key[LOOP__LAYER_COUNT];
    const struct loop__kind *kinds[LOOP__TAG_COUNT];

    struct loop__allocator allocator;
    void (*dropped)(loop_fn *fn, void *arg);

    /* Other threads write this, so it is far from the fields in constant use. See wakeup.h. */
    atomic_uint wakeup;
};

#endif
