/* The counting allocator. Its atomics are relaxed, so that they hide no race from a sanitizer. */
#include "allocator.h"

#include <stdatomic.h>
#include <stdlib.h>

union header {
    size_t size;
    max_align_t alignment;
};

static atomic_size_t bytes, blocks, requests, refusals;

/* Requests are numbered from 1, and those in this range are refused. */
static atomic_size_t first_refused, last_refused;

static size_t get(atomic_size_t *counter) {
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static void set(atomic_size_t *counter, size_t value) {
    atomic_store_explicit(counter, value, memory_order_relaxed);
}

/* Unsigned sums wrap, so this subtracts too. */
static size_t add(atomic_size_t *counter, size_t amount) {
    return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed) + amount;
}

static void *resize(union header *old, size_t size) {
    size_t request = add(&requests, 1);
    if (request >= get(&first_refused) && request <= get(&last_refused)) {
        add(&refusals, 1);
        return NULL;
    }
    if (size > SIZE_MAX - sizeof *old) return NULL;

    size_t old_size = old ? old->size : 0;
    union header *header = realloc(old, sizeof *header + size);
    if (!header) return NULL;
    header->size = size;
    add(&bytes, size - old_size);
    if (old_size == 0) add(&blocks, 1);
    return header + 1;
}

void *counting_allocator(void *context, void *block, size_t size) {
    (void)context;
    union header *header = block ? (union header *)block - 1 : NULL;
    if (size > 0) return resize(header, size);
    if (!header) abort(); /* <loop.h> promises never to free NULL */
    add(&bytes, 0 - header->size);
    add(&blocks, SIZE_MAX);
    free(header);
    return NULL;
}

size_t live_bytes(void) {
    return get(&bytes);
}

size_t live_blocks(void) {
    return get(&blocks);
}

size_t allocation_count(void) {
    return get(&requests);
}

size_t refusal_count(void) {
    return get(&refusals);
}

void fail_allocation(size_t nth, enum failure_span span) {
    size_t first = get(&requests) + nth;
    set(&first_refused, first);
    set(&last_refused, span == FAIL_ONCE ? first : SIZE_MAX);
}

void allow_allocations(void) {
    set(&last_refused, 0);
}
