/* The first-in, first-out queue of tasks or of microtasks.
 *
 * A program's calls are stored by value, in a chain of blocks. The library's own work comes as
 * nodes, which bring their own memory and so cannot fail to queue. Each node notes where the tail
 * of the calls stood, which merges the two into one order. */
#ifndef LOOP_QUEUE_H
#define LOOP_QUEUE_H

#include "base/compiler.h"
#include "core/blocks.h"

struct loop__call {
    loop_fn *fn;
    void *arg;
};

struct loop__node {
    void (*run)(loop_t *loop, struct loop__node *node);
    struct loop__node *next;
    const struct loop__call *position;
};

enum { LOOP__CHUNK_CALLS = LOOP__BLOCK_SIZE / sizeof(struct loop__call) - 1 };

/* The link comes first, so the end of one chunk's calls is never the start of another's. */
struct loop__chunk {
    struct loop__chunk *next;
    _Alignas(sizeof(struct loop__call)) struct loop__call calls[LOOP__CHUNK_CALLS];
};

/* It starts zeroed. */
struct loop__queue {
    struct loop__call *head, *head_end;
    struct loop__call *tail, *tail_end;
    struct loop__node *first, *last;
    struct loop__chunk *oldest, *newest;

    /* The mark: what was last when loop__queue_mark was called, and has not yet run. */
    const struct loop__call *marked_position;
    const struct loop__node *marked_node;
};

/* Makes room after a tail that is full or sealed. Returns false if there is no memory. */
bool loop__queue_extend(struct loop__queue *queue, struct loop__blocks *pool);

/* Moves a spent head on to the next block. */
void loop__queue_advance(struct loop__queue *queue, struct loop__blocks *pool);

/* Discards the calls, telling `dropped` if it is not NULL, and frees the blocks. Nodes stay. */
void loop__queue_drop_calls(struct loop__queue *queue, struct loop__blocks *pool,
                            void (*dropped)(loop_fn *fn, void *arg));

/* Makes the tail look full, so that the next call to be queued takes the slow path. */
static inline void loop__queue_seal(struct loop__queue *queue) {
    queue->tail_end = queue->tail;
}

static inline bool loop__queue_empty(const struct loop__queue *queue) {
    return queue->head == queue->tail && !queue->first;
}

static inline void loop__queue_push_node(struct loop__queue *queue, struct loop__node *node) {
    node->next = NULL;
    node->position = queue->tail;
    *(queue->first ? &queue->last->next : &queue->first) = node;
    queue->last = node;
}

/* Puts back the node that has just been taken, on the same side of the mark. */
static inline void loop__queue_return_node(struct loop__queue *queue, struct loop__node *node) {
    if (!queue->marked_node) queue->marked_node = node;
    queue->first = node;
}

static inline void loop__queue_mark(struct loop__queue *queue) {
    queue->marked_position = queue->tail;
    queue->marked_node = queue->first ? queue->last : NULL;
}

static inline bool loop__queue_before_mark(const struct loop__queue *queue) {
    return LOOP__LIKELY(queue->head != queue->marked_position) || queue->marked_node;
}

/* Returns the first entry if that is a node, and otherwise NULL. */
static inline struct loop__node *loop__queue_first_node(const struct loop__queue *queue) {
    struct loop__node *node = queue->first;
    return LOOP__UNLIKELY(node) && node->position == queue->head ? node : NULL;
}

/* Runs the first entry of a queue that is not empty. */
static LOOP__ALWAYS_INLINE void loop__queue_run_one(struct loop__queue *queue,
                                                    struct loop__blocks *pool, loop_t *loop) {
    struct loop__node *node = loop__queue_first_node(queue);
    if (node) {
        queue->first = node->next;
        if (node == queue->marked_node) queue->marked_node = NULL;
        node->run(loop, node);
        return;
    }
    if (LOOP__UNLIKELY(queue->head == queue->head_end)) loop__queue_advance(queue, pool);
    const struct loop__call call = *queue->head++;
    call.fn(loop, call.arg);
}

#endif
