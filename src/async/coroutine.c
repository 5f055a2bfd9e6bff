/* Coroutines: a fiber whose result is a future, and which sleeps by taking other futures. */
#include "async/fiber.h"
#include "async/future.h"

#include <loop/coroutine.h>

enum { MOST_AWAITS_WHILE_INTERRUPTED = 1000 };

/* It lives on its own stack, and is its future's data. */
struct loop__coroutine {
    struct loop__fiber fiber;
    struct loop__future *awaited;
    unsigned shields;
    bool interrupted; /* as its future says too, in a cache line that a switch need not touch */
    unsigned awaits_while_interrupted;
    loop_t *loop;
    struct loop__future *future;
    struct loop__node node; /* resumes it when no future does */
    loop_coroutine_fn *fn;
    void *arg;
};

static bool is_interrupted(const loop_t *loop, const struct loop__coroutine *self) {
    return (LOOP__UNLIKELY(self->interrupted) && !self->shields) || loop->closing;
}

/* ---- On the loop's stack ---- */

static LOOP__FAST void resume(const loop_t *loop, struct loop__coroutine *self, int64_t result) {
    struct loop__futures *futures = loop__futures_in_use(loop);
    futures->running = self;
    futures->refusing = is_interrupted(loop, self);
    futures->streak = 0;
    self->awaited = NULL;
    loop__fiber_resume(&self->fiber, result);
}

/* The result matters only to an await that loop_free has had to break. */
static void resume_by_node(loop_t *loop, struct loop__node *node) {
    resume(loop, LOOP__OWNER(node, struct loop__coroutine, node), -EDEADLK);
}

static loop__consumer_fn resume_by_future;

/* Among many coroutines, most of a switch is the wait for the top of a cold stack. */
static LOOP__FAST void prefetch_stack(struct loop__node *next) {
    if (!next || next->run != resume_by_future) return;
    const char *top = loop__future_of(next)->object.arg;
    __builtin_prefetch(top);
    __builtin_prefetch(top - LOOP__CACHE_LINE);
    __builtin_prefetch(top - (size_t)2 * LOOP__CACHE_LINE);
}

static void resume_by_future(loop_t *loop, struct loop__node *node) {
    struct loop__future *future = loop__future_of(node);
    struct loop__coroutine *self = future->object.arg;
    prefetch_stack(node->next);
    resume(loop, self, loop__future_consume(loop, future));
}

/* Leaves the future to the coroutine, and gives it 0. */
static void resume_with_future(loop_t *loop, struct loop__node *node) {
    resume(loop, loop__future_of(node)->object.arg, 0);
}

static void drop(loop_t *loop, struct loop__node *node) {
    resume_by_node(loop, node);
    loop__report(loop, -LOOP_EDROPPED, "a coroutine");
}

static struct loop__future *resumed_by(struct loop__node *node) {
    if (node->run == resume_by_node) return LOOP__OWNER(node, struct loop__coroutine, node)->future;
    if (node->run != resume_by_future && node->run != resume_with_future) return NULL;
    return ((struct loop__coroutine *)loop__future_of(node)->object.arg)->future;
}

/* ---- As a future ---- */

static struct loop__future *awaited(const struct loop__future *future) {
    return ((const struct loop__coroutine *)future->data)->awaited;
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct loop__futures *futures = loop__futures_in_use(loop);
    struct loop__coroutine *self = future->data;
    self->interrupted = true;
    if (!is_interrupted(loop, self)) return NULL;
    if (futures->running == self) futures->refusing = true;
    return self->awaited;
}

static void give_up(loop_t *loop, struct loop__future *future) {
    struct loop__coroutine *self = future->data;
    if (loop__is_settled(self->awaited)) return;
    loop__let_go(self->awaited);
    self->awaited = NULL;
    loop__queue_task(loop, &self->node);
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    description->kind = "coroutine";
    description->fn = (void (*)(void))((const struct loop__coroutine *)future->data)->fn;
}

static const struct loop__operation coroutine_operation = {.name = "a coroutine",
                                                           .interrupt = interrupt,
                                                           .awaited = awaited,
                                                           .give_up = give_up,
                                                           .describe = describe};

/* ---- On the coroutine's stack ---- */

static LOOP__FAST void step_down(const loop_t *loop) {
    struct loop__futures *futures = loop__futures_in_use(loop);
    futures->running = NULL;
    futures->refusing = false;
}

static LOOP__FAST int64_t suspend(const loop_t *loop, struct loop__coroutine *self) {
    step_down(loop);
    return loop__fiber_suspend(&self->fiber);
}

static LOOP__FAST void finish(struct loop__coroutine *self, int64_t result) {
    step_down(self->loop);
    loop__settle(self->loop, self->future, result);
    loop__fiber_exit(self->loop, &self->fiber);
}

static void enter(void *arg) {
    struct loop__coroutine *self = arg;
    loop__fiber_arrive(&self->fiber);
    finish(self, self->fn(self->loop, self->arg));
}

/* A coroutine that runs another loop is not the one that that loop's callbacks are in. */
static struct loop__coroutine *running(const loop_t *loop) {
    const struct loop__futures *futures = loop__futures_of(loop);
    return futures && loop__current == loop ? futures->running : NULL;
}

/* The future, if there is one, has ended. But others that it started may still use its stack. */
static void count_ignored_interrupt(struct loop__coroutine *self, struct loop__future *future) {
    if (++self->awaits_while_interrupted <= MOST_AWAITS_WHILE_INTERRUPTED) return;
    if (future) loop__take(self->loop, future, loop__consume_detached);
    self->fiber.stack->forsaken = true;
    self->node.run = drop;
    loop__queue_microtask(self->loop, &self->node);
    suspend(self->loop, self);
    finish(self, -ECANCELED);
}

static bool is_at_hand(const struct loop__future *future) {
    return (future->object.state & (LOOP__SETTLED | LOOP__LATE | LOOP__BY_TASK)) == LOOP__SETTLED;
}

static LOOP__FAST int64_t sleep_on(loop_t *loop, struct loop__coroutine *self,
                                   struct loop__future *future, loop__consumer_fn *consumer) {
    self->awaited = future;
    future->object.arg = self;
    future->object.state |= LOOP__BY_TASK;
    future->consumer = consumer;
    if (loop__is_settled(future)) loop__queue_task(loop, &future->node);
    return suspend(loop, self);
}

static LOOP__FAST int64_t find_awaitable(const loop_t *loop, const struct loop__coroutine *self,
                                         loop_future handle, struct loop__future **future) {
    const int64_t result = loop__future_find(loop, handle, future);
    if (LOOP__UNLIKELY(result < 0)) return *future == self->future ? -EDEADLK : result;
    return loop__waits_for(*future, self->future) ? -EDEADLK : 0;
}

static LOOP__SLOW int64_t await_interrupted(loop_t *loop, struct loop__coroutine *self,
                                            loop_future handle) {
    struct loop__future *future = NULL;
    const int64_t error = find_awaitable(loop, self, handle, &future);
    if (error < 0) {
        count_ignored_interrupt(self, NULL);
        return error;
    }

    /* To wait for what it started earlier, which may be using its stack, is to heed the interrupt.
     */
    struct loop__futures *futures = loop__futures_in_use(loop);
    const bool persists = futures->persisted;
    futures->persisted = false;

    loop__interrupt(loop, future);
    const bool sleeps = !is_at_hand(future);
    if (sleeps && sleep_on(loop, self, future, resume_with_future) < 0) return -EDEADLK;
    if (persists && (sleeps || future->result == -ECANCELED)) count_ignored_interrupt(self, future);
    return loop__future_consume(loop, future);
}

static LOOP__FAST int64_t await_found(loop_t *loop, struct loop__coroutine *self,
                                      struct loop__future *future) {
    if (is_at_hand(future)) return loop__future_consume(loop, future);
    return sleep_on(loop, self, future, resume_by_future);
}

static LOOP__SLOW int64_t await_any(loop_t *loop, struct loop__coroutine *self,
                                    loop_future handle) {
    if (loop__futures_in_use(loop)->refusing) return await_interrupted(loop, self, handle);
    struct loop__future *future = NULL;
    const int64_t error = find_awaitable(loop, self, handle, &future);
    return error < 0 ? error : await_found(loop, self, future);
}

/* Most of what is awaited is a future that is free to be taken, and cannot be part of a cycle. */
static LOOP__FAST bool is_plain(const struct loop__futures *futures,
                                const struct loop__future *future) {
    return future && future->object.tag == futures->tag && !future->consumer &&
           !futures->refusing && (loop__is_settled(future) || !future->operation->awaited);
}

int64_t loop_await(loop_t *loop, loop_future future) {
    if (!loop) return -EINVAL;
    struct loop__coroutine *self = running(loop);
    if (LOOP__UNLIKELY(!self)) return -EPERM;
    struct loop__future *found = (struct loop__future *)loop__slots_match(&loop->slots, future.id);
    if (LOOP__LIKELY(is_plain(loop__futures_in_use(loop), found)))
        return await_found(loop, self, found);
    return await_any(loop, self, future);
}

int64_t loop_shield(loop_t *loop, loop_coroutine_fn *fn, void *arg) {
    if (!loop || !fn) return -EINVAL;
    struct loop__coroutine *self = running(loop);
    if (!self) return -EPERM;

    struct loop__futures *futures = loop__futures_in_use(loop);
    self->shields++;
    futures->refusing = is_interrupted(loop, self);
    const int64_t result = fn(loop, arg);
    self->shields--;
    futures->refusing = is_interrupted(loop, self);
    return result;
}

/* ---- On any stack ---- */

loop_future loop_spawn(loop_t *loop, loop_coroutine_fn *fn, void *arg) {
    struct loop__future *future = NULL;
    const int result = fn ? loop__future_new(loop, &coroutine_operation, NULL, &future) : -EINVAL;
    if (result < 0) return loop__failed(result);
    struct loop__coroutine *self = loop__fiber_new(loop, sizeof *self, enter);
    if (!self) {
        loop__future_free(loop, future);
        return loop__failed(-ENOMEM);
    }

    loop__futures_in_use(loop)->resumed_by = resumed_by;
    self->loop = loop;
    self->future = future;
    self->awaited = NULL;
    self->node.run = resume_by_node;
    self->fn = fn;
    self->arg = arg;
    self->interrupted = false;
    self->shields = self->awaits_while_interrupted = 0;
    future->data = self;
    loop__queue_task(loop, &self->node);
    return loop__handle_of(future);
}
