/* The byte queue behind a stream. An empty queue is a NULL pointer, and holds no memory. */
#ifndef LOOP_BUFFER_H
#define LOOP_BUFFER_H

#include "base/memory.h"

struct loop__buffer {
    size_t start, end, capacity;
    struct loop__buffer *next; /* among the spares, or in whatever list its user keeps */
    bool is_reference; /* only in an output queue, whose header says what `bytes` then holds */
    _Alignas(void *) char bytes[];
};

/* Small buffers come and go in every turn, so a few are kept, by size: 256 bytes to 64 KB. */
enum { LOOP__BUFFER_CLASSES = 9 };

struct loop__buffers {
    const struct loop__allocator *allocator;
    struct loop__buffer *spare[LOOP__BUFFER_CLASSES];
    size_t spare_bytes;
};

static inline size_t loop__buffer_size(const struct loop__buffer *buffer) {
    return buffer ? buffer->end - buffer->start : 0;
}

static inline char *loop__buffer_data(struct loop__buffer *buffer) {
    return buffer->bytes + buffer->start;
}

/* Returns where `more` bytes would go after the end, or NULL if there is no room for them yet. */
static inline char *loop__buffer_room(struct loop__buffer *buffer, size_t more) {
    return buffer && buffer->capacity - buffer->end >= more ? buffer->bytes + buffer->end : NULL;
}

/* Makes room for `more` bytes after the end, and returns where they go, or NULL. The caller then
 * moves the end, and calls loop__buffer_consume if it may still be empty. */
char *loop__buffer_reserve(struct loop__buffers *pool, struct loop__buffer **buffer, size_t more);

bool loop__buffer_append(struct loop__buffers *pool, struct loop__buffer **buffer, const void *data,
                         size_t size);

void loop__buffer_clear(struct loop__buffers *pool, struct loop__buffer **buffer);

/* Drops bytes from the front, and the buffer itself if none are left. */
static inline void loop__buffer_consume(struct loop__buffers *pool, struct loop__buffer **buffer,
                                        size_t size) {
    (*buffer)->start += size;
    if ((*buffer)->start >= (*buffer)->end) loop__buffer_clear(pool, buffer);
}

void loop__buffers_free(struct loop__buffers *pool);

#endif
