/* Everything that the core offers to a layer. The core's own objects are built on it too.
 *
 * A public call begins with loop__check, loop__admit or loop__find. Those calls, and the loop after
 * each callback, notice a fork. So a layer needs no checks of its own: it repairs all of its
 * objects in `after_fork`, and stops them in `wind_down`. */
#ifndef LOOP_LAYER_H
#define LOOP_LAYER_H

#include "base/check.h"
#include "core/observer.h"
#include "core/timer/timer_node.h"

#include <errno.h>
#include <pthread.h>

/* ---- Entering the library ---- */

/* A number that differs for each thread, and changes in a forked child. It is 0 until needed. */
extern LOOP__THREAD_LOCAL uintptr_t loop__thread_token;

/* The innermost loop that is running on this thread, or NULL. */
extern LOOP__THREAD_LOCAL loop_t *loop__current;

/* Whether this thread, in this process, was the last to use the loop. */
static inline bool loop__is_owner(const loop_t *loop) {
    return LOOP__LIKELY(atomic_load_explicit(&loop->owner, memory_order_relaxed) ==
                        loop__thread_token);
}

/* Makes this thread the owner. In a forked child, it first makes the loop the child's own. */
LOOP__COLD int loop__become_owner(loop_t *loop);

/* Returns 0 if this thread may use the loop, which may be NULL, and otherwise an error. */
static inline int loop__check(loop_t *loop) {
    if (LOOP__UNLIKELY(!loop)) return -EINVAL;
    return loop__is_owner(loop) ? 0 : loop__become_owner(loop);
}

/* Whether loop_free has begun. */
static inline bool loop__is_closing(const loop_t *loop) {
    return LOOP__UNLIKELY(loop->closing);
}

/* Whether loop_free has run the last turn. Release functions may still call the loop, but nothing
 * that is queued will run. */
static inline bool loop__has_finished(const loop_t *loop) {
    return loop->finished;
}

/* Like loop__check, for a call that makes or queues something. */
static inline int loop__admit(loop_t *loop, bool arguments_valid) {
    const int result = LOOP__LIKELY(arguments_valid) ? loop__check(loop) : -EINVAL;
    return result == 0 && loop__is_closing(loop) ? -ECANCELED : result;
}

static inline bool loop__is_running(const loop_t *loop) {
    return loop->running;
}

static inline bool loop__has_virtual_time(const loop_t *loop) {
    return loop->virtual_time;
}

/* Like loop_run, and says whether loop_stop ended the run. */
int loop__run(loop_t *loop, bool *stopped);

/* ---- Memory, from the program's allocator ---- */

static inline const struct loop__allocator *loop__allocator_of(const loop_t *loop) {
    return &loop->allocator;
}

static inline void *loop__memory_new(const loop_t *loop, size_t size) {
    return loop__allocate(&loop->allocator, size);
}

static inline void loop__memory_free(const loop_t *loop, void *memory) {
    loop__deallocate(&loop->allocator, memory);
}

static inline struct loop__blocks *loop__blocks_of(loop_t *loop) {
    return &loop->blocks;
}

/* ---- Objects: structs of at most LOOP__LARGE_SLOT bytes that begin with a loop__object ---- */

#define LOOP__ASSERT_FITS(type, slot) _Static_assert(sizeof(type) <= (slot), #type " fits its slot")

struct loop__future;

/* What one kind of object does. Only `end` is required, and none of these may call the program. */
struct loop__kind {
    enum loop__tag tag;
    const char *name;
    bool refuses_cancel; /* and loop_on_end */

    /* loop_free has begun. The object must not call the program again, and must soon stop keeping
     * the loop alive. */
    void (*wind_down)(loop_t *loop, struct loop__object *object);

    /* The object is cancelled, or its loop is freed. It releases everything but its slot. */
    void (*end)(loop_t *loop, struct loop__object *object);

    /* Implements loop_close, which may leave the object to end later. */
    int (*close)(loop_t *loop, struct loop__object *object);

    /* Closes the object unless it is closing, and has a new loop__waiter settle with the outcome.
     * It may be NULL if `close` always ends the object at once. */
    void (*close_wait)(loop_t *loop, struct loop__object *object, struct loop__future *waiter);

    /* Returns the program's argument for the object's callback. It is also called after `end`. */
    void *(*callback_arg)(const struct loop__object *object);

    void (*describe)(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description);

    /* Asserts the object's invariants, between two turns. Set it with LOOP__IF_CHECKING. */
    void (*check)(const loop_t *loop, const struct loop__object *object);
};

/* An object's flags. */
enum {
    LOOP__ACTIVE = 1,       /* it is waiting for something that can wake the loop */
    LOOP__UNREFERENCED = 2, /* the program has called loop_keep_alive with false */
    LOOP__HAS_RELEASE = 4,
    LOOP__TRACED = 8, /* with either of these two, the observer is called when it ends */
    LOOP__LABELLED = 16,
    LOOP__INTERNAL = 32, /* a layer made it for its own use, so it is not listed */
};

/* Returns a private object with only its header set, or NULL if there is no memory. */
static inline void *loop__object_new(loop_t *loop, size_t size) {
    LOOP__ASSERT(size <= LOOP__LARGE_SLOT);
    struct loop__object *object =
        loop__slot_take(&loop->slots, &loop->blocks, size > LOOP__SMALL_SLOT);
    if (LOOP__LIKELY(object)) object->flags = 0;
    return object;
}

/* The two halves of loop__object_publish, for a layer that registers its kind only once. */
static inline void loop__kind_register(loop_t *loop, const struct loop__kind *kind) {
    LOOP__ASSERT(!loop->kinds[kind->tag] || loop->kinds[kind->tag] == kind);
    loop->kinds[kind->tag] = kind;
}

static inline void loop__object_set_tag(loop_t *loop, struct loop__object *object,
                                        enum loop__tag tag) {
    object->tag = (uint8_t)tag;
    if (loop__is_observed(loop)) loop->observer->made(loop, object);
}

/* Sets the kind of a private object, and returns the id that now finds it. */
static inline loop_id loop__object_publish(loop_t *loop, struct loop__object *object,
                                           const struct loop__kind *kind) {
    loop__kind_register(loop, kind);
    loop__object_set_tag(loop, object, kind->tag);
    return loop__id_of(object);
}

static inline const struct loop__kind *loop__kind_of(const loop_t *loop,
                                                     const struct loop__object *object) {
    return loop->kinds[object->tag];
}

static inline bool loop__keeps_alive(const struct loop__object *object) {
    return (object->flags & (LOOP__ACTIVE | LOOP__UNREFERENCED)) == LOOP__ACTIVE;
}

static inline void loop__set_flag(loop_t *loop, struct loop__object *object, unsigned flag,
                                  bool on) {
    loop->holds -= loop__keeps_alive(object);
    object->flags = (uint8_t)(on ? object->flags | flag : object->flags & ~flag);
    loop->holds += loop__keeps_alive(object);
}

/* Only for an object that has an id. */
static inline void loop__set_active(loop_t *loop, struct loop__object *object, bool active) {
    loop__set_flag(loop, object, LOOP__ACTIVE, active);
}

/* Calls the observer, and queues the release function. Returns whether that has taken the slot. */
bool loop__object_announce_end(loop_t *loop, struct loop__object *object);

/* Frees an object's slot, which makes its id stale. A release function from loop_on_end runs after
 * the current callback, or at loop__run_releases if that comes first. */
static inline void loop__object_free(loop_t *loop, struct loop__object *object) {
    if (object->flags || object == loop->self) {
        loop->holds -= loop__keeps_alive(object);
        const bool announce = object->flags & (LOOP__HAS_RELEASE | LOOP__TRACED | LOOP__LABELLED) ||
                              object == loop->self;
        if (LOOP__UNLIKELY(announce) && loop__object_announce_end(loop, object)) return;
    }
    loop__slot_give(&loop->slots, &loop->blocks, object);
}

/* Like loop_cancel, but leaves the release function queued, so it does not call the program. */
int loop__cancel(loop_t *loop, loop_id id);

/* A release function for something other than an object. Making one can fail, and returns NULL, but
 * queueing it cannot. It is freed when it has run. */
struct loop__release *loop__release_new(loop_t *loop, loop__release_fn *fn, void *arg);
void loop__release_queue(loop_t *loop, struct loop__release *release);

/* Calls the queued release functions. It is the last step of a public call that ends an object. */
void loop__run_releases(loop_t *loop);

/* Whether a release function is running. The loop cannot go on until it has returned. */
static inline bool loop__is_releasing(const loop_t *loop) {
    return LOOP__UNLIKELY(loop->releasing);
}

/* Returns the live object that has this id, of any kind, or NULL. It does not check the loop. */
static inline struct loop__object *loop__object_of(const loop_t *loop, loop_id id) {
    struct loop__object *object = loop__slots_match(&loop->slots, id);
    return object && object->tag ? object : NULL;
}

/* Marks a core object that a layer has made with a public call as the layer's own. It no longer
 * keeps the loop alive, and the program cannot learn its id. */
static inline void loop__make_internal(loop_t *loop, loop_id id) {
    loop__set_flag(loop, loop__object_of(loop, id), LOOP__UNREFERENCED | LOOP__INTERNAL, true);
}

/* Checks the loop, and returns the object that has this id and tag, or NULL. */
static inline void *loop__find(loop_t *loop, loop_id id, enum loop__tag tag) {
    struct loop__object *object =
        loop__check(loop) < 0 ? NULL : loop__slots_match(&loop->slots, id);
    return LOOP__LIKELY(object && object->tag == tag) ? object : NULL;
}

/* Like loop__find, for an object of any kind. */
static inline struct loop__object *loop__find_any(loop_t *loop, loop_id id) {
    return loop__check(loop) < 0 ? NULL : loop__object_of(loop, id);
}

/* Says why loop__find returned NULL. An id that is itself an error is passed on. */
LOOP__COLD int loop__find_error(loop_t *loop, loop_id id);

/* Walks the objects that have ids. *position starts at 0. Objects may be made or freed meanwhile.
 */
static inline struct loop__object *loop__next_object(const loop_t *loop, size_t *position) {
    return loop__slots_next(&loop->slots, position);
}

/* Calls `visit` for each object with this tag. */
void loop__each_object(loop_t *loop, enum loop__tag tag,
                       void (*visit)(loop_t *loop, struct loop__object *object));

/* ---- Keeping the loop alive without an object ---- */

static inline void loop__hold(loop_t *loop) {
    loop->layer_holds++;
    loop->holds++;
}

static inline void loop__unhold(loop_t *loop) {
    loop->layer_holds--;
    loop->holds--;
}

/* These go around an operation on another thread. Virtual time stands still meanwhile. */
static inline void loop__external_work_begin(loop_t *loop) {
    loop->external_work++;
}

static inline void loop__external_work_end(loop_t *loop) {
    loop->external_work--;
}

/* ---- Calling the program ---- */

/* Goes before an object's callback. */
static inline void loop__enter_for(loop_t *loop, enum loop__occasion occasion,
                                   struct loop__object *object) {
    loop__observe(loop, occasion, object);
    loop->self = object;
}

static inline void loop__enter(loop_t *loop, struct loop__object *object) {
    loop__enter_for(loop, LOOP__FOR_LAYER, object);
}

LOOP__COLD bool loop__leave_slowly(loop_t *loop);

/* Goes after the callback. Returns false if the object has ended. If the callback forked and this
 * is the child, `after_fork` has run by the time it returns. */
static inline bool loop__leave(loop_t *loop) {
    if (LOOP__UNLIKELY(!loop->self || loop->attention & LOOP__FORKED)) {
        return loop__leave_slowly(loop);
    }
    loop->self = NULL;
    return true;
}

bool loop__attend(loop_t *loop);

/* Does what is due between two callbacks: deferred calls, microtasks and a frame. Returns false if
 * the run must end. The core does this after a layer's node, timer or watcher, so a layer needs it
 * only between two callbacks of its own. */
static inline bool loop__checkpoint(loop_t *loop) {
    return LOOP__LIKELY(!loop->attention) || loop__attend(loop);
}

bool loop__may_call_again_slowly(loop_t *loop);

/* Goes between two calls that count as one callback, and so leaves deferred calls waiting. Returns
 * false if something else is due, in which case the layer must return to the loop. An observer may
 * call the program meanwhile. */
static inline bool loop__may_call_again(loop_t *loop) {
    return LOOP__LIKELY(!(loop->attention & ~(unsigned)LOOP__HAS_DEFERRED)) ||
           loop__may_call_again_slowly(loop);
}

/* ---- Scheduling. None of this needs memory, and it all runs even during loop_free. ---- */

void loop__alert_host(loop_t *loop, loop_ns when);

/* Says that a turn will have something to do at that time, in case a host is waiting. */
static inline void loop__due_at(loop_t *loop, loop_ns when) {
    if (LOOP__UNLIKELY(when < loop->host_deadline)) loop__alert_host(loop, when);
}

static inline void loop__due_now(loop_t *loop) {
    loop__due_at(loop, -1);
}

/* The node's `run` must be set. */
static inline void loop__queue_task(loop_t *loop, struct loop__node *node) {
    loop__queue_push_node(&loop->tasks, node);
    loop__due_now(loop);
}

static inline void loop__queue_microtask(loop_t *loop, struct loop__node *node) {
    loop__queue_push_node(&loop->microtasks, node);
    loop->attention |= LOOP__HAS_MICROTASKS;
    loop__due_now(loop);
}

static inline bool loop__has_tasks(const loop_t *loop) {
    return !loop__queue_empty(&loop->tasks);
}

/* Its link starts in no list. loop__list_remove cancels it. */
struct loop__deferred {
    struct loop__link link;
    void (*run)(loop_t *loop, struct loop__deferred *deferred); /* must not call the program */
};

/* Has it run once, as soon as the running callback returns or the running coroutine suspends, and
 * before any microtask. Outside a run, it runs at the start of the next one. */
static inline void loop__defer(loop_t *loop, struct loop__deferred *deferred) {
    if (!loop__list_empty(&deferred->link)) return;
    loop__list_append(&loop->deferred, &deferred->link);
    loop->attention |= LOOP__HAS_DEFERRED;
    loop__due_now(loop);
}

/* ---- Other threads ---- */

struct loop__mail {
    struct loop__node node;

    /* Set by loop__send, and cleared by the receiver. After a fork it says whether the node is in
     * the child's task queue. */
    bool sent;
};

/* Queues a task from any thread, unless the loop is gone. A failure to wake the loop could not be
 * reported to anyone, so it tries until the loop is awake. The caller holds no loop__lock. */
void loop__send(loop_sender *sender, struct loop__mail *message);

/* Wakes a loop that has a sender, from any thread. The caller keeps the loop from being freed. */
int loop__wake(loop_t *loop);

/* Whether another thread has woken the loop since its last wait. */
bool loop__wake_is_pending(const loop_t *loop);

typedef void loop__pair_fn(loop_t *loop, int64_t first, int64_t second);

/* Like loop_post, for two numbers. loop_free runs it rather than dropping it. Every caller must
 * pass the same function. */
int loop__post_pair(loop_sender *sender, loop__pair_fn *fn, int64_t first, int64_t second);

/* A mutex that is held during fork, so that a child finds it unlocked and its data consistent. No
 * thread may hold two at once. */
struct loop__lock {
    pthread_mutex_t mutex;
    struct loop__link link;
    void (*in_child)(struct loop__lock *lock);
};

/* `in_child` may be NULL. It runs in a forked child before fork returns, and must take no lock. */
int loop__lock_init(struct loop__lock *lock, void (*in_child)(struct loop__lock *lock));
void loop__lock_destroy(struct loop__lock *lock);

/* ---- Signals ---- */

/* Above every system's last signal. NSIG leaves out the real-time ones on FreeBSD. */
enum { LOOP__SIGNAL_LIMIT = 129 };

/* Whether loop_signal takes this number. */
bool loop__can_watch_signal(int signo);

/* Cancels a live signal watcher. Returns how many signals were caught but have not reached it. */
unsigned loop__signal_cancel(loop_t *loop, loop_id id);

/* Between these two calls, which nest, `handler` replaces the signal's default action. That
 * includes a default that comes back when the signal's last watcher ends. Any other action is left
 * alone. */
void loop__signal_override_default(int signo, void (*handler)(int signo));
void loop__signal_restore_default(int signo, void (*handler)(int signo));

/* Calls that handler, if there is one, for a handler that is about to take the default action. */
void loop__signal_call_override(int signo);

/* ---- Private timers. They never keep the loop alive, and setting one cannot fail. ---- */

struct loop__timer {
    struct loop__object object;
    loop_fn *fn;
    void *arg;
    loop_ns period; /* or 0 */
    struct loop__timer_node node;
};

/* Returns a timer on the loop's clock, or NULL. It can be set any number of times. */
struct loop__timer *loop__timer_start(loop_t *loop, loop_ns when, loop_fn *fn, void *arg);

static inline struct loop__timer *loop__timer_new(loop_t *loop, loop_fn *fn, void *arg) {
    return loop__timer_start(loop, LOOP_FOREVER, fn, arg);
}

/* LOOP_FOREVER unsets it. */
void loop__timer_set(loop_t *loop, struct loop__timer *timer, loop_ns when);

/* The same two calls for a timer that follows the real clock even under virtual time. */
struct loop__timer *loop__real_timer_new(loop_t *loop, loop_fn *fn, void *arg);
void loop__real_timer_set(loop_t *loop, struct loop__timer *timer, loop_ns delay);

static inline loop_ns loop__timer_deadline(const struct loop__timer *timer) {
    return timer->node.deadline;
}

/* NULL is fine. */
static inline void loop__timer_free(loop_t *loop, struct loop__timer *timer) {
    if (!timer) return;
    loop__list_cut(&timer->node.link);
    loop__object_free(loop, &timer->object);
}

/* ---- Private watchers. They never keep the loop alive, and setting one cannot fail. ---- */

struct loop__watcher {
    struct loop__object object;
    loop_fd_fn *fn;
    void *arg;
    int fd;
    uint8_t events;            /* what it asks for */
    uint8_t ready;             /* what its callback has yet to receive */
    struct loop__link sibling; /* among its descriptor's watchers that are not paused */
    struct loop__link ready_link;
};

/* Makes a paused watcher for an open descriptor. */
int loop__watcher_new(loop_t *loop, int fd, loop_fd_fn *fn, void *arg,
                      struct loop__watcher **watcher);

/* Changes what it asks for. The kernel learns of that before the next wait. If it refuses, the
 * callback receives LOOP_ERROR in every turn, and loop__watcher_refusal returns the cause. */
void loop__watcher_set(loop_t *loop, struct loop__watcher *watcher, unsigned events);
int loop__watcher_refusal(const loop_t *loop, const struct loop__watcher *watcher);

/* Runs the callback of a watcher that asks for LOOP_READ as if its descriptor were readable. Called
 * from a flush, it takes effect in the coming turn, whose wait then does not block. */
static inline void loop__watcher_trigger(loop_t *loop, struct loop__watcher *watcher) {
    if (!watcher->ready) loop__list_append(&loop->descriptors.ready, &watcher->ready_link);
    watcher->ready |= LOOP_READ;
}

/* For the `describe` of an object that has a watcher. NULL is fine. */
static inline void loop__watcher_describe(const struct loop__watcher *watcher,
                                          struct loop__description *description) {
    if (!watcher) return;
    description->fd = watcher->fd;
    description->events = watcher->events;
}

/* Call it before closing the descriptor. NULL is fine. */
void loop__watcher_free(loop_t *loop, struct loop__watcher *watcher);

/* ---- A layer's state for one loop ---- */

struct loop__layer {
    struct loop__link link;
    const struct loop__layer_ops *ops;
};

typedef void loop__layer_fn(loop_t *loop, struct loop__layer *layer);

/* Any of the functions may be NULL. None may call the program, or rely on the order of layers. */
struct loop__layer_ops {
    enum loop__layer_key key;
    size_t size; /* of the layer's struct, which begins with a loop__layer and starts zeroed */

    /* Before each wait, and at the end of each run. */
    loop__layer_fn *flush;

    /* In a forked child, before the program or the loop does anything else with the loop. */
    loop__layer_fn *after_fork;

    /* loop_free has begun. It is called before any object's `wind_down`. */
    loop__layer_fn *wind_down;

    /* During loop_free, before a wait, if no task is queued and no other thread is working for the
     * loop. `when_stuck` comes first, and is called only if nothing keeps the loop alive either. */
    loop__layer_fn *when_stuck, *when_idle;

    /* At the end of loop_free, after every object has ended. */
    loop__layer_fn *destroy;

    /* Asserts the layer's invariants, between two turns. Set it with LOOP__IF_CHECKING. */
    loop__layer_fn *check;
};

/* Returns the layer's state, or NULL if it has not been added. */
static inline void *loop__layer_find(const loop_t *loop, enum loop__layer_key key) {
    return loop->layer_by_key[key];
}

/* Returns the new state, or NULL if there is no memory. */
void *loop__layer_add(loop_t *loop, const struct loop__layer_ops *ops);

#endif
