/* A child's descriptors, user, terminal and signal for its parent's death. */
#include "support/processes.h"

#include <loop/coroutine.h>

#include <grp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { NOBODY = 65534 };

static int inheritable_pipe_holding(const char *text) {
    int ends[2];
    assert_ok(pipe(ends));
    assert_int_equal(write(ends[1], text, strlen(text)), strlen(text));
    assert_ok(close(ends[1]));
    return ends[0];
}

static void place_pipe(int fd, const char *text, int flags) {
    const int made = inheritable_pipe_holding(text);
    if (made != fd) {
        assert_ok(dup2(made, fd));
        assert_ok(close(made));
    }
    assert_ok(fcntl(fd, F_SETFD, flags));
}

/* ---- Descriptors. These run in a forked process, which can choose the numbers. ---- */

static void map_in_a_cycle(void *arg) {
    place_pipe(3, "3", FD_CLOEXEC);
    place_pipe(4, "4", 0);
    place_pipe(5, "5", FD_CLOEXEC);
    place_pipe(6, "6", FD_CLOEXEC);
    place_pipe(7, "7", FD_CLOEXEC);
    loop_t *loop = new_test_loop((loop_options){0});
    const loop_process_fd map[] = {{5, 3}, {3, 4}, {6, 6}, {4, 5}, {9, STDIN_FILENO}, {7, 3}};
    place_pipe(STDIN_FILENO, "0", 0);
    const loop_process_options options = {
        .input = {LOOP_STDIO_FD, 7}, .descriptors = map, .descriptor_count = COUNT_OF(map)};
    const char *const *argv = SHELL("cat; for n in 3 4 5 6 7 9; do cat <&$n; done");
    assert_string_equal(output_of(loop, argv, &options), "745360");
    assert_int_equal(fcntl(6, F_GETFD), FD_CLOEXEC);
    loop_free(loop);
}

static void any_map_of_descriptors_works_even_one_with_a_cycle(void **state) {
    if (may_be_emulated()) skip(); /* an emulator may own these numbers */
    assert_passes_in_child(map_in_a_cycle, NULL);
}

/* The map covers each number that the library could pick for a pipe of its own. */
static void fail_with_a_dense_map(void *arg) {
    loop_t *loop = new_test_loop((loop_options){0});
    loop_process_fd map[60];
    const int source = inheritable_pipe_holding("");
    for (size_t i = 0; i < COUNT_OF(map); i++) map[i] = (loop_process_fd){3 + (int)i, source};
    loop_process_options options = {.descriptors = map, .descriptor_count = COUNT_OF(map)};
    const loop_process_user nobody = {.uid = NOBODY, .gid = NOBODY};
    if (geteuid() == 0) options.user = &nobody;
    assert_int_equal(loop_process_start(loop, ARGV("/missing"), &options, NULL), -ENOENT);
    assert_string_equal(output_of(loop, ARGV("echo", "a"), &options), "a\n");
    loop_free(loop);
}

static void a_dense_map_overwrites_none_of_the_librarys_pipes(void **state) {
    assert_passes_in_child(fail_with_a_dense_map, NULL);
}

static void map_at_the_limit(void *arg) {
    enum { LIMIT = 200 };
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}));
    loop_t *loop = new_test_loop((loop_options){0});
    const int source = inheritable_pipe_holding("last");
    loop_process_fd map[] = {{LIMIT - 1, source}, {source, STDERR_FILENO}};
    const loop_process_options options = {.descriptors = map, .descriptor_count = 2};
    assert_string_equal(output_of(loop, ARGV("cat", "/dev/fd/199"), &options), "last");
    map[0].child_fd = LIMIT;
    assert_int_equal(loop_process_start(loop, ARGV("true"), &options, NULL), -EBADF);
    assert_childless();
    loop_free(loop);
}

static void the_last_descriptor_number_can_be_mapped_and_the_next_is_an_error(void **state) {
    if (may_be_emulated()) skip();
    assert_passes_in_child(map_at_the_limit, NULL);
}

static void a_bad_map_is_refused(void **state) {
    const int closed = dup(STDERR_FILENO);
    assert_ok(close(closed));
    const struct {
        loop_process_fd map[2];
        int error;
    } cases[] = {{{{3, 2}, {3, 1}}, -EINVAL},
                 {{{3, 2}, {2, 1}}, -EINVAL},
                 {{{3, 2}, {-1, 1}}, -EINVAL},
                 {{{3, 2}, {4, closed}}, -EBADF}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const loop_process_options options = {.descriptors = cases[i].map, .descriptor_count = 2};
        assert_start_fails(*state, ARGV("true"), &options, cases[i].error);
    }
    assert_start_fails(*state, ARGV("true"), OPTIONS(.descriptor_count = 1), -EINVAL);
    assert_start_fails(*state, ARGV("true"),
                       OPTIONS(.descriptors = cases[0].map, .descriptor_count = SIZE_MAX), -EINVAL);
}

/* ---- Users ---- */

static void need_root(void) {
    if (geteuid() == 0) return;
    print_message("changing the user needs root\n");
    skip();
}

static void drop_the_parents_groups(void *arg) {
    assert_ok(setgroups(2, (gid_t[]){11, 12}));
    loop_t *loop = new_test_loop((loop_options){0});
    const char *const *show = SHELL("echo $(id -ru) $(id -u) $(id -rg) $(id -G)");
    loop_process_user user = {.uid = 70001, .gid = 70002};
    assert_string_equal(output_of(loop, show, OPTIONS(.user = &user)), "70001 70001 70002 70002\n");
    user.groups = (gid_t[]){70003, 70004};
    user.group_count = 2;
    assert_string_equal(output_of(loop, show, OPTIONS(.user = &user)),
                        "70001 70001 70002 70002 70003 70004\n");
    assert_string_equal(output_of(loop, show, NULL), "0 0 0 0 11 12\n");
    loop_free(loop);
}

static void a_child_has_its_users_ids_and_none_of_the_parents_groups(void **state) {
    need_root();
    assert_passes_in_child(drop_the_parents_groups, NULL);
}

static void *start_as_nobody(void *arg) {
    loop_t *loop = new_test_loop((loop_options){0});
    const loop_process_user user = {.uid = NOBODY, .gid = NOBODY};
    for (int i = 0; i < 4; i++) {
        const loop_id process =
            loop_process_start(loop, ARGV("true"), OPTIONS(.user = &user), NULL);
        assert_int_equal(status_of(loop, process), 0);
        assert_int_equal(geteuid(), 0);
    }
    loop_free(loop);
    return NULL;
}

static void the_parents_threads_keep_their_user_and_their_core_dumps(void **state) {
    need_root();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, start_as_nobody, NULL), 0);
    start_as_nobody(NULL);
    assert_int_equal(pthread_join(thread, NULL), 0);
#ifdef __linux__
    assert_int_equal(prctl(PR_GET_DUMPABLE, 0, 0, 0, 0), 1);
#endif
}

static void the_childs_user_decides_what_it_may_enter_and_can_reopen_its_pipes(void **state) {
    need_root();
    char private[] = "/tmp/loop-process-XXXXXX";
    assert_non_null(mkdtemp(private));
    const loop_process_user user = {.uid = NOBODY, .gid = NOBODY};
    assert_start_fails(*state, ARGV("true"), OPTIONS(.user = &user, .directory = private), -EACCES);
    assert_ok(rmdir(private));
    assert_string_equal(output_of(*state, SHELL("echo a >/dev/stdout"), OPTIONS(.user = &user)),
                        "a\n");
}

static void start_without_privilege(void *arg) {
    if (geteuid() == 0) {
        assert_ok(setgroups(0, NULL));
        assert_ok(setgid(NOBODY));
        assert_ok(setuid(NOBODY));
    }
    loop_t *loop = new_test_loop((loop_options){0});
    loop_process_user user = {.uid = getuid() + 1, .gid = getgid()};
    assert_start_fails(loop, ARGV("true"), OPTIONS(.user = &user), -EPERM);
    user = (loop_process_user){getuid(), getgid(), (gid_t[]){70003}, 1, {0}};
    assert_start_fails(loop, ARGV("true"), OPTIONS(.user = &user), -EPERM);
    user.group_count = 0;
    if (getgroups(0, NULL) == 0) output_of(loop, ARGV("true"), OPTIONS(.user = &user));

    assert_ok(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}));
    assert_start_fails(loop, ARGV("true"), NULL, -EAGAIN);
    loop_free(loop);
}

static void a_refusal_by_the_system_is_the_calls_error(void **state) {
    if (may_be_emulated()) skip(); /* valgrind could not open its log without privilege */
    assert_passes_in_child(start_without_privilege, NULL);
}

static void an_id_that_would_change_nothing_is_refused(void **state) {
    const loop_process_user bad[] = {
        {.uid = (uid_t)-1}, {.gid = (gid_t)-1}, {.group_count = 1}, {.reserved = {state}}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_start_fails(*state, ARGV("true"), OPTIONS(.user = &bad[i]), -EINVAL);
}

/* ---- Terminals ---- */

static void a_terminal_is_the_controlling_one_and_can_be_resized(void **state) {
    loop_process_terminal terminal = {.size = {.columns = 100, .rows = 30}};
    const char *script = "trap 'stty size; exit 3' WINCH; test -t 1 && test -t 2 && "
                         "stty size </dev/tty; while sleep 0.01; do :; done";
    const loop_id process =
        loop_process_start(*state, SHELL(script), OPTIONS(.terminal = &terminal), NULL);
    assert_next_line(*state, terminal.stream, "30 100\r\n");
    assert_ok(loop_terminal_set_size(*state, terminal.stream, (loop_window_size){120, 40}));
    assert_next_line(*state, terminal.stream, "40 120\r\n");
    assert_int_equal(status_of(*state, process), 3);
    assert_next_line(*state, terminal.stream, "");
}

static void ctrl_c_interrupts_the_child_and_closing_hangs_up(void **state) {
    for (int i = 0; i < 2; i++) {
        loop_process_terminal terminal = {0};
        const loop_id process = loop_process_start(*state, SHELL("stty size; exec " LONG_SLEEP),
                                                   OPTIONS(.terminal = &terminal), NULL);
        assert_next_line(*state, terminal.stream, "24 80\r\n");
        assert_ok(i ? loop_write(*state, terminal.stream, "\3", 1)
                    : loop_close(*state, terminal.stream));
        assert_int_equal(status_of(*state, process), LOOP_PROCESS_SIGNALED + (i ? SIGINT : SIGHUP));
    }
}

static void a_child_with_a_terminal_can_have_a_pipe_too(void **state) {
    loop_id pipes[3];
    loop_process_terminal terminal = {0};
    const loop_process_user user = {.uid = NOBODY, .gid = NOBODY};
    const loop_process_options options = {.output.kind = LOOP_STDIO_PIPE,
                                          .terminal = &terminal,
                                          .close_others = true,
                                          .user = geteuid() == 0 ? &user : NULL};
    const loop_id process =
        loop_process_start(*state, SHELL("read line <$(tty); echo $line"), &options, pipes);
    assert_ok(loop_write(*state, terminal.stream, "typed\r", 6));
    assert_next_line(*state, pipes[1], "typed\n");
    assert_int_equal(status_of(*state, process), 0);
}

static void a_failed_start_leaves_no_terminal(void **state) {
    output_of(*state, ARGV("true"), NULL);
    const int descriptors = current_holdings().descriptors;
    loop_process_terminal terminal = {0};
    const loop_process_options *options = OPTIONS(.terminal = &terminal);
    assert_int_equal(loop_process_start(*state, ARGV("/missing"), options, NULL), -ENOENT);
    assert_int_equal(terminal.stream, -ENOENT);
    assert_int_equal(current_holdings().descriptors, descriptors);
    assert_int_equal(loop_process_run(*state, ARGV("true"), options, NULL).id, -EINVAL);
    terminal.size.rows = -1;
    assert_start_fails(*state, ARGV("true"), options, -EINVAL);
}

/* ---- The parent's death ---- */

static void start_and_be_killed(void *arg) {
    const struct pair *output = arg;
    loop_t *loop = new_test_loop((loop_options){0});
    const loop_process_user user = {.uid = NOBODY, .gid = NOBODY};
    const loop_process_options options = {.output.kind = LOOP_STDIO_PIPE,
                                          .errors = {LOOP_STDIO_FD, output->writer},
                                          .user = geteuid() == 0 ? &user : NULL,
                                          .parent_death_signal = SIGUSR1};
    loop_id pipes[3];
    const char *script = "trap 'printf x >&2; kill $!; exit' USR1; " LONG_SLEEP " & echo; wait";
    assert_ok(loop_process_start(loop, SHELL(script), &options, pipes));
    assert_next_line(loop, pipes[1], "\n");
    assert_ok(raise(SIGKILL));
}

static void a_child_is_signalled_when_its_parent_is_killed(void **state) {
#if defined LOOP_HAVE_EPOLL || defined __FreeBSD__
    struct pair output = open_pipe();
    assert_int_equal(run_in_child(start_and_be_killed, &output), -SIGKILL);
    await_readable(output.reader);
    take_byte(output.reader);
#else
    (void)start_and_be_killed;
    assert_start_fails(*state, ARGV("true"), OPTIONS(.parent_death_signal = SIGKILL), -ENOTSUP);
#endif
}

/* ---- Small stacks ---- */

static int64_t use_every_call(loop_t *loop, void *arg) {
    loop_id pipes[3];
    loop_process_terminal terminal = {0};
    const loop_process_user user = {.uid = NOBODY, .gid = NOBODY};
    loop_process_options options = {.directory = "/usr/../usr",
                                    .variables = ARGV("A=1"),
                                    .descriptors = &(loop_process_fd){3, STDERR_FILENO},
                                    .descriptor_count = 1,
                                    .close_others = true,
                                    .user = geteuid() == 0 ? &user : NULL,
                                    .end_group = true};
    char text[8];
    loop_process_io io = {.output = {.data = text, .capacity = sizeof text, .truncate = true}};
    const loop_future run = loop_process_run(loop, ARGV("yes"), &options, &io);
    while (!io.output.overflowed) assert_ok(loop_await(loop, loop_sleep(loop, LOOP_MS)));
    assert_ok(loop_interrupt(loop, run));
    assert_int_equal(loop_await(loop, run), -ECANCELED);

    options.terminal = &terminal;
    options.input.kind = LOOP_STDIO_PIPE;
    const loop_id process = loop_process_start(loop, ARGV("cat"), &options, pipes);
    assert_ok(loop_terminal_set_mode(loop, terminal.stream, LOOP_TERMINAL_RAW));
    assert_ok(loop_process_signal_group(loop, process, SIGKILL));
    return loop_await(loop, loop_process_wait(loop, process));
}

static void the_calls_work_on_the_smallest_stack(void **state) {
    assert_ok(setenv("PWD", "/", 1));
    assert_ok(loop_set_stack_size(*state, 16 << 10));
    assert_settles_with(*state, loop_spawn(*state, use_every_call, NULL),
                        LOOP_PROCESS_SIGNALED + SIGKILL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(the_calls_work_on_the_smallest_stack), /* first, while symbols are unbound */
        PROCESS_TEST(any_map_of_descriptors_works_even_one_with_a_cycle),
        PROCESS_TEST(a_dense_map_overwrites_none_of_the_librarys_pipes),
        PROCESS_TEST(the_last_descriptor_number_can_be_mapped_and_the_next_is_an_error),
        PROCESS_TEST(a_bad_map_is_refused),
        PROCESS_TEST(a_child_has_its_users_ids_and_none_of_the_parents_groups),
        PROCESS_TEST(the_parents_threads_keep_their_user_and_their_core_dumps),
        PROCESS_TEST(the_childs_user_decides_what_it_may_enter_and_can_reopen_its_pipes),
        PROCESS_TEST(a_refusal_by_the_system_is_the_calls_error),
        PROCESS_TEST(an_id_that_would_change_nothing_is_refused),
        PROCESS_TEST(a_terminal_is_the_controlling_one_and_can_be_resized),
        PROCESS_TEST(ctrl_c_interrupts_the_child_and_closing_hangs_up),
        PROCESS_TEST(a_child_with_a_terminal_can_have_a_pipe_too),
        PROCESS_TEST(a_failed_start_leaves_no_terminal),
        PROCESS_TEST(a_child_is_signalled_when_its_parent_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
