/* A child's life: waiting, ending, detaching, threads and fork. */
#include "support/process_rules.h"

#include <pthread.h>
#include <sys/utsname.h>

static void there_is_one_wait_and_a_share_can_give_up_harmlessly(void **state) {
    const struct shell shell = start_reader(*state);
    const loop_future wait = loop_process_wait(*state, shell.process);
    assert_int_equal(loop_process_wait(*state, shell.process).id, -EBUSY);
    assert_int_equal(loop_process_detach(*state, shell.process), -EBUSY);
    assert_int_equal(result_of(*state, loop_timeout(*state, loop_share(*state, wait), 0)),
                     -ETIMEDOUT);
    assert_ok(loop_close(*state, shell.input));
    assert_settles_with(*state, wait, 7);
}

static void a_child_or_its_wait_need_not_keep_the_loop_alive(void **state) {
    const loop_id process = start_reader(*state).process;
    assert_int_equal(loop_run_once(*state, 0), 1);
    assert_ok(loop_keep_alive(*state, process, false));
    run_to_end(*state);
    const loop_future wait = loop_process_wait(*state, process);
    assert_int_equal(loop_run_once(*state, 0), 1);
    assert_ok(loop_keep_alive(*state, wait.id, false));
    run_to_end(*state);
}

static void the_default_grace_is_five_seconds_on_the_loops_clock(void **state) {
    const loop_id process = start_shell(*state, DEAF_SLEEP, LOOP_PROCESS_SAME_GROUP, 0).process;
    const loop_future wait = interrupted(*state, loop_process_wait(*state, process));
    const loop_ns start = loop_clock(*state);
    assert_int_equal(result_of(*state, loop_sleep(*state, 4999 * LOOP_MS)), 0);
    assert_ok(loop_process_signal(*state, process, 0));
    assert_at_least(outcome_of(*state, wait).time, start + 5 * LOOP_SEC);
}

static void a_detached_child_lets_the_loop_end_and_is_still_reaped(void **state) {
    const struct shell shell = start_reader(*state);
    assert_ok(loop_process_detach(*state, shell.process));
    assert_int_equal(loop_process_pid(*state, shell.process), -LOOP_EBADID);
    run_to_end(*state);
    assert_ok(loop_close(*state, shell.input));
    while (kill(shell.pid, 0) == 0) assert_ok(loop_run_once(*state, 0));
}

static void outlive_the_loop(void *arg) {
    loop_t *loop = new_test_loop((loop_options){0});
    const struct shell shell = start_shell(loop, "echo; exec cat", LOOP_PROCESS_SAME_GROUP, 0);
    const int input = (int)assert_ok(loop_stream_disown(loop, shell.input));
    const int output = (int)assert_ok(loop_stream_disown(loop, shell.output));
    assert_ok(loop_process_detach(loop, shell.process));
    assert_ok(loop_free(loop));
    put_byte(input);
    await_readable(output);
    take_byte(output);
    assert_ok(close(input));
    while (kill(shell.pid, 0) == 0) stall(LOOP_MS);
}

static void a_detached_child_outlives_the_loop_and_leaves_no_zombie(void **state) {
    assert_passes_in_child(outlive_the_loop, NULL);
}

static bool pidfds_keep_the_status(void) {
#ifdef LOOP_HAVE_EPOLL
    struct utsname system;
    assert_ok(uname(&system));
    char *rest = NULL;
    const long major = strtol(system.release, &rest, 10), minor = strtol(rest + 1, NULL, 10);
    return !may_be_emulated() && (major > 6 || (major == 6 && minor >= 15));
#else
    return false;
#endif
}

static void recover_statuses(void *loop) {
    assert_true(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    for (int i = 0; i < 20; i++) {
        const struct shell shell = start_reader(loop);
        assert_ok(i % 2 ? kill(shell.pid, SIGKILL) : loop_close(loop, shell.input));
        assert_int_equal(status_of(loop, shell.process),
                         i % 2 ? LOOP_PROCESS_SIGNALED + SIGKILL : 7);
    }
}

static void a_recent_linux_returns_the_status_though_sigchld_is_ignored(void **state) {
    if (!pidfds_keep_the_status()) skip();
    assert_passes_in_child(recover_statuses, *state);
}

static void start_too_late(loop_t *loop, int64_t result, void *error) {
    *(loop_id *)error = loop_process_start(loop, ARGV("true"), NULL, NULL);
}

static void nothing_starts_once_the_loop_is_being_freed(void **state) {
    loop_id error = 0;
    assert_ok(loop_then(*state, pending(*state), start_too_late, &error));
    free_test_loop(state);
    assert_int_equal(error, -ECANCELED);
}

static int64_t run_several(loop_t *loop, void *script) {
    int64_t sum = 0;
    for (int i = 0; i < 4; i++)
        sum += loop_await(loop, loop_process_run(loop, SHELL(script), NULL, NULL));
    return sum;
}

static void *run_loop_of_own(void *script) {
    const loop_options options = {.backend = getenv("LOOP_TEST_BACKEND")};
    return as_arg((int)loop_main(&options, run_several, script));
}

static void loops_on_two_threads_each_get_their_own_children(void **state) {
    pthread_t thread;
    void *sum = NULL;
    assert_int_equal(pthread_create(&thread, NULL, run_loop_of_own, "exit 1"), 0);
    assert_ptr_equal(run_loop_of_own("exit 10"), as_arg(40));
    assert_int_equal(pthread_join(thread, &sum), 0);
    assert_ptr_equal(sum, as_arg(4));
}

/* ---- Fork ---- */

struct family {
    loop_t *loop;
    struct shell idle, waited;
    loop_future wait, run;
    struct outcome of_wait, of_run;
    int first_call;
};

/* Whichever call comes first must notice the fork. */
static void lose_the_children(void *arg) {
    struct family *family = arg;
    loop_t *loop = family->loop;
    switch (family->first_call) {
    case 0:
        assert_ok(loop_interrupt(loop, family->wait));
        break;
    case 1:
        assert_ok(loop_interrupt(loop, family->run));
        break;
    case 2:
        assert_int_equal(loop_cancel(loop, family->waited.process), -LOOP_EBADID);
        break;
    case 3:
        assert_int_equal(loop_process_signal(loop, family->idle.process, SIGKILL), -ESRCH);
        break;
    default:
        run_to_end(loop);
    }
    assert_int_equal(status_of(loop, family->idle.process), -ECANCELED);
    assert_string_equal(output_of(loop, ARGV("echo", "own"), NULL), "own\n");
    assert_ok(loop_free(loop));
    assert_outcome(family->of_wait, -ECANCELED);
    assert_outcome(family->of_run, -ECANCELED);
}

static void a_forked_process_leaves_the_children_and_their_output_to_its_parent(void **state) {
    loop_t *loop = *state;
    struct family family = {.loop = loop, .idle = start_reader(loop), .waited = start_reader(loop)};
    char text[8];
    loop_process_io io = {.output = {.data = text, .capacity = sizeof text}};
    family.wait = observe(loop, loop_process_wait(loop, family.waited.process), &family.of_wait);
    family.run =
        observe(loop, loop_process_run(loop, ARGV("echo", "a"), NULL, &io), &family.of_run);
    for (; family.first_call < 5; family.first_call++)
        assert_passes_in_child(lose_the_children, &family);

    assert_ok(loop_close(loop, family.idle.input) | loop_close(loop, family.waited.input));
    assert_settles_with(loop, loop_process_wait(loop, family.idle.process), 7);
    assert_outcome(family.of_wait, 7);
    assert_outcome(family.of_run, 0);
    assert_string_equal(text, "a\n");
}

static void an_exit_that_was_due_at_a_fork_is_the_parents(void **state) {
    const struct shell shell = start_reader(*state);
    assert_ok(loop_close(*state, shell.input));
    await_zombie(shell.pid);
    pid_t forked = -1;
    assert_ok(loop_task(*state, fork_here, &forked));
    const int64_t status = status_of(*state, shell.process);
    assert_int_equal(status, forked ? 7 : -ECANCELED);
    if (forked == 0) exit_child();
    assert_int_equal(wait_for_child(forked), 0);
}

static void a_status_is_kept_for_a_late_wait_and_is_the_error_of_a_refused_one(void **state) {
    loop_t *loop = *state;
    const loop_id waited = assert_ok(loop_process_start(loop, SHELL("exit 3"), NULL, NULL));
    const loop_id detached = assert_ok(loop_process_start(loop, SHELL("exit 4"), NULL, NULL));
    run_to_end(loop);
    int status = 0;
    assert_settles_with(loop, loop_process_wait_status(loop, waited, &status), 3);
    assert_int_equal(status, 3);
    assert_ok(loop_process_detach(loop, detached));
    assert_settles_with(loop, loop_process_wait_status(loop, detached, &status), -LOOP_EBADID);
    assert_int_equal(status, -LOOP_EBADID);
    assert_settles_with(loop, loop_process_wait_status(loop, waited, NULL), -LOOP_EBADID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROCESS_RULES,
        PROCESS_TEST(there_is_one_wait_and_a_share_can_give_up_harmlessly),
        PROCESS_TEST(a_child_or_its_wait_need_not_keep_the_loop_alive),
        VIRTUAL_TIME_TEST(the_default_grace_is_five_seconds_on_the_loops_clock),
        PROCESS_TEST(a_detached_child_lets_the_loop_end_and_is_still_reaped),
        PROCESS_TEST(a_detached_child_outlives_the_loop_and_leaves_no_zombie),
        PROCESS_TEST(a_recent_linux_returns_the_status_though_sigchld_is_ignored),
        PROCESS_TEST(nothing_starts_once_the_loop_is_being_freed),
        PROCESS_TEST(loops_on_two_threads_each_get_their_own_children),
        PROCESS_TEST(a_forked_process_leaves_the_children_and_their_output_to_its_parent),
        PROCESS_TEST(an_exit_that_was_due_at_a_fork_is_the_parents),
        PROCESS_TEST(a_status_is_kept_for_a_late_wait_and_is_the_error_of_a_refused_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
