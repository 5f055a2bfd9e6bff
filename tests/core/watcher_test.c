/* Descriptor watchers. */
#include "support/support.h"
#include "support/watchers.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* What a new watcher of fd receives in one turn. */
static unsigned events_received(loop_t *loop, int fd, unsigned events) {
    unsigned received = 0;
    loop_id watcher = assert_ok(loop_watch(loop, fd, events, record_events, &received));
    assert_ok(loop_run_once(loop, 0));
    assert_ok(loop_cancel(loop, watcher));
    return received;
}

/* Nothing wakes the loop: after a turn or two to settle, it waits until a timer is due. */
static void assert_sleeps(loop_t *loop) {
    int turns = 0;
    loop_id hook = loop_after_wait(loop, count_call, &turns);
    assert_ok(loop_after(loop, 5 * LOOP_MS, stop_loop, NULL));
    assert_ok(loop_run(loop));
    assert_ok(loop_cancel(loop, hook));
    assert_between(turns, 1, 4);
}

static void assert_fd_is_arg(loop_t *loop, int fd, unsigned events, void *arg) {
    assert_int_equal(fd, *(const int *)arg);
    assert_int_equal(events, LOOP_READ);
    note_arg(loop, "io");
}

static void a_watcher_runs_in_every_turn_in_which_its_descriptor_is_ready(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    assert_ok(loop_watch(loop, pipe.reader, LOOP_READ, assert_fd_is_arg, &pipe.reader));
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("");
    put_byte(pipe.writer);
    for (int turn = 0; turn < 2; turn++) assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("io io");
    take_byte(pipe.reader);
    assert_sleeps(loop);
    assert_order("");
}

static void a_watcher_receives_only_what_it_asked_for_and_in_one_call(void **state) {
    loop_t *loop = *state;
    struct pair sockets = open_socket_pair();
    assert_int_equal(events_received(loop, sockets.reader, LOOP_READ | LOOP_WRITE), LOOP_WRITE);
    put_byte(sockets.writer);
    assert_int_equal(events_received(loop, sockets.reader, LOOP_READ), LOOP_READ);
    assert_int_equal(events_received(loop, sockets.reader, LOOP_WRITE), LOOP_WRITE);
    assert_int_equal(events_received(loop, sockets.reader, LOOP_READ | LOOP_WRITE),
                     LOOP_READ | LOOP_WRITE);
    assert_int_equal(events_received(loop, sockets.reader, 0), 0);
}

static void a_full_pipe_is_writable_again_once_it_is_drained(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    fill_descriptor(pipe.writer);
    assert_ok(loop_watch(loop, pipe.writer, LOOP_WRITE, note_ready_once, "writable"));
    assert_int_equal(loop_run_once(loop, 0), 1);
    drain_descriptor(pipe.reader);
    assert_int_equal(loop_run(loop), 0);
    assert_order("writable");
}

static void a_bad_descriptor_is_refused_by_the_call_itself(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    close_now(pipe.reader);
    size_t before = live_bytes();
    const int bad[] = {pipe.reader, -1, INT_MIN, 50000000, INT_MAX};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(loop_watch(loop, bad[i], LOOP_READ, never_ready, NULL), -EBADF);
        assert_int_equal(loop_watch(loop, bad[i], 0, never_ready, NULL), -EBADF);
    }
    assert_at_most(live_bytes(), before + 100000);
    assert_int_equal(loop_run(loop), 0);
}

static void a_closed_descriptor_is_refused_even_if_it_still_has_a_watcher(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    loop_id first = loop_watch(loop, pipe.reader, LOOP_READ, never_ready, NULL);
    loop_id paused = loop_watch(loop, pipe.reader, 0, never_ready, NULL);
    close_now(pipe.reader);
    assert_int_equal(loop_watch(loop, pipe.reader, LOOP_READ, never_ready, NULL), -EBADF);
    assert_ok(loop_cancel(loop, first));
    assert_int_equal(loop_rewatch(loop, paused, LOOP_READ), -EBADF);
    assert_int_equal(loop_run(loop), 0);
}

static void other_event_bits_are_refused_and_change_nothing(void **state) {
    loop_t *loop = *state;
    int fd = open_readable_pipe().reader;
    loop_id watcher = loop_watch(loop, fd, LOOP_READ, note_ready_once, "io");
    const unsigned bad[] = {LOOP_HANGUP, LOOP_READ | LOOP_ERROR, 64, 256, 1U << 31};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(loop_watch(loop, fd, bad[i], never_ready, NULL), -EINVAL);
        assert_int_equal(loop_rewatch(loop, watcher, bad[i]), -EINVAL);
    }
    assert_int_equal(loop_run(loop), 0);
    assert_order("io");
}

static void a_reader_and_a_writer_of_one_socket_each_work_without_the_other(void **state) {
    loop_t *loop = *state;
    struct pair sockets = open_socket_pair();
    put_byte(sockets.writer);
    for (int survivor = 0; survivor < 2; survivor++) {
        unsigned received[2] = {0};
        const unsigned asked[2] = {LOOP_READ, LOOP_WRITE};
        loop_id ids[2];
        for (int i = 0; i < 2; i++)
            ids[i] = loop_watch(loop, sockets.reader, asked[i], record_events, &received[i]);
        assert_int_equal(loop_run_once(loop, 0), 1);
        assert_memory_equal(received, asked, sizeof asked);

        received[0] = received[1] = 0;
        assert_ok(loop_cancel(loop, ids[!survivor]));
        assert_int_equal(loop_run_once(loop, 0), 1);
        assert_int_equal(received[survivor], asked[survivor]);
        assert_int_equal(received[!survivor], 0);
        assert_ok(loop_cancel(loop, ids[survivor]));
    }
}

static void cancelling_the_writer_of_an_idle_socket_lets_the_loop_sleep(void **state) {
    loop_t *loop = *state;
    int fd = open_socket_pair().reader;
    assert_ok(loop_watch(loop, fd, LOOP_READ, never_ready, NULL));
    assert_int_equal(events_received(loop, fd, LOOP_WRITE), LOOP_WRITE);
    assert_sleeps(loop);
}

static void a_descriptor_may_have_any_number_of_watchers(void **state) {
    loop_t *loop = *state;
    enum { MANY = 500 };
    unsigned received[MANY] = {0};
    loop_id ids[MANY];
    int fd = open_readable_pipe().reader;
    for (int i = 0; i < MANY; i++)
        ids[i] = loop_watch(loop, fd, LOOP_READ, record_events, &received[i]);
    for (int i = MANY - 1; i >= 0; i -= 2) assert_ok(loop_cancel(loop, ids[i]));
    assert_int_equal(loop_run_once(loop, 0), 1);
    for (int i = 0; i < MANY; i++) assert_int_equal(received[i], i % 2 ? 0 : LOOP_READ);
}

static void a_paused_watcher_lets_the_loop_end_and_can_resume(void **state) {
    loop_t *loop = *state;
    loop_id watcher = loop_watch(loop, open_readable_pipe().reader, 0, note_ready, "io");
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_keep_alive(loop, watcher, true));
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(loop_rewatch(loop, watcher, LOOP_READ), 0);
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_int_equal(loop_rewatch(loop, watcher, 0), 0);
    assert_int_equal(loop_run(loop), 0);
    assert_order("io");

    assert_ok(loop_keep_alive(loop, watcher, false));
    assert_ok(loop_rewatch(loop, watcher, LOOP_READ));
    assert_int_equal(loop_run(loop), 0);
}

static void a_reset_shows_only_once_a_paused_watcher_resumes(void **state) {
    loop_t *loop = *state;
    struct pair tcp = open_tcp_pair();
    unsigned received = 0;
    loop_id watcher = loop_watch(loop, tcp.reader, LOOP_READ, record_events, &received);
    assert_ok(loop_rewatch(loop, watcher, 0));
    reset_connection(tcp.writer);
    await_readable(tcp.reader);
    assert_sleeps(loop);
    assert_int_equal(received, 0);

    assert_ok(loop_rewatch(loop, watcher, LOOP_READ));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(received & (LOOP_READ | LOOP_WRITE), LOOP_READ);
    assert_true(received & (LOOP_HANGUP | LOOP_ERROR));
    char byte;
    assert_int_equal(read(tcp.reader, &byte, 1), -1);
    assert_int_equal(errno, ECONNRESET);
}

static void a_closed_pipe_end_comes_with_the_bit_that_was_asked_for(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    close_now(pipe.writer);
    assert_ok(loop_watch(loop, pipe.reader, 0, never_ready, NULL));
    assert_int_equal(events_received(loop, pipe.reader, LOOP_READ) & ~LOOP_HANGUP, LOOP_READ);

    pipe = open_pipe();
    fill_descriptor(pipe.writer);
    close_now(pipe.reader);
    assert_int_equal(events_received(loop, pipe.writer, LOOP_WRITE) & (LOOP_READ | LOOP_WRITE),
                     LOOP_WRITE);
}

static void a_half_close_is_a_read_event_and_is_not_reported_to_a_writer(void **state) {
    loop_t *loop = *state;
    struct pair sockets = open_socket_pair();
    fill_descriptor(sockets.reader);
    assert_ok(loop_watch(loop, sockets.reader, LOOP_WRITE, never_ready, NULL));
    assert_ok(shutdown(sockets.writer, SHUT_WR));
    assert_int_equal(events_received(loop, sockets.reader, LOOP_READ), LOOP_READ);
    assert_sleeps(loop);
}

static int open_regular_file(void) {
    FILE *file = tmpfile();
    assert_non_null(file);
    int fd = close_later(dup(fileno(file)));
    assert_ok(fclose(file));
    return fd;
}

static void regular_files_and_dev_null_are_always_ready(void **state) {
    loop_t *loop = *state;
    const int fds[] = {open_regular_file(), close_later(open("/dev/null", O_RDWR))};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        assert_int_equal(events_received(loop, fds[i], LOOP_WRITE), LOOP_WRITE);
        assert_int_equal(events_received(loop, fds[i], LOOP_READ | LOOP_WRITE),
                         LOOP_READ | LOOP_WRITE);
        loop_id watcher = loop_watch(loop, fds[i], LOOP_READ, note_ready, "io");
        for (int turn = 0; turn < 2; turn++) assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
        assert_ok(loop_rewatch(loop, watcher, 0));
        assert_sleeps(loop);
        assert_order("io io");
    }
}

static void files_can_be_cancelled_in_any_order(void **state) {
    loop_t *loop = *state;
    unsigned received[3] = {0};
    loop_id ids[3];
    for (int i = 0; i < 3; i++)
        ids[i] = loop_watch(loop, open_regular_file(), LOOP_READ, record_events, &received[i]);
    assert_ok(loop_cancel(loop, ids[0]));
    assert_ok(loop_cancel(loop, ids[2]));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_memory_equal(received, ((unsigned[]){0, LOOP_READ, 0}), sizeof received);
}

/* Reuses fd's number for the reading end of a new, idle pipe, and returns the writing end. */
static int replace_with_idle_pipe(int fd) {
    struct pair idle = open_pipe();
    assert_int_equal(dup2(idle.reader, fd), fd);
    close_now(idle.reader);
    return idle.writer;
}

static void a_files_number_is_not_always_ready_once_it_names_a_pipe(void **state) {
    loop_t *loop = *state;
    int fd = open_regular_file();
    loop_id old = loop_watch(loop, fd, LOOP_READ, never_ready, NULL);
    int writer = replace_with_idle_pipe(fd);
    assert_ok(loop_watch(loop, fd, LOOP_READ, note_ready_once, "pipe"));
    assert_ok(loop_cancel(loop, old));
    assert_sleeps(loop);
    assert_order("");
    put_byte(writer);
    assert_int_equal(loop_run(loop), 0);
    assert_order("pipe");
}

struct rival {
    int fd;
    loop_id watcher;
    struct rival *other;
};

static void replace_rival(loop_t *loop, int fd, unsigned events, void *arg) {
    const struct rival *other = ((struct rival *)arg)->other;
    note_ready_once(loop, fd, events, "first");
    assert_ok(loop_cancel(loop, other->watcher));
    replace_with_idle_pipe(other->fd);
    assert_ok(loop_watch(loop, other->fd, LOOP_READ, never_ready, NULL));
}

static void a_new_watcher_of_a_reused_number_misses_the_old_event(void **state) {
    loop_t *loop = *state;
    struct rival rivals[2];
    for (int i = 0; i < 2; i++) {
        rivals[i] = (struct rival){.fd = open_readable_pipe().reader, .other = &rivals[!i]};
        rivals[i].watcher = loop_watch(loop, rivals[i].fd, LOOP_READ, replace_rival, &rivals[i]);
    }
    assert_sleeps(loop);
    assert_order("first");
}

static void pause_target(loop_t *loop, void *target) {
    assert_ok(loop_rewatch(loop, *(const loop_id *)target, 0));
}

static void make_target_write(loop_t *loop, void *target) {
    assert_ok(loop_rewatch(loop, *(const loop_id *)target, LOOP_WRITE));
}

static void interest_is_checked_again_before_each_callback(void **state) {
    loop_t *loop = *state;
    loop_fn *const changes[] = {cancel_target, pause_target, make_target_write};
    loop_id ids[COUNT_OF(changes)];
    struct pair sockets = open_socket_pair();
    put_byte(sockets.writer);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        ids[i] = loop_watch(loop, sockets.reader, LOOP_READ, never_ready, NULL);
        assert_ok(loop_task(loop, changes[i], &ids[i]));
    }
    assert_int_equal(loop_run_once(loop, 0), 1);
}

static void watch_again(loop_t *loop, int fd, unsigned events, void *arg) {
    note_ready_once(loop, fd, events, arg);
    assert_ok(loop_watch(loop, fd, LOOP_READ, watch_again, arg));
}

static void a_watcher_added_to_a_ready_descriptor_waits_for_the_next_turn(void **state) {
    loop_t *loop = *state;
    int fd = open_readable_pipe().reader;
    for (int i = 0; i < 2; i++) assert_ok(loop_watch(loop, fd, LOOP_READ, watch_again, "io"));
    for (int turn = 0; turn < 3; turn++) {
        assert_int_equal(loop_run_once(loop, 0), 1);
        assert_order("io io");
    }
}

static void cancelling_then_closing_is_safe_with_a_duplicate_open(void **state) {
    loop_t *loop = *state;
    int fd = open_readable_pipe().reader;
    loop_id watcher = loop_watch(loop, fd, LOOP_READ, never_ready, NULL);
    close_later(dup(fd));
    assert_ok(loop_cancel(loop, watcher));
    close_now(fd);
    assert_sleeps(loop);
}

static void closing_then_cancelling_is_safe_with_a_duplicate_open(void **state) {
    loop_t *loop = *state;
    struct pair bystander = open_pipe();
    assert_ok(loop_watch(loop, bystander.reader, LOOP_READ, note_ready_once, "bystander"));
    int fd = open_readable_pipe().reader;
    loop_id watcher = loop_watch(loop, fd, LOOP_READ, never_ready, NULL);
    close_later(dup(fd));
    close_now(fd);
    assert_int_equal(loop_cancel(loop, watcher), 0);
    assert_sleeps(loop);
    put_byte(bystander.writer);
    assert_int_equal(loop_run(loop), 0);
    assert_order("bystander");
}

/* The old file stays open and ready behind a duplicate while its number is watched anew. */
static void assert_reused_number_receives_only_the_new_file(loop_t *loop, bool cancel_first) {
    int fd = open_readable_pipe().reader;
    loop_id old = loop_watch(loop, fd, LOOP_READ, never_ready, NULL);
    close_later(dup(fd));
    int writer = replace_with_idle_pipe(fd);
    if (cancel_first) assert_ok(loop_cancel(loop, old));
    assert_ok(loop_watch(loop, fd, LOOP_READ, note_ready_once, "new"));
    if (!cancel_first) assert_ok(loop_cancel(loop, old));
    assert_sleeps(loop);
    assert_order("");
    put_byte(writer);
    assert_int_equal(loop_run(loop), 0);
    assert_order("new");
}

static void a_reused_number_receives_only_the_new_file(void **state) {
    loop_t *loop = *state;
    assert_reused_number_receives_only_the_new_file(loop, true);
}

static void a_number_reused_before_the_cancel_receives_only_the_new_file(void **state) {
    loop_t *loop = *state;
    assert_reused_number_receives_only_the_new_file(loop, false);
}

static void the_same_file_can_return_to_its_number_after_a_late_cancel(void **state) {
    loop_t *loop = *state;
    int fd = open_readable_pipe().reader;
    loop_id old = loop_watch(loop, fd, LOOP_READ, never_ready, NULL);
    int duplicate = close_later(dup(fd));
    close_now(fd);
    assert_ok(loop_cancel(loop, old));
    close_later(dup2(duplicate, fd));
    assert_int_equal(events_received(loop, fd, LOOP_READ), LOOP_READ);
    assert_sleeps(loop);
}

static void every_ready_descriptor_runs_once_in_one_turn_however_many_there_are(void **state) {
    loop_t *loop = *state;
    enum { MOST = 3000, RESERVE = 64 };
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    int count = limit.rlim_cur < MOST + RESERVE ? (int)limit.rlim_cur - RESERVE : MOST;
    int calls[MOST] = {0};
    int fd = open_readable_pipe().reader;
    for (int i = 0; i < count; i++)
        assert_ok(loop_watch(loop, close_later(dup(fd)), LOOP_READ, count_ready, &calls[i]));
    for (int turn = 1; turn <= 2; turn++) {
        assert_int_equal(loop_run_once(loop, 0), 1);
        for (int i = 0; i < count; i++) assert_int_equal(calls[i], turn);
    }
    free_test_loop(state);
}

static void watch_many_more(loop_t *loop, int fd, unsigned events, void *arg) {
    note_ready_once(loop, fd, events, arg);
    for (int i = 0; i < 50; i++)
        assert_ok(loop_watch(loop, close_later(dup(fd)), LOOP_READ, never_ready, NULL));
}

static void a_callback_may_add_many_watchers_while_others_are_due(void **state) {
    loop_t *loop = *state;
    for (int i = 0; i < 2; i++) {
        int fd = open_readable_pipe().reader;
        for (int j = 0; j < 2; j++)
            assert_ok(loop_watch(loop, fd, LOOP_READ, watch_many_more, "io"));
    }
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("io io io io");
}

static void a_stop_loses_no_ready_descriptor(void **state) {
    loop_t *loop = *state;
    for (int i = 0; i < 12; i++)
        assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, stop_when_ready, "io"));
    for (int left = 11; left >= 0; left--) {
        assert_int_equal(loop_run(loop), left > 0);
        assert_order("io");
    }
}

static void watching_leaves_a_descriptor_blocking(void **state) {
    loop_t *loop = *state;
    int fd = open_readable_pipe().reader;
    assert_ok(fcntl(fd, F_SETFL, 0));
    assert_int_equal(events_received(loop, fd, LOOP_READ), LOOP_READ);
    assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

static void *post_later(void *sender) {
    stall(2 * LOOP_MS);
    loop_post(sender, note_arg, "post");
    loop_sender_free(sender);
    return NULL;
}

static void a_late_cancel_is_safe_when_the_loop_has_taken_the_number_for_itself(void **state) {
    loop_t *loop = *state;
    struct pair sockets = open_socket_pair();
    loop_id watcher = loop_watch(loop, sockets.reader, LOOP_WRITE, never_ready, NULL);
    close_now(sockets.reader);
    loop_sender *sender = loop_sender_new(loop, true);
    assert_int_equal(loop_watch(loop, sockets.reader, LOOP_READ, never_ready, NULL), -EBADF);
    assert_ok(loop_cancel(loop, watcher));

    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, post_later, sender), 0);
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_order("post");
}

static void setting_a_watch_makes_changes_and_ends_one_watcher(void **state) {
    loop_t *loop = *state;
    int fd = open_socket_pair().reader;
    unsigned received = 0;
    loop_id watcher = assert_ok(loop_set_watch(loop, fd, LOOP_READ, record_events, &received));
    assert_int_equal(loop_set_watch(loop, fd, LOOP_WRITE, record_events, &received), watcher);
    assert_int_equal(loop_set_watch(loop, fd, LOOP_ERROR, record_events, &received), -EINVAL);
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_int_equal(received, LOOP_WRITE);

    assert_int_equal(loop_set_watch(loop, fd, 0, record_events, &received), 0);
    assert_int_equal(loop_cancel(loop, watcher), -LOOP_EBADID);
    assert_int_equal(loop_run(loop), 0);
}

static void setting_a_watch_leaves_other_callbacks_and_arguments_alone(void **state) {
    loop_t *loop = *state;
    int fd = open_readable_pipe().reader, kept = 0, ended = 0;
    assert_ok(loop_set_watch(loop, fd, LOOP_READ, count_ready, &kept));
    assert_ok(loop_set_watch(loop, fd, LOOP_READ, count_ready, &ended));
    assert_int_equal(loop_set_watch(loop, fd, 0, count_ready, &ended), 0);
    assert_int_equal(loop_set_watch(loop, fd, 0, never_ready, &kept), 0);
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_int_equal(kept, 1);
    assert_int_equal(ended, 0);
}

static void a_bad_descriptor_has_no_watch_to_end_and_cannot_be_given_one(void **state) {
    loop_t *loop = *state;
    const int numbers[] = {-1, INT_MAX};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(loop_set_watch(loop, numbers[i], 0, never_ready, NULL), 0);
        assert_int_equal(loop_set_watch(loop, numbers[i], LOOP_READ, never_ready, NULL), -EBADF);
    }
}

static void add_events(loop_t *loop, int fd, unsigned events, void *seen) {
    *(unsigned *)seen |= events;
}

/* Watches for one rare event beside a writer, or skips the test if the backend lacks it. */
static void assert_reported_after(loop_t *loop, unsigned event, void (*cause)(int peer)) {
    const struct pair pair = open_tcp_pair();
    unsigned seen = 0, written = 0;
    const loop_id watcher = loop_watch(loop, pair.reader, event, add_events, &seen);
    if (watcher == -ENOTSUP && !backend_is("epoll")) skip();
    assert_ok(watcher);
    const loop_id writer =
        assert_ok(loop_watch(loop, pair.reader, LOOP_WRITE, add_events, &written));
    put_byte(pair.writer);
    await_readable(pair.reader);
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_int_equal(seen, 0);
    assert_ok(loop_cancel(loop, writer));
    cause(pair.writer);
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(seen, event);
    assert_int_equal(written, LOOP_WRITE);

    seen = 0;
    assert_ok(loop_rewatch(loop, watcher, LOOP_READ));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(seen, LOOP_READ);
}

static void half_close(int peer) {
    assert_ok(shutdown(peer, SHUT_WR));
}

static void a_half_close_is_seen_behind_unread_input(void **state) {
    skip_under_gvisor();
    assert_reported_after(*state, LOOP_HALF_CLOSED, half_close);
}

static void send_urgent_byte(int peer) {
    assert_int_equal(send(peer, "!", 1, MSG_OOB), 1);
}

static void priority_data_is_seen_apart_from_other_input(void **state) {
    skip_under_gvisor();
    assert_reported_after(*state, LOOP_PRIORITY, send_urgent_byte);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(a_watcher_runs_in_every_turn_in_which_its_descriptor_is_ready),
        REAL_TIME_TEST(a_watcher_receives_only_what_it_asked_for_and_in_one_call),
        REAL_TIME_TEST(a_full_pipe_is_writable_again_once_it_is_drained),
        REAL_TIME_TEST(a_bad_descriptor_is_refused_by_the_call_itself),
        REAL_TIME_TEST(a_closed_descriptor_is_refused_even_if_it_still_has_a_watcher),
        REAL_TIME_TEST(other_event_bits_are_refused_and_change_nothing),
        REAL_TIME_TEST(a_reader_and_a_writer_of_one_socket_each_work_without_the_other),
        REAL_TIME_TEST(cancelling_the_writer_of_an_idle_socket_lets_the_loop_sleep),
        REAL_TIME_TEST(a_descriptor_may_have_any_number_of_watchers),
        REAL_TIME_TEST(a_paused_watcher_lets_the_loop_end_and_can_resume),
        REAL_TIME_TEST(a_reset_shows_only_once_a_paused_watcher_resumes),
        REAL_TIME_TEST(a_closed_pipe_end_comes_with_the_bit_that_was_asked_for),
        REAL_TIME_TEST(a_half_close_is_a_read_event_and_is_not_reported_to_a_writer),
        REAL_TIME_TEST(regular_files_and_dev_null_are_always_ready),
        REAL_TIME_TEST(files_can_be_cancelled_in_any_order),
        REAL_TIME_TEST(a_files_number_is_not_always_ready_once_it_names_a_pipe),
        REAL_TIME_TEST(a_new_watcher_of_a_reused_number_misses_the_old_event),
        REAL_TIME_TEST(interest_is_checked_again_before_each_callback),
        REAL_TIME_TEST(a_watcher_added_to_a_ready_descriptor_waits_for_the_next_turn),
        REAL_TIME_TEST(cancelling_then_closing_is_safe_with_a_duplicate_open),
        REAL_TIME_TEST(closing_then_cancelling_is_safe_with_a_duplicate_open),
        REAL_TIME_TEST(a_reused_number_receives_only_the_new_file),
        REAL_TIME_TEST(a_number_reused_before_the_cancel_receives_only_the_new_file),
        REAL_TIME_TEST(the_same_file_can_return_to_its_number_after_a_late_cancel),
        REAL_TIME_TEST(every_ready_descriptor_runs_once_in_one_turn_however_many_there_are),
        REAL_TIME_TEST(a_callback_may_add_many_watchers_while_others_are_due),
        REAL_TIME_TEST(a_stop_loses_no_ready_descriptor),
        REAL_TIME_TEST(watching_leaves_a_descriptor_blocking),
        REAL_TIME_TEST(a_late_cancel_is_safe_when_the_loop_has_taken_the_number_for_itself),
        REAL_TIME_TEST(setting_a_watch_makes_changes_and_ends_one_watcher),
        REAL_TIME_TEST(setting_a_watch_leaves_other_callbacks_and_arguments_alone),
        REAL_TIME_TEST(a_bad_descriptor_has_no_watch_to_end_and_cannot_be_given_one),
        REAL_TIME_TEST(a_half_close_is_seen_behind_unread_input),
        REAL_TIME_TEST(priority_data_is_seen_apart_from_other_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
