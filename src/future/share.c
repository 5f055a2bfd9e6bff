/* loop_share: futures that get a copy of another's result. */
#include "future/future.h"

/* The shares of one source form a ring, in the order that they were made. */
struct loop__share {
    struct loop__future future;
    struct loop__future *source;
    struct loop__link link;
};

static struct loop__share *next_share(const struct loop__share *share) {
    return LOOP__CONTAINER_OF(share->link.next, struct loop__share, link);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct loop__share *share = (struct loop__share *)future;
    if (share->source->first_share == share) {
        share->source->first_share = next_share(share) == share ? NULL : next_share(share);
    }
    loop__list_cut(&share->link);
    return loop__cancel_at_once(loop, future);
}

static const struct loop__operation share_operation = {.name = "a shared future",
                                                       .interrupt = interrupt};

void loop__shares_settle(loop_t *loop, struct loop__share *first, int64_t result) {
    struct loop__share *share = first;
    do {
        loop__settle(loop, &share->future, result);
        share = next_share(share);
    } while (share != first);
}

/* A share of a share joins the ring of the same source. */
static void join(struct loop__share *share, struct loop__future *source) {
    if (source->operation == &share_operation) source = ((struct loop__share *)source)->source;
    share->source = source;
    loop__list_init(&share->link);
    if (source->first_share) {
        loop__list_append(&source->first_share->link, &share->link);
    } else {
        source->first_share = share;
    }
}

loop_future loop_share(loop_t *loop, loop_future future) {
    struct loop__future *source = loop__find(loop, future.id, LOOP__FUTURE_TAG);
    if (!source) return loop__failed(loop__future_error(loop, future));
    struct loop__future *share = NULL;
    const int result = loop__future_begin(loop, &share_operation, &share);
    if (result < 0) return loop__failed(result);

    if (loop__is_settled(source)) {
        source->state.shared = true;
        return loop__completed(loop, share, source->result);
    }
    join((struct loop__share *)share, source);
    return loop__handle_of(share);
}
