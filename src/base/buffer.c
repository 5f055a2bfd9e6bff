/* The byte queue behind a stream. */
#include "base/buffer.h"

#include <string.h>

/* The coroutines that one turn resumes all hold their input at once. With too few spares, the
 * allocator would return those pages to the system and fault them in again in every turn. */
enum {
    SMALLEST = 256,
    LARGEST_KEPT = SMALLEST << (LOOP__BUFFER_CLASSES - 1),
    MOST_SPARE_BYTES = 1 << 20,
};

static int class_of(size_t size) {
    return size <= SMALLEST ? 0 : 64 - __builtin_clzll((size - 1) / SMALLEST);
}

static struct loop__buffer *take(struct loop__buffers *pool, size_t capacity) {
    struct loop__buffer *buffer = NULL;
    if (capacity <= LARGEST_KEPT) {
        const int size_class = class_of(capacity);
        capacity = (size_t)SMALLEST << size_class;
        buffer = pool->spare[size_class];
        if (buffer) {
            pool->spare[size_class] = buffer->next;
            pool->spare_bytes -= capacity;
        }
    }
    if (!buffer) buffer = loop__allocate(pool->allocator, sizeof *buffer + capacity);
    if (buffer) *buffer = (struct loop__buffer){.capacity = capacity};
    return buffer;
}

static void give(struct loop__buffers *pool, struct loop__buffer *buffer) {
    if (buffer->capacity > LARGEST_KEPT ||
        pool->spare_bytes + buffer->capacity > MOST_SPARE_BYTES) {
        loop__deallocate(pool->allocator, buffer);
        return;
    }
    struct loop__buffer **spare = &pool->spare[class_of(buffer->capacity)];
    buffer->next = *spare;
    *spare = buffer;
    pool->spare_bytes += buffer->capacity;
}

/* An allocator can usually lengthen a large block without copying it, which would hold the loop up.
 */
static char *extend(const struct loop__buffers *pool, struct loop__buffer **buffer, size_t more) {
    const size_t capacity = (*buffer)->end + more;
    struct loop__buffer *longer =
        pool->allocator->resize(pool->allocator->context, *buffer, sizeof *longer + capacity);
    if (!longer) return NULL;
    longer->capacity = capacity;
    *buffer = longer;
    return longer->bytes + longer->end;
}

/* Bytes are moved only when as many have been consumed, or to a buffer with room for as many
 * again besides `more`, so each is moved a bounded number of times on average. */
char *loop__buffer_reserve(struct loop__buffers *pool, struct loop__buffer **buffer, size_t more) {
    struct loop__buffer *old = *buffer;
    char *room = loop__buffer_room(old, more);
    if (room) return room;

    const size_t size = loop__buffer_size(old);
    if (more > SIZE_MAX / 4 || size > SIZE_MAX / 4) return NULL;
    if (old && size > LARGEST_KEPT && old->start < size) return extend(pool, buffer, size + more);
    const bool slides = old && old->start >= size && old->capacity - size >= more;
    struct loop__buffer *roomy = slides ? old : take(pool, 2 * size + more);
    if (!roomy) return NULL;

    if (old) memcpy(roomy->bytes, loop__buffer_data(old), size);
    if (old && !slides) give(pool, old);
    roomy->start = 0;
    roomy->end = size;
    *buffer = roomy;
    return roomy->bytes + size;
}

bool loop__buffer_append(struct loop__buffers *pool, struct loop__buffer **buffer, const void *data,
                         size_t size) {
    if (size == 0) return true;
    char *end = loop__buffer_reserve(pool, buffer, size);
    if (!end) return false;
    memcpy(end, data, size);
    (*buffer)->end += size;
    return true;
}

void loop__buffer_clear(struct loop__buffers *pool, struct loop__buffer **buffer) {
    if (*buffer) give(pool, *buffer);
    *buffer = NULL;
}

void loop__buffers_free(struct loop__buffers *pool) {
    for (int size_class = 0; size_class < LOOP__BUFFER_CLASSES; size_class++) {
        while (pool->spare[size_class]) {
            struct loop__buffer *buffer = pool->spare[size_class];
            pool->spare[size_class] = buffer->next;
            loop__deallocate(pool->allocator, buffer);
        }
    }
}
