/* Futures that borrow another's result.
 *
 * They hang from it in a list, newest first, linked forward by next_share and back by data. A share
 * of a share joins the same list. */
#include "async/future.h"

static struct loop__future *leave(loop_t *loop, struct loop__future *share) {
    struct loop__future *previous = share->data;
    previous->next_share = share->next_share;
    if (share->next_share) share->next_share->data = previous;
    share->next_share = NULL;
    return loop__cancel_at_once(loop, share);
}

static const struct loop__operation share_operation = {.name = "a shared future",
                                                       .interrupt = leave};

void loop__shares_settle(loop_t *loop, struct loop__future *share, int64_t result) {
    const void *source = share->data;
    while (share->next_share) share = share->next_share;
    while (share != source) {
        struct loop__future *previous = share->data;
        share->next_share = NULL;
        loop__settle(loop, share, result);
        share = previous;
    }
}

loop_future loop_share(loop_t *loop, loop_future future) {
    struct loop__object *object = NULL;
    const int64_t result = loop__resolve(loop, future.id, &loop__future_kind, &object);
    if (result < 0) return loop__failed(result);
    struct loop__future *source = (struct loop__future *)object;

    struct loop__future *share = NULL;
    const int made = loop__future_begin(loop, &share_operation, source, &share);
    if (made < 0) return loop__failed(made);

    if (loop__is_settled(source)) {
        source->object.state |= LOOP__QUIET;
        loop__settle(loop, share, source->result);
    } else {
        share->next_share = source->next_share;
        if (share->next_share) share->next_share->data = share;
        source->next_share = share;
    }
    return loop__started(loop, share);
}
