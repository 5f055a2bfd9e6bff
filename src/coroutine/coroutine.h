/* Coroutines for a layer that keeps a little state with each one. */
#ifndef LOOP_COROUTINE_H
#define LOOP_COROUTINE_H

#include "future/future.h"

#include <loop/coroutine.h>

/* The future of a coroutine. A layer's own struct may begin with it, if that fits a large slot. */
struct loop__coroutine_future {
    struct loop__future future;
    struct loop__coroutine *coroutine;
};

/* Like loop_spawn, and passes the new future to fn as its argument. The rest of the caller's struct
 * is not set. It outlasts the coroutine's stack, and is freed with the future. */
int loop__spawn_with_state(loop_t *loop, loop_coroutine_fn *fn,
                           struct loop__coroutine_future **spawn);

#endif
