/* Life inside a host loop, which waits on loop_fd. */
#include "support/support.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int host_fd(loop_t *loop) {
    if (backend_is("poll")) skip();
    return (int)assert_ok(loop_fd(loop));
}

/* Does what a host does, once. */
static void serve(loop_t *loop, int fd) {
    await_readable(fd);
    assert_ok(loop_run_once(loop, 0));
}

/* A wake-up may be spurious, but they must not go on. */
static void assert_settles(loop_t *loop, int fd) {
    for (int turn = 0; turn < 2 && is_readable(fd); turn++) assert_ok(loop_run_once(loop, 0));
    assert_false(is_readable(fd));
}

static void assert_serves(loop_t *loop, int fd, const char *expected) {
    serve(loop, fd);
    assert_order(expected);
    assert_settles(loop, fd);
}

static void the_poll_backend_has_no_descriptor(void **state) {
    *state = new_test_loop((loop_options){.backend = "poll"});
    assert_int_equal(loop_fd(*state), -ENOTSUP);
}

static void the_descriptor_is_always_the_same_and_quiet_when_idle(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    assert_ok(loop_after(loop, 3600 * LOOP_SEC, never_called, NULL));
    assert_ok(loop_watch(loop, open_pipe().reader, LOOP_READ, never_ready, NULL));
    assert_settles(loop, fd);
    assert_int_equal(loop_fd(loop), fd);
}

static void work_from_before_the_descriptor_was_asked_for_wakes_the_host(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_serves(loop, host_fd(loop), "task");
}

static void whatever_the_host_adds_wakes_it_with_no_other_call(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    for (int round = 0; round < 2; round++) {
        assert_ok(loop_task(loop, note_arg, "task"));
        assert_serves(loop, fd, "task");
        assert_ok(loop_microtask(loop, note_arg, "microtask"));
        assert_serves(loop, fd, "microtask");
        assert_ok(loop_after(loop, 0, note_arg, "timer"));
        assert_serves(loop, fd, "timer");
        assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "io"));
        assert_serves(loop, fd, "io");
        int file = close_later(open("/dev/null", O_RDONLY));
        assert_ok(loop_watch(loop, file, LOOP_READ, note_ready_once, "file"));
        assert_serves(loop, fd, "file");
        assert_ok(
            loop_rewatch(loop, loop_watch(loop, file, 0, note_ready_once, "resumed"), LOOP_READ));
        assert_serves(loop, fd, "resumed");
    }
}

/* Serves until the count moves, which must take only a few wake-ups. */
static void serve_until_called(loop_t *loop, int fd, const int *calls) {
    int before = *calls;
    for (int wakes = 1; *calls == before; wakes++) {
        assert_at_most(wakes, 5);
        serve(loop, fd);
    }
}

static void deadlines_wake_the_host_even_when_they_move_earlier(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop), calls = 0;
    loop_id far = loop_after(loop, 3600 * LOOP_SEC, count_call, &calls);
    assert_settles(loop, fd);
    assert_ok(loop_after(loop, 2 * LOOP_MS, count_call, &calls));
    serve_until_called(loop, fd, &calls);
    assert_ok(loop_frame(loop, count_call, &calls));
    serve_until_called(loop, fd, &calls);
    assert_ok(loop_reschedule(loop, far, 2 * LOOP_MS));
    serve_until_called(loop, fd, &calls);
    assert_settles(loop, fd);

    assert_ok(loop_every(loop, 2 * LOOP_MS, count_call, &calls));
    for (int tick = 0; tick < 3; tick++) serve_until_called(loop, fd, &calls);
}

static void a_later_timer_does_not_hide_an_earlier_one(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop), calls = 0;
    assert_ok(loop_after(loop, 2 * LOOP_MS, count_call, &calls));
    assert_ok(loop_after(loop, 3600 * LOOP_SEC, never_called, NULL));
    serve_until_called(loop, fd, &calls);
}

static void watch_and_queue(loop_t *loop, void *pipe) {
    assert_ok(
        loop_watch(loop, ((const struct pair *)pipe)->reader, LOOP_READ, note_ready_once, "io"));
    assert_ok(loop_task(loop, note_arg, "task"));
}

static void what_a_callback_adds_wakes_the_host(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    struct pair pipe = open_pipe();
    assert_ok(loop_task(loop, watch_and_queue, &pipe));
    serve(loop, fd);
    assert_serves(loop, fd, "task");
    put_byte(pipe.writer);
    assert_serves(loop, fd, "io");
}

static void what_a_stop_or_a_budget_leaves_wakes_the_host(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "signal"));
    assert_ok(loop_task(loop, stop_loop, NULL));
    assert_ok(raise(SIGUSR1));
    assert_int_equal(loop_run(loop), 1);
    assert_serves(loop, fd, "signal");

    assert_ok(loop_after(loop, 0, do_nothing, NULL));
    assert_ok(loop_after(loop, 0, note_arg, "timer"));
    assert_int_equal(loop_run_for(loop, 0), 1);
    assert_serves(loop, fd, "timer");
}

static void a_signal_wakes_the_host(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "signal"));
    for (int round = 0; round < 2; round++) {
        assert_ok(raise(SIGUSR1));
        assert_serves(loop, fd, "signal");
    }
}

static void a_post_wakes_the_host_whenever_its_sender_was_made(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    for (int round = 0; round < 3; round++) {
        loop_sender *sender = loop_sender_new(loop, false);
        assert_ok(loop_post(sender, note_arg, "post"));
        loop_sender_free(sender);
        assert_serves(loop, fd, "post");
    }
}

static int posts_received;

static void *post_many(void *sender) {
    for (int i = 0; i < scaled(2000); i++) {
        if (loop_post(sender, count_call, &posts_received) < 0) break;
        if (i % 16 == 0) stall(LOOP_US);
    }
    loop_sender_free(sender);
    return NULL;
}

static void the_host_misses_no_post_and_sees_the_last_sender_go(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, post_many, loop_sender_new(loop, true)), 0);
    while (assert_ok(loop_run_once(loop, 0)) > 0) await_readable(fd);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(posts_received, scaled(2000));
}

static void the_descriptor_stays_the_same_file_when_the_set_is_rebuilt(void **state) {
    loop_t *loop = *state;
    int copy = close_later(dup(host_fd(loop)));
    struct pair bystander = open_pipe();
    assert_ok(loop_watch(loop, bystander.reader, LOOP_READ, note_ready_once, "io"));
    int closed = open_readable_pipe().reader;
    loop_id watcher = loop_watch(loop, closed, LOOP_READ, never_ready, NULL);
    close_later(dup(closed));
    close_now(closed);

    /* A child keeps the old set open until it is asked to exit. */
    struct pair leave = open_pipe();
    pid_t child = fork_child();
    if (child == 0) {
        await_readable(leave.reader);
        exit_child();
    }

    assert_ok(loop_cancel(loop, watcher));
    assert_ok(loop_run_once(loop, 0));
    assert_settles(loop, copy);

    put_byte(bystander.writer);
    assert_serves(loop, copy, "io");
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_serves(loop, copy, "task");
    put_byte(leave.writer);
    assert_int_equal(wait_for_child(child), 0);
}

static void serve_guest(loop_t *host, int fd, unsigned events, void *guest) {
    (void)fd, (void)events;
    if (assert_ok(loop_run_once(guest, 0)) == 0) assert_ok(loop_cancel(host, loop_self(host)));
}

static void one_loop_can_host_another(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    loop_t *host = new_test_loop((loop_options){0});
    assert_ok(loop_watch(host, fd, LOOP_READ, serve_guest, loop));
    assert_ok(loop_after(loop, LOOP_MS, note_arg, "timer"));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_int_equal(loop_run(host), 0);
    assert_order("task timer");
    assert_ok(loop_free(host));
}

static void a_virtual_deadline_wakes_the_host_only_once_it_is_due(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    assert_ok(loop_after(loop, LOOP_US, note_arg, "later"));
    assert_ok(loop_after(loop, 0, note_arg, "due"));
    serve(loop, fd);
    assert_order("due");
    stall(LOOP_MS);
    assert_settles(loop, fd);
}

static void a_change_of_interest_from_the_host_takes_effect_at_once(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    struct pair sockets = open_socket_pair();
    loop_id watcher = loop_watch(loop, sockets.reader, LOOP_WRITE, note_ready_once, "io");
    assert_ok(loop_rewatch(loop, watcher, 0));
    assert_false(is_readable(fd));
    assert_ok(loop_rewatch(loop, watcher, LOOP_READ));
    assert_ok(loop_rewatch(loop, watcher, LOOP_READ | LOOP_WRITE));
    assert_serves(loop, fd, "io");
}

static void rearm_in_the_past(loop_t *loop, void *arg) {
    (void)arg;
    assert_ok(loop_reschedule_at(loop, loop_self(loop), 0));
}

static void a_timer_that_is_always_overdue_cannot_take_every_budget(void **state) {
    loop_t *loop = *state;
    int fd = host_fd(loop);
    assert_ok(loop_after(loop, 0, rearm_in_the_past, NULL));
    for (int run = 0; run < 40; run++) {
        if (run == 20)
            assert_ok(
                loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "io"));
        await_readable(fd);
        assert_int_equal(loop_run_for(loop, 0), 1);
    }
    assert_order("io");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(the_poll_backend_has_no_descriptor),
        REAL_TIME_TEST(the_descriptor_is_always_the_same_and_quiet_when_idle),
        REAL_TIME_TEST(work_from_before_the_descriptor_was_asked_for_wakes_the_host),
        REAL_TIME_TEST(whatever_the_host_adds_wakes_it_with_no_other_call),
        REAL_TIME_TEST(deadlines_wake_the_host_even_when_they_move_earlier),
        REAL_TIME_TEST(a_later_timer_does_not_hide_an_earlier_one),
        REAL_TIME_TEST(what_a_callback_adds_wakes_the_host),
        REAL_TIME_TEST(what_a_stop_or_a_budget_leaves_wakes_the_host),
        REAL_TIME_TEST(a_signal_wakes_the_host),
        REAL_TIME_TEST(a_post_wakes_the_host_whenever_its_sender_was_made),
        REAL_TIME_TEST(the_host_misses_no_post_and_sees_the_last_sender_go),
        REAL_TIME_TEST(the_descriptor_stays_the_same_file_when_the_set_is_rebuilt),
        REAL_TIME_TEST(one_loop_can_host_another),
        VIRTUAL_TIME_TEST(a_virtual_deadline_wakes_the_host_only_once_it_is_due),
        REAL_TIME_TEST(a_change_of_interest_from_the_host_takes_effect_at_once),
        REAL_TIME_TEST(a_timer_that_is_always_overdue_cannot_take_every_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
