/* Guarded stacks, cut from mappings that hold many. */
#include "coroutine/stack_slab.h"

#include "base/compiler.h"
#include "coroutine/stack_guard.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MAP_NORESERVE
#define MAP_NORESERVE 0
#endif

/* It keeps huge pages away on Linux and is required on OpenBSD. On FreeBSD it means "grows". */
#if defined(__linux__) || defined(__OpenBSD__)
#define FOR_STACKS MAP_STACK
#else
#define FOR_STACKS 0
#endif

/* The guard is a whole number of pages everywhere. It is wide, so that a large frame does not step
 * over it, except where address space is scarce. */
enum { GUARD_SIZE = sizeof(void *) >= 8 ? 1 << 20 : 64 << 10 };
enum { FEWEST_STACKS = 4, MOST_STACKS = 64, LARGEST_SLAB = (32 << 20) + MOST_STACKS * GUARD_SIZE };

struct loop__slab {
    struct loop__link link;
    char *start;
    size_t stride; /* a guard and the stack above it */
    unsigned capacity, taken;
    unsigned guarded; /* the lowest free place is taken first, so these are the first places */
    unsigned splits;  /* of the mapping, by those guards */
    uint64_t in_use;  /* a bit for each place */
};

size_t loop__page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* Slabs grow with the number of stacks in use. */
static unsigned capacity_for(const struct loop__slabs *slabs, size_t stride) {
    size_t count = slabs->taken < FEWEST_STACKS ? FEWEST_STACKS : slabs->taken;
    if (count > MOST_STACKS) count = MOST_STACKS;
    if (count > LARGEST_SLAB / stride) count = LARGEST_SLAB / stride;
    return count > 0 ? (unsigned)count : 1;
}

static struct loop__slab *map_slab(struct loop__slabs *slabs, size_t stride) {
    struct loop__slab *slab = loop__allocate(slabs->allocator, sizeof *slab);
    if (!slab) return NULL;
    *slab = (struct loop__slab){.stride = stride, .capacity = capacity_for(slabs, stride)};
    slab->start = mmap(NULL, slab->capacity * stride, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANON | MAP_NORESERVE | FOR_STACKS, -1, 0);
    if (slab->start == MAP_FAILED) {
        loop__deallocate(slabs->allocator, slab);
        return NULL;
    }
#ifdef MADV_NOHUGEPAGE /* which MAP_STACK implies only since Linux 6.7 */
    madvise(slab->start, slab->capacity * stride, MADV_NOHUGEPAGE);
#endif
    loop__list_append(slabs->open.next, &slab->link);
    return slab;
}

static void unmap_slab(const struct loop__slabs *slabs, struct loop__slab *slab) {
    const size_t size = slab->capacity * slab->stride;
    /* Unmapping the middle of merged mappings fails if the process may have no more of them. */
    if (munmap(slab->start, size) < 0) loop__pages_discard(slab->start, size);
    loop__guards_unmapped(slab->splits);
    loop__list_cut(&slab->link);
    loop__deallocate(slabs->allocator, slab);
}

/* What it finds goes to the front, so slabs of other sizes are not passed for every stack. */
static struct loop__slab *open_slab(struct loop__slabs *slabs, size_t stride) {
    for (struct loop__link *link = slabs->open.next; link != &slabs->open; link = link->next) {
        struct loop__slab *slab = LOOP__CONTAINER_OF(link, struct loop__slab, link);
        if (slab->stride != stride) continue;
        loop__list_cut(link);
        loop__list_append(slabs->open.next, link);
        return slab;
    }
    return map_slab(slabs, stride);
}

static bool guard_next(struct loop__slab *slab) {
    const int splits = loop__guard_install(slab->start + slab->guarded * slab->stride, GUARD_SIZE);
    if (splits < 0) return false;
    slab->splits += (unsigned)splits;
    slab->guarded++;
    return true;
}

/* The tops of stacks are their hottest part, and at one offset in their pages they would all fight
 * for the same few sets of the cache. This leaves three quarters of the first page. */
static size_t stagger(unsigned place) {
    return (size_t)(place % 16) * 64;
}

/* An odd number of pages, which spreads the tops over the sets of the TLB in the same way. */
static size_t stride_for(size_t size) {
    return (GUARD_SIZE + size) | loop__page_size();
}

struct loop__stack *loop__stack_cut(struct loop__slabs *slabs, size_t size) {
    struct loop__slab *slab = open_slab(slabs, stride_for(size));
    if (!slab) return NULL;
    const unsigned place = (unsigned)__builtin_ctzll(~slab->in_use);
    if (place == slab->guarded && !guard_next(slab)) {
        if (slab->taken == 0) unmap_slab(slabs, slab);
        return NULL;
    }
    slab->in_use |= UINT64_C(1) << place;
    if (++slab->taken == slab->capacity) loop__list_remove(&slab->link);
    slabs->taken++;

    char *bottom = slab->start + place * slab->stride + GUARD_SIZE;
    struct loop__stack *stack = (struct loop__stack *)(void *)(bottom + size - stagger(place)) - 1;
    const unsigned id = loop__valgrind_add_stack(bottom, bottom + size);
    *stack = (struct loop__stack){.slab = slab, .bottom = bottom, .size = size, .valgrind_id = id};
    return stack;
}

void loop__stack_trim(const struct loop__stack *stack) {
    loop__pages_discard(stack->bottom, stack->size - loop__page_size());
}

void loop__stack_release(struct loop__slabs *slabs, struct loop__stack *stack) {
    struct loop__slab *slab = stack->slab;
    loop__valgrind_remove_stack(stack->valgrind_id);
    slab->in_use &= ~(UINT64_C(1) << (size_t)(stack->bottom - slab->start) / slab->stride);
    if (slab->taken-- == slab->capacity) loop__list_append(&slabs->open, &slab->link);
    slabs->taken--;
    if (slab->taken == 0) {
        unmap_slab(slabs, slab);
    } else {
        loop__pages_discard(stack->bottom, stack->size);
    }
}
