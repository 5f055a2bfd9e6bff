/* Coroutines' stacks: their size, their guards, their reuse, and what survives a switch. */
#include "support/futures.h"

#include "coroutine/stack_checkers.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KB = 1024, GUARD = 64 * KB };

/* ---- Size ---- */

/* Uses that many kilobytes of stack, and yields at the deepest point. */
static int64_t descend(loop_t *loop, void *kilobytes) {
    const uintptr_t start = (uintptr_t)__builtin_frame_address(0);
    volatile char frame[(size_t)(intptr_t)kilobytes * KB];
    for (size_t i = 0; i < sizeof frame; i += KB) frame[i] = (char)(i / KB);
    assert_ok(loop_await(loop, loop_yield(loop)));
    for (size_t i = 0; i < sizeof frame; i += KB) assert_int_equal(frame[i], (char)(i / KB));
    return (int64_t)(start - (uintptr_t)frame) / KB >= (intptr_t)kilobytes;
}

static void the_default_stack_holds_nearly_256_kb(void **state) {
    assert_settles_with(*state, loop_spawn(*state, descend, as_arg(232)), 1);
}

static void a_size_applies_to_later_coroutines_alone(void **state) {
    loop_t *loop = *state;
    loop_future futures[4];
    int64_t results[4];
    assert_settles_with(loop, loop_spawn(loop, descend, as_arg(1)), 1); /* leaves a spare stack */
    assert_ok(loop_set_stack_size(loop, 1024 * KB + 1));
    futures[0] = loop_spawn(loop, descend, as_arg(1000));
    assert_ok(loop_set_stack_size(loop, 16 * KB));
    futures[1] = loop_spawn(loop, descend, as_arg(1));
    assert_ok(loop_set_stack_size(loop, 0));
    futures[2] = loop_spawn(loop, descend, as_arg(232));
    futures[3] = loop_spawn(loop, return_arg, as_arg(1));
    assert_settles_with(loop, loop_all(loop, futures, 4, results), 0);
    for (int i = 0; i < 4; i++) assert_int_equal(results[i], 1);

    /* The small stack is not handed out again. */
    for (int i = 0; i < 4; i++) futures[i] = loop_spawn(loop, descend, as_arg(232));
    assert_settles_with(loop, loop_all(loop, futures, 4, NULL), 0);
}

static int64_t change_size_then_descend(loop_t *loop, void *kilobytes) {
    assert_ok(loop_set_stack_size(loop, 16 * KB));
    return descend(loop, kilobytes);
}

static void a_coroutine_keeps_its_stack_when_the_size_changes(void **state) {
    assert_settles_with(*state, loop_spawn(*state, change_size_then_descend, as_arg(200)), 1);
}

static void sizes_out_of_range_are_refused(void **state) {
    assert_int_equal(loop_set_stack_size(NULL, 0), -EINVAL);
    assert_int_equal(loop_set_stack_size(*state, 16 * KB - 1), -EINVAL);
    assert_int_equal(loop_set_stack_size(*state, ((size_t)1 << 30) + 1), -EINVAL);
    assert_int_equal(loop_set_stack_size(*state, SIZE_MAX), -EINVAL);
    assert_settles_with(*state, loop_spawn(*state, descend, as_arg(232)), 1);
    assert_ok(loop_set_stack_size(*state, (size_t)1 << 30));
}

/* ---- Guards ---- */

enum { SMALL_STACK = 64 * KB };

static uintptr_t first_frame;

/* The first frame lies within a few kilobytes of the stack's top. */
static void exit_if_in_guard(int signo, siginfo_t *info, void *context) {
    const uintptr_t depth = first_frame - (uintptr_t)info->si_addr;
    _exit(depth > SMALL_STACK - 16 * KB && depth <= SMALL_STACK + GUARD ? 0 : 3);
}

static int recurse(size_t frame_size, int depth) {
    volatile char frame[frame_size];
    frame[0] = 1;
    return depth > 0 ? recurse(frame_size, depth - 1) + frame[0] : 0;
}

static int64_t overflow(loop_t *loop, void *frame_size) {
    first_frame = (uintptr_t)__builtin_frame_address(0);
    return recurse((size_t)(intptr_t)frame_size, 1 << 20);
}

/* Without a guard it would run on through the stacks of the coroutines before it. */
static void overflow_among_others(void *frame_size) {
    static char handler_stack[256 * KB];
    assert_ok(
        sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL));
    const struct sigaction action = {.sa_sigaction = exit_if_in_guard,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK};
    assert_ok(sigaction(SIGSEGV, &action, NULL));
    assert_ok(sigaction(SIGBUS, &action, NULL));

    loop_t *loop = new_test_loop((loop_options){0});
    assert_ok(loop_set_stack_size(loop, SMALL_STACK));
    for (int i = 0; i < 6; i++)
        assert_ok(loop_detach(loop, loop_spawn(loop, sleep_seconds, as_arg(9))));
    assert_ok(loop_detach(loop, loop_spawn(loop, overflow, frame_size)));
    run_ready(loop);
    fail();
}

static void endless_recursion_faults_on_the_guard(void **state) {
    assert_passes_in_child(overflow_among_others, as_arg(100));
}

static void a_large_frame_does_not_step_over_the_guard(void **state) {
    assert_passes_in_child(overflow_among_others, as_arg(60 * KB));
}

/* ---- Reuse ---- */

static int64_t save_frame(loop_t *loop, void *frame) {
    *(void **)frame = __builtin_frame_address(0);
    return 0;
}

static void a_finished_coroutines_stack_is_used_again(void **state) {
    void *first = NULL, *second = NULL;
    assert_settles_with(*state, loop_spawn(*state, save_frame, &first), 0);
    const size_t allocations = allocation_count();
    assert_settles_with(*state, loop_spawn(*state, save_frame, &second), 0);
    assert_ptr_equal(first, second);
    assert_int_equal(allocation_count(), allocations);
}

static int64_t mark_stack_and_ignore_interrupts(loop_t *loop, void *mark) {
    char text[] = "mine";
    char *volatile address = text; /* the compiler cannot know that this never returns */
    *(char **)mark = address;
    while (text[0]) sleep_seconds(loop, as_arg(1));
    return 0;
}

static void read_mark(loop_t *loop, int64_t result, void *mark) {
    assert_int_equal(result, -ECANCELED);
    assert_string_equal(*(char **)mark, "mine");
    note("read");
}

static void the_stack_of_an_abandoned_coroutine_lasts_until_the_loop_is_freed(void **state) {
    char *mark = NULL;
    const loop_future deaf = loop_spawn(*state, mark_stack_and_ignore_interrupts, &mark);
    assert_ok(loop_then(*state, deaf, read_mark, &mark));
    free_test_loop(state);
    assert_reports(1, -LOOP_EDROPPED);
    assert_order("read");
}

static int64_t spawn_many(loop_t *loop, void *arg) {
    int64_t result = loop_set_stack_size(loop, 32 * KB);
    for (int i = 0; i < 10 && result >= 0; i++) {
        const loop_future future = loop_spawn(loop, descend, as_arg(2));
        result = future.id < 0 ? future.id : loop_detach(loop, future);
    }
    run_to_end(loop);
    return result;
}

static void any_allocation_may_fail(void **state) {
    sweep_allocation_failures((loop_options){0}, spawn_many, NULL);
}

#if defined(__SANITIZE_ADDRESS__) || LOOP__HAS_FEATURE(address_sanitizer)
static int64_t write_at(loop_t *loop, void *index) {
    volatile char buffer[32];
    volatile char *unchecked_by_the_compiler = buffer;
    assert_ok(loop_await(loop, loop_yield(loop)));
    unchecked_by_the_compiler[(intptr_t)index] = 1;
    return 0;
}

static void write_in_and_out_of_bounds(void *report) {
    assert_ok(dup2(*(int *)report, STDERR_FILENO));
    loop_t *loop = new_test_loop((loop_options){0});
    for (int i = 0; i <= 32; i++) {
        if (i == 32) assert_ok(dprintf(STDERR_FILENO, "quiet so far"));
        assert_settles_with(loop, loop_spawn(loop, write_at, as_arg(i)), 0);
    }
}

static void address_sanitizer_reports_only_a_real_overflow(void **state) {
    struct pair report = open_pipe();
    assert_int_not_equal(run_in_child(write_in_and_out_of_bounds, &report.writer), 0);
    char text[4 * KB] = "";
    assert_ok(read(report.reader, text, sizeof text - 1));
    assert_ptr_equal(strstr(text, "quiet so far"), text);
    assert_non_null(strstr(text, "-buffer-overflow"));
}
#define SANITIZER_TESTS LOOPLESS_TEST(address_sanitizer_reports_only_a_real_overflow),
#else
#define SANITIZER_TESTS
#endif

/* ---- The switch ---- */

/* The tests are not optimised, and only optimised code keeps values in registers. */
#ifdef __clang__
#define IN_REGISTERS
#else
#define IN_REGISTERS __attribute__((optimize("O2")))
#endif

IN_REGISTERS static int64_t churn(loop_t *loop, void *seed) {
    uint32_t a = (uint32_t)(intptr_t)seed, b = a * 3, c = a * 5, d = a * 7, e = a * 11, f = a * 13;
    double w = a, x = b, y = c, z = d;
    for (int i = 0; i < 8; i++) {
        if (loop) loop_await(loop, loop_yield(loop));
        a += f, b ^= a, c += b, d ^= c, e += d, f ^= e;
        w += z, x += w, y += x, z += y;
    }
    return (int64_t)(a + b + c + d + e + f) + (int64_t)(w + x + y + z);
}

static void local_variables_survive_switches(void **state) {
    loop_future futures[3];
    int64_t results[3];
    for (int i = 0; i < 3; i++) futures[i] = loop_spawn(*state, churn, as_arg(i + 1));
    assert_settles_with(*state, loop_all(*state, futures, 3, results), 0);
    for (int i = 0; i < 3; i++) assert_int_equal(results[i], churn(NULL, as_arg(i + 1)));
}

static int64_t misalignment(loop_t *loop, void *arg) {
    max_align_t local;
    const volatile uintptr_t address = (uintptr_t)&local;
    return (int64_t)(address % _Alignof(max_align_t));
}

static void a_stack_is_aligned_for_any_type(void **state) {
    assert_settles_with(*state, loop_spawn(*state, misalignment, NULL), 0);
}

static bool block_signal(int how) {
    sigset_t set, before;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    assert_int_equal(pthread_sigmask(how, &set, &before), 0);
    return sigismember(&before, SIGUSR1);
}

static int64_t unblock_signal(loop_t *loop, void *arg) {
    return block_signal(SIG_UNBLOCK);
}

static void the_signal_mask_belongs_to_the_thread(void **state) {
    const loop_future future = loop_spawn(*state, unblock_signal, NULL);
    block_signal(SIG_BLOCK);
    assert_settles_with(*state, future, true);
    assert_false(block_signal(SIG_UNBLOCK));
}

static void *run_elsewhere(void *loop) {
    return as_arg(loop_run(loop));
}

static void a_sleeping_coroutine_moves_with_its_loop_to_another_thread(void **state) {
    struct outcome outcome;
    observe(*state, loop_spawn(*state, sleep_seconds, as_arg(1)), &outcome);
    run_ready(*state);
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, run_elsewhere, *state), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_null(result);
    assert_outcome(outcome, 0);
}

static void a_sleeping_coroutine_goes_on_in_a_forked_child_too(void **state) {
    need_coroutines_after_fork();
    struct outcome outcome;
    observe(*state, loop_spawn(*state, sleep_seconds, as_arg(1)), &outcome);
    run_ready(*state);
    const pid_t child = fork_child();
    run_to_end(*state);
    assert_outcome(outcome, 0);
    if (child == 0) exit_child();
    assert_int_equal(wait_for_child(child), 0);
}

/* Returns how many blocks, which include one for each mapping of stacks, are held afterwards. */
static size_t blocks_after_a_burst(loop_t *loop, size_t stack_size) {
    assert_ok(loop_set_stack_size(loop, stack_size));
    for (int i = 0; i < 200; i++)
        assert_ok(loop_detach(loop, loop_spawn(loop, sleep_seconds, as_arg(1))));
    run_to_end(loop);
    return live_blocks();
}

static void a_burst_of_one_size_does_not_make_the_loop_keep_stacks_of_another(void **state) {
    const size_t after_first = blocks_after_a_burst(*state, 128 * KB);
    assert_at_most(blocks_after_a_burst(*state, 64 * KB), after_first);
}

static int64_t keep_rounding_mode(loop_t *loop, void *mode) {
    assert_int_equal(fegetround(), FE_TONEAREST);
    assert_int_equal(fesetround((int)(intptr_t)mode), 0);
    volatile double one = 1, three = 3;
    const volatile double third = one / three;
    for (int i = 0; i < 3; i++) {
        assert_ok(loop_await(loop, loop_yield(loop)));
        assert_int_equal(fegetround(), (intptr_t)mode);
        const volatile double again = one / three;
        assert_true(again == third);
    }
    return 0;
}

static void each_coroutine_keeps_its_own_rounding_mode(void **state) {
    const loop_future both[] = {loop_spawn(*state, keep_rounding_mode, as_arg(FE_UPWARD)),
                                loop_spawn(*state, keep_rounding_mode, as_arg(FE_DOWNWARD))};
    assert_settles_with(*state, loop_all(*state, both, 2, NULL), 0);
    assert_int_equal(fegetround(), FE_TONEAREST);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(the_default_stack_holds_nearly_256_kb),
        ASYNC_TEST(a_size_applies_to_later_coroutines_alone),
        ASYNC_TEST(a_coroutine_keeps_its_stack_when_the_size_changes),
        ASYNC_TEST(sizes_out_of_range_are_refused),
        LOOPLESS_TEST(endless_recursion_faults_on_the_guard),
        LOOPLESS_TEST(a_large_frame_does_not_step_over_the_guard),
        ASYNC_TEST(a_finished_coroutines_stack_is_used_again),
        ASYNC_TEST(each_coroutine_keeps_its_own_rounding_mode),
        ASYNC_TEST(the_stack_of_an_abandoned_coroutine_lasts_until_the_loop_is_freed),
        LOOPLESS_TEST(any_allocation_may_fail),
        ASYNC_TEST(local_variables_survive_switches),
        ASYNC_TEST(a_stack_is_aligned_for_any_type),
        ASYNC_TEST(the_signal_mask_belongs_to_the_thread),
        ASYNC_TEST(a_sleeping_coroutine_moves_with_its_loop_to_another_thread),
        ASYNC_TEST(a_sleeping_coroutine_goes_on_in_a_forked_child_too),
        ASYNC_TEST(a_burst_of_one_size_does_not_make_the_loop_keep_stacks_of_another),
        SANITIZER_TESTS};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
