/* Counts and lists the entries of a queue, for an observer. */
#include "core/core.h"

static size_t count_calls(struct loop__queue_counter *counter, const struct loop__queue *queue) {
    if (!queue->tail) return 0;
    const struct loop__chunk *chunk = counter->chunk ? counter->chunk : queue->oldest;
    const struct loop__call *from = counter->chunk ? counter->tail : queue->head;
    if (!from) from = chunk->calls;

    size_t count = 0;
    for (; chunk != queue->newest; chunk = chunk->next, from = chunk->calls) {
        count += (size_t)(chunk->calls + LOOP__CHUNK_CALLS - from);
    }
    counter->chunk = chunk;
    counter->tail = queue->tail;
    return count + (size_t)(queue->tail - from);
}

static size_t count_nodes(const loop_t *loop, struct loop__queue_counter *counter,
                          const struct loop__queue *queue) {
    size_t count = 0;
    for (const struct loop__node *node = counter->node ? counter->node->next : queue->first; node;
         node = node->next) {
        loop_fn *next = NULL;
        const size_t post_count = loop__posts_in(loop, node, &next);
        count += post_count > 0 ? post_count : 1;
        counter->node = node;
    }
    return count;
}

void loop__queue_counter_add_new(const loop_t *loop, struct loop__queue_counter *counter,
                                 const struct loop__queue *queue) {
    /* loop_free has dropped the calls, and their chunks with them. No more can come. */
    if (counter->tail && !queue->tail) *counter = (struct loop__queue_counter){0};
    const size_t count = count_calls(counter, queue) + count_nodes(loop, counter, queue);
    counter->depth += count;
    counter->arrivals += count;
}

loop_fn *loop__queue_counter_take(const loop_t *loop, struct loop__queue_counter *counter,
                                  enum loop__occasion which) {
    const struct loop__queue *queue = loop__queue_for(loop, which);
    counter->depth--;
    const struct loop__node *node = loop__queue_first_node(queue);
    if (!node) {
        if (queue->head != queue->head_end) return queue->head->fn;
        return (queue->head ? queue->oldest->next : queue->oldest)->calls[0].fn;
    }

    loop_fn *next = NULL;
    const size_t post_count = loop__posts_in(loop, node, &next);
    if (node == counter->node && post_count <= 1) counter->node = NULL;
    return next;
}

/* Only the first post of a batch is named. */
static bool visit_node(const loop_t *loop, const struct loop__node *node,
                       bool (*visit)(void *context, loop_fn *fn), void *context) {
    loop_fn *first = NULL;
    const size_t post_count = loop__posts_in(loop, node, &first);
    bool go_on = visit(context, first);
    for (size_t i = 1; go_on && i < post_count; i++) go_on = visit(context, NULL);
    return go_on;
}

void loop__queue_each(const loop_t *loop, enum loop__occasion which,
                      bool (*visit)(void *context, loop_fn *fn), void *context) {
    const struct loop__queue *queue = loop__queue_for(loop, which);
    const struct loop__chunk *chunk = queue->oldest;
    const struct loop__call *call = queue->head;
    for (const struct loop__node *node = queue->first;; call++) {
        for (; node && (node->position == call || call == queue->tail); node = node->next) {
            if (!visit_node(loop, node, visit, context)) return;
        }
        if (call == queue->tail) return;
        if (call == chunk->calls + LOOP__CHUNK_CALLS) {
            chunk = chunk->next;
            call = NULL;
        }
        if (!call) call = chunk->calls;
        if (!visit(context, call->fn)) return;
    }
}
