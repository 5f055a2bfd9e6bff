/* Children when the system refuses: no handles, no memory, no descriptors, and each call in turn.
 */
/* wrap: syscall kqueue kill waitid pipe pipe2 posix_spawn posix_spawnattr_init */
/* wrap: posix_spawn_file_actions_init posix_spawn_file_actions_adddup2 */
/* wrap: epoll_ctl read write */
#include "support/process_rules.h"

#include <spawn.h>

static struct faults {
    int handle_error; /* for each attempt to get a handle */
    int handle_attempts;
    bool has_spawned;
    bool old_kernel;    /* a handle tells of an exit, and can do no more */
    int early_notices;  /* waits that find nothing though the child has exited */
    bool reports_stops; /* to a wait for an exit, as macOS does */
    bool not_permitted; /* to signal */
    pid_t recycled;     /* once it is free, a stranger seems to have it, with a group */
    int stray_signals;  /* sent to that stranger */
    int countdown;      /* to the one call that fails, with ENFILE */
} faults;

static int fail_with(int error) {
    errno = error;
    return -1;
}

static bool is_due(void) {
    return faults.countdown > 0 && --faults.countdown == 0;
}

static bool refuses_handle(void) {
    faults.handle_attempts++;
    errno = is_due() ? ENFILE : faults.handle_error;
    return errno != 0;
}

#define WRAP(type, name, parameters, arguments, failure)       \
    type __real_##name parameters;                             \
    type __wrap_##name parameters {                            \
        return is_due() ? (failure) : __real_##name arguments; \
    }

WRAP(int, pipe, (int fds[2]), (fds), fail_with(ENFILE))
WRAP(int, pipe2, (int fds[2], int flags), (fds, flags), fail_with(ENFILE))
WRAP(ssize_t, read, (int fd, void *data, size_t size), (fd, data, size), fail_with(ENFILE))
WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), fail_with(ENFILE))
WRAP(int, posix_spawnattr_init, (void *attributes), (attributes), ENFILE)
WRAP(int, posix_spawn_file_actions_init, (void *actions), (actions), ENFILE)
WRAP(int, posix_spawn_file_actions_adddup2, (void *actions, int from, int to), (actions, from, to),
     ENFILE)

int __real_posix_spawn(pid_t *pid, const char *path, void *actions, void *attributes, void *argv,
                       void *environment);
int __wrap_posix_spawn(pid_t *pid, const char *path, void *actions, void *attributes, void *argv,
                       void *environment) {
    const int error =
        is_due() ? ENFILE : __real_posix_spawn(pid, path, actions, attributes, argv, environment);
    faults.has_spawned = error == 0;
    return error;
}

#ifdef LOOP_HAVE_EPOLL
#include "base/syscall_linux.h"
#include <sys/epoll.h>

int __real_epoll_ctl(int set, int operation, int fd, struct epoll_event *event);
int __wrap_epoll_ctl(int set, int operation, int fd, struct epoll_event *event) {
    if (operation == EPOLL_CTL_ADD && is_due()) return fail_with(ENFILE);
    return __real_epoll_ctl(set, operation, fd, event);
}

long __real_syscall(long number, ...);
__attribute__((no_sanitize_address)) long __wrap_syscall(long number, ...) {
    long arguments[6];
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < COUNT_OF(arguments); i++) arguments[i] = va_arg(rest, long);
    va_end(rest);
    if (number == SYS_pidfd_open && refuses_handle()) return -1;
    if (number == SYS_close_range && faults.old_kernel) return fail_with(ENOSYS);
    if (number == SYS_ioctl && faults.old_kernel) return fail_with(ENOTTY);
    if (number == SYS_pidfd_send_signal && faults.old_kernel) return fail_with(EINVAL);
    return __real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                          arguments[4], arguments[5]);
}
#else
/* A handle is a queue that is made between a start and the next wait. */
int __real_kqueue(void);
int __wrap_kqueue(void) {
    const bool is_handle = faults.has_spawned;
    faults.has_spawned = false;
    return is_handle && refuses_handle() ? -1 : __real_kqueue();
}
#endif

int __real_waitid(idtype_t type, id_t id, siginfo_t *info, int flags);
int __wrap_waitid(idtype_t type, id_t id, siginfo_t *info, int flags) {
    faults.has_spawned = false;
    if (faults.old_kernel && type != P_PID && type != P_PGID && type != P_ALL)
        return fail_with(EINVAL);
    if (faults.early_notices > 0 && flags & WNOHANG) return faults.early_notices--, 0;
    if (faults.reports_stops && type == P_PID && flags & WNOHANG) {
        const int result = __real_waitid(type, id, info, WSTOPPED | WNOHANG | WNOWAIT);
        if (result == 0 && info->si_code == CLD_STOPPED) return 0;
    }
    return __real_waitid(type, id, info, flags);
}

int __real_kill(pid_t pid, int signo);
int __wrap_kill(pid_t pid, int signo) {
    if (faults.not_permitted) return fail_with(EPERM);
    if (abs(pid) != faults.recycled || __real_kill(faults.recycled, 0) == 0)
        return __real_kill(pid, signo);
    faults.stray_signals += signo != 0;
    return 0;
}

static int clear_faults(void **state) {
    faults = (struct faults){0};
    return 0;
}

static int refuse_handles(void **state) {
    faults = (struct faults){.handle_error = ENOSYS};
    return 0;
}

static int be_an_old_kernel(void **state) {
    faults = (struct faults){.old_kernel = true};
    return 0;
}

static void a_sandbox_that_refuses_handles_is_asked_once(void **state) {
#ifndef LOOP_HAVE_EPOLL
    skip();
#endif
    faults = (struct faults){.handle_error = EPERM};
    for (int i = 0; i < 2; i++) output_of(*state, ARGV("true"), NULL);
    assert_int_equal(faults.handle_attempts, 1);
}

static void a_handle_that_tells_too_early_loses_no_exit(void **state) {
    faults = (struct faults){.early_notices = 3};
    assert_int_equal(status_of(*state, loop_process_start(*state, SHELL("exit 7"), NULL, NULL)), 7);
    assert_int_equal(faults.early_notices, 0);
}

static void a_stop_that_the_system_reports_as_an_exit_is_no_exit(void **state) {
    faults = (struct faults){.reports_stops = true, .handle_error = ENOSYS};
    a_stop_is_no_exit_and_does_not_hold_up_the_end(state);
}

static void a_number_that_is_a_strangers_by_now_is_never_signalled(void **state) {
    be_an_old_kernel(state);
    struct shell shell = start_shell(*state, "echo; read line", LOOP_PROCESS_NEW_GROUP, LOOP_MS);
    assert_ok(loop_close(*state, shell.input));
    wait_for_child(shell.pid);
    faults.recycled = shell.pid;
    assert_int_equal(loop_process_signal(*state, shell.process, SIGKILL), -ESRCH);
    assert_int_equal(loop_process_signal_group(*state, shell.process, SIGKILL), -ESRCH);
    assert_int_equal(interrupted_status_of(*state, shell.process), -ECHILD);

    shell = start_shell(*state, "echo; read line", LOOP_PROCESS_NEW_GROUP, LOOP_MS);
    const loop_future wait = interrupted(*state, loop_process_wait(*state, shell.process));
    await_zombie(shell.pid);
    faults.recycled = shell.pid;
    assert_settles_with(*state, wait, -ECANCELED);
    assert_int_equal(faults.stray_signals, 0);
}

static void a_child_that_may_not_be_killed_fails_the_wait_and_is_reaped_later(void **state) {
    faults = (struct faults){.old_kernel = true, .not_permitted = true};
    const struct shell shell =
        start_shell(*state, "echo; read line", LOOP_PROCESS_NEW_GROUP, LOOP_MS);
    assert_int_equal(loop_process_signal(*state, shell.process, SIGTERM), -EPERM);
    assert_settles_with(*state, interrupted(*state, loop_process_wait(*state, shell.process)),
                        -EPERM);
    clear_faults(state);
    assert_ok(loop_close(*state, shell.input));
    while (kill(shell.pid, 0) == 0) assert_ok(loop_run_once(*state, 0));
}

/* ---- Sweeps: each scenario returns its first error ---- */

static int64_t settle(loop_t *loop, loop_future future) {
    return future.id < 0 ? future.id : result_of(loop, future);
}

static int64_t start_and_wait(loop_t *loop, void *arg) {
    loop_id pipes[3];
    const loop_process_options options = {.variables = ARGV("A=1"),
                                          .input.kind = LOOP_STDIO_PIPE,
                                          .output.kind = LOOP_STDIO_PIPE,
                                          .errors.kind = LOOP_STDIO_NULL};
    const loop_id process = loop_process_start(loop, SHELL("exit $A"), &options, pipes);
    if (process < 0) assert_childless();
    const int64_t status = settle(loop, loop_process_wait(loop, process));
    if (process > 0) assert_int_equal(status, 1);
    return status;
}

static int64_t run_and_collect(loop_t *loop, void *arg) {
    char text[8];
    loop_process_io io = {
        .input = "abc", .input_size = 3, .output = {.data = text, .capacity = sizeof text}};
    const int64_t status = settle(loop, loop_process_run(loop, ARGV("cat"), NULL, &io));
    assert_childless();
    if (status >= 0) assert_string_equal(text, "abc");
    return status;
}

static sweep_scenario_fn *const scenarios[] = {start_and_wait, run_and_collect};

static void any_allocation_can_fail(void **state) {
    clear_faults(state);
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        sweep_allocation_failures((loop_options){0}, scenarios[i], NULL);
}

static void any_system_call_can_fail(void **state) {
    const struct holdings before = current_holdings();
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        int failures = 0;
        clear_faults(state);
        for (int nth = 1; faults.countdown == 0; nth++) {
            loop_t *loop = new_test_loop((loop_options){0});
            faults.countdown = nth;
            const int64_t result = scenarios[i](loop, NULL);
            if (result < 0) assert_int_equal(result, -ENFILE);
            failures += result < 0;
            assert_ok(loop_free(loop));
            assert_no_leak_since(before);
        }
        assert_at_least(failures, 2);
    }
    clear_faults(state);
}

static void run_out_of_descriptors(void *arg) {
    loop_t *loop = new_test_loop((loop_options){0});
    exhaust_descriptors(3);
    assert_int_equal(run_and_collect(loop, NULL), -EMFILE);
    assert_settles_with(loop, loop_process_run(loop, ARGV("true"), NULL, NULL), 0);
}

static void running_out_of_descriptors_is_a_clean_failure(void **state) {
    clear_faults(state);
    if (may_be_emulated()) skip();
    assert_passes_in_child(run_out_of_descriptors, NULL);
}

int main(void) {
    const struct CMUnitTest rules[] = {PROCESS_RULES};
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(a_sandbox_that_refuses_handles_is_asked_once),
        PROCESS_TEST(a_handle_that_tells_too_early_loses_no_exit),
        PROCESS_TEST(a_stop_that_the_system_reports_as_an_exit_is_no_exit),
        PROCESS_TEST(a_number_that_is_a_strangers_by_now_is_never_signalled),
        PROCESS_TEST(a_child_that_may_not_be_killed_fails_the_wait_and_is_reaped_later),
        PROCESS_TEST(any_allocation_can_fail),
        PROCESS_TEST(any_system_call_can_fail),
        PROCESS_TEST(running_out_of_descriptors_is_a_clean_failure),
    };
    return cmocka_run_group_tests_name("no handles", rules, refuse_handles, NULL) +
           cmocka_run_group_tests_name("an old kernel", rules, be_an_old_kernel, NULL) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
