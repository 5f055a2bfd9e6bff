/* Futures that have their result from the start. */
#include "async/future.h"

static LOOP__FAST struct loop__future *new_settled(loop_t *loop, int64_t result) {
    struct loop__future *future = loop__reserved_future(loop, &loop__no_operation, NULL);
    if (!future) return NULL;
    future->object.state = LOOP__SETTLED;
    future->result = result;
    return future;
}

loop_future loop_settled(loop_t *loop, int64_t result) {
    if (!loop) return loop__failed(-EINVAL);
    if (result < 0) return loop__failed(result);
    const struct loop__future *future = new_settled(loop, result);
    return future ? loop__handle_of(future) : loop__failed(-ENOMEM);
}

struct loop__future *loop__future_of_error(loop_t *loop, int64_t error) {
    struct loop__future *future = new_settled(loop, error);
    if (future) loop__started(loop, future);
    return future;
}
