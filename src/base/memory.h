/* Memory from the program's allocator, and the growable array. */
#ifndef LOOP_MEMORY_H
#define LOOP_MEMORY_H

#include <loop.h>

struct loop__allocator {
    loop_allocator_fn *resize;
    void *context;
};

static inline size_t loop__smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* The allocator that the options name, or libc's. */
struct loop__allocator loop__allocator_from(const loop_options *options);

static inline void *loop__allocate(const struct loop__allocator *allocator, size_t size) {
    return allocator->resize(allocator->context, NULL, size);
}

static inline void loop__deallocate(const struct loop__allocator *allocator, void *block) {
    if (block) allocator->resize(allocator->context, block, 0);
}

void *loop__allocate_zeroed(const struct loop__allocator *allocator, size_t size);

/* Whether every byte is zero. */
bool loop__is_zeroed(const void *block, size_t size);

/* Whether the `reserved` member that ends a public struct is zero, as it must be on input. */
static inline bool loop__reserved_is_zero(void *const reserved[static 4]) {
    return ((uintptr_t)reserved[0] | (uintptr_t)reserved[1] | (uintptr_t)reserved[2] |
            (uintptr_t)reserved[3]) == 0;
}

/* Returns the array with room for `needed` items, at least one, and updates its capacity. New items
 * are zero. Returns NULL, with the array as it was, if there is no memory. */
void *loop__grow(const struct loop__allocator *allocator, void *items, size_t *capacity,
                 size_t needed, size_t item_size);

/* The same, but new items are not set, so their pages take no memory until they are used. */
void *loop__grow_untouched(const struct loop__allocator *allocator, void *items, size_t *capacity,
                           size_t needed, size_t item_size);

#endif
