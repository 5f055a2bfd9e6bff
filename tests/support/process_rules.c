/* Tests of child processes that run with each way of waiting for a child. */
#include "process_rules.h"

#include <stdio.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

void a_status_tells_a_code_from_a_signal(void **state) {
    const struct {
        const char *script;
        int status;
    } cases[] = {{"exit 0", 0},
                 {"exit 137", 137},
                 {"exit 255", 255},
                 {"kill -9 $$", LOOP_PROCESS_SIGNALED + 9}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const loop_id process = loop_process_start(*state, SHELL(cases[i].script), NULL, NULL);
        assert_int_equal(status_of(*state, process), cases[i].status);
        assert_int_equal(loop_process_wait(*state, process).id, -LOOP_EBADID);
    }
}

void a_child_keeps_the_loop_alive_and_is_reaped_with_nobody_waiting(void **state) {
    const loop_id process = loop_process_start(*state, SHELL("exit 3"), NULL, NULL);
    run_to_end(*state);
    assert_childless();
    assert_int_equal(loop_process_pid(*state, process), -ESRCH);
    assert_int_equal(loop_process_signal(*state, process, SIGKILL), -ESRCH);
    assert_int_equal(status_of(*state, process), 3);
    assert_int_equal(loop_cancel(*state, process), -LOOP_EBADID);
}

void each_of_many_quick_exits_is_reported_once(void **state) {
    struct outcome outcomes[60];
    const int count = scaled(COUNT_OF(outcomes));
    for (int i = 0; i < count; i++) {
        const loop_id process =
            loop_process_start(*state, ARGV(i % 2 ? "false" : "true"), NULL, NULL);
        observe(*state, loop_process_wait(*state, process), &outcomes[i]);
    }
    run_to_end(*state);
    for (int i = 0; i < count; i++) assert_outcome(outcomes[i], i % 2);
}

void a_stop_is_no_exit_and_does_not_hold_up_the_end(void **state) {
    const struct shell shell =
        start_shell(*state, "trap 'echo bye; exit' TERM; echo; kill -STOP $$",
                    LOOP_PROCESS_SAME_GROUP, LOOP_FOREVER);
    siginfo_t info;
    assert_ok(waitid(P_PID, (id_t)shell.pid, &info, WSTOPPED | WNOWAIT));
    run_ready(*state);
    assert_int_equal(interrupted_status_of(*state, shell.process), -ECANCELED);
    assert_next_line(*state, shell.output, "bye\n");
}

void an_exit_and_the_end_of_output_are_separate(void **state) {
    const struct shell shell =
        start_shell(*state, "exec 3<&0; cat <&3 & echo; wait", LOOP_PROCESS_NEW_GROUP, 0);
    assert_ok(loop_process_signal(*state, shell.process, SIGKILL));
    assert_int_equal(status_of(*state, shell.process), LOOP_PROCESS_SIGNALED + SIGKILL);
    assert_ok(loop_write(*state, shell.input, "still here\n", 11));
    assert_next_line(*state, shell.output, "still here\n");
}

void a_signal_can_go_to_the_whole_group(void **state) {
    const struct shell shell =
        start_shell(*state, LONG_SLEEP " & echo; wait", LOOP_PROCESS_NEW_GROUP, 0);
    assert_int_equal(loop_process_signal(*state, shell.process, -1), -EINVAL);
    assert_ok(loop_process_signal_group(*state, shell.process, SIGKILL));
    assert_int_equal(status_of(*state, shell.process), LOOP_PROCESS_SIGNALED + SIGKILL);
    assert_next_line(*state, shell.output, "");
    assert_int_equal(loop_process_signal_group(*state, start_reader(*state).process, 0), -EINVAL);
}

void a_timeout_ends_the_child_and_settles_once_it_is_reaped(void **state) {
    const loop_id process = loop_process_start(*state, ARGV("sleep", "200"), NULL, NULL);
    assert_settles_with(*state, loop_timeout(*state, loop_process_wait(*state, process), 0),
                        -ETIMEDOUT);
    assert_childless();
}

void a_child_that_ignores_sigterm_is_killed_after_its_grace(void **state) {
    const loop_ns graces[] = {20 * LOOP_MS, -1};
    for (size_t i = 0; i < COUNT_OF(graces); i++) {
        const struct shell shell =
            start_shell(*state, DEAF_SLEEP, LOOP_PROCESS_SAME_GROUP, graces[i]);
        const loop_ns start = monotonic_time();
        assert_int_equal(interrupted_status_of(*state, shell.process), -ECANCELED);
        assert_at_least(monotonic_time() - start, graces[i]);
        assert_childless();
    }
}

void a_member_that_outlives_its_leader_gets_the_grace_and_is_then_killed(void **state) {
    const loop_ns grace = 20 * LOOP_MS;
    const struct shell shell =
        start_shell(*state, "(" DEAF_SLEEP ") & wait", LOOP_PROCESS_NEW_GROUP, grace);
    const loop_ns start = monotonic_time();
    assert_int_equal(interrupted_status_of(*state, shell.process), -ECANCELED);
    run_to_end(*state);
    assert_at_least(monotonic_time() - start, grace);
    assert_next_line(*state, shell.output, "");
}

/* The loop is not freed, since that would wait for the member for ever. */
static void leave_a_member(void *loop) {
    const struct shell shell =
        start_shell(loop, "exec 3<&0; (trap '' TERM; echo; exec cat <&3) & wait",
                    LOOP_PROCESS_NEW_GROUP, LOOP_FOREVER);
    assert_int_equal(interrupted_status_of(loop, shell.process), -ECANCELED);
    assert_ok(loop_write(loop, shell.input, "tidying up\n", 11));
    assert_next_line(loop, shell.output, "tidying up\n");
}

void a_wait_settles_while_the_rest_of_the_group_has_its_grace(void **state) {
    assert_passes_in_child(leave_a_member, *state);
}

void a_group_that_is_empty_needs_no_grace(void **state) {
    const struct shell shell =
        start_shell(*state, "echo; read line", LOOP_PROCESS_NEW_GROUP, LOOP_FOREVER);
    assert_int_equal(interrupted_status_of(*state, shell.process), -ECANCELED);
}

void a_child_that_has_exited_keeps_its_status_when_interrupted(void **state) {
    const struct shell shell = start_reader(*state);
    assert_ok(loop_close(*state, shell.input));
    await_zombie(shell.pid);
    assert_int_equal(interrupted_status_of(*state, shell.process), 7);
}

void cancel_ends_the_id_at_once_and_the_child_after(void **state) {
    const struct shell shell = start_shell(*state, DEAF_SLEEP, LOOP_PROCESS_SAME_GROUP, LOOP_MS);
    assert_ok(loop_cancel(*state, shell.process));
    assert_int_equal(loop_process_pid(*state, shell.process), -LOOP_EBADID);
    run_to_end(*state);
    assert_childless();

    const loop_id waited = start_reader(*state).process;
    const loop_future wait = loop_process_wait(*state, waited);
    assert_ok(loop_cancel(*state, waited));
    assert_settles_with(*state, interrupted(*state, wait), -ECANCELED);
    assert_childless();
}

void freeing_the_loop_ends_and_reaps_every_child(void **state) {
    struct outcome waited, run;
    const loop_id process =
        start_shell(*state, DEAF_SLEEP, LOOP_PROCESS_NEW_GROUP, LOOP_MS).process;
    observe(*state, loop_process_wait(*state, process), &waited);
    observe(*state, loop_process_run(*state, ARGV("sleep", "200"), NULL, NULL), &run);
    assert_ok(loop_keep_alive(*state, start_reader(*state).process, false));
    loop_process_start(*state, ARGV("true"), NULL, NULL);
    free_test_loop(state);
    assert_outcome(waited, -ECANCELED);
    assert_outcome(run, -ECANCELED);
    assert_childless();
}

void the_hosts_own_children_are_left_alone(void **state) {
    const pid_t own = fork_child();
    if (own == 0) _exit(5);
    await_zombie(own);
    assert_int_equal(status_of(*state, loop_process_start(*state, ARGV("true"), NULL, NULL)), 0);
    free_test_loop(state);
    assert_int_equal(wait_for_child(own), 5);
}

static void assert_true_status_or_echild(loop_t *loop, loop_id process) {
    const int64_t status = status_of(loop, process);
    if (status != -ECHILD) assert_int_equal(status, 7);
}

void a_child_that_the_host_reaps_is_not_signalled_or_waited_for_in_vain(void **state) {
    const struct shell shell = start_reader(*state);
    assert_ok(loop_close(*state, shell.input));
    assert_int_equal(wait_for_child(shell.pid), 7);
    assert_int_equal(loop_process_signal(*state, shell.process, 0), -ESRCH);
    assert_true_status_or_echild(*state, shell.process);
}

static void wait_with_sigchld_ignored(void *arg) {
    assert_true(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    loop_t *loop = new_test_loop((loop_options){0});
    for (int i = 0; i < scaled(20); i++)
        assert_true_status_or_echild(loop, loop_process_start(loop, SHELL("exit 7"), NULL, NULL));
    assert_int_equal(interrupted_status_of(loop, start_reader(loop).process), -ECANCELED);
    assert_true(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
    loop_free(loop);
}

void a_wait_ends_though_sigchld_is_ignored(void **state) {
    assert_passes_in_child(wait_with_sigchld_ignored, NULL);
}

void a_timeout_ends_what_a_command_left_holding_its_output(void **state) {
    /* The sleep keeps this open until it dies. */
    const struct pair held = open_pipe();
    char text[16] = "";
    loop_process_io io = {.output = {.data = text, .capacity = sizeof text}};
    const loop_process_options options = {.errors = {LOOP_STDIO_FD, held.writer},
                                          .grouping = LOOP_PROCESS_NEW_GROUP,
                                          .grace = LOOP_MS};
    const loop_future run = loop_process_run(*state, SHELL(LONG_SLEEP " & echo $$"), &options, &io);
    close_now(held.writer);
    while (io.output.size == 0) assert_ok(loop_run_once(*state, LOOP_FOREVER));
    await_zombie((pid_t)strtol(text, NULL, 10));
    run_ready(*state);
    assert_settles_with(*state, loop_timeout(*state, run, 0), -ETIMEDOUT);
    await_readable(held.reader);
}

void the_end_signal_can_be_chosen_and_the_status_survives_an_interrupt(void **state) {
    const char *script = "trap 'exit 7' USR1; echo; while :; do sleep 0.01; done";
    loop_id pipes[3];
    loop_process_options options = {.output.kind = LOOP_STDIO_PIPE, .end_signal = SIGUSR1};
    const loop_id process = loop_process_start(*state, SHELL(script), &options, pipes);
    assert_next_line(*state, pipes[1], "\n");
    int status = 0;
    const loop_future wait = loop_process_wait_status(*state, process, &status);
    assert_settles_with(*state, loop_timeout(*state, wait, 0), -ETIMEDOUT);
    assert_int_equal(status, 7);
    assert_int_equal(loop_process_wait_status(*state, process, &status).id, -LOOP_EBADID);
    assert_int_equal(status, -LOOP_EBADID);

    char text[8];
    loop_process_io io = {.output = {.data = text, .capacity = sizeof text}};
    const loop_future run = loop_process_run(*state, SHELL(script), &options, &io);
    while (io.output.size == 0) assert_ok(loop_run_once(*state, LOOP_FOREVER));
    assert_settles_with(*state, interrupted(*state, run), -ECANCELED);
    assert_int_equal(io.status, 7);
    assert_int_equal(loop_process_run(*state, ARGV("/missing"), NULL, &io).id, -ENOENT);
    assert_int_equal(io.status, -ENOENT);
}

/* The worker survives SIGTERM, and reports it. */
static struct shell crash_with_a_worker(loop_t *loop, loop_ns grace) {
    const char *script = "trap 'exit 3' USR1; (trap 'echo asked' TERM; kill -USR1 $$;"
                         "while :; do sleep 0.01; done) & wait";
    loop_id pipes[3];
    const loop_process_options options = {.output.kind = LOOP_STDIO_PIPE,
                                          .errors.kind = LOOP_STDIO_NULL,
                                          .end_group = true,
                                          .grace = grace};
    const loop_id process = assert_ok(loop_process_start(loop, SHELL(script), &options, pipes));
    return (struct shell){.process = process, .output = pipes[1]};
}

void a_group_can_end_with_its_leader_and_the_wait_settles_after_that(void **state) {
    const loop_ns grace = 20 * LOOP_MS, start = monotonic_time();
    const struct shell shell = crash_with_a_worker(*state, grace);
    int status = 0;
    assert_settles_with(*state, loop_process_wait_status(*state, shell.process, &status), 3);
    assert_int_equal(status, 3);
    assert_at_least(monotonic_time() - start, grace);
    char line[16];
    while (assert_ok(result_of(*state, loop_read_line(*state, shell.output, line, sizeof line))))
        continue;
}

/* Makes this process adopt orphans as init does, where the system can. */
static void adopt_orphans(bool adopt) {
#ifdef __linux__
    prctl(PR_SET_CHILD_SUBREAPER, (unsigned long)adopt, 0UL, 0UL, 0UL);
#endif
}

void members_that_this_process_adopts_are_reaped(void **state) {
    adopt_orphans(true);
    assert_int_equal(status_of(*state, crash_with_a_worker(*state, LOOP_MS).process), 3);
    adopt_orphans(false);
    assert_childless();
}

void a_group_that_outlives_its_leader_can_still_be_signalled(void **state) {
    adopt_orphans(true); /* init may be slow to reap the worker */
    const struct shell shell = crash_with_a_worker(*state, 5 * LOOP_SEC);
    assert_next_line(*state, shell.output, "asked\n");
    assert_int_equal(loop_process_pid(*state, shell.process), -ESRCH);
    assert_ok(loop_process_signal_group(*state, shell.process, SIGKILL));
    assert_next_line(*state, shell.output, "");
    assert_int_equal(interrupted_status_of(*state, shell.process), 3);
    adopt_orphans(false);
}

void a_command_that_ends_its_group_does_not_wait_for_a_worker_with_its_output(void **state) {
    const loop_process_options options = {.end_group = true, .grace = 10 * LOOP_MS};
    assert_string_equal(output_of(*state, SHELL(LONG_SLEEP " & echo a"), &options), "a\n");
    char text[4];
    loop_process_io io = {.output = {.data = text, .capacity = sizeof text}};
    for (int i = 0; i < 2; i++) {
        const loop_future run = loop_process_run(*state, ARGV("echo", "too long"), &options, &io);
        siginfo_t info;
        assert_ok(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT));
        assert_settles_with(*state, i ? interrupted(*state, run) : run, -EMSGSIZE);
        assert_int_equal(io.status, 0);
    }
}

void other_descriptors_are_inherited_unless_they_are_to_be_closed(void **state) {
    const int fd = close_later(fcntl(STDERR_FILENO, F_DUPFD, 150));
    char script[96];
    snprintf(script, sizeof script, "for n in 2 9 %d; do test -e /dev/fd/$n; echo $?; done", fd);
    loop_process_options options = {.descriptors = &(loop_process_fd){9, fd},
                                    .descriptor_count = 1};
    assert_string_equal(output_of(*state, SHELL(script), &options), "0\n0\n0\n");
    options.close_others = true;
    assert_string_equal(output_of(*state, SHELL(script), &options), "0\n0\n1\n");
    assert_int_equal(fcntl(fd, F_GETFD), 0);
}
