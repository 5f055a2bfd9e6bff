/* What becomes of a result that nobody receives. */
#include "base/sigpipe.h"
#include "future/future.h"

#include <stdio.h>
#include <unistd.h>

static void print_error(int64_t error, const char *source) {
    /* fprintf to an unbuffered stream needs more stack than a small coroutine has. */
    char line[256];
    snprintf(line, sizeof line, "libloop: %s failed, and nobody received the error: %s\n", source,
             loop_strerror(error));
    struct loop__sigpipe_guard guard;
    loop__sigpipe_block(&guard, fileno(stderr));
    loop__sigpipe_unblock(&guard, fputs(line, stderr) < 0);
}

void loop__report(loop_t *loop, int64_t error, const char *source) {
    if (error == -ECANCELED) return;
    const struct loop__futures *futures = loop__futures_of(loop);
    if (futures && futures->on_error) {
        futures->on_error(loop, error, source, futures->on_error_arg);
        loop__check(loop); /* the handler may have forked */
    } else {
        print_error(error, source);
    }
}

void loop__report_later(loop_t *loop, int error, const struct loop__operation *operation) {
    struct loop__future *future = loop__reserved_future(loop, operation);
    if (!future) return;
    loop__settle(loop, future, error);
    loop__take(loop, future, loop__consume_detached, NULL);
}

int loop_on_error(loop_t *loop, loop_error_fn *fn, void *arg) {
    const int result = loop__check(loop);
    if (result < 0) return result;
    struct loop__futures *futures = loop__futures_prepare(loop);
    if (!futures) return -ENOMEM;
    futures->on_error = fn;
    futures->on_error_arg = arg;
    return 0;
}

void loop__future_discard(loop_t *loop, struct loop__future *future, const char *source) {
    const int64_t result = future->result;
    const struct loop__future_state state = future->state;
    loop__future_free(loop, future);

    if (result < 0) {
        if (!state.shared) loop__report(loop, result, source);
    } else if (state.holding == LOOP__HOLDS_OBJECT) {
        loop_cancel(loop, result);
    } else if (state.holding == LOOP__HOLDS_DESCRIPTOR) {
        close((int)result);
    } else if (state.holding == LOOP__HOLDS_PERMIT) {
        loop__futures_of(loop)->return_permit(loop, result);
    }
}

void loop__consume_detached(loop_t *loop, struct loop__node *node) {
    struct loop__future *future = loop__future_of(node);
    loop__future_discard(loop, future, future->operation->name);
}

/* The next callback may return the same number, and mean something else by it. */
static void forget_owned(loop_t *loop, struct loop__deferred *deferred) {
    (void)deferred;
    loop__futures_of(loop)->owned = 0;
}

int64_t loop_owned(loop_t *loop, int64_t result) {
    if (result <= STDERR_FILENO || loop__check(loop) < 0) return result;
    if (!loop__futures_of(loop) && !loop__futures_prepare(loop)) return result;
    struct loop__futures *futures = loop__futures_of(loop);
    *loop__owned_mark(loop) = result;
    futures->forget_owned.run = forget_owned;
    if (!futures->running) loop__defer(loop, &futures->forget_owned);
    return result;
}

int loop_detach(loop_t *loop, loop_future future) {
    struct loop__future *found = loop__future_claim(loop, future);
    if (!found) return loop__narrow(loop__future_error(loop, future));
    loop__take(loop, found, loop__consume_detached, NULL);
    return 0;
}
