/* The allocator of every test loop: it counts, it can be made to fail, and any thread may use it.
 */
#ifndef TEST_ALLOCATOR_H
#define TEST_ALLOCATOR_H

#include <loop.h>

enum failure_span { FAIL_ONCE, FAIL_FOR_GOOD };

loop_allocator_fn counting_allocator;

/* What is allocated now. */
size_t live_bytes(void);
size_t live_blocks(void);

/* The requests for memory so far, and how many of them were refused. Freeing is not a request. */
size_t allocation_count(void);
size_t refusal_count(void);

/* Refuses the nth request from now, where 1 is the next. */
void fail_allocation(size_t nth, enum failure_span span);
void allow_allocations(void);

#endif
