/* The bytes that a stream has accepted and not yet sent, as a chain of segments.
 *
 * One write always lies within one segment. The rest of the layer sees segments only as iovecs. */
#ifndef LOOP_OUTPUT_QUEUE_H
#define LOOP_OUTPUT_QUEUE_H

#include "base/buffer.h"
#include "core/layer.h"

#include <sys/uio.h>

/* The `bytes` of a segment that refers to the program's buffer. Such a segment is always full. */
struct loop__reference {
    const char *data;
    struct loop__release *release;
};

static inline const struct loop__reference *loop__reference_of(const struct loop__buffer *segment) {
    return (const void *)segment->bytes;
}

static inline const char *loop__segment_data(const struct loop__buffer *segment) {
    return (segment->is_reference ? loop__reference_of(segment)->data : segment->bytes) +
           segment->start;
}

/* It starts zeroed, and holds no memory while it is empty. */
struct loop__output_queue {
    struct loop__buffer *last; /* the segments are a ring, so the one after this is the first */
    size_t size;
};

char *loop__output_queue_grow(struct loop__buffers *pool, struct loop__output_queue *queue,
                              size_t size, size_t segment_limit);

/* Adds `size` bytes at the end, and returns where the caller must put them, or NULL if there is no
 * memory. They share a segment with earlier bytes only if it stays within segment_limit. */
static inline char *loop__output_queue_extend(struct loop__buffers *pool,
                                              struct loop__output_queue *queue, size_t size,
                                              size_t segment_limit) {
    char *end = loop__buffer_room(queue->last, size);
    if (!end || loop__buffer_size(queue->last) + size > segment_limit) {
        end = loop__output_queue_grow(pool, queue, size, segment_limit);
        if (LOOP__UNLIKELY(!end)) return NULL;
    }
    queue->last->end += size;
    queue->size += size;
    return end;
}

/* Adds the program's own bytes at the end. release(arg) is queued once they have been removed.
 * Returns false, and does not do that, if there is no memory. */
bool loop__output_queue_refer(loop_t *loop, struct loop__output_queue *queue, struct iovec bytes,
                              loop__release_fn *release, void *arg);

/* Describes up to `most` segments from the front, and returns how many. *size is their sum. */
static inline int loop__output_queue_peek(const struct loop__output_queue *queue,
                                          struct iovec *pieces, int most, size_t *size) {
    int count = 0;
    *size = 0;
    for (struct loop__buffer *segment = queue->last; *size < queue->size && count < most; count++) {
        segment = segment->next;
        pieces[count] =
            (struct iovec){(char *)loop__segment_data(segment), loop__buffer_size(segment)};
        *size += pieces[count].iov_len;
    }
    return count;
}

/* Copies all of the bytes, and leaves them queued. */
void loop__output_queue_copy(const struct loop__output_queue *queue, char *to);

/* Removes bytes from the front. */
void loop__output_queue_consume(loop_t *loop, struct loop__buffers *pool,
                                struct loop__output_queue *queue, size_t size);

/* Asserts the queue's invariants. */
void loop__output_queue_check(const struct loop__output_queue *queue);

#endif
