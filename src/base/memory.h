/* Memory from the program's allocator, and the growable array. */
#ifndef LOOP_MEMORY_H
#define LOOP_MEMORY_H

#include <loop.h>

struct loop__allocator {
    loop_allocator_fn *resize;
    void *context;
};

/* The allocator that the options name, or libc's. */
struct loop__allocator loop__allocator_from(const loop_options *options);

static inline void *loop__allocate(const struct loop__allocator *allocator, size_t size) {
    return allocator->resize(allocator->context, NULL, size);
}

static inline void loop__deallocate(const struct loop__allocator *allocator, void *block) {
    if (block) allocator->resize(allocator->context, block, 0);
}

void *loop__allocate_zeroed(const struct loop__allocator *allocator, size_t size);

/* Whether every byte is zero, as the `reserved` of any options must be. */
bool loop__is_zeroed(const void *block, size_t size);

/* Gives the array with room for `needed` items, at least one, and updates its capacity. New items
 * are zero. Gives NULL, with the array as it was, if there is no memory. */
void *loop__grow(const struct loop__allocator *allocator, void *items, size_t *capacity,
                 size_t needed, size_t item_size);

#endif
