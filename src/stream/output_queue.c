/* The bytes that a stream has accepted and not yet sent. */
#include "stream/output_queue.h"

#include <string.h>

/* A short queue stays in one segment, which the kernel takes faster than a list. A long one gains
 * segments instead, so that its bytes are never moved. */
enum { LONGEST_MOVED = 16 << 10, LARGEST_SPARE_ROOM = 64 << 10 };

static void append(struct loop__output_queue *queue, struct loop__buffer *segment) {
    struct loop__buffer *last = queue->last ? queue->last : segment;
    segment->next = queue->last ? last->next : segment;
    last->next = segment;
    queue->last = segment;
}

bool loop__output_queue_refer(loop_t *loop, struct loop__output_queue *queue, struct iovec bytes,
                              loop__release_fn *release, void *arg) {
    struct loop__reference reference = {.data = bytes.iov_base};
    struct loop__buffer *segment = loop__memory_new(loop, sizeof *segment + sizeof reference);
    reference.release = segment ? loop__release_new(loop, release, arg) : NULL;
    if (!reference.release) {
        loop__memory_free(loop, segment);
        return false;
    }
    *segment = (struct loop__buffer){
        .end = bytes.iov_len, .capacity = bytes.iov_len, .is_reference = true};
    memcpy(segment->bytes, &reference, sizeof reference);
    append(queue, segment);
    queue->size += bytes.iov_len;
    return true;
}

char *loop__output_queue_grow(struct loop__buffers *pool, struct loop__output_queue *queue,
                              size_t size, size_t segment_limit) {
    struct loop__buffer *last = queue->last;
    const size_t total = queue->size + size;
    if (!last || (last->next == last && !last->is_reference &&
                  total <= loop__smaller(LONGEST_MOVED, segment_limit))) {
        char *end = loop__buffer_reserve(pool, &queue->last, size);
        if (end) queue->last->next = queue->last;
        return end;
    }

    /* Spare room grows with what has been copied, and not with what is only referred to. */
    const size_t wanted = last->is_reference ? size : 4 * last->capacity;
    const size_t usual = loop__smaller(wanted, loop__smaller(LARGEST_SPARE_ROOM, segment_limit));
    struct loop__buffer *segment = NULL;
    char *end = loop__buffer_reserve(pool, &segment, size > usual ? size : usual);
    if (end) append(queue, segment);
    return end;
}

void loop__output_queue_copy(const struct loop__output_queue *queue, char *to) {
    const struct loop__buffer *segment = queue->last;
    for (size_t copied = 0; copied < queue->size; copied += loop__buffer_size(segment)) {
        segment = segment->next;
        memcpy(to + copied, loop__segment_data(segment), loop__buffer_size(segment));
    }
}

void loop__output_queue_consume(loop_t *loop, struct loop__buffers *pool,
                                struct loop__output_queue *queue, size_t size) {
    queue->size -= size;
    while (size > 0) {
        LOOP__ASSERT(queue->last);
        struct loop__buffer *first = queue->last->next;
        if (size < loop__buffer_size(first)) {
            first->start += size;
            return;
        }
        size -= loop__buffer_size(first);
        queue->last->next = first->next;
        if (first == queue->last) queue->last = NULL;
        if (first->is_reference) {
            loop__release_queue(loop, loop__reference_of(first)->release);
            loop__memory_free(loop, first);
        } else {
            loop__buffer_clear(pool, &first);
        }
    }
}

void loop__output_queue_check(const struct loop__output_queue *queue) {
    size_t size = 0;
    for (const struct loop__buffer *segment = queue->last; segment;) {
        LOOP__ASSERT(segment->start < segment->end && segment->end <= segment->capacity);
        size += loop__buffer_size(segment);
        segment = segment->next == queue->last ? NULL : segment->next;
    }
    LOOP__ASSERT(size == queue->size);
}
