/* The blocks behind a queue of calls. */
#include "core/queue.h"

bool loop__queue_extend(struct loop__queue *queue, struct loop__blocks *pool) {
    if (queue->newest) queue->tail_end = queue->newest->calls + LOOP__CHUNK_CALLS;
    if (queue->tail != queue->tail_end) return true;

    struct loop__chunk *chunk = loop__block_take(pool);
    if (!chunk) return false;
    chunk->next = NULL;
    *(queue->newest ? &queue->newest->next : &queue->oldest) = chunk;
    queue->newest = chunk;
    queue->tail = chunk->calls;
    queue->tail_end = chunk->calls + LOOP__CHUNK_CALLS;
    return true;
}

static void free_oldest(struct loop__queue *queue, struct loop__blocks *pool) {
    struct loop__chunk *spent = queue->oldest;
    queue->oldest = spent->next;
    loop__block_give(pool, spent);
}

void loop__queue_advance(struct loop__queue *queue, struct loop__blocks *pool) {
    if (queue->head) free_oldest(queue, pool);
    queue->head = queue->oldest->calls;
    queue->head_end = queue->head + LOOP__CHUNK_CALLS;
}

LOOP__COLD void loop__queue_drop_calls(struct loop__queue *queue, struct loop__blocks *pool,
                                       void (*dropped)(loop_fn *fn, void *arg)) {
    for (; dropped && queue->head != queue->tail; queue->head++) {
        if (queue->head == queue->head_end) loop__queue_advance(queue, pool);
        dropped(queue->head->fn, queue->head->arg);
    }
    while (queue->oldest) free_oldest(queue, pool);

    *queue = (struct loop__queue){.first = queue->first, .last = queue->last};
    for (struct loop__node *node = queue->first; node; node = node->next) node->position = NULL;
}
