/* Decides which calls fail, and counts what the library holds. */
#include "injector.h"

_Atomic(struct call *) calls[128];
atomic_int call_count;

struct plan plan;

pid_t sweeping_process;
atomic_bool armed;
atomic_int total_count, strikes;

_Thread_local int shelter;

bool is_watched(void) {
    return GET(armed) && shelter == 0;
}

int strike(struct call *call) {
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

    /* A child that does not share memory could neither count its faults nor report them. */
    if (!plan.call && getpid() != sweeping_process) return 0;
    ADD(strikes, 1);
    if (fault != SHORT) errno = fault & ERRNO_BITS;
    return fault;
}

size_t shorten(size_t size) {
    const size_t nth = (size_t)GET(strikes);
    const size_t most = nth < 1000 ? nth * nth * nth : size;
    return size <= 1 ? size : most < size ? most : size - 1;
}

/* ---- What the library holds ---- */

atomic_int unjoined_threads, running_threads, mappings, bad_closes;
static _Atomic(void *) heap_blocks[256];

bool replace_block(void *old, void *block) {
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

void *remember_block(void *block) {
    if (block && is_watched()) assert_true(replace_block(NULL, block));
    return block;
}

int count_heap_blocks(void) {
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(heap_blocks); i++) count += GET(heap_blocks[i]) != NULL;
    return count;
}
