/* An allocator that records its peak and enforces a cap. */
#include "metered_loop.h"

static size_t memory_cap;
atomic_size_t peak_bytes;

static void *metering_allocator(void *context, void *block, size_t size) {
    if (size > 0 && (size > memory_cap || live_bytes() > memory_cap - size)) return NULL;
    block = counting_allocator(context, block, size);
    if (live_bytes() > peak_bytes) peak_bytes = live_bytes();
    return block;
}

loop_t *use_metered_loop(void **state, size_t cap) {
    free_test_loop(state);
    memory_cap = cap;
    peak_bytes = 0;
    *state = new_test_loop((loop_options){.allocator = metering_allocator, .virtual_time = true});
    assert_ok(loop_on_error(*state, log_report, &reports));
    return *state;
}
