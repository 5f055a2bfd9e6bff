/* Memory from the program's allocator, and the growable array. */
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_ARRAY = 16 };

static void *libc_resize(void *context, void *block, size_t size) {
    (void)context;
    if (size > 0) return realloc(block, size);
    free(block);
    return NULL;
}

struct loop__allocator loop__allocator_from(const loop_options *options) {
    if (!options->allocator) return (struct loop__allocator){libc_resize, NULL};
    return (struct loop__allocator){options->allocator, options->allocator_context};
}

void *loop__allocate_zeroed(const struct loop__allocator *allocator, size_t size) {
    void *block = loop__allocate(allocator, size);
    return block ? memset(block, 0, size) : NULL;
}

bool loop__is_zeroed(const void *block, size_t size) {
    const char *bytes = block;
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void *loop__grow_untouched(const struct loop__allocator *allocator, void *items, size_t *capacity,
                           size_t needed, size_t item_size) {
    if (needed <= *capacity) return items;
    if (needed > SIZE_MAX / 2 / item_size) return NULL;

    const size_t count = needed + needed / 2 + SMALLEST_ARRAY;
    char *grown = allocator->resize(allocator->context, items, count * item_size);
    if (grown) *capacity = count;
    return grown;
}

void *loop__grow(const struct loop__allocator *allocator, void *items, size_t *capacity,
                 size_t needed, size_t item_size) {
    const size_t before = *capacity;
    char *grown = loop__grow_untouched(allocator, items, capacity, needed, item_size);
    if (grown && *capacity > before)
        memset(grown + before * item_size, 0, (*capacity - before) * item_size);
    return grown;
}
