/* The kqueue backend's answers to the ways in which kqueue differs from epoll. */
/* wrap: kevent */
#include "support/support.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/event.h>
#include <sys/socket.h>
#include <unistd.h>

/* The next addition of this filter fails for want of kernel memory. */
static short filter_to_refuse;

/* Each wait also returns a timer event with this ident, and the udata of the last addition. */
static int forged_ident;
static void *last_udata;

/* The next timer expires at once. */
static bool hurry_timer;

int __real_kevent(int queue, const struct kevent *changes, int change_count, struct kevent *events,
                  int event_count, const struct timespec *timeout);

int __wrap_kevent(int queue, const struct kevent *changes, int change_count, struct kevent *events,
                  int event_count, const struct timespec *timeout) {
    int count = __real_kevent(queue, changes, change_count, events, event_count, timeout);
    for (int i = 0; i < change_count; i++) {
        if (!(changes[i].flags & EV_ADD)) continue;
        last_udata = changes[i].udata;
        if (changes[i].filter == EVFILT_TIMER && hurry_timer) {
            struct kevent hurried = changes[i];
            hurried.data = 0;
            assert_ok(__real_kevent(queue, &hurried, 1, NULL, 0, NULL));
            hurry_timer = false;
        }
        if (changes[i].filter != filter_to_refuse) continue;
        struct kevent undo = {
            .ident = changes[i].ident, .filter = filter_to_refuse, .flags = EV_DELETE};
        assert_ok(__real_kevent(queue, &undo, 1, NULL, 0, NULL));
        events[i].data = ENOMEM;
        filter_to_refuse = 0;
    }
    if (forged_ident && change_count == 0 && count < event_count)
        EV_SET(&events[count++], (uintptr_t)forged_ident, EVFILT_TIMER, EV_EOF, 0, 1, last_udata);
    return count;
}

static void record(loop_t *loop, int fd, unsigned events, void *received) {
    assert_int_equal(*(unsigned *)received, 0);
    *(unsigned *)received = events;
}

/* What a new watcher receives in one turn. */
static unsigned poll_events(loop_t *loop, int fd, unsigned events, loop_ns max_wait) {
    unsigned received = 0;
    loop_id watcher = assert_ok(loop_watch(loop, fd, events, record, &received));
    assert_ok(loop_run_once(loop, max_wait));
    assert_ok(loop_cancel(loop, watcher));
    return received;
}

static void two_filters_make_one_callback(void **state) {
    struct pair pair = open_socket_pair();
    put_byte(pair.writer);
    assert_int_equal(poll_events(*state, pair.reader, LOOP_READ | LOOP_WRITE, 0),
                     LOOP_READ | LOOP_WRITE);
}

static void every_filter_of_many_descriptors_is_reported_in_one_turn(void **state) {
    unsigned received[200] = {0};
    for (size_t i = 0; i < COUNT_OF(received); i++) {
        struct pair pair = open_socket_pair();
        put_byte(pair.writer);
        assert_ok(loop_watch(*state, pair.reader, LOOP_READ | LOOP_WRITE, record, &received[i]));
    }
    assert_ok(loop_run_once(*state, 0));
    for (size_t i = 0; i < COUNT_OF(received); i++)
        assert_int_equal(received[i], LOOP_READ | LOOP_WRITE);
}

static void another_filters_event_with_the_same_ident_is_not_the_descriptors(void **state) {
    forged_ident = open_pipe().reader;
    unsigned received = poll_events(*state, forged_ident, LOOP_READ, 0);
    forged_ident = 0;
    assert_int_equal(received, 0);
}

static void the_end_of_one_direction_is_no_hang_up_but_that_of_both_is(void **state) {
    struct pair pair = open_socket_pair();
    assert_ok(shutdown(pair.writer, SHUT_WR));
    assert_int_equal(poll_events(*state, pair.reader, LOOP_READ, 0), LOOP_READ);
    close_now(pair.writer);
    assert_int_equal(poll_events(*state, pair.reader, LOOP_READ, 0), LOOP_READ | LOOP_HANGUP);
}

static void a_pipe_that_has_no_reader_is_ready_for_writing(void **state) {
    struct pair pair = open_pipe();
    fill_descriptor(pair.writer);
    close_now(pair.reader);
    assert_int_equal(poll_events(*state, pair.writer, LOOP_WRITE, 0), LOOP_WRITE | LOOP_ERROR);
}

static void watch_a_broken_pipe_at_the_limit(void *loop) {
    struct pair pair = open_pipe();
    assert_int_equal(poll_events(loop, pair.reader, LOOP_READ, 0), 0);
    close_now(pair.reader);
    exhaust_descriptors(0);
    assert_true(poll_events(loop, pair.writer, LOOP_WRITE, 0) & LOOP_WRITE);
}

static void such_a_pipe_is_ready_even_with_no_descriptor_left(void **state) {
    assert_passes_in_child(watch_a_broken_pipe_at_the_limit, *state);
}

static void a_refused_filter_takes_its_partner_out_again(void **state) {
    struct pair pair = open_socket_pair();
    put_byte(pair.writer);
    int host = (int)assert_ok(loop_fd(*state));
    filter_to_refuse = EVFILT_WRITE;
    assert_int_equal(loop_watch(*state, pair.reader, LOOP_READ | LOOP_WRITE, record, NULL),
                     -ENOMEM);
    assert_ok(loop_run_once(*state, 0));
    assert_false(is_readable(host));
}

static void a_refused_change_keeps_the_earlier_filter(void **state) {
    struct pair pair = open_socket_pair();
    put_byte(pair.writer);
    unsigned received = 0;
    assert_ok(loop_watch(*state, pair.reader, LOOP_READ, record, &received));
    filter_to_refuse = EVFILT_WRITE;
    assert_int_equal(loop_watch(*state, pair.reader, LOOP_WRITE, record, NULL), -ENOMEM);
    assert_ok(loop_run_once(*state, 0));
    assert_int_equal(received, LOOP_READ);
}

static void a_wait_above_the_systems_limit_is_not_refused(void **state) {
    int fd = open_readable_pipe().reader;
    assert_int_equal(poll_events(*state, fd, LOOP_READ, LOOP_FOREVER - 1), LOOP_READ);
}

static void a_host_is_woken_again_if_the_kernels_timer_expires_early(void **state) {
    int host = (int)assert_ok(loop_fd(*state));
    assert_ok(loop_run_once(*state, 0));
    hurry_timer = true;
    assert_ok(loop_after(*state, 50 * LOOP_MS, stop_loop, NULL));
    do await_readable(host);
    while (assert_ok(loop_run_once(*state, 0)));
    assert_false(hurry_timer);
}

static void cancelling_a_closed_descriptor_spares_the_wake_up_that_took_its_number(void **state) {
    int fd = open_pipe().reader;
    loop_id watcher = assert_ok(loop_watch(*state, fd, LOOP_READ, record, NULL));
    close_now(fd);
    int host = (int)assert_ok(loop_fd(*state));
    loop_sender *sender = loop_sender_new(*state, true);
    assert_true(is_open(fd));
    assert_ok(loop_cancel(*state, watcher));

    assert_ok(loop_run_once(*state, 0));
    assert_false(is_readable(host));
    assert_ok(loop_post(sender, stop_loop, NULL));
    assert_true(is_readable(host));
    loop_sender_free(sender);
}

static void a_child_never_closes_the_number_that_the_queue_had(void **state) {
    int number = (int)assert_ok(loop_fd(*state));
    pid_t child = fork_child();
    if (child == 0) {
        assert_false(is_open(number));
        assert_ok(dup2(STDERR_FILENO, number));
        assert_ok(loop_free(*state));
        _exit(is_open(number) ? 0 : 1);
    }
    assert_int_equal(wait_for_child(child), 0);
}

/* Makes a new terminal the child's controlling terminal and standard input. Returns the master's
 * end. */
static int take_a_terminal(void) {
    int master = (int)assert_ok(posix_openpt(O_RDWR | O_NOCTTY));
    assert_ok(grantpt(master));
    assert_ok(unlockpt(master));
    assert_ok(setsid());
    int device = (int)assert_ok(open(ptsname(master), O_RDWR));
    assert_ok(dup2(device, STDIN_FILENO));
    return master;
}

static void watch_dev_tty(void *loop) {
    int master = take_a_terminal();
    int tty = (int)assert_ok(open("/dev/tty", O_RDWR));
    assert_int_equal(poll_events(loop, open_pipe().reader, LOOP_READ, 0), 0);
    int descriptors = count_open_descriptors();

    unsigned received = 0;
    loop_id watcher = assert_ok(loop_watch(loop, tty, LOOP_READ, record, &received));
    assert_ok(loop_run_once(loop, 0));
    assert_int_equal(received, 0);
    assert_int_equal(write(master, "\n", 1), 1);
    assert_ok(loop_run_once(loop, LOOP_FOREVER));
    assert_int_equal(received, LOOP_READ);

    received = 0;
    assert_ok(loop_rewatch(loop, watcher, LOOP_WRITE));
    assert_ok(loop_run_once(loop, 0));
    assert_int_equal(received, LOOP_WRITE);
    assert_ok(loop_cancel(loop, watcher));
    assert_int_equal(count_open_descriptors(), descriptors);
}

static void dev_tty_is_watched_through_the_terminals_own_device(void **state) {
    assert_passes_in_child(watch_dev_tty, *state);
}

static void watch_dev_tty_with_no_stream_on_it(void *loop) {
    take_a_terminal();
    int tty = (int)assert_ok(open("/dev/tty", O_RDWR));
    assert_ok(dup2(open_pipe().reader, STDIN_FILENO));
    assert_int_equal(loop_watch(loop, tty, LOOP_READ, record, NULL), -ENOTSUP);
}

static void dev_tty_is_refused_if_no_standard_stream_names_its_device(void **state) {
    assert_passes_in_child(watch_dev_tty_with_no_stream_on_it, *state);
}

int main(void) {
    if (!backend_is("kqueue")) return 77;
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(two_filters_make_one_callback),
        REAL_TIME_TEST(every_filter_of_many_descriptors_is_reported_in_one_turn),
        REAL_TIME_TEST(another_filters_event_with_the_same_ident_is_not_the_descriptors),
        REAL_TIME_TEST(the_end_of_one_direction_is_no_hang_up_but_that_of_both_is),
        REAL_TIME_TEST(a_pipe_that_has_no_reader_is_ready_for_writing),
        REAL_TIME_TEST(such_a_pipe_is_ready_even_with_no_descriptor_left),
        REAL_TIME_TEST(a_refused_filter_takes_its_partner_out_again),
        REAL_TIME_TEST(a_refused_change_keeps_the_earlier_filter),
        REAL_TIME_TEST(a_wait_above_the_systems_limit_is_not_refused),
        REAL_TIME_TEST(a_host_is_woken_again_if_the_kernels_timer_expires_early),
        REAL_TIME_TEST(cancelling_a_closed_descriptor_spares_the_wake_up_that_took_its_number),
        REAL_TIME_TEST(a_child_never_closes_the_number_that_the_queue_had),
        REAL_TIME_TEST(dev_tty_is_watched_through_the_terminals_own_device),
        REAL_TIME_TEST(dev_tty_is_refused_if_no_standard_stream_names_its_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
