/* The pool of equal blocks from which queues and object slots are cut. */
#ifndef LOOP_BLOCKS_H
#define LOOP_BLOCKS_H

#include "base/memory.h"

enum { LOOP__BLOCK_SIZE = 16384, LOOP__CACHE_LINE = 64, LOOP__BLOCKS_KEPT = 32 };

/* After a single burst the memory is freed at once. If the pool has to allocate again soon after,
 * it keeps that many extra blocks, until they have been unused for a second. */
struct loop__blocks {
    const struct loop__allocator *allocator;
    void *spare; /* each spare block begins with a pointer to the next */
    size_t spare_count;
    size_t extra;    /* how many it keeps beyond LOOP__BLOCKS_KEPT */
    size_t returned; /* how many it has freed in the last second */
    loop_ns returned_at;
    size_t unused; /* the fewest spare blocks since the last review */
    loop_ns review_at;
};

/* Returns a block that is aligned to a cache line, or NULL. */
void *loop__block_take(struct loop__blocks *pool);
void loop__block_give(struct loop__blocks *pool, void *block);

loop_ns loop__blocks_review_slowly(struct loop__blocks *pool);

/* Frees a few blocks that have long been unused. Returns how soon to call again, in real time. */
static inline loop_ns loop__blocks_review(struct loop__blocks *pool) {
    return pool->spare_count > LOOP__BLOCKS_KEPT ? loop__blocks_review_slowly(pool) : LOOP_FOREVER;
}

/* Frees every spare block. */
void loop__blocks_free(struct loop__blocks *pool);

#endif
