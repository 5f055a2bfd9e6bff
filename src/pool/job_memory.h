/* Memory for jobs. They end in much the order that they begin, so they are laid end to end in one
 * of the loop's blocks, which goes back with the last of them. */
#ifndef LOOP_JOB_MEMORY_H
#define LOOP_JOB_MEMORY_H

#include "pool/pool.h"

#include <stdlib.h>

/* It takes a block's first cache line, and each job takes whole lines, so threads share none. */
struct loop__job_block {
    size_t used; /* bytes */
    size_t jobs;
};

enum { LOOP__LARGEST_JOB_IN_BLOCK = LOOP__BLOCK_SIZE / 2 };

static inline struct loop__job *loop__job_from_block(loop_t *loop, struct loop__job_block **current,
                                                     size_t size) {
    size = (size + LOOP__CACHE_LINE - 1) / LOOP__CACHE_LINE * LOOP__CACHE_LINE;
    struct loop__job_block *block = *current;
    if (LOOP__UNLIKELY(!block || block->used + size > LOOP__BLOCK_SIZE)) {
        block = loop__block_take(loop__blocks_of(loop));
        if (!block) return NULL;
        *block = (struct loop__job_block){.used = LOOP__CACHE_LINE};
        *current = block;
    }
    struct loop__job *job = (void *)((char *)block + block->used);
    job->offset = (uint16_t)block->used;
    block->used += size;
    block->jobs++;
    return job;
}

/* Returns a job with its type set, or NULL. `current` starts as NULL. Once every job is freed, it
 * is NULL or a block for the caller to free. */
static inline struct loop__job *loop__job_allocate(loop_t *loop, struct loop__job_block **current,
                                                   const struct loop__job_type *type, size_t size) {
    struct loop__job *job = NULL;
    if (LOOP__LIKELY(!type->abandon && size <= LOOP__LARGEST_JOB_IN_BLOCK)) {
        job = loop__job_from_block(loop, current, size);
    } else {
        job = type->abandon ? malloc(size) : loop__memory_new(loop, size);
        if (job) job->offset = 0;
    }
    if (job) job->type = type;
    return job;
}

static inline void loop__job_deallocate(loop_t *loop, const struct loop__job_block *current,
                                        struct loop__job *job) {
    struct loop__job_block *block = (void *)((char *)job - job->offset);
    if (job->type->abandon) {
        free(job);
    } else if (job->offset == 0) {
        loop__memory_free(loop, job);
    } else if (--block->jobs == 0) {
        block->used = LOOP__CACHE_LINE;
        if (block != current) loop__block_give(loop__blocks_of(loop), block);
    }
}

#endif
