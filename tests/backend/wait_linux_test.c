/* The system calls behind a wait on Linux: how few there are, and what happens when they fail. */
/* wrap: syscall epoll_wait epoll_ctl poll ppoll read write timerfd_settime */
#include "support/support.h"
#include "support/watchers.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

static struct kernel {
    int pwait2_error;                           /* it lasts */
    int wait_error, control_error, timer_error; /* each strikes once */
    int pwait2_calls, waits, controls, others;
    loop_ns first_timeout; /* of epoll_pwait2 */
} kernel;

static bool strikes(int *error) {
    if (*error == 0) return false;
    errno = *error;
    *error = 0;
    return true;
}

static bool wait_fails(void) {
    kernel.waits++;
    return strikes(&kernel.wait_error);
}

long __real_syscall(long number, ...);
int __real_epoll_wait(int set, struct epoll_event *events, int capacity, int timeout);
int __real_epoll_ctl(int set, int operation, int fd, struct epoll_event *event);
int __real_poll(struct pollfd *fds, nfds_t count, int timeout);
int __real_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask);
ssize_t __real_read(int fd, void *bytes, size_t size);
ssize_t __real_write(int fd, const void *bytes, size_t size);
int __real_timerfd_settime(int fd, int flags, const struct itimerspec *setting,
                           struct itimerspec *old);

/* The core makes only epoll_pwait2 this way. */
long __wrap_syscall(long number, ...) {
    kernel.pwait2_calls++;
    errno = kernel.pwait2_error;
    if (kernel.pwait2_error || strikes(&kernel.wait_error)) return -1;

    va_list args;
    va_start(args, number);
    int set = va_arg(args, int);
    struct epoll_event *events = va_arg(args, struct epoll_event *);
    int capacity = va_arg(args, int);
    const int64_t *timeout = va_arg(args, const int64_t *);
    va_end(args);
    if (kernel.pwait2_calls == 1) kernel.first_timeout = timeout[0] * LOOP_SEC + timeout[1];
    long result = __real_syscall(number, set, events, capacity, timeout, (void *)0, (size_t)0);
    if (result >= 0) kernel.waits++;
    return result;
}

int __wrap_epoll_wait(int set, struct epoll_event *events, int capacity, int timeout) {
    return wait_fails() ? -1 : __real_epoll_wait(set, events, capacity, timeout);
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout) {
    return wait_fails() ? -1 : __real_poll(fds, count, timeout);
}

int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask) {
    return wait_fails() ? -1 : __real_ppoll(fds, count, timeout, mask);
}

int __wrap_epoll_ctl(int set, int operation, int fd, struct epoll_event *event) {
    kernel.controls++;
    return strikes(&kernel.control_error) ? -1 : __real_epoll_ctl(set, operation, fd, event);
}

ssize_t __wrap_read(int fd, void *bytes, size_t size) {
    kernel.others++;
    return __real_read(fd, bytes, size);
}

ssize_t __wrap_write(int fd, const void *bytes, size_t size) {
    kernel.others++;
    return __real_write(fd, bytes, size);
}

int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec *setting,
                           struct itimerspec *old) {
    kernel.others++;
    return strikes(&kernel.timer_error) ? -1 : __real_timerfd_settime(fd, flags, setting, old);
}

static void an_idle_loop_makes_one_wait_and_no_other_call(void **state) {
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, true);
    assert_ok(loop_watch(loop, open_pipe().reader, LOOP_READ, never_ready, NULL));
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "signal"));
    assert_ok(loop_after(loop, 3600 * LOOP_SEC, never_called, NULL));
    assert_ok(loop_after(loop, 150 * LOOP_MS, stop_loop, NULL));
    kernel = (struct kernel){0};
    assert_int_equal(loop_run(loop), 1);
    assert_int_equal(kernel.waits, 1);
    assert_int_equal(kernel.controls + kernel.others, 0);
    loop_sender_free(sender);
}

static void a_timeout_that_was_pushed_back_does_not_wake_the_loop_for_nothing(void **state) {
    loop_t *loop = *state;
    loop_id timeout = loop_after(loop, 5 * LOOP_MS, stop_loop, NULL);
    assert_ok(loop_reschedule(loop, timeout, 30 * LOOP_MS));
    kernel = (struct kernel){0};
    assert_int_equal(loop_run(loop), 0);
    assert_between(kernel.waits, 1, 3); /* one may be ended early, within the slack */
}

static void tasks_and_timers_cost_no_call_without_a_host(void **state) {
    loop_t *loop = *state;
    kernel = (struct kernel){0};
    assert_ok(loop_task(loop, do_nothing, NULL));
    assert_ok(loop_after(loop, 0, do_nothing, NULL));
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_at_most(kernel.waits, 1);
    assert_int_equal(kernel.controls + kernel.others, 0);
}

static void assert_not_before(loop_t *loop, void *deadline) {
    (void)loop;
    assert_at_least(monotonic_time(), *(const loop_ns *)deadline);
}

/* Of every 16 waits, one may end early and be made again. */
static void assert_about_one_wait_a_timer(loop_t *loop) {
    enum { TIMERS = 32 };
    for (int i = 0; i < TIMERS; i++) {
        loop_ns deadline = monotonic_time() + 900 * LOOP_US;
        assert_ok(loop_at(loop, deadline, assert_not_before, &deadline));
        assert_int_equal(loop_run(loop), 0);
    }
    assert_at_most(kernel.waits, TIMERS + 2);
}

static void a_short_wait_allows_for_the_kernels_slack(void **state) {
    if (!backend_is("epoll")) skip();
    kernel = (struct kernel){0};
    const loop_ns start = monotonic_time();
    assert_ok(loop_watch(*state, open_pipe().reader, LOOP_READ, never_ready, NULL));
    assert_int_equal(loop_run_once(*state, 2 * LOOP_MS), 1);
    assert_int_equal(kernel.first_timeout, 1950 * LOOP_US);
    assert_at_least(monotonic_time(), start + 2 * LOOP_MS);
}

static void timers_are_never_early_and_do_not_spin_where_there_is_no_slack(void **state) {
    assert_ok(prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL));
    kernel = (struct kernel){0};
    assert_about_one_wait_a_timer(*state);
    assert_ok(prctl(PR_SET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL));
}

static void assert_works_without_pwait2(loop_t *loop, int error) {
    if (!backend_is("epoll")) skip();
    kernel = (struct kernel){.pwait2_error = error};
    assert_about_one_wait_a_timer(loop);

    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "io"));
    assert_int_equal(loop_run_once(loop, 3600 * LOOP_SEC), 0);
    assert_order("io");
    assert_int_equal(kernel.pwait2_calls, 1);
    kernel.pwait2_error = 0;
}

static void timers_are_never_early_and_do_not_spin_where_pwait2_is_missing(void **state) {
    loop_t *loop = *state;
    assert_works_without_pwait2(loop, ENOSYS);
}

static void timers_are_never_early_and_do_not_spin_where_pwait2_is_forbidden(void **state) {
    loop_t *loop = *state;
    assert_works_without_pwait2(loop, EPERM);
}

static void an_interrupted_wait_is_no_error_and_fires_nothing_early(void **state) {
    loop_t *loop = *state;
    loop_ns deadline = monotonic_time() + 5 * LOOP_MS;
    assert_ok(loop_at(loop, deadline, assert_not_before, &deadline));
    kernel.wait_error = EINTR;
    assert_int_equal(loop_run(loop), 0);
    kernel.wait_error = 0;
}

static void a_refused_wait_is_passed_on_and_loses_nothing(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "io"));
    assert_ok(loop_after(loop, 0, note_arg, "timer"));
    kernel.wait_error = ENOMEM;
    assert_int_equal(loop_run(loop), -ENOMEM);
    kernel.wait_error = EINVAL;
    assert_int_equal(loop_run_once(loop, 0), -EINVAL);
    kernel.wait_error = EBADF;
    assert_int_equal(loop_run_for(loop, LOOP_SEC), -EBADF);
    assert_null(loop_current());
    assert_int_equal(loop_run(loop), 0);
    assert_order("task io timer");
}

static void a_watcher_that_the_kernel_refuses_changes_nothing(void **state) {
    loop_t *loop = *state;
    if (!backend_is("epoll")) skip();
    struct pair sockets = open_socket_pair();
    kernel.control_error = ENOSPC;
    assert_int_equal(loop_watch(loop, sockets.reader, LOOP_WRITE, never_ready, NULL), -ENOSPC);
    loop_id watcher = loop_watch(loop, sockets.reader, 0, note_ready_once, "io");
    kernel.control_error = ENOSPC;
    assert_int_equal(loop_rewatch(loop, watcher, LOOP_WRITE), -ENOSPC);
    assert_int_equal(loop_run(loop), 0);

    assert_ok(loop_rewatch(loop, watcher, LOOP_READ));

    kernel.control_error = ENOMEM;
    assert_int_equal(loop_watch(loop, sockets.reader, LOOP_WRITE, never_ready, NULL), -ENOMEM);
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("");
    put_byte(sockets.writer);
    assert_int_equal(loop_run(loop), 0);
    assert_order("io");
}

static void
a_sender_or_host_descriptor_that_the_kernel_refuses_can_be_asked_for_again(void **state) {
    loop_t *loop = *state;
    if (!backend_is("epoll")) skip();
    int descriptors = count_open_descriptors();
    kernel.control_error = ENOSPC;
    assert_null(loop_sender_new(loop, true));
    assert_int_equal(errno, ENOSPC);
    assert_int_equal(count_open_descriptors(), descriptors);
    kernel.control_error = ENOSPC;
    assert_int_equal(loop_fd(loop), -ENOSPC);

    int fd = (int)assert_ok(loop_fd(loop));
    loop_sender *sender = loop_sender_new(loop, false);
    assert_ok(loop_post(sender, note_arg, "post"));
    loop_sender_free(sender);
    await_readable(fd);
    assert_int_equal(loop_run(loop), 0);
    assert_order("post");
}

/* A process that is suspended and continued finds its wait interrupted, and the time far on. */
static void a_reply_beats_its_timeout_when_the_wait_is_interrupted(void **state) {
    loop_t *loop = *state;
    loop_id timeout = loop_after(loop, 0, never_called, NULL);
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, cancel_timeout, &timeout));
    kernel.wait_error = EINTR;
    assert_int_equal(loop_run(loop), 0);
    assert_order("reply");
}

static void a_change_that_the_kernel_refuses_shows_as_an_error_and_is_tried_again(void **state) {
    loop_t *loop = *state;
    if (!backend_is("epoll")) skip();
    unsigned received = 0;
    loop_id watcher =
        loop_watch(loop, open_socket_pair().reader, LOOP_READ, record_events, &received);
    kernel.control_error = ENOMEM;
    assert_ok(loop_rewatch(loop, watcher, LOOP_WRITE));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(received, LOOP_WRITE | LOOP_ERROR);
    received = 0;
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(received, LOOP_WRITE);
}

static void a_host_whose_timer_cannot_be_set_is_woken_with_an_error(void **state) {
    loop_t *loop = *state;
    if (!backend_is("epoll")) skip();
    int fd = (int)assert_ok(loop_fd(loop));
    kernel.timer_error = ENOMEM;
    assert_ok(loop_after(loop, 3600 * LOOP_SEC, never_called, NULL));
    assert_true(is_readable(fd));
    kernel.timer_error = ENOMEM;
    assert_int_equal(loop_run_once(loop, 0), -ENOMEM);
    assert_int_equal(loop_run_once(loop, 0), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(an_idle_loop_makes_one_wait_and_no_other_call),
        REAL_TIME_TEST(a_timeout_that_was_pushed_back_does_not_wake_the_loop_for_nothing),
        REAL_TIME_TEST(tasks_and_timers_cost_no_call_without_a_host),
        REAL_TIME_TEST(a_short_wait_allows_for_the_kernels_slack),
        REAL_TIME_TEST(timers_are_never_early_and_do_not_spin_where_there_is_no_slack),
        REAL_TIME_TEST(timers_are_never_early_and_do_not_spin_where_pwait2_is_missing),
        REAL_TIME_TEST(timers_are_never_early_and_do_not_spin_where_pwait2_is_forbidden),
        REAL_TIME_TEST(an_interrupted_wait_is_no_error_and_fires_nothing_early),
        REAL_TIME_TEST(a_refused_wait_is_passed_on_and_loses_nothing),
        REAL_TIME_TEST(a_watcher_that_the_kernel_refuses_changes_nothing),
        REAL_TIME_TEST(a_sender_or_host_descriptor_that_the_kernel_refuses_can_be_asked_for_again),
        REAL_TIME_TEST(a_reply_beats_its_timeout_when_the_wait_is_interrupted),
        REAL_TIME_TEST(a_change_that_the_kernel_refuses_shows_as_an_error_and_is_tried_again),
        REAL_TIME_TEST(a_host_whose_timer_cannot_be_set_is_woken_with_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
