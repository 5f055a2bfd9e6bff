/* A loop's pool of stacks. */
#ifndef LOOP_STACK_POOL_H
#define LOOP_STACK_POOL_H

#include "coroutine/stack_slab.h"

/* Returns a stack of the size that is set, or NULL. */
struct loop__stack *loop__stack_take(loop_t *loop);

/* Retires the stack that the caller is on. It is left alone until the pool is next called, or
 * the layers are flushed. */
void loop__stack_retire(loop_t *loop, struct loop__stack *stack);

#endif
