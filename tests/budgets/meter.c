/* Has callgrind dump its counts for each path, and prints the counts that it cannot make. */
/* wrap: malloc calloc realloc posix_memalign clock_gettime */
#include "meter.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <valgrind/callgrind.h>

enum { WARM_UP_ROUNDS = 3 };

size_t done;

static atomic_size_t allocations, clock_reads;
static _Atomic loop_ns time_passed = LOOP_SEC;

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__wrap_realloc(void *block, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
int __wrap_posix_memalign(void **block, size_t alignment, size_t size);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

void *__wrap_malloc(size_t size) {
    allocations++;
    return __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    allocations++;
    return __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size) {
    allocations++;
    return __real_realloc(block, size);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
    allocations++;
    return __real_posix_memalign(block, alignment, size);
}

/* Each read takes a microsecond, so that whatever waits for the clock comes to an end. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    clock_reads++;
    const loop_ns now = (time_passed += LOOP_US) - LOOP_US;
    *time = (struct timespec){(time_t)(now / LOOP_SEC), (long)(now % LOOP_SEC)};
    return 0;
}

void pass_time(loop_ns duration) {
    time_passed += duration;
}

void fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
    _Exit(EXIT_FAILURE);
}

static void run_round(loop_t *loop, void (*round)(loop_t *loop)) {
    done = 0;
    round(loop);
    CHECK(done == OPERATIONS);
}

void meter(const char *name, void (*prepare)(loop_t *loop), void (*round)(loop_t *loop)) {
    loop_t *loop = loop_new(NULL);
    CHECK(loop);
    if (prepare) prepare(loop);
    for (int i = 0; i < WARM_UP_ROUNDS; i++) run_round(loop, round);

    allocations = clock_reads = 0;
    CALLGRIND_DUMP_STATS; /* zeroing would miss the other threads' counts */
    run_round(loop, round);
    CALLGRIND_DUMP_STATS_AT(name);
    printf("%s %d %zu %zu\n", name, OPERATIONS, (size_t)allocations, (size_t)clock_reads);
    CHECK(loop_free(loop) == 0);
}

int main(void) {
    meter_core();
    meter_async();
    meter_streams();
    meter_files();
    return EXIT_SUCCESS;
}
