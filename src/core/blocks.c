/* The pool of equal blocks from which queues and object slots are cut. */
#include "core/blocks.h"

#include "base/clock.h"
#include "base/compiler.h"

enum { FREED_AT_ONCE = 64 };

/* How long the pool remembers what it returned, and how long a block may stay unused. */
#define MEMORY_SPAN LOOP_SEC

/* The allocator's own pointer is kept just below the aligned block. */
static void *allocate_block(const struct loop__blocks *pool) {
    char *raw = loop__allocate(pool->allocator, LOOP__BLOCK_SIZE + LOOP__CACHE_LINE);
    if (!raw) return NULL;
    void **block = (void *)(raw + LOOP__CACHE_LINE - (uintptr_t)raw % LOOP__CACHE_LINE);
    block[-1] = raw;
    return (void *)block;
}

static void free_block(const struct loop__blocks *pool, void *block) {
    loop__deallocate(pool->allocator, ((void **)block)[-1]);
}

static void *pop_spare(struct loop__blocks *pool) {
    void *block = pool->spare;
    pool->spare = *(void **)block;
    if (--pool->spare_count < pool->unused) pool->unused = pool->spare_count;
    return block;
}

void *loop__block_take(struct loop__blocks *pool) {
    if (pool->spare) return pop_spare(pool);

    if (pool->returned > 0 && loop__monotonic() - pool->returned_at > MEMORY_SPAN) {
        pool->returned = 0;
    }
    if (pool->returned > 0) {
        pool->returned--;
        pool->extra++;
    }
    return allocate_block(pool);
}

void loop__block_give(struct loop__blocks *pool, void *block) {
    if (pool->spare_count >= LOOP__BLOCKS_KEPT + pool->extra) {
        pool->returned++;
        pool->returned_at = loop__monotonic();
        free_block(pool, block);
        return;
    }
    *(void **)block = pool->spare;
    pool->spare = block;
    pool->spare_count++;
}

loop_ns loop__blocks_review_slowly(struct loop__blocks *pool) {
    const loop_ns now = loop__monotonic();
    if (now >= pool->review_at) {
        pool->extra -= loop__smaller(pool->unused, pool->extra);
        pool->unused = pool->spare_count;
        pool->review_at = now + MEMORY_SPAN;
    }
    for (int freed = 0; pool->spare_count > LOOP__BLOCKS_KEPT + pool->extra; freed++) {
        if (freed == FREED_AT_ONCE) return 0;
        free_block(pool, pop_spare(pool));
    }
    return pool->spare_count > LOOP__BLOCKS_KEPT ? pool->review_at - now : LOOP_FOREVER;
}

LOOP__COLD void loop__blocks_free(struct loop__blocks *pool) {
    while (pool->spare) free_block(pool, pop_spare(pool));
}
