/* A terminal's mode when the process stops, continues, exits or is killed. */
#include "support/processes.h"

#include <loop/terminal.h>

#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

static int master, slave;

static int set_up(void **state) {
    set_up_real_time(state);
    master = close_later(posix_openpt(O_RDWR | O_NOCTTY));
    assert_ok(grantpt(master));
    assert_ok(unlockpt(master));
    slave = close_later(open(ptsname(master), O_RDWR | O_NOCTTY));
    return 0;
}

static bool echoes(void) {
    struct termios settings;
    assert_ok(tcgetattr(slave, &settings));
    return settings.c_lflag & ECHO;
}

static loop_id set_mode(loop_t *loop, loop_terminal_mode mode) {
    const loop_id stream = loop_stream_borrow(loop, slave);
    assert_ok(loop_terminal_set_mode(loop, stream, mode));
    assert_false(echoes());
    return stream;
}

static bool is_default(int signo) {
    struct sigaction action;
    assert_ok(sigaction(signo, NULL, &action));
    return action.sa_handler == SIG_DFL;
}

static void ignore_signal(loop_t *loop, int signo, void *arg) {}

/* ---- Exiting and being killed ---- */

static void exit_with_two_modes(void *loop) {
    set_mode(loop, LOOP_TERMINAL_NO_ECHO);
    set_mode(loop, LOOP_TERMINAL_RAW);
    exit(0);
}

static void exit_undoes_the_mode(void **state) {
    assert_passes_in_child(exit_with_two_modes, *state);
    assert_true(echoes());
}

static void die_of(void *signo) {
    assert_ok(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    assert_true(signal(*(int *)signo, SIG_DFL) != SIG_ERR);
    set_mode(new_test_loop((loop_options){0}), LOOP_TERMINAL_BINARY);
    assert_ok(raise(*(int *)signo));
}

static void a_fatal_signal_undoes_the_mode_and_still_kills(void **state) {
    int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGABRT, SIGSEGV};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        assert_int_equal(run_in_child(die_of, &signals[i]), -signals[i]);
        assert_true(echoes());
    }
}

static void die_of_a_second_signal(void *loop) {
    assert_true(signal(SIGINT, SIG_DFL) != SIG_ERR);
    const loop_id watcher = loop_signal(loop, SIGINT, ignore_signal, NULL);
    set_mode(loop, LOOP_TERMINAL_NO_ECHO);
    assert_ok(raise(SIGINT));
    assert_false(echoes());
    assert_ok(loop_cancel(loop, watcher));
    assert_ok(raise(SIGINT));
}

static void a_signal_that_is_no_longer_watched_undoes_the_mode(void **state) {
    assert_int_equal(run_in_child(die_of_a_second_signal, *state), -SIGINT);
    assert_true(echoes());
}

static struct sigaction earlier;

static void call_earlier(int signo) {
    earlier.sa_handler(signo);
}

static void handle_and_ignore(void *loop) {
    assert_true(signal(SIGUSR2, SIG_IGN) != SIG_ERR);
    const loop_id streams[] = {set_mode(loop, LOOP_TERMINAL_KEYS),
                               set_mode(loop, LOOP_TERMINAL_RAW)};
    assert_ok(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = call_earlier}, &earlier));
    const loop_id watcher = loop_signal(loop, SIGTERM, ignore_signal, NULL);
    assert_ok(raise(SIGUSR1));
    assert_ok(raise(SIGUSR2));
    assert_ok(raise(SIGTERM));
    assert_false(echoes());

    assert_ok(loop_close(loop, streams[1]));
    assert_false(is_default(SIGXCPU));
    assert_ok(loop_close(loop, streams[0]));
    assert_ok(loop_cancel(loop, watcher));
    assert_true(is_default(SIGXCPU) && is_default(SIGTERM));
    assert_true(signal(SIGUSR1, SIG_DFL) == call_earlier && signal(SIGUSR2, SIG_DFL) == SIG_IGN);
}

static void the_programs_own_actions_hold_during_a_mode_and_after_it(void **state) {
    assert_passes_in_child(handle_and_ignore, *state);
}

static void just_exit(void *arg) {
    exit(0);
}

static void just_die(void *arg) {
    assert_ok(raise(SIGTERM));
}

static void a_forked_child_that_exits_or_dies_leaves_its_parents_mode(void **state) {
    set_mode(*state, LOOP_TERMINAL_NO_ECHO);
    assert_passes_in_child(just_exit, NULL);
    assert_int_equal(run_in_child(just_die, NULL), -SIGTERM);
    assert_false(echoes());
}

/* ---- Job control. The first child plays the shell, and its own child is the job. ---- */

enum { QUIT = 'q' }; /* the request that makes a job free its loop and exit */

struct job {
    loop_terminal_mode mode;
    bool starts_in_background, has_thread;
    pid_t pid;
    struct pair requests, replies;
};

static void *idle(void *arg) {
    while (pause() < 0) continue;
    return NULL;
}

/* The job answers each request, which shows that it is running and has handled its signals. */
static void start_job(struct job *job, bool is_controlling) {
    if (is_controlling) {
        assert_ok(setsid());
        assert_ok(ioctl(slave, TIOCSCTTY, 0));
    }
    assert_true(signal(SIGTTOU, SIG_IGN) != SIG_ERR);
    job->requests = open_pipe();
    job->replies = open_pipe();
    job->pid = fork_child();
    if (job->pid > 0) return;

    assert_ok(setpgid(0, 0));
    if (is_controlling && !job->starts_in_background) assert_ok(tcsetpgrp(slave, getpid()));
    assert_true(signal(SIGTTOU, SIG_DFL) != SIG_ERR && signal(SIGTSTP, SIG_DFL) != SIG_ERR);
    assert_true(signal(SIGTTIN, SIG_DFL) != SIG_ERR);
    loop_t *loop = new_test_loop((loop_options){0});
    set_mode(loop, job->mode);
    if (job->has_thread) assert_int_equal(pthread_create(&(pthread_t){0}, NULL, idle, NULL), 0);
    for (char request = 0; request != QUIT;) {
        if (poll(&(struct pollfd){job->requests.reader, POLLIN, 0}, 1, 10) <= 0) continue;
        assert_int_equal(read(job->requests.reader, &request, 1), 1);
        put_byte(job->replies.writer);
    }
    assert_ok(loop_free(loop));
    exit_child();
}

static void await_running(const struct job *job) {
    put_byte(job->requests.writer);
    await_readable(job->replies.reader);
    take_byte(job->replies.reader);
}

static void await_stop(const struct job *job, int signo) {
    int status = 0;
    assert_int_equal(waitpid(job->pid, &status, WUNTRACED), job->pid);
    assert_true(WIFSTOPPED(status));
    assert_int_equal(WSTOPSIG(status), signo);
}

static void continue_in_foreground(const struct job *job) {
    assert_ok(tcsetpgrp(slave, job->pid));
    assert_ok(kill(job->pid, SIGCONT));
    await_running(job);
}

static void end_job(const struct job *job) {
    assert_ok(kill(job->pid, SIGTERM));
    assert_ok(kill(job->pid, SIGCONT));
    assert_int_equal(wait_for_child(job->pid), -SIGTERM);
    assert_true(echoes());
}

static void let_job_finish(const struct job *job) {
    assert_int_equal(write(job->requests.writer, &(char){QUIT}, 1), 1);
    assert_int_equal(wait_for_child(job->pid), 0);
    assert_true(echoes());
}

static void suspend_and_resume(void *has_thread) {
    struct job job = {.mode = LOOP_TERMINAL_NO_ECHO, .has_thread = has_thread};
    start_job(&job, true);
    await_running(&job);
    for (int round = 0; round < 3; round++) {
        assert_int_equal(write(master, "\032", 1), 1);
        await_stop(&job, SIGTSTP);
        assert_true(echoes());
        assert_ok(tcsetpgrp(slave, getpid()));
        if (round == 2) break;
        if (round == 1) {
            assert_ok(kill(job.pid, SIGCONT));
            await_stop(&job, SIGTSTP);
            assert_true(echoes());
        }
        continue_in_foreground(&job);
        while (has_thread && echoes()) stall(LOOP_MS);
        assert_false(echoes());
    }
    end_job(&job);
}

static void stop_without_warning(void *arg) {
    struct termios shells;
    assert_ok(tcgetattr(slave, &shells));
    struct job job = {.mode = LOOP_TERMINAL_NO_ECHO, .starts_in_background = true};
    start_job(&job, true);
    await_stop(&job, SIGTTOU);
    assert_true(echoes());
    continue_in_foreground(&job);
    assert_ok(kill(job.pid, SIGSTOP));
    await_stop(&job, SIGSTOP);
    assert_ok(tcsetattr(slave, TCSANOW, &shells));
    continue_in_foreground(&job);
    assert_false(echoes());
    end_job(&job);
}

static void suspend_with_a_serial_line(void *arg) {
    struct job job = {.mode = LOOP_TERMINAL_BINARY};
    start_job(&job, false);
    await_running(&job);
    assert_ok(kill(job.pid, SIGTSTP));
    await_stop(&job, SIGTSTP);
    assert_false(echoes());
    end_job(&job);
}

static void stop_in_every_way_and_finish(void *arg) {
    struct job job = {.mode = LOOP_TERMINAL_BINARY, .starts_in_background = true};
    start_job(&job, true);
    await_stop(&job, SIGTTOU);
    continue_in_foreground(&job);
    const int signals[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        assert_ok(kill(job.pid, signals[i]));
        await_stop(&job, signals[i]);
        assert_true(echoes());
        assert_ok(tcsetpgrp(slave, getpid()));
        assert_ok(kill(job.pid, SIGCONT));
        await_stop(&job, SIGTSTP);
        continue_in_foreground(&job);
        assert_false(echoes());
    }
    let_job_finish(&job);
}

static void resume_with_a_serial_line(void *arg) {
    struct job job = {.mode = LOOP_TERMINAL_BINARY};
    start_job(&job, false);
    await_running(&job);
    assert_ok(kill(job.pid, SIGTSTP));
    await_stop(&job, SIGTSTP);
    assert_ok(kill(job.pid, SIGCONT));
    await_running(&job);
    assert_false(echoes());
    let_job_finish(&job);
}

/* Valgrind and qemu do not stop a process as the kernel does. */
static void assert_job_control(void (*fn)(void *arg)) {
    if (may_be_emulated()) skip();
    assert_passes_in_child(fn, NULL);
}

static void ctrl_z_undoes_the_mode_until_the_job_is_in_the_foreground_again(void **state) {
    assert_job_control(suspend_and_resume);
    assert_passes_in_child(suspend_and_resume, state);
}

static void a_mode_waits_for_the_foreground_and_is_set_again_after_sigstop(void **state) {
    assert_job_control(stop_without_warning);
}

static void a_serial_line_keeps_its_mode_during_a_stop(void **state) {
    assert_job_control(suspend_with_a_serial_line);
}

static void a_job_that_has_been_stopped_still_undoes_its_mode_when_it_finishes(void **state) {
    assert_job_control(stop_in_every_way_and_finish);
    assert_job_control(resume_with_a_serial_line);
}

#define TERMINAL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(exit_undoes_the_mode),
        TERMINAL_TEST(a_fatal_signal_undoes_the_mode_and_still_kills),
        TERMINAL_TEST(a_signal_that_is_no_longer_watched_undoes_the_mode),
        TERMINAL_TEST(the_programs_own_actions_hold_during_a_mode_and_after_it),
        TERMINAL_TEST(a_forked_child_that_exits_or_dies_leaves_its_parents_mode),
        TERMINAL_TEST(ctrl_z_undoes_the_mode_until_the_job_is_in_the_foreground_again),
        TERMINAL_TEST(a_mode_waits_for_the_foreground_and_is_set_again_after_sigstop),
        TERMINAL_TEST(a_serial_line_keeps_its_mode_during_a_stop),
        TERMINAL_TEST(a_job_that_has_been_stopped_still_undoes_its_mode_when_it_finishes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
