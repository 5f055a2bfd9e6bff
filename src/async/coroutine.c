/* Coroutines: a fiber whose result is a future, and which sleeps by taking other futures. */
#include "async/fiber.h"
#include "async/future.h"

#include <loop/coroutine.h>

enum { MOST_AWAITS_WHILE_INTERRUPTED = 1000 };

enum state { ALIVE, RETURNED, DROPPED };

/* It lives in its fiber's room, and is its future's data. */
struct loop__coroutine {
    loop_t *loop;
    struct loop__futures *futures;
    struct loop__fiber *fiber;
    struct loop__future *future;
    struct loop__future *awaited;
    struct loop__node node; /* resumes it when no future does */
    loop_coroutine_fn *fn;
    void *arg;
    int64_t result;
    enum state state;
    unsigned shields;
    unsigned awaits_while_interrupted;
};

_Static_assert(sizeof(struct loop__coroutine) <= LOOP__FIBER_ROOM, "a coroutine fits its room");

static bool is_interrupted(const struct loop__coroutine *self) {
    return (self->future->object.state & LOOP__INTERRUPTED && !self->shields) ||
           self->loop->closing;
}

/* ---- On the loop's stack ---- */

static LOOP__SLOW void finish(loop_t *loop, struct loop__coroutine *self) {
    const bool dropped = self->state == DROPPED;
    loop__settle(loop, self->future, dropped ? -ECANCELED : self->result);
    loop__fiber_free(loop, self->fiber);
    if (dropped) loop__report(loop, -ELOOP, "a coroutine that ignored its interrupt");
}

static LOOP__FAST void resume(loop_t *loop, struct loop__coroutine *self) {
    struct loop__futures *futures = self->futures;
    futures->running = self;
    futures->refusing = is_interrupted(self);
    futures->streak = 0;
    loop__fiber_resume(self->fiber);
    futures->running = NULL;
    futures->refusing = false;
    if (self->state != ALIVE) finish(loop, self);
}

static void resume_by_node(loop_t *loop, struct loop__node *node) {
    resume(loop, LOOP__OWNER(node, struct loop__coroutine, node));
}

static void resume_by_future(loop_t *loop, struct loop__node *node) {
    resume(loop, loop__future_of(node)->object.arg);
}

/* ---- As a future ---- */

static struct loop__future *awaited(const struct loop__future *future) {
    return ((const struct loop__coroutine *)future->data)->awaited;
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    (void)loop;
    const struct loop__coroutine *self = future->data;
    if (!is_interrupted(self)) return NULL;
    if (self->futures->running == self) self->futures->refusing = true;
    return self->awaited;
}

static void give_up(loop_t *loop, struct loop__future *future) {
    struct loop__coroutine *self = future->data;
    if (loop__is_settled(self->awaited)) return;
    loop__let_go(self->awaited);
    self->awaited = NULL;
    loop__queue_task(loop, &self->node);
}

static const struct loop__operation coroutine_operation = {
    .name = "a coroutine", .interrupt = interrupt, .awaited = awaited, .give_up = give_up};

static void enter(void *room) {
    struct loop__coroutine *self = room;
    self->result = self->fn(self->loop, self->arg);
    self->state = RETURNED;
}

loop_future loop_spawn(loop_t *loop, loop_coroutine_fn *fn, void *arg) {
    struct loop__future *future = NULL;
    int result = fn ? loop__future_new(loop, &coroutine_operation, NULL, &future) : -EINVAL;
    if (result < 0) return loop__failed(result);

    struct loop__fiber *fiber = NULL;
    result = loop__fiber_new(loop, enter, &fiber);
    if (result < 0) {
        loop__future_free(loop, future);
        return loop__failed(result);
    }

    struct loop__coroutine *self = loop__fiber_room(fiber);
    *self = (struct loop__coroutine){.loop = loop,
                                     .futures = loop__futures_of(loop),
                                     .fiber = fiber,
                                     .future = future,
                                     .node.run = resume_by_node,
                                     .fn = fn,
                                     .arg = arg};
    future->data = self;
    loop__queue_task(loop, &self->node);
    return loop__handle_of(future);
}

/* ---- On the coroutine's stack ---- */

/* A coroutine that runs another loop is not the one that that loop's callbacks are in. */
static struct loop__coroutine *running(const loop_t *loop) {
    const struct loop__futures *futures = loop__futures_of(loop);
    return futures && loop_current() == loop ? futures->running : NULL;
}

/* The future, if there is one, has ended, so nothing that was awaited still uses the stack. */
static LOOP__SLOW void count_ignored_interrupt(struct loop__coroutine *self,
                                               struct loop__future *future) {
    if (++self->awaits_while_interrupted <= MOST_AWAITS_WHILE_INTERRUPTED) return;
    if (future) loop__take(self->loop, future, loop__consume_detached);
    self->state = DROPPED;
    loop__fiber_suspend(self->fiber);
}

/* Gives false if loop_free had to break the wait. */
static LOOP__FAST bool sleep_on(loop_t *loop, struct loop__coroutine *self,
                                struct loop__future *future) {
    self->awaited = future;
    future->object.arg = self;
    future->object.state |= LOOP__BY_TASK;
    loop__take(loop, future, resume_by_future);
    loop__fiber_suspend(self->fiber);
    const bool ended = self->awaited != NULL;
    self->awaited = NULL;
    return ended;
}

int64_t loop_await(loop_t *loop, loop_future future) {
    if (!loop) return -EINVAL;
    struct loop__coroutine *self = running(loop);
    if (!self) return -EPERM;

    const bool interrupted = self->futures->refusing;
    struct loop__future *found = NULL;
    int64_t result = future.id == loop__handle_of(self->future).id
                         ? -EDEADLK
                         : loop__future_find(loop, future, &found);
    if (result == 0 && loop__waits_for(found, self->future)) result = -EDEADLK;
    if (LOOP__UNLIKELY(result < 0)) {
        if (interrupted) count_ignored_interrupt(self, NULL);
        return result;
    }

    if (LOOP__UNLIKELY(interrupted)) loop__interrupt(loop, found);
    const unsigned timing = found->object.state & (LOOP__SETTLED | LOOP__LATE | LOOP__BY_TASK);
    if (timing != LOOP__SETTLED && !sleep_on(loop, self, found)) return -EDEADLK;

    result = found->result;
    if (LOOP__UNLIKELY(interrupted) && (timing != LOOP__SETTLED || result == -ECANCELED)) {
        count_ignored_interrupt(self, found);
    }
    loop__future_free(loop, found);
    return result;
}

int64_t loop_shield(loop_t *loop, loop_coroutine_fn *fn, void *arg) {
    if (!loop || !fn) return -EINVAL;
    struct loop__coroutine *self = running(loop);
    if (!self) return -EPERM;

    self->shields++;
    self->futures->refusing = is_interrupted(self);
    const int64_t result = fn(loop, arg);
    self->shields--;
    self->futures->refusing = is_interrupted(self);
    return result;
}
