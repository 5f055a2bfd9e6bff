/* What a child is started with, and how a start fails. */
#include "support/processes.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* ---- A directory, in which each of a/tool, b/tool and c/tool is something else ---- */

static char home[PATH_MAX];

static void shell_in_home(const char *script) {
    loop_t *loop = new_test_loop((loop_options){0});
    output_of(loop, SHELL(script), OPTIONS(.directory = home));
    loop_free(loop);
}

static int make_home(void **state) {
    char name[] = "/tmp/loop-process-XXXXXX";
    assert_non_null(realpath(mkdtemp(name), home));
    shell_in_home("mkdir -p a/tool b c; echo 'exit 0' >text; : >b/tool;"
                  "printf '#!/bin/sh\\necho found' >c/tool; chmod +x c/tool text");
    return 0;
}

static int remove_home(void **state) {
    shell_in_home("rm -r a b c text");
    return rmdir(home);
}

/* ---- Arguments, programs and environments ---- */

static void arguments_reach_the_program_with_no_shell(void **state) {
    assert_string_equal(output_of(*state, ARGV("printf", "[%s]", "a b", "", "$HOME;*", "\n"), NULL),
                        "[a b][][$HOME;*][\n]");
}

static void the_program_can_differ_from_the_first_argument(void **state) {
    const char *const *argv = ARGV("alias", "-c", "echo $0");
    assert_string_equal(output_of(*state, argv, OPTIONS(.program = "sh")), "alias\n");
}

static void the_search_takes_the_first_that_can_run_in_the_childs_path(void **state) {
    const char *const paths[] = {"PATH=missing:text:a:b:c", "PATH=:c:"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const loop_process_options options = {.directory = home, .variables = ARGV(paths[i])};
        assert_string_equal(output_of(*state, ARGV("tool"), &options), "found\n");
    }
    assert_start_fails(*state, ARGV("tool"),
                       OPTIONS(.directory = home, .variables = ARGV("PATH=b:x")), -EACCES);
    assert_start_fails(*state, ARGV("sh"), OPTIONS(.variables = ARGV("PATH=/missing")), -ENOENT);
}

static void only_an_empty_entry_or_a_slash_finds_a_program_in_the_directory(void **state) {
    char directory[PATH_MAX + 2];
    snprintf(directory, sizeof directory, "%s/c", home);
    loop_process_options options = {.directory = directory, .variables = ARGV("PATH=/missing")};
    assert_start_fails(*state, ARGV("tool"), &options, -ENOENT);
    assert_string_equal(output_of(*state, ARGV("./tool"), &options), "found\n");
    options.variables = ARGV("PATH=/missing:");
    assert_string_equal(output_of(*state, ARGV("tool"), &options), "found\n");
}

static void run_with_no_path(void *arg) {
    assert_ok(unsetenv("PATH"));
    loop_t *loop = new_test_loop((loop_options){0});
    assert_string_equal(output_of(loop, ARGV("echo", "a"), NULL), "a\n");
    loop_free(loop);
}

static void with_no_path_at_all_the_system_directories_are_searched(void **state) {
    assert_passes_in_child(run_with_no_path, NULL);
}

static void the_child_starts_in_its_directory_and_the_parent_stays(void **state) {
    char before[PATH_MAX], after[PATH_MAX];
    assert_non_null(getcwd(before, sizeof before));
    const char *shown =
        output_of(*state, SHELL("printf %s \"$(pwd -P)\""), OPTIONS(.directory = home));
    assert_string_equal(shown, home);
    assert_string_equal(getcwd(after, sizeof after), before);
}

static void pwd_names_the_childs_directory_unless_it_is_set(void **state) {
    char expected[PATH_MAX + 8], before[PATH_MAX];
    snprintf(expected, sizeof expected, "%s/c\n", home);
    assert_non_null(getcwd(before, sizeof before));
    assert_ok(chdir(home) | setenv("PWD", home, 1));
    const char *const *show = ARGV("printenv", "PWD");
    assert_string_equal(output_of(*state, show, OPTIONS(.directory = "a/../c")), expected);
    loop_process_options options = {.directory = "c", .environment = ARGV("PWD=/stale")};
    assert_string_equal(output_of(*state, show, &options), expected);
    options.variables = ARGV("PWD=/chosen");
    assert_string_equal(output_of(*state, show, &options), "/chosen\n");
    options = (loop_process_options){.directory = "c", .environment = ARGV("A=1")};
    assert_settles_with(*state, loop_process_run(*state, show, &options, NULL), 1);
    assert_ok(chdir(before));
}

static void the_environment_is_inherited_replaced_or_changed(void **state) {
    assert_ok(setenv("A", "1", 1) | setenv("AB", "2", 1) | unsetenv("C"));
    const char *const *show = ARGV("sh", "-c", "echo ${A-none} ${AB-none} ${C-none}");
    assert_string_equal(output_of(*state, show, NULL), "1 2 none\n");
    assert_string_equal(output_of(*state, show, OPTIONS(.environment = ARGV("C=x=y"))),
                        "none none x=y\n");
    assert_string_equal(output_of(*state, show, OPTIONS(.variables = ARGV("C=3", "A", "C=4"))),
                        "none 2 4\n");
    const loop_process_options both = {.environment = ARGV("A=5", "C=6"),
                                       .variables = ARGV("AB=7", "AB", "A=8")};
    assert_string_equal(output_of(*state, show, &both), "8 none 6\n");
}

/* ---- Failures ---- */

static void a_failed_start_returns_the_systems_error(void **state) {
    const loop_process_options *at_home = OPTIONS(.directory = home);
    assert_start_fails(*state, ARGV("no-such-program"), NULL, -ENOENT);
    assert_start_fails(*state, ARGV(""), NULL, -ENOENT);
    assert_start_fails(*state, ARGV("a/tool"), at_home, -EACCES);
    assert_start_fails(*state, ARGV("b/tool"), at_home, -EACCES);
    assert_start_fails(*state, ARGV("text/tool"), at_home, -ENOTDIR);
    assert_start_fails(*state, ARGV("true"), OPTIONS(.directory = "/missing"), -ENOENT);
    assert_start_fails(*state, ARGV("true"), OPTIONS(.directory = "/dev/null"), -ENOTDIR);

    static char huge[4 << 20];
    memset(huge, 'x', sizeof huge - 1);
    assert_start_fails(*state, ARGV(huge), NULL, -ENAMETOOLONG);
    if (may_be_emulated()) return; /* valgrind cannot recover from these two */
    assert_start_fails(*state, ARGV("true", huge), NULL, -E2BIG);
    assert_start_fails(*state, ARGV("./text"), at_home, -ENOEXEC);
}

static void a_failed_start_passes_its_error_down_a_chain(void **state) {
    loop_id pipes[3];
    const loop_id process =
        loop_process_start(*state, ARGV("/missing"), OPTIONS(.input.kind = LOOP_STDIO_PIPE), pipes);
    assert_int_equal(loop_write(*state, pipes[0], "a", 1), -ENOENT);
    assert_int_equal(loop_process_signal(*state, -EACCES, SIGTERM), -EACCES);
    assert_int_equal(status_of(*state, process), -ENOENT);
}

static void misuse_is_refused(void **state) {
    const loop_process_options bad[] = {
        {.environment = ARGV("NAME")},
        {.variables = ARGV("=value")},
        {.grouping = (loop_grouping)3},
        {.input.kind = LOOP_STDIO_OUTPUT},
        {.output.kind = LOOP_STDIO_OUTPUT},
        {.errors = {.kind = (loop_stdio_kind)-1}},
        {.output = {.fd = 5}},
        {.end_signal = -1},
        {.parent_death_signal = 1000},
        {.reserved = {[3] = state}},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_start_fails(*state, ARGV("true"), &bad[i], -EINVAL);
    assert_start_fails(*state, NULL, NULL, -EINVAL);
    assert_start_fails(*state, ARGV(NULL), NULL, -EINVAL);
    assert_int_equal(loop_process_start(NULL, ARGV("true"), NULL, NULL), -EINVAL);
    assert_int_equal(loop_process_run(NULL, ARGV("true"), NULL, NULL).id, -EINVAL);
    assert_int_equal(
        loop_process_start(*state, ARGV("true"), OPTIONS(.output.kind = LOOP_STDIO_PIPE), NULL),
        -EINVAL);

    const loop_id timer = loop_after(*state, LOOP_FOREVER, never_called, NULL);
    assert_int_equal(loop_process_pid(*state, timer), -LOOP_EKIND);
    assert_int_equal(loop_process_wait(*state, 0).id, -LOOP_EBADID);
    assert_int_equal(loop_process_detach(NULL, timer), -EINVAL);
}

/* ---- Standard streams ---- */

static void each_stream_can_be_a_pipe(void **state) {
    loop_id pipes[3];
    const loop_stdio piped = {LOOP_STDIO_PIPE, 0};
    const loop_id process =
        loop_process_start(*state, SHELL("cat; echo done >&2"),
                           OPTIONS(.input = piped, .output = piped, .errors = piped), pipes);
    assert_ok(loop_write(*state, pipes[0], "a\n", 2));
    assert_next_line(*state, pipes[1], "a\n");
    assert_ok(loop_shutdown(*state, pipes[0]));
    assert_int_equal(status_of(*state, process), 0);
    assert_next_line(*state, pipes[2], "done\n");
    assert_next_line(*state, pipes[1], "");
}

static void errors_can_follow_the_output(void **state) {
    const loop_process_options *merged = OPTIONS(.errors.kind = LOOP_STDIO_OUTPUT);
    assert_string_equal(output_of(*state, SHELL("echo a; echo b >&2; echo c"), merged),
                        "a\nb\nc\n");
}

static void assert_holds(int fd, const char *expected) {
    char text[64] = "";
    assert_ok(read(fd, text, sizeof text - 1));
    assert_string_equal(text, expected);
}

static void a_given_descriptor_stays_the_callers_with_its_flags(void **state) {
    const struct pair pair = open_pipe();
    assert_ok(fcntl(pair.writer, F_SETFD, FD_CLOEXEC));
    loop_id pipes[3];
    const loop_process_options options = {.input.kind = LOOP_STDIO_NULL,
                                          .output = {LOOP_STDIO_FD, pair.writer},
                                          .errors.kind = LOOP_STDIO_NULL};
    const char *const *argv = SHELL("cat && echo b >&2 && echo a");
    assert_int_equal(status_of(*state, loop_process_start(*state, argv, &options, pipes)), 0);
    assert_int_equal(pipes[0] | pipes[1] | pipes[2], 0);
    assert_holds(pair.reader, "a\n");
    assert_int_equal(fcntl(pair.writer, F_GETFD), FD_CLOEXEC);
    assert_true(fcntl(pair.writer, F_GETFL) & O_NONBLOCK);
}

static void a_closed_descriptor_is_refused_though_a_new_pipe_would_take_its_number(void **state) {
    const int closed = dup(STDERR_FILENO);
    assert_ok(close(closed));
    loop_id pipes[3];
    const loop_process_options options = {.input.kind = LOOP_STDIO_PIPE,
                                          .output = {LOOP_STDIO_FD, closed}};
    assert_int_equal(loop_process_start(*state, ARGV("true"), &options, pipes), -EBADF);
}

static void swap_and_inherit(void *arg) {
    const struct pair output = open_pipe(), errors = open_pipe();
    assert_ok(dup2(output.writer, STDOUT_FILENO) | dup2(errors.writer, STDERR_FILENO));
    loop_t *loop = new_test_loop((loop_options){0});
    const loop_process_options swapped = {.output = {LOOP_STDIO_FD, STDERR_FILENO},
                                          .errors = {LOOP_STDIO_FD, STDOUT_FILENO}};
    const char *const *argv = SHELL("echo out; echo err >&2");
    assert_int_equal(status_of(loop, loop_process_start(loop, argv, &swapped, NULL)), 0);
    assert_int_equal(status_of(loop, loop_process_start(loop, argv, NULL, NULL)), 0);
    const loop_process_options both = {.output = {LOOP_STDIO_FD, STDOUT_FILENO},
                                       .errors = {LOOP_STDIO_FD, STDOUT_FILENO}};
    assert_int_equal(status_of(loop, loop_process_start(loop, argv, &both, NULL)), 0);
    assert_holds(output.reader, "err\nout\nout\nerr\n");
    assert_holds(errors.reader, "out\nerr\n");
    loop_free(loop);
}

static void streams_can_be_swapped_and_are_inherited_by_default(void **state) {
    assert_passes_in_child(swap_and_inherit, NULL);
}

static void start_with_no_streams(void *arg) {
    for (int fd = 0; fd < 3; fd++) close(fd);
    loop_t *loop = new_test_loop((loop_options){0});
    const char *const *use_all = SHELL("cat && echo a && echo b >&2");
    assert_int_equal(status_of(loop, loop_process_start(loop, use_all, NULL, NULL)), 0);
    const struct shell shell = start_reader(loop);
    for (int fd = 0; fd < 3; fd++) assert_false(is_open(fd));
    assert_ok(loop_close(loop, shell.input));
    assert_int_equal(status_of(loop, shell.process), 7);

    /* The host's own pipe now has the numbers 0 and 1. */
    const struct pair own = open_pipe();
    assert_ok(fcntl(own.reader, F_SETFD, FD_CLOEXEC) | fcntl(own.writer, F_SETFD, FD_CLOEXEC));
    assert_int_equal(status_of(loop, loop_process_start(loop, use_all, NULL, NULL)), 0);
    const loop_process_options *same_number = OPTIONS(.output = {LOOP_STDIO_FD, own.writer});
    assert_int_equal(status_of(loop, loop_process_start(loop, use_all, same_number, NULL)), 0);
    assert_holds(own.reader, "a\n");
    loop_free(loop);
}

static void closed_standard_streams_become_dev_null_and_collide_with_nothing(void **state) {
    assert_passes_in_child(start_with_no_streams, NULL);
}

static void a_child_does_not_hold_its_siblings_pipes(void **state) {
    const struct shell first = start_reader(*state);
    start_reader(*state);
    assert_ok(loop_close(*state, first.input));
    assert_int_equal(status_of(*state, first.process), 7);
}

/* ---- Groups and signals ---- */

static void a_child_can_have_its_own_group_or_session(void **state) {
    pid_t pid = start_reader(*state).pid;
    assert_int_equal(getpgid(pid), getpgrp());
    pid = start_shell(*state, "echo; read line", LOOP_PROCESS_NEW_GROUP, 0).pid;
    assert_int_equal(getpgid(pid), pid);
    assert_int_equal(getsid(pid), getsid(0));
    pid = start_shell(*state, "echo; read line", LOOP_PROCESS_NEW_SESSION, 0).pid;
    assert_int_equal(getsid(pid), pid);
}

/* Sends cat the signal, once it is seen to run, and then closes its input. */
static int64_t status_after_signal(loop_t *loop, int signo, bool inherit) {
    loop_id pipes[3];
    const loop_process_options options = {
        .input.kind = LOOP_STDIO_PIPE, .output.kind = LOOP_STDIO_PIPE, .inherit_signals = inherit};
    const loop_id process = loop_process_start(loop, ARGV("cat"), &options, pipes);
    assert_ok(loop_write(loop, pipes[0], "\n", 1));
    assert_next_line(loop, pipes[1], "\n");
    assert_ok(loop_process_signal(loop, process, signo));
    assert_ok(loop_close(loop, pipes[0]));
    return status_of(loop, process);
}

static void start_with_odd_signals(void *arg) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    assert_ok(sigprocmask(SIG_BLOCK, &blocked, NULL));
    assert_true(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    loop_t *loop = new_test_loop((loop_options){0});
    assert_int_equal(status_after_signal(loop, SIGPIPE, false), LOOP_PROCESS_SIGNALED + SIGPIPE);
    assert_int_equal(status_after_signal(loop, SIGTERM, false), LOOP_PROCESS_SIGNALED + SIGTERM);
    assert_int_equal(status_after_signal(loop, SIGPIPE, true), 0);
    assert_int_equal(status_after_signal(loop, SIGTERM, true), 0);
    if (access("/proc/self/status", R_OK) == 0 && !may_be_emulated()) {
        /* Signals 32 to 34 belong to libc, which does not let a program change them. */
        const char *none = "^Sig(Blk:.0+|Ign:.0+[0-3][08]0{7})$";
        const char *const *show = ARGV("grep", "-cE", none, "/proc/self/status");
        assert_string_equal(output_of(loop, show, NULL), "2\n");
    }
    loop_free(loop);
}

static void a_child_has_no_signal_blocked_or_ignored_unless_asked(void **state) {
    assert_passes_in_child(start_with_odd_signals, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(arguments_reach_the_program_with_no_shell),
        PROCESS_TEST(the_program_can_differ_from_the_first_argument),
        PROCESS_TEST(the_search_takes_the_first_that_can_run_in_the_childs_path),
        PROCESS_TEST(only_an_empty_entry_or_a_slash_finds_a_program_in_the_directory),
        PROCESS_TEST(with_no_path_at_all_the_system_directories_are_searched),
        PROCESS_TEST(the_child_starts_in_its_directory_and_the_parent_stays),
        PROCESS_TEST(pwd_names_the_childs_directory_unless_it_is_set),
        PROCESS_TEST(the_environment_is_inherited_replaced_or_changed),
        PROCESS_TEST(a_failed_start_returns_the_systems_error),
        PROCESS_TEST(a_failed_start_passes_its_error_down_a_chain),
        PROCESS_TEST(misuse_is_refused),
        PROCESS_TEST(each_stream_can_be_a_pipe),
        PROCESS_TEST(errors_can_follow_the_output),
        PROCESS_TEST(a_given_descriptor_stays_the_callers_with_its_flags),
        PROCESS_TEST(a_closed_descriptor_is_refused_though_a_new_pipe_would_take_its_number),
        PROCESS_TEST(streams_can_be_swapped_and_are_inherited_by_default),
        PROCESS_TEST(closed_standard_streams_become_dev_null_and_collide_with_nothing),
        PROCESS_TEST(a_child_does_not_hold_its_siblings_pipes),
        PROCESS_TEST(a_child_can_have_its_own_group_or_session),
        PROCESS_TEST(a_child_has_no_signal_blocked_or_ignored_unless_asked),
    };
    return cmocka_run_group_tests(tests, make_home, remove_home);
}
