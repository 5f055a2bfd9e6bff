/* Decides which calls fail, and keeps count of what the library takes from the system. Its atomics
 * are relaxed, so that they hide no race from a sanitizer, and signal handlers may use it. */
#ifndef TEST_INJECTOR_H
#define TEST_INJECTOR_H

#include "support/support.h"

#include <stdatomic.h>

#define GET(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define SET(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
#define ADD(variable, amount) atomic_fetch_add_explicit(&(variable), amount, memory_order_relaxed)

/* A fault is an errno, which the library may pass on, or has one of these bits too. */
enum {
    ERRNO_BITS = 0xffff,
    PASSING = 1 << 16,  /* it never lasts, and the program must not notice it */
    HARMLESS = 1 << 17, /* the program must not notice it, even if it lasts */
    SHORT = HARMLESS,   /* with no errno: only some of the bytes are moved */
};

/* One function, or one use of it. It joins `calls` when it is first made. */
struct call {
    const char *name;
    int faults[6];
    atomic_bool listed;
    atomic_int count; /* in this run */
};

static _Atomic(struct call *) calls[128];
static atomic_int call_count;

/* The calls of `call` that are numbered from first to last fail. With no `call`, all calls are
 * numbered together, and each fails with its first fault if that is a plain errno. */
static struct plan {
    struct call *call;
    int fault, first, last;
    int room; /* for the sweep of ids: how many objects can be made first */
} plan;

static atomic_bool armed;
static atomic_int total_count, strikes;

/* Above 0 while the test or libc is the caller, whose calls neither fail nor count. */
static _Thread_local int shelter;
#define SHELTERED(statement) \
    do {                     \
        shelter++;           \
        statement;           \
        shelter--;           \
    } while (0)

static bool is_watched(void) {
    return GET(armed) && shelter == 0;
}

/* Gives the fault with which this call must fail, or 0. It sets errno to match. */
static int strike(struct call *call) {
    if (!is_watched()) return 0;
    if (!atomic_exchange_explicit(&call->listed, true, memory_order_relaxed)) {
        SET(calls[ADD(call_count, 1)], call);
    }
    const int own = ADD(call->count, 1) + 1;
    const int overall = ADD(total_count, 1) + 1;
    const int number = plan.call ? own : overall;
    const int fault = plan.call ? plan.fault : call->faults[0];
    if (plan.call ? call != plan.call : fault > ERRNO_BITS) return 0;
    if (number < plan.first || number > plan.last) return 0;
    ADD(strikes, 1);
    if (fault != SHORT) errno = fault & ERRNO_BITS;
    return fault;
}

/* Each short transfer is allowed more than the last, so that a large one still ends soon. */
static size_t shorten(size_t size) {
    const size_t nth = (size_t)GET(strikes);
    const size_t most = nth < 1000 ? nth * nth * nth : size;
    return size <= 1 ? size : most < size ? most : size - 1;
}

/* ---- What the library holds ---- */

static atomic_int unjoined_threads, running_threads, mappings, bad_closes;
static _Atomic(void *) heap_blocks[256];

static bool replace_block(void *old, void *block) {
    for (size_t i = 0; i < COUNT_OF(heap_blocks); i++) {
        void *expected = old;
        if (GET(heap_blocks[i]) == old &&
            atomic_compare_exchange_strong_explicit(&heap_blocks[i], &expected, block,
                                                    memory_order_relaxed, memory_order_relaxed)) {
            return true;
        }
    }
    return false;
}

static void *remember_block(void *block) {
    if (block && is_watched()) assert_true(replace_block(NULL, block));
    return block;
}

static int count_heap_blocks(void) {
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(heap_blocks); i++) count += GET(heap_blocks[i]) != NULL;
    return count;
}

#endif
