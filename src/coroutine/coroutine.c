/* Coroutines: a fiber whose result is a future, and which suspends by taking other futures. */
#include "coroutine/coroutine.h"
#include "coroutine/fiber.h"

/* An interrupted coroutine that awaits this many new operations is ignoring its interrupt. During
 * loop_free, where every new operation fails at once, it gets the larger number before it is
 * abandoned. */
enum { AWAITS_UNTIL_REPORTED = 10000, AWAITS_UNTIL_ABANDONED = 100000 };

/* It lives at the top of its own stack. */
struct loop__coroutine {
    struct loop__fiber fiber;
    struct loop__activation activation;
    struct loop__future *awaited; /* while it is suspended in loop_await */
    unsigned shields;
    bool interrupted; /* a copy of its future's flag, so that a switch need not read that */
    unsigned awaits_since_interrupt;
    unsigned awaits_since_closing;
    loop_t *loop;
    struct loop__future *future;
    struct loop__node node; /* resumes it when no future does */
    loop_coroutine_fn *fn;
    void *arg;
};

static struct loop__coroutine *coroutine_of(const struct loop__future *future) {
    return ((const struct loop__coroutine_future *)future)->coroutine;
}

/* loop_free interrupts every coroutine before it resumes any, and no shield holds that back. */
static bool is_interrupted(const loop_t *loop, const struct loop__coroutine *self) {
    return LOOP__UNLIKELY(self->interrupted) && (!self->shields || loop__is_closing(loop));
}

/* ---- On the loop's stack ---- */

/* Runs the coroutine until it suspends or returns. Its own call of `suspend` returns `result`. */
static LOOP__ALWAYS_INLINE void resume(loop_t *loop, struct loop__coroutine *self, int64_t result) {
    struct loop__futures *futures = loop__futures_of(loop);
    futures->running = &self->activation;
    if (is_interrupted(loop, self)) futures->refusing = true;
    futures->streak = 0;
    self->awaited = NULL;
    loop__observe(loop, LOOP__FOR_LAYER, &self->future->object);
    loop__fiber_resume(&self->fiber, result);
}

/* The result matters only to an await that loop_free has had to break. */
static void resume_by_node(loop_t *loop, struct loop__node *node) {
    resume(loop, LOOP__CONTAINER_OF(node, struct loop__coroutine, node), -EDEADLK);
}

static void resume_by_future(loop_t *loop, struct loop__node *node) {
    struct loop__future *future = loop__future_of(node);
    struct loop__coroutine *self = future->context;
    resume(loop, self, loop__future_consume(loop, future));
}

/* ---- As an operation ---- */

static struct loop__future *awaited(const struct loop__future *future) {
    return coroutine_of(future)->awaited;
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct loop__futures *futures = loop__futures_of(loop);
    struct loop__coroutine *self = coroutine_of(future);
    self->interrupted = true;
    if (!is_interrupted(loop, self)) return NULL;
    if (futures->running == &self->activation) futures->refusing = true;
    return self->awaited;
}

static void give_up(loop_t *loop, struct loop__future *future) {
    struct loop__coroutine *self = coroutine_of(future);
    if (loop__is_settled(self->awaited)) return;
    loop__let_go(self->awaited);
    self->awaited = NULL;
    loop__queue_task(loop, &self->node);
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    description->kind = "coroutine";
    const struct loop__coroutine *self = coroutine_of(future);
    description->fn = (loop__any_fn *)self->fn;
    description->stack_bottom = self->fiber.stack->bottom;
    description->stack_size = self->fiber.stack->size;
}

static const struct loop__operation coroutine_operation = {.name = "a coroutine",
                                                           .interrupt = interrupt,
                                                           .awaited = awaited,
                                                           .give_up = give_up,
                                                           .describe = describe};

/* ---- On the coroutine's stack ---- */

static LOOP__ALWAYS_INLINE void stop_running(const loop_t *loop) {
    struct loop__futures *futures = loop__futures_of(loop);
    futures->running = NULL;
    futures->refusing = false;
}

static LOOP__ALWAYS_INLINE int64_t suspend(const loop_t *loop, struct loop__coroutine *self) {
    stop_running(loop);
    return loop__fiber_suspend(&self->fiber);
}

static LOOP__ALWAYS_INLINE void finish(struct loop__coroutine *self, int64_t result) {
    stop_running(self->loop);
    loop__adopt_owned(self->future, &self->activation.owned, result);
    loop__settle(self->loop, self->future, result);
    loop__fiber_exit(self->loop, &self->fiber);
}

static void enter(void *arg) {
    struct loop__coroutine *self = arg;
    loop__fiber_arrive(&self->fiber);
    finish(self, self->fn(self->loop, self->arg));
}

/* Returns the coroutine that is calling, or NULL. If a coroutine runs another loop, that loop's
 * callbacks are on its stack but are not part of it. Nor is a release function that it causes. */
static inline struct loop__coroutine *caller(const loop_t *loop) {
    const struct loop__futures *futures =
        loop && loop__current == loop ? loop__futures_of(loop) : NULL;
    return futures && futures->running && !loop__is_releasing(loop)
               ? LOOP__CONTAINER_OF(futures->running, struct loop__coroutine, activation)
               : NULL;
}

static LOOP__COLD int why_no_caller(loop_t *loop) {
    const int result = loop__check(loop);
    return result < 0 ? result : -LOOP_ENOTCOROUTINE;
}

/* Counts an await of an interrupted coroutine that started something new. */
static void count_await(loop_t *loop, struct loop__coroutine *self) {
    if (!loop__is_closing(loop)) {
        if (self->awaits_since_interrupt == AWAITS_UNTIL_REPORTED) return;
        if (++self->awaits_since_interrupt < AWAITS_UNTIL_REPORTED) return;
        loop__report_later(loop, -LOOP_EIGNORED, &coroutine_operation);
    } else if (++self->awaits_since_closing == AWAITS_UNTIL_ABANDONED) {
        self->fiber.stack->abandoned = true; /* operations that it started may still use it */
        loop__report_later(loop, -LOOP_EDROPPED, &coroutine_operation);
        finish(self, -ECANCELED);
    }
}

/* An interrupted coroutine's operations fail at once, so one that keeps retrying them would
 * otherwise never suspend. */
static void yield_now_and_then(loop_t *loop, struct loop__coroutine *self) {
    if (++loop__futures_of(loop)->streak <= LOOP__LONGEST_STREAK) return;
    loop__queue_task(loop, &self->node);
    suspend(loop, self);
}

static LOOP__COLD int64_t await_error(loop_t *loop, struct loop__coroutine *self,
                                      loop_future handle) {
    const bool is_self = handle.id == loop__handle_of(self->future).id;
    const int64_t error = is_self ? -EDEADLK : loop__future_error(loop, handle);
    if (loop__futures_of(loop)->refusing) {
        count_await(loop, self);
        yield_now_and_then(loop, self);
    }
    return error;
}

/* An await counts as ignoring the interrupt only if the coroutine has started a new operation. */
static LOOP__COLD void pass_interrupt_on(loop_t *loop, struct loop__coroutine *self,
                                         struct loop__future *future) {
    struct loop__futures *futures = loop__futures_of(loop);
    if (futures->persisted) count_await(loop, self);
    futures->persisted = false;
    const bool was_pending = !loop__is_settled(future);
    loop__interrupt(loop, future);
    if (was_pending) loop__started(loop, future); /* the interrupt may have completed it at once */
}

int64_t loop_await(loop_t *loop, loop_future future) {
    struct loop__coroutine *self = caller(loop);
    if (LOOP__UNLIKELY(!self)) return why_no_caller(loop);
    struct loop__future *found = loop__future_find(loop, future);
    if (LOOP__UNLIKELY(!found)) return await_error(loop, self, future);
    if (loop__waits_for(found, self->future)) return -EDEADLK;
    if (LOOP__UNLIKELY(loop__futures_of(loop)->refusing)) pass_interrupt_on(loop, self, found);

    if (loop__is_settled(found) && !found->state.must_yield && !found->state.by_task) {
        return loop__future_consume(loop, found);
    }
    self->awaited = found;
    found->state.by_task = true;
    loop__take(loop, found, resume_by_future, self);
    return suspend(loop, self);
}

int64_t loop_shield(loop_t *loop, loop_coroutine_fn *fn, void *arg) {
    if (!fn) return -EINVAL;
    struct loop__coroutine *self = caller(loop);
    if (!self) return why_no_caller(loop);

    struct loop__futures *futures = loop__futures_of(loop);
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
    const int result = fn ? loop__future_new(loop, &coroutine_operation, &future) : -EINVAL;
    if (result < 0) return loop__failed(result);
    struct loop__coroutine *self = loop__fiber_new(loop, sizeof *self, enter);
    if (!self) {
        loop__future_free(loop, future);
        return loop__failed(-ENOMEM);
    }

    self->activation.owned = 0;
    self->loop = loop;
    self->future = future;
    self->awaited = NULL;
    self->node.run = resume_by_node;
    self->fn = fn;
    self->arg = arg;
    self->interrupted = false;
    self->shields = self->awaits_since_interrupt = self->awaits_since_closing = 0;
    ((struct loop__coroutine_future *)future)->coroutine = self;
    loop__queue_task(loop, &self->node);
    return loop__handle_of(future);
}

int loop__spawn_with_state(loop_t *loop, loop_coroutine_fn *fn,
                           struct loop__coroutine_future **spawn) {
    const loop_future future = loop_spawn(loop, fn, NULL);
    *spawn = (struct loop__coroutine_future *)loop__object_of(loop, future.id);
    if (!*spawn) return (int)future.id;
    (*spawn)->coroutine->arg = *spawn;
    return 0;
}
