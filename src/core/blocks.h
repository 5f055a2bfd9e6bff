/* The pool of equal blocks from which queues and object slots are cut. */
#ifndef LOOP_BLOCKS_H
#define LOOP_BLOCKS_H

#include "base/memory.h"

enum { LOOP__BLOCK_SIZE = 16384, LOOP__CACHE_LINE = 64, LOOP__BLOCKS_KEPT = 32 };

/* A single burst gives its memory back as it ends. A pool that has to ask again soon after learns
 * to keep that much more, and forgets it once the blocks have lain unused. */
struct loop__blocks {
    const struct loop__allocator *allocator;
    void *spare; /* each spare block begins with a pointer to the next */
    size_t spare_count;
    size_t learnt;
    size_t returned; /* lately, to the allocator */
    loop_ns returned_at;
    size_t unused; /* the fewest spare blocks since the last review */
    loop_ns review_at;
};

/* Gives a block that is aligned to a cache line, or NULL. */
void *loop__block_take(struct loop__blocks *pool);
void loop__block_give(struct loop__blocks *pool, void *block);

loop_ns loop__blocks_review_slowly(struct loop__blocks *pool);

/* Frees a few blocks that have lain unused. Gives how soon to call again, in real time. */
static inline loop_ns loop__blocks_review(struct loop__blocks *pool) {
    return pool->spare_count > LOOP__BLOCKS_KEPT ? loop__blocks_review_slowly(pool) : LOOP_FOREVER;
}

/* Frees every spare block. */
void loop__blocks_free(struct loop__blocks *pool);

#endif
