/* Follows a queue's calls and nodes. */
#include "inspect/census.h"

static size_t count_calls(struct loop__census *census, const struct loop__queue *queue) {
    if (!queue->tail) return 0;
    const struct loop__chunk *chunk = census->chunk ? census->chunk : queue->oldest;
    const struct loop__call *from = census->chunk ? census->tail : queue->head;
    if (!from) from = chunk->calls;

    size_t count = 0;
    for (; chunk != queue->newest; chunk = chunk->next, from = chunk->calls) {
        count += (size_t)(chunk->calls + LOOP__CHUNK_CALLS - from);
    }
    census->chunk = chunk;
    census->tail = queue->tail;
    return count + (size_t)(queue->tail - from);
}

static size_t count_nodes(const loop_t *loop, struct loop__census *census,
                          const struct loop__queue *queue) {
    size_t count = 0;
    for (const struct loop__node *node = census->node ? census->node->next : queue->first; node;
         node = node->next) {
        loop_fn *next = NULL;
        const size_t post_count = loop__posts_in(loop, node, &next);
        count += post_count > 0 ? post_count : 1;
        census->node = node;
    }
    return count;
}

void loop__census_recount(const loop_t *loop, struct loop__census *census,
                          const struct loop__queue *queue) {
    /* loop_free has dropped the calls, and their chunks with them. No more can come. */
    if (census->tail && !queue->tail) *census = (struct loop__census){0};
    const size_t count = count_calls(census, queue) + count_nodes(loop, census, queue);
    census->depth += count;
    census->arrivals += count;
}

loop_fn *loop__census_take(const loop_t *loop, struct loop__census *census,
                           const struct loop__queue *queue) {
    census->depth--;
    const struct loop__node *node = loop__queue_first_node(queue);
    if (!node) {
        if (queue->head != queue->head_end) return queue->head->fn;
        return (queue->head ? queue->oldest->next : queue->oldest)->calls[0].fn;
    }

    loop_fn *next = NULL;
    const size_t post_count = loop__posts_in(loop, node, &next);
    if (node == census->node && post_count <= 1) census->node = NULL;
    return next;
}
