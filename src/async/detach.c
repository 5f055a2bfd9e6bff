/* What becomes of a result that nobody receives. */
#include "async/future.h"
#include "base/sigpipe.h"

#include <stdio.h>
#include <unistd.h>

static void print_error(int64_t error, const char *source) {
    struct loop__sigpipe_guard guard;
    loop__sigpipe_block(&guard);
    const int printed = fprintf(stderr, "libloop: %s failed, and nobody received the error: %s\n",
                                source, loop_strerror(error));
    loop__sigpipe_unblock(&guard, printed < 0);
}

void loop__report(loop_t *loop, int64_t error, const char *source) {
    if (error == -ECANCELED) return;
    const struct loop__futures *futures = loop__futures_of(loop);
    if (futures && futures->on_error) {
        futures->on_error(loop, error, source, futures->on_error_arg);
    } else {
        print_error(error, source);
    }
}

int loop_on_error(loop_t *loop, loop_error_fn *fn, void *arg) {
    if (!loop) return -EINVAL;
    struct loop__futures *futures = loop__futures_prepare(loop);
    if (!futures) return -ENOMEM;
    futures->on_error = fn;
    futures->on_error_arg = arg;
    return 0;
}

void loop__future_discard(loop_t *loop, struct loop__future *future, const char *source) {
    const int64_t result = future->result;
    const unsigned state = future->object.state;
    loop__future_free(loop, future);

    if (result < 0) {
        if (!(state & LOOP__QUIET)) loop__report(loop, result, source);
    } else if ((state & LOOP__HOLDINGS) == LOOP__HOLDS_OBJECT) {
        loop_cancel(loop, result);
    } else if ((state & LOOP__HOLDINGS) == LOOP__HOLDS_DESCRIPTOR) {
        close((int)result);
    } else if ((state & LOOP__HOLDINGS) == LOOP__HOLDS_PERMIT) {
        loop__futures_of(loop)->return_permit(loop, result);
    }
}

void loop__consume_detached(loop_t *loop, struct loop__node *node) {
    struct loop__future *future = loop__future_of(node);
    loop__future_discard(loop, future, future->source);
}

int loop_detach(loop_t *loop, loop_future future) {
    struct loop__future *found = NULL;
    const int64_t result = loop__future_claim(loop, future, &found);
    if (result == 0) loop__take(loop, found, loop__consume_detached);
    return loop__narrow(result);
}
