/* Holds the simulated kevent to the manuals, so that passing over it means something. */
#include "support/support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/event.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum { ROOM = 8 };

static const struct timespec at_once;
static int queue;
static struct kevent events[ROOM];

static int set_up(void **state) {
    set_up_loopless(state);
    queue = close_later(kqueue());
    return 0;
}

static struct kevent change_of(int ident, short filter, unsigned short flags) {
    return (struct kevent){.ident = (uintptr_t)ident, .filter = filter, .flags = flags};
}

/* Returns 0 or the errno. */
static int apply(struct kevent change) {
    return kevent(queue, &change, 1, NULL, 0, NULL) < 0 ? errno : 0;
}

static int add(int ident, short filter) {
    return apply(change_of(ident, filter, EV_ADD));
}

static int add_timer(unsigned short flags, unsigned unit, int64_t delay) {
    struct kevent timer;
    EV_SET(&timer, 1, EVFILT_TIMER, EV_ADD | flags, unit, delay, NULL);
    return apply(timer);
}

static int pending(void) {
    return kevent(queue, NULL, 0, events, ROOM, &at_once);
}

static int await_events(void) {
    return kevent(queue, NULL, 0, events, ROOM, NULL);
}

static void filters_are_level_triggered_and_carry_udata(void **state) {
    int fd = open_readable_pipe().reader;
    struct kevent change = change_of(fd, EVFILT_READ, EV_ADD);
    change.udata = state;
    assert_int_equal(apply(change), 0);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(pending(), 1);
        assert_int_equal(events[0].ident, fd);
        assert_int_equal(events[0].data, 1);
        assert_ptr_equal(events[0].udata, state);
    }
    take_byte(fd);
    assert_int_equal(pending(), 0);
}

static void the_key_is_the_ident_with_the_filter(void **state) {
    struct pair pair = open_socket_pair();
    put_byte(pair.writer);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(add(pair.reader, EVFILT_READ), 0);
        assert_int_equal(add(pair.reader, EVFILT_WRITE), 0);
    }
    assert_int_equal(pending(), 2);
    assert_int_equal(kevent(queue, NULL, 0, events, 1, &at_once), 1);
    assert_int_equal(apply(change_of(pair.reader, EVFILT_TIMER, EV_DELETE)), ENOENT);
    assert_int_equal(apply(change_of(pair.reader, EVFILT_READ, EV_DELETE)), 0);
    assert_int_equal(pending(), 1);
    assert_int_equal(events[0].filter, EVFILT_WRITE);
}

static void close_removes_events_though_a_duplicate_is_open(void **state) {
    int fd = open_readable_pipe().reader;
    int duplicate = close_later(dup(fd));
    assert_int_equal(add(fd, EVFILT_READ), 0);
    close_now(fd);
    assert_false(is_readable(queue));
    assert_int_equal(apply(change_of(fd, EVFILT_READ, EV_DELETE)), EBADF);
    close_later(dup2(duplicate, fd));
    assert_int_equal(apply(change_of(fd, EVFILT_READ, EV_DELETE)), ENOENT);

    assert_int_equal(add(fd, EVFILT_READ), 0);
    assert_int_equal(dup2(duplicate, fd), fd);
    assert_int_equal(pending(), 0);
}

static void a_failed_change_is_an_event_and_the_rest_apply(void **state) {
    struct kevent changes[] = {change_of(-1, EVFILT_READ, EV_ADD),
                               change_of(open_readable_pipe().reader, EVFILT_READ, EV_ADD)};
    assert_int_equal(kevent(queue, changes, 2, events, ROOM, NULL), 1);
    assert_int_equal(events[0].flags, EV_ERROR);
    assert_int_equal(events[0].data, EBADF);
    assert_int_equal(pending(), 1);
}

static void receipts_drain_nothing_and_stop_when_there_is_no_room(void **state) {
    struct kevent changes[3];
    for (int i = 0; i < 3; i++)
        changes[i] = change_of(open_readable_pipe().reader, EVFILT_READ, EV_ADD | EV_RECEIPT);
    assert_int_equal(kevent(queue, changes, 3, events, 1, NULL), 1);
    assert_int_equal(events[0].flags, EV_ERROR);
    assert_int_equal(events[0].data, 0);
    assert_int_equal(apply(change_of((int)changes[2].ident, EVFILT_READ, EV_DELETE)), ENOENT);
}

static void with_no_room_for_events_it_does_not_wait(void **state) {
    assert_int_equal(kevent(queue, NULL, 0, events, 0, NULL), 0);
}

static void ignore(int signo) {}

static void be_interrupted(void *arg) {
    queue = kqueue();
    const struct timeval often = {.tv_usec = 1000};
    assert_ok(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL));
    assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL));

    struct pair pair = open_pipe();
    struct kevent change = change_of(pair.reader, EVFILT_READ, EV_ADD);
    assert_int_equal(kevent(queue, &change, 1, events, ROOM, NULL), -1);
    assert_int_equal(errno, EINTR);
    put_byte(pair.writer);
    assert_int_equal(pending(), 1);
}

static void an_interrupted_call_has_applied_its_changes(void **state) {
    assert_passes_in_child(be_interrupted, NULL);
}

static void the_end_can_come_with_data_unread(void **state) {
    struct pair pair = open_socket_pair();
    put_byte(pair.writer);
    assert_ok(shutdown(pair.writer, SHUT_WR));
    assert_int_equal(add(pair.reader, EVFILT_READ), 0);
    assert_int_equal(pending(), 1);
    assert_int_equal(events[0].flags, EV_EOF);
    assert_int_equal(events[0].fflags, 0);
    assert_int_equal(events[0].data, 1);
}

static void a_sockets_error_is_in_fflags(void **state) {
    struct pair pair = open_tcp_pair();
    assert_int_equal(add(pair.reader, EVFILT_READ), 0);
    reset_connection(pair.writer);
    assert_int_equal(await_events(), 1);
    assert_int_equal(events[0].flags, EV_EOF);
    assert_int_equal(events[0].fflags, ECONNRESET);
}

static void each_system_treats_a_pipe_with_no_reader_in_its_own_way(void **state) {
    struct pair pair = open_pipe();
    fill_descriptor(pair.writer);
    assert_int_equal(add(pair.writer, EVFILT_WRITE), 0);
    close_now(pair.reader);
    const bool is_netbsd = simulated_system_is("netbsd");
    assert_int_equal(pending(), !is_netbsd);
    if (!is_netbsd) assert_int_equal(events[0].flags, EV_EOF);
    const int refusal = is_netbsd ? EBADF : simulated_system_is("freebsd") ? EPIPE : 0;
    assert_int_equal(add(close_later(dup(pair.writer)), EVFILT_WRITE), refusal);
}

static void a_regular_file_is_silent_at_its_end_and_has_no_write_filter(void **state) {
    FILE *file = tmpfile();
    int fd = close_later(dup(fileno(file)));
    assert_ok(fclose(file));
    assert_int_equal(pwrite(fd, "x", 1, 0), 1);

    assert_int_equal(add(fd, EVFILT_WRITE), EINVAL);
    assert_int_equal(add(fd, EVFILT_READ), 0);
    assert_int_equal(pending(), 1);
    take_byte(fd);
    assert_int_equal(pending(), 0);
    assert_false(is_readable(queue));
}

static void dev_null_and_unknown_filters_and_flags_are_refused(void **state) {
    assert_int_equal(add(close_later(open("/dev/null", O_RDWR)), EVFILT_READ), ENODEV);
    assert_int_equal(add(1, -99), EINVAL);
    assert_int_equal(apply(change_of(1, EVFILT_TIMER, EV_ADD | EV_EOF)), EINVAL);
}

static void bad_timeouts_and_other_descriptors_are_refused(void **state) {
    const struct timespec bad[] = {{.tv_sec = 100000001}, {.tv_sec = -1}, {.tv_nsec = LOOP_SEC}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(kevent(queue, NULL, 0, events, ROOM, &bad[i]), -1);
        assert_int_equal(errno, EINVAL);
    }
    queue = open_pipe().reader;
    assert_int_equal(add_timer(0, 0, 1), EBADF);
}

static void a_timer_is_periodic_and_in_milliseconds_by_default(void **state) {
    loop_ns start = monotonic_time();
    assert_int_equal(add_timer(0, 0, 2), 0);
    for (int i = 0; i < 2; i++) assert_int_equal(await_events(), 1);
    assert_at_least(monotonic_time() - start, 4 * LOOP_MS);
}

static void a_one_shot_timer_makes_the_queue_readable_and_then_is_gone(void **state) {
    assert_int_equal(add_timer(EV_ONESHOT, NOTE_NSECONDS, LOOP_MS), 0);
    await_readable(queue);
    assert_int_equal(pending(), 1);
    assert_false(is_readable(queue));
    assert_int_equal(apply(change_of(1, EVFILT_TIMER, EV_DELETE)), ENOENT);
}

static void adding_a_timer_again_discards_its_expiry(void **state) {
    assert_int_equal(add_timer(EV_ONESHOT, 0, 0), 0);
    await_readable(queue);
    assert_int_equal(add_timer(EV_ONESHOT, 0, 1000000), 0);
    assert_false(is_readable(queue));
}

static void a_queue_lives_on_in_its_duplicate(void **state) {
    assert_int_equal(add(open_readable_pipe().reader, EVFILT_READ), 0);
    int original = queue;
    queue = close_later(fcntl(original, F_DUPFD_CLOEXEC, 0));
    close_now(original);
    assert_int_equal(pending(), 1);
}

static void find_no_queue(void *watched) {
    assert_false(is_open(queue));
    assert_ok(close(*(int *)watched));
}

static void a_child_inherits_no_queue(void **state) {
    int fd = open_readable_pipe().reader;
    assert_int_equal(add(fd, EVFILT_READ), 0);
    assert_passes_in_child(find_no_queue, &fd);
    assert_int_equal(pending(), 1);
}

static int add_notes(int ident, short filter, unsigned short flags, unsigned notes) {
    struct kevent change = change_of(ident, filter, EV_ADD | flags);
    change.fflags = notes;
    return apply(change);
}

static void an_exit_fires_once_and_a_process_that_has_exited_is_refused(void **state) {
    pid_t child = fork_child();
    if (child == 0) _exit(pause());
    assert_int_equal(add_notes(child, EVFILT_PROC, 0, NOTE_EXIT), 0);
    assert_int_equal(pending(), 0);
    assert_ok(kill(child, SIGKILL));
    assert_int_equal(await_events(), 1);
    assert_int_equal(events[0].ident, child);
    assert_int_equal(events[0].fflags, NOTE_EXIT);
    assert_int_equal(pending(), 0);
    assert_int_equal(add_notes(child, EVFILT_PROC, 0, NOTE_EXIT), ESRCH);
    assert_int_equal(wait_for_child(child), -SIGKILL);
    assert_int_equal(add_notes(child, EVFILT_PROC, 0, NOTE_EXIT), ESRCH);
}

enum { ALL_NOTES = NOTE_DELETE | NOTE_WRITE | NOTE_EXTEND | NOTE_ATTRIB | NOTE_LINK | NOTE_RENAME };

static void assert_fires(int result, unsigned notes) {
    assert_ok(result);
    assert_true(is_readable(queue));
    assert_int_equal(pending(), 1);
    assert_int_equal(events[0].fflags, notes);
    assert_int_equal(pending(), 0);
}

static void a_file_tells_of_each_kind_of_change(void **state) {
    char path[] = "/tmp/loop-vnode-XXXXXX", other[sizeof path + 1];
    int fd = close_later(mkstemp(path));
    snprintf(other, sizeof other, "%s~", path);
    assert_int_equal(add_notes(fd, EVFILT_VNODE, EV_CLEAR, ALL_NOTES), 0);
    assert_fires((int)pwrite(fd, "ab", 2, 0), NOTE_WRITE | NOTE_EXTEND);
    assert_fires((int)pwrite(fd, "c", 1, 0), NOTE_WRITE);
    assert_fires(ftruncate(fd, 0), NOTE_ATTRIB);
    assert_fires(fchmod(fd, 0644), NOTE_ATTRIB);
    assert_fires(rename(path, other), NOTE_RENAME);
    assert_fires(link(other, path), NOTE_LINK);
    assert_fires(unlink(other), NOTE_DELETE);

    assert_int_equal(add_notes(fd, EVFILT_VNODE, 0, NOTE_DELETE), 0);
    assert_ok(fchmod(fd, 0600));
    assert_int_equal(pending(), 0);
    assert_ok(unlink(path));
    for (int i = 0; i < 2; i++) assert_int_equal(pending(), 1);
    assert_int_equal(add_notes(open_pipe().reader, EVFILT_VNODE, 0, NOTE_WRITE), EINVAL);
}

static void a_directory_tells_of_its_entries_but_not_of_their_contents(void **state) {
    char path[] = "/tmp/loop-vnode-XXXXXX";
    int directory = close_later(open(mkdtemp(path), O_RDONLY));
    assert_int_equal(add_notes(directory, EVFILT_VNODE, EV_CLEAR, ALL_NOTES), 0);
    int fd = close_later(openat(directory, "file", O_CREAT | O_WRONLY, 0600));
    assert_fires(fd, NOTE_WRITE);
    put_byte(fd);
    assert_ok(fchmod(fd, 0644));
    assert_int_equal(pending(), 0);
    assert_fires(unlinkat(directory, "file", 0), NOTE_WRITE);
    assert_fires(mkdirat(directory, "inner", 0700), NOTE_WRITE | NOTE_LINK);
    assert_fires(unlinkat(directory, "inner", AT_REMOVEDIR), NOTE_WRITE | NOTE_LINK);
    assert_fires(rmdir(path), NOTE_DELETE);
}

#define QUEUE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        QUEUE_TEST(filters_are_level_triggered_and_carry_udata),
        QUEUE_TEST(the_key_is_the_ident_with_the_filter),
        QUEUE_TEST(close_removes_events_though_a_duplicate_is_open),
        QUEUE_TEST(a_failed_change_is_an_event_and_the_rest_apply),
        QUEUE_TEST(receipts_drain_nothing_and_stop_when_there_is_no_room),
        QUEUE_TEST(with_no_room_for_events_it_does_not_wait),
        QUEUE_TEST(an_interrupted_call_has_applied_its_changes),
        QUEUE_TEST(the_end_can_come_with_data_unread),
        QUEUE_TEST(a_sockets_error_is_in_fflags),
        QUEUE_TEST(each_system_treats_a_pipe_with_no_reader_in_its_own_way),
        QUEUE_TEST(a_regular_file_is_silent_at_its_end_and_has_no_write_filter),
        QUEUE_TEST(dev_null_and_unknown_filters_and_flags_are_refused),
        QUEUE_TEST(bad_timeouts_and_other_descriptors_are_refused),
        QUEUE_TEST(a_timer_is_periodic_and_in_milliseconds_by_default),
        QUEUE_TEST(a_one_shot_timer_makes_the_queue_readable_and_then_is_gone),
        QUEUE_TEST(adding_a_timer_again_discards_its_expiry),
        QUEUE_TEST(a_queue_lives_on_in_its_duplicate),
        QUEUE_TEST(a_child_inherits_no_queue),
        QUEUE_TEST(an_exit_fires_once_and_a_process_that_has_exited_is_refused),
        QUEUE_TEST(a_file_tells_of_each_kind_of_change),
        QUEUE_TEST(a_directory_tells_of_its_entries_but_not_of_their_contents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
