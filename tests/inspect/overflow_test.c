/* The report of a coroutine's stack overflow, and what it does to the handlers of faults. */
#include "support/child.h"
#include "support/futures.h"
#include "support/inspect_output.h"
#include "support/streams.h"

#include <loop/coroutine.h>
#include <loop/terminal.h>

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <termios.h>

#define REPORT "libloop: coroutine \"parser\" overflowed its stack of 64 KB"

static const loop_stall_options quiet = {.threshold = LOOP_FOREVER};

static int64_t recurse(int depth) {
    volatile char frame[200];
    frame[0] = 1;
    return depth > 0 ? recurse(depth - 1) + frame[0] : 0;
}

static int64_t overflow_after_a_wait(loop_t *loop, void *arg) {
    assert_ok(loop_await(loop, loop_sleep(loop, 1)));
    return recurse(1 << 20);
}

static int64_t start_reports_and_overflow(loop_t *loop, void *arg) {
    assert_ok(loop_stall_start(loop, &quiet));
    return recurse(1 << 20);
}

static int64_t touch_a_protected_page(loop_t *loop, void *page) {
    return *(volatile char *)page;
}

static int64_t raise_the_signal(loop_t *loop, void *arg) {
    return raise(SIGSEGV);
}

struct crash {
    loop_coroutine_fn *fn;
    void (*handler)(int signo);
    bool starts_reports_itself, on_another_thread;
    int errors;
    int terminal; /* to put in raw mode, or 0 */
};

static void *run_loop(void *loop) {
    loop_run(loop);
    return NULL;
}

static void crash_in_child(void *arg) {
    const struct crash *crash = arg;
    assert_ok(setrlimit(RLIMIT_CORE, &(struct rlimit){0}));
    assert_ok(dup2(crash->errors, STDERR_FILENO));
    const struct sigaction action = {.sa_handler = crash->handler ? crash->handler : SIG_DFL};
    assert_ok(sigaction(SIGSEGV, &action, NULL));
    assert_ok(sigaction(SIGBUS, &action, NULL));

    /* It is far from any stack, since it is not even where mappings go. */
    static _Alignas(1 << 16) char page[1 << 16];
    assert_ok(mprotect(page, sizeof page, PROT_NONE));

    loop_t *loop = new_test_loop((loop_options){0});
    assert_ok(loop_set_stack_size(loop, 64 << 10));
    if (!crash->starts_reports_itself) assert_ok(loop_stall_start(loop, &quiet));
    if (crash->terminal) {
        assert_ok(loop_terminal_set_mode(loop, loop_stream_adopt(loop, crash->terminal),
                                         LOOP_TERMINAL_RAW));
    }
    assert_settles_with(loop, loop_spawn(loop, return_arg, NULL), 0);
    assert_ok(loop_label(loop, loop_spawn(loop, crash->fn, page).id, "parser"));
    if (crash->on_another_thread) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, run_loop, loop), 0);
        pthread_join(thread, NULL);
    } else {
        run_loop(loop);
    }
}

/* Returns what the child wrote. A `status` of 0 means that the fault must kill it. */
static const char *errors_of(struct crash crash, int status) {
    crash.errors = open_scratch();
    const int actual = run_in_child(crash_in_child, &crash);
    assert_int_equal(actual == -SIGBUS ? -SIGSEGV : actual, status ? status : -SIGSEGV);
    return read_scratch(crash.errors);
}

static void an_overflow_names_the_coroutine_and_then_kills_the_process(void **state) {
    assert_contains(errors_of((struct crash){.fn = overflow_after_a_wait}, 0), REPORT);
}

static void the_coroutine_that_starts_the_reports_is_covered_at_once(void **state) {
    const struct crash crash = {.fn = start_reports_and_overflow, .starts_reports_itself = true};
    assert_contains(errors_of(crash, 0), REPORT);
}

static void a_loop_that_moves_to_another_thread_is_still_covered(void **state) {
    const struct crash crash = {.fn = overflow_after_a_wait, .on_another_thread = true};
    assert_contains(errors_of(crash, 0), REPORT);
}

static void any_other_fault_kills_the_process_without_a_report(void **state) {
    assert_lacks(errors_of((struct crash){.fn = touch_a_protected_page}, 0), "overflowed");
    assert_lacks(errors_of((struct crash){.fn = raise_the_signal}, 0), "overflowed");
}

static void a_terminal_is_restored_after_the_report(void **state) {
    const int terminal = open_terminal(true).writer;
    struct termios settings;
    assert_ok(tcgetattr(terminal, &settings));
    settings.c_lflag |= ISIG;
    assert_ok(tcsetattr(terminal, TCSANOW, &settings));
    assert_contains(errors_of((struct crash){.fn = overflow_after_a_wait, .terminal = terminal}, 0),
                    REPORT);
    assert_ok(tcgetattr(terminal, &settings));
    assert_true(settings.c_lflag & ISIG);
}

static void exit_with_7(int signo) {
    _exit(7);
}

static void the_programs_handler_runs_after_the_report(void **state) {
    struct crash crash = {.fn = overflow_after_a_wait, .handler = exit_with_7};
    assert_contains(errors_of(crash, 7), REPORT);
    crash.fn = touch_a_protected_page;
    assert_lacks(errors_of(crash, 7), "overflowed");
}

static void (*handler_now(void))(int) {
    struct sigaction action;
    assert_ok(sigaction(SIGSEGV, NULL, &action));
    return action.sa_handler;
}

static void the_handler_and_the_signal_stack_are_put_back(void **state) {
    void (*const before)(int) = handler_now();
    stack_t earlier, later;
    assert_ok(sigaltstack(NULL, &earlier));
    loop_t *other = loop_new(NULL);
    assert_ok(loop_stall_start(*state, &quiet));
    assert_ok(loop_stall_start(other, &quiet));
    assert_settles_with(*state, loop_spawn(*state, return_arg, NULL), 0);
    assert_ok(sigaltstack(NULL, &later));
    assert_int_equal(later.ss_flags, earlier.ss_flags);

    assert_ok(loop_stall_stop(*state));
    assert_true(handler_now() != before);
    assert_ok(loop_free(other));
    assert_true(handler_now() == before);
}

static volatile sig_atomic_t plain_signo, detailed_signo;

static void note_plainly(int signo) {
    plain_signo = signo;
}

static void note_in_detail(int signo, siginfo_t *info, void *context) {
    detailed_signo = info->si_signo;
}

static int64_t raise_both(loop_t *loop, void *arg) {
    plain_signo = detailed_signo = 0;
    assert_ok(raise(SIGSEGV));
    assert_ok(raise(SIGBUS));
    return plain_signo == SIGSEGV && detailed_signo == SIGBUS;
}

static void survive_both_signals(void *loop) {
    const struct sigaction detailed = {.sa_sigaction = note_in_detail, .sa_flags = SA_SIGINFO};
    const int errors = open_scratch();
    assert_ok(dup2(errors, STDERR_FILENO));
    assert_ok(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = note_plainly}, NULL));
    assert_ok(sigaction(SIGBUS, &detailed, NULL));
    assert_ok(loop_stall_start(loop, &quiet));
    assert_true(raise_both(loop, NULL));
    assert_settles_with(loop, loop_spawn(loop, raise_both, NULL), true);
    assert_string_equal(read_scratch(errors), "");
}

static void a_handler_of_either_kind_can_deal_with_a_fault_and_return(void **state) {
    assert_passes_in_child(survive_both_signals, *state);
}

static void install_later(void *loop) {
    static char own_stack[256 << 10];
    stack_t stack = {.ss_sp = own_stack, .ss_size = sizeof own_stack};
    assert_ok(sigaltstack(&stack, NULL));
    assert_ok(loop_stall_start(loop, &quiet));
    assert_ok(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = note_plainly}, NULL));
    assert_settles_with(loop, loop_spawn(loop, return_arg, NULL), 0);
    assert_ok(loop_stall_stop(loop));
    assert_true(handler_now() == note_plainly);
    assert_ok(sigaltstack(NULL, &stack));
    assert_ptr_equal(stack.ss_sp, own_stack);
}

static void the_programs_own_signal_stack_and_its_later_handler_stay(void **state) {
    assert_passes_in_child(install_later, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(an_overflow_names_the_coroutine_and_then_kills_the_process),
        LOOPLESS_TEST(the_coroutine_that_starts_the_reports_is_covered_at_once),
        LOOPLESS_TEST(a_loop_that_moves_to_another_thread_is_still_covered),
        LOOPLESS_TEST(any_other_fault_kills_the_process_without_a_report),
        LOOPLESS_TEST(a_terminal_is_restored_after_the_report),
        LOOPLESS_TEST(the_programs_handler_runs_after_the_report),
        VIRTUAL_TIME_TEST(the_handler_and_the_signal_stack_are_put_back),
        VIRTUAL_TIME_TEST(a_handler_of_either_kind_can_deal_with_a_fault_and_return),
        VIRTUAL_TIME_TEST(the_programs_own_signal_stack_and_its_later_handler_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
