/* What stacks ask of Linux: memory after a burst, calls in the steady state, and the limit. */
/* wrap: mmap mmap64 munmap madvise mprotect clock_gettime */
#include "support/futures.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { POPULATE_READ = 22, GUARD_INSTALL = 102 };

static enum { AS_IT_IS, REFUSES_GUARDS, IGNORES_GUARDS } kernel;
static int calls, protections, protections_allowed = -1;
static size_t mapped;
static bool mmap_fails;
static time_t seconds_skipped;

/* With 64-bit offsets on a 32-bit system, the call has another name. */
#if defined(__GLIBC__) && defined(_FILE_OFFSET_BITS)
#define __real_mmap __real_mmap64
#define __wrap_mmap __wrap_mmap64
#endif

__typeof__(mmap) __real_mmap, __wrap_mmap;
__typeof__(munmap) __real_munmap, __wrap_munmap;
__typeof__(madvise) __real_madvise, __wrap_madvise;
__typeof__(mprotect) __real_mprotect, __wrap_mprotect;
__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;

static int refuse(int error) {
    errno = error;
    return -1;
}

void *__wrap_mmap(void *start, size_t size, int access, int flags, int fd, off_t offset) {
    calls++;
    void *result = mmap_fails ? MAP_FAILED : __real_mmap(start, size, access, flags, fd, offset);
    if (result != MAP_FAILED) mapped += size;
    return result;
}

int __wrap_munmap(void *start, size_t size) {
    calls++;
    mapped -= size;
    return __real_munmap(start, size);
}

int __wrap_madvise(void *start, size_t size, int advice) {
    calls++;
    if (kernel == AS_IT_IS || (advice != GUARD_INSTALL && advice != POPULATE_READ)) {
        return __real_madvise(start, size, advice);
    }
    return kernel == IGNORES_GUARDS ? 0 : refuse(EINVAL);
}

int __wrap_mprotect(void *start, size_t size, int access) {
    calls++;
    if (protections == protections_allowed) return refuse(ENOMEM);
    protections++;
    return __real_mprotect(start, size, access);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    const int result = __real_clock_gettime(clock, time);
    time->tv_sec += seconds_skipped;
    return result;
}

static int finished;

static int64_t wait_for_event(loop_t *loop, void *event) {
    const int64_t result = loop_await(loop, loop_event_wait(loop, *(loop_id *)event));
    finished += result == 0;
    return result;
}

/* Has that many coroutines asleep at once, or as many as can be, and then lets them finish. */
static int burst(loop_t *loop, int wanted) {
    loop_id event = assert_ok(loop_event_new(loop));
    int count = 0;
    for (; count < wanted; count++) {
        const loop_future future = loop_spawn(loop, wait_for_event, &event);
        if (future.id == -ENOMEM) break;
        assert_ok(loop_detach(loop, future));
    }
    run_ready(loop);
    void *room_for_the_rest_of_the_program = malloc(64 << 20);
    assert_non_null(room_for_the_rest_of_the_program);
    free(room_for_the_rest_of_the_program);

    finished = 0;
    assert_ok(loop_event_set(loop, event));
    run_to_end(loop);
    assert_int_equal(finished, count);
    assert_ok(loop_cancel(loop, event));
    return count;
}

/* It comes first, since the library remembers a kernel whose guards it has seen to work. */
static void advice_that_is_ignored_is_not_trusted(void **state) {
    kernel = IGNORES_GUARDS;
    assert_int_equal(burst(*state, 3), 3);
    kernel = AS_IT_IS;
    assert_int_equal(protections, 3);
}

enum { BURST = 400, STRIDE = (256 + 4 + (sizeof(void *) == 8 ? 1024 : 64)) << 10 };

static void a_burst_releases_its_memory(void **state) {
    assert_int_equal(burst(*state, BURST), BURST);
    assert_at_most(mapped, 128 * STRIDE);
    free_test_loop(state);
    assert_int_equal(mapped, 0);
}

static int64_t touch_stack(loop_t *loop, void *frame) {
    *(char **)frame = __builtin_frame_address(0);
    return loop_await(loop, loop_yield(loop));
}

static bool is_resident(char *address) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char resident = 0;
    return mincore(address - (uintptr_t)address % page, page, &resident) == 0 && resident & 1;
}

static void survivors_of_a_burst_do_not_hold_their_neighbours_pages(void **state) {
    loop_t *loop = *state;
    char *frames[BURST];
    for (int i = 0; i < BURST; i++) {
        assert_ok(loop_detach(loop, loop_spawn(loop, touch_stack, &frames[i])));
        if (i % 32 == 0) assert_ok(loop_detach(loop, loop_spawn(loop, sleep_seconds, as_arg(9))));
    }
    run_ready(loop);
    int resident = 0;
    for (int i = 0; i < BURST; i++) resident += is_resident(frames[i]);
    assert_between(resident, 1, 64);
}

enum { DEPTH = 128 << 10 };

__attribute__((noinline)) static char *frame_of_callee(void) {
    return __builtin_frame_address(0);
}

static int64_t go_deep(loop_t *loop, void *deepest) {
    volatile char buffer[DEPTH] = {0};
    for (size_t i = 0; i < sizeof buffer; i += 512) buffer[i] = 1;
    *(char **)deepest = frame_of_callee() + DEPTH / 2;
    return loop_await(loop, loop_yield(loop)) + buffer[0];
}

static void a_reused_stack_does_not_keep_the_pages_of_a_deep_call_for_good(void **state) {
    char *deepest = NULL;
    assert_settles_with(*state, loop_spawn(*state, go_deep, &deepest), 1);
    assert_true(is_resident(deepest));
    assert_settles_with(*state, loop_spawn(*state, sleep_seconds, as_arg(2)), 0);
    assert_false(is_resident(deepest));
    assert_settles_with(*state, loop_spawn(*state, go_deep, &deepest), 1);
    assert_true(is_resident(deepest));
}

static void repeated_bursts_make_no_system_call(void **state) {
    burst(*state, BURST);
    burst(*state, BURST);
    calls = 0;
    assert_int_equal(burst(*state, BURST), BURST);
    assert_int_equal(calls, 0);
}

static void stacks_kept_for_bursts_go_back_once_they_lie_unused(void **state) {
    for (int i = 0; i < 100 && mapped < BURST * STRIDE; i++) burst(*state, BURST);
    assert_at_least(mapped, BURST * STRIDE);
    for (int second = 0; second < 2; second++) {
        seconds_skipped++;
        run_ready(*state);
    }
    assert_at_most(mapped, 192 * STRIDE);
}

static void a_refused_mapping_or_guard_is_a_clean_error(void **state) {
    mmap_fails = true;
    assert_int_equal(burst(*state, 9), 0);
    mmap_fails = false;

    kernel = REFUSES_GUARDS;
    for (int allowed = 0; allowed < 10; allowed++) {
        protections_allowed = protections + (allowed > 0);
        assert_int_equal(burst(*state, 20), allowed);
    }
    protections_allowed = -1;
    kernel = AS_IT_IS;
    assert_int_equal(burst(*state, 20), 20);
    free_test_loop(state);
    assert_int_equal(mapped, 0);
}

enum { CROWD = 40000 };

static void skip_unless_fit_for_a_crowd(loop_t *loop) {
    if (!backend_is("epoll") || scaled(CROWD) < CROWD) skip();
    assert_ok(loop_set_stack_size(loop, 16 << 10));
}

static void guards_that_cost_no_mapping_set_no_limit(void **state) {
    skip_unless_fit_for_a_crowd(*state);
    protections = 0;
    burst(*state, 1);
    if (protections > 0 || sizeof(void *) < 8) skip();
    assert_int_equal(burst(*state, CROWD), CROWD);
    assert_int_equal(protections, 0);
}

static void the_limit_on_mappings_leaves_the_rest_unharmed(void **state) {
    skip_unless_fit_for_a_crowd(*state);
    kernel = REFUSES_GUARDS;
    const int count = burst(*state, CROWD);
    const int later = burst(*state, BURST);
    kernel = AS_IT_IS;
    assert_at_least(count, 20000);
    assert_int_equal(later, BURST);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(advice_that_is_ignored_is_not_trusted),
        ASYNC_TEST(a_burst_releases_its_memory),
        ASYNC_TEST(survivors_of_a_burst_do_not_hold_their_neighbours_pages),
        ASYNC_TEST(a_reused_stack_does_not_keep_the_pages_of_a_deep_call_for_good),
        ASYNC_TEST(repeated_bursts_make_no_system_call),
        REAL_TIME_TEST(stacks_kept_for_bursts_go_back_once_they_lie_unused),
        ASYNC_TEST(a_refused_mapping_or_guard_is_a_clean_error),
        ASYNC_TEST(guards_that_cost_no_mapping_set_no_limit),
        ASYNC_TEST(the_limit_on_mappings_leaves_the_rest_unharmed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
