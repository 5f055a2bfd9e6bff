/* All that the core offers a layer: kinds of object, state for each loop, and timers, watchers and
 * queue entries that cannot fail once they are made. The core's own objects are built on it too. */
#ifndef LOOP_LAYER_H
#define LOOP_LAYER_H

#include "core/alarm.h"
#include "core/observer.h"

#include <errno.h>
#include <pthread.h>

/* What every call that makes something checks first. */
static inline int loop__admit(const loop_t *loop, bool arguments_valid) {
    if (LOOP__UNLIKELY(!loop || !arguments_valid)) return -EINVAL;
    return LOOP__UNLIKELY(loop->closing) ? -ECANCELED : 0;
}

/* ---- Objects ---- */

/* An object is a struct of at most LOOP__SLOT_SIZE bytes that begins with a loop__object. */
struct loop__kind {
    const char *name;

    /* loop_free has begun: the object must call the program no more, and must soon stop being
     * work. It may be NULL. */
    void (*wind_down)(loop_t *loop, struct loop__object *object);

    /* The object is cancelled or its loop is freed: it lets go of all but its slot. */
    void (*end)(loop_t *loop, struct loop__object *object);

    /* What loop_close does, which may leave the object to end later. It may be NULL. */
    int (*close)(loop_t *loop, struct loop__object *object);

    /* Says what a live object is, for an observer. It may be NULL. */
    void (*describe)(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description);

    /* For an observer too: if a queued node will call the program for an object of this kind, gives
     * that object, and otherwise NULL. It may be NULL. */
    struct loop__object *(*served_by)(const loop_t *loop, struct loop__node *node);

    bool refuses_cancel; /* and loop_on_end */
};

/* An object's flags. It is work while it is active and not exempt. */
enum {
    LOOP__ACTIVE = 1,
    LOOP__EXEMPT = 2,
    LOOP__HAS_RELEASE = 4,
    LOOP__FOLLOWED = 8, /* the observer is to be told when it ends */
};

/* Tags that every loop gives alike. */
enum { LOOP__TIMER_TAG = 1, LOOP__WATCHER_TAG };

/* The number that stands for a kind in this loop's objects. */
uint8_t loop__tag_of(loop_t *loop, const struct loop__kind *kind);

/* Gives the page that the next slot is taken from, or NULL if there is no memory. */
struct loop__page *loop__page_with_room(loop_t *loop);

/* Whether the next object needs no call to make room for it. */
static inline bool loop__slot_at_hand(const loop_t *loop) {
    return LOOP__LIKELY(loop->page_at_hand) && LOOP__LIKELY(loop->page_at_hand->free);
}

/* Gives an object with no flags, or NULL. With tag 0 it is private: no id finds it. */
static inline void *loop__object_new(loop_t *loop, uint8_t tag, void *arg) {
    struct loop__page *page =
        loop__slot_at_hand(loop) ? loop->page_at_hand : loop__page_with_room(loop);
    if (LOOP__UNLIKELY(!page)) return NULL;
    struct loop__object *object = loop__slot_take(page);
    object->tag = tag;
    object->flags = 0;
    object->state = 0;
    object->arg = arg;
    return object;
}

static inline bool loop__is_work(const struct loop__object *object) {
    return (object->flags & (LOOP__ACTIVE | LOOP__EXEMPT)) == LOOP__ACTIVE;
}

static inline void loop__set_flag(loop_t *loop, struct loop__object *object, unsigned flag,
                                  bool on) {
    loop->holds -= loop__is_work(object);
    object->flags = (uint8_t)(on ? object->flags | flag : object->flags & ~flag);
    loop->holds += loop__is_work(object);
}

static inline void loop__set_active(loop_t *loop, struct loop__object *object, bool active) {
    loop__set_flag(loop, object, LOOP__ACTIVE, active);
}

void loop__object_release(loop_t *loop, struct loop__object *object);

/* Frees an object's slot, and sees to its `release`. */
static inline void loop__object_free(loop_t *loop, struct loop__object *object) {
    loop->holds -= loop__is_work(object);
    if (LOOP__UNLIKELY(object->flags & (LOOP__HAS_RELEASE | LOOP__FOLLOWED) ||
                       object == loop->self)) {
        loop__object_release(loop, object);
    }
    loop__slot_give(&loop->slots, &loop->blocks, object);
}

/* Finds an object of one kind, or says why not. */
static inline int loop__find(const loop_t *loop, loop_id id, const struct loop__kind *kind,
                             struct loop__object **found) {
    if (LOOP__UNLIKELY(!loop)) return -EINVAL;
    *found = loop__slots_find(&loop->slots, id);
    if (LOOP__UNLIKELY(!*found)) return -ENOENT;
    return LOOP__LIKELY(loop->kinds[(*found)->tag] == kind) ? 0 : -EINVAL;
}

/* ---- Calling the program ---- */

/* What loop_current gives, for a path too hot for a call. */
extern LOOP__THREAD_LOCAL loop_t *loop__current;

/* These two go around an object's callback. The second gives false if the object has ended. The
 * core's own objects give the observer an occasion of their own, and so set `self` themselves. */
static inline void loop__enter(loop_t *loop, struct loop__object *object) {
    loop__observe(loop, LOOP__FOR_LAYER, object);
    loop->self = object;
}

void loop__leave_ended(loop_t *loop);

static inline bool loop__leave(loop_t *loop) {
    const bool alive = loop->self != NULL;
    loop->self = NULL;
    if (!alive) loop__leave_ended(loop);
    return alive;
}

bool loop__attend(loop_t *loop);

/* Goes after each callback: drains the microtasks and lets a due frame in. Gives false if the run
 * must end. The core does this after a layer's node, timer or watcher, so a layer needs it only
 * between two callbacks of its own. */
static inline bool loop__checkpoint(loop_t *loop) {
    return LOOP__LIKELY(!loop->attention) || loop__attend(loop);
}

/* ---- Hosts ---- */

void loop__alert_host(loop_t *loop, loop_ns when);

/* Says that a turn will have something to do at that time, in case a host is waiting. */
static inline void loop__due_at(loop_t *loop, loop_ns when) {
    if (LOOP__UNLIKELY(when < loop->host_deadline)) loop__alert_host(loop, when);
}

static inline void loop__due_now(loop_t *loop) {
    loop__due_at(loop, -LOOP_FOREVER);
}

/* ---- Queues: a node's `run` must be set, and it runs even while the loop is being freed ---- */

static inline void loop__queue_task(loop_t *loop, struct loop__node *node) {
    loop__queue_push_node(&loop->tasks, node);
    loop__due_now(loop);
}

static inline void loop__queue_microtask(loop_t *loop, struct loop__node *node) {
    loop__queue_push_node(&loop->microtasks, node);
    loop->attention |= LOOP__HAS_MICROTASKS;
    loop__due_now(loop);
}

/* Queues a task from any thread. Gives -ECANCELED once the loop is gone. Any other error says that
 * the loop could not be woken; the node is queued all the same. */
int loop__send(loop_sender *sender, struct loop__node *node);

typedef void loop__pair_fn(loop_t *loop, int64_t first, int64_t second);

/* As loop_post, for two numbers. loop_free does not drop it, but runs it. Every caller must give
 * the same function. */
int loop__post_pair(loop_sender *sender, loop__pair_fn *fn, int64_t first, int64_t second);

/* ---- Private timers and watchers: they are never work, and loop__object_free frees them ---- */

struct loop__timer {
    struct loop__object object;
    loop_ns period; /* or 0 */
    struct loop__alarm alarm;
};

/* Gives a timer, or NULL. It can be set again and again. */
struct loop__timer *loop__timer_start(loop_t *loop, loop_ns when, loop_fn *fn, void *arg);

/* The same, for one that is not set. */
static inline struct loop__timer *loop__timer_new(loop_t *loop, loop_fn *fn, void *arg) {
    return loop__timer_start(loop, LOOP_FOREVER, fn, arg);
}

/* LOOP_FOREVER unsets it. */
void loop__timer_set(loop_t *loop, struct loop__timer *timer, loop_ns when);

/* NULL is fine. */
void loop__timer_free(loop_t *loop, struct loop__timer *timer);

/* Its object's state is what it adds to the backend's interest while it has no sibling. */
struct loop__watcher {
    struct loop__object object;
    int fd;
    uint8_t events;            /* that it asks for */
    uint8_t ready;             /* that it is yet to be told of */
    struct loop__link sibling; /* among its descriptor's watchers that are not paused */
    struct loop__link ready_link;
};

/* As loop_watch. With `once`, the callback must cancel the watcher, which then costs less. */
loop_id loop__watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg, bool once);

/* Makes a paused watcher for a descriptor that is open. */
int loop__watcher_new(loop_t *loop, int fd, loop_fd_fn *fn, void *arg,
                      struct loop__watcher **watcher);

/* Changes what it asks for. The kernel is told before the next wait, and a refusal comes back as
 * LOOP_ERROR in every turn, with loop__watcher_refusal giving the cause. */
void loop__watcher_set(loop_t *loop, struct loop__watcher *watcher, unsigned events);
int loop__watcher_refusal(const loop_t *loop, const struct loop__watcher *watcher);

/* Has a watcher that asks for LOOP_READ told of it after the next wait. Only a flush calls it. */
static inline void loop__watcher_prompt(loop_t *loop, struct loop__watcher *watcher) {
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

struct loop__layer;

/* Any of the calls may be NULL. */
struct loop__layer_ops {
    size_t size; /* of the struct that begins with a loop__layer; it starts zeroed */

    /* Before each wait and at the end of each run. It must not call the program. */
    void (*flush)(loop_t *loop, struct loop__layer *layer);

    /* In a forked child, before the loop next touches the kernel. */
    void (*after_fork)(loop_t *loop, struct loop__layer *layer);

    /* After every object has ended. The newest layer goes first. */
    void (*destroy)(loop_t *loop, struct loop__layer *layer);
};

struct loop__layer {
    struct loop__link link;
    const struct loop__layer_ops *ops;
};

static inline struct loop__layer *loop__layer_of(struct loop__link *link) {
    return LOOP__OWNER(link, struct loop__layer, link);
}

/* Gives the state, or NULL if it has not been added. */
static inline void *loop__layer_find(const loop_t *loop, const struct loop__layer_ops *ops) {
    for (struct loop__link *link = loop->layers.next; link != &loop->layers; link = link->next) {
        if (LOOP__LIKELY(loop__layer_of(link)->ops == ops)) return loop__layer_of(link);
    }
    return NULL;
}

/* Gives the new state, or NULL if there is no memory. */
void *loop__layer_add(loop_t *loop, const struct loop__layer_ops *ops);

/* ---- Fork ---- */

/* How many forks lie between this process and the one that made the first loop. */
extern unsigned loop__fork_count;

void loop__adopt(loop_t *loop);

/* Goes before anything that a forked child must not do on its parent's behalf. */
static inline void loop__check_fork(loop_t *loop) {
    if (LOOP__UNLIKELY(loop->fork_count != loop__fork_count)) loop__adopt(loop);
}

/* A mutex that fork holds, so a child finds it free and what it guards whole. No thread may hold
 * two at once. */
struct loop__lock {
    pthread_mutex_t mutex;
    struct loop__link link;
};

int loop__lock_init(struct loop__lock *lock);
void loop__lock_destroy(struct loop__lock *lock);

#endif
