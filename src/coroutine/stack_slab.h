/* Guarded stacks, cut from mappings that hold many, so that they can end in any order without
 * breaking the address space into pieces. */
#ifndef LOOP_STACK_SLAB_H
#define LOOP_STACK_SLAB_H

#include "base/list.h"
#include "base/memory.h"
#include "coroutine/stack_checkers.h"

/* It is at the top of its stack, which grows down from it. */
struct loop__stack {
    /* The pool uses these three. */
    _Alignas(16) struct loop__stack *next;
    loop_ns trim_at;
    bool abandoned; /* its code never returned, so operations may still point into it */

    struct loop__slab *slab;
    char *bottom;
    size_t size;
    unsigned valgrind_id;
    struct loop__checked checked;
};

struct loop__slabs {
    const struct loop__allocator *allocator;
    struct loop__link open; /* the slabs that have a free stack */
    size_t taken;
};

size_t loop__page_size(void);

/* Returns a stack, whose size is a whole number of pages, or NULL. */
struct loop__stack *loop__stack_cut(struct loop__slabs *slabs, size_t size);

/* Frees the memory of all but the top page of a stack that is not in use. */
void loop__stack_trim(const struct loop__stack *stack);

/* Frees a stack's memory. A slab is unmapped with the last of its stacks. */
void loop__stack_release(struct loop__slabs *slabs, struct loop__stack *stack);

#endif
