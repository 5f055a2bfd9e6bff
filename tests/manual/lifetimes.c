/* Checks the tables of docs/lifetimes.md. */
#include "support/manual.h"

#include <loop/file.h>
#include <loop/path_watch.h>
#include <loop/process.h>
#include <loop/sync.h>
#include <loop/udp.h>
#include <signal.h>

static void never_caught(loop_t *loop, int signo, void *arg) {
    fail();
}

static void never_changed(loop_t *loop, int change, const char *name, void *arg) {
    fail();
}

static int64_t never_served(loop_t *loop, loop_id client, void *arg) {
    fail();
    return 0;
}

static loop_id start_sleeper(loop_t *loop) {
    return loop_process_start(loop, (const char *[]){"sleep", "60", NULL}, NULL, NULL);
}

static int64_t a_future_passes_through_its_states(loop_t *loop, void *arg) {
    const loop_future settled = loop_settled(loop, 7);
    assert_ok(loop_interrupt(loop, settled));
    assert_int_equal(loop_cancel(loop, settled.id), -LOOP_EKIND);
    assert_int_equal(loop_close(loop, settled.id), -LOOP_EKIND);
    assert_awaits(loop, settled, 7);
    assert_int_equal(loop_interrupt(loop, settled), -LOOP_EBADID);
    assert_awaits(loop, settled, -LOOP_EBADID);

    const loop_future pending = loop_sleep(loop, LOOP_FOREVER);
    const loop_future consumer = loop_timeout(loop, pending, 60 * LOOP_SEC);
    assert_awaits(loop, pending, -LOOP_ETAKEN);
    assert_ok(loop_interrupt(loop, pending));
    assert_awaits(loop, consumer, -ECANCELED);
    return 0;
}

static int64_t most_objects_can_only_be_cancelled(loop_t *loop, void *arg) {
    const loop_id objects[] = {loop_after(loop, 0, never_called, NULL),
                               loop_frame(loop, never_called, NULL),
                               loop_before_wait(loop, never_called, NULL),
                               loop_path_watch(loop, ".", never_changed, NULL),
                               loop_watch(loop, STDOUT_FILENO, LOOP_WRITE, never_ready, NULL),
                               loop_signal(loop, SIGUSR1, never_caught, NULL),
                               loop_channel_new(loop, 1, 1),
                               loop_semaphore_new(loop, 1),
                               loop_event_new(loop),
                               loop_group_new(loop),
                               start_sleeper(loop)};
    for (size_t i = 0; i < sizeof objects / sizeof *objects; i++) {
        assert_int_equal(loop_close(loop, objects[i]), -LOOP_EKIND);
        assert_int_equal(loop_interrupt(loop, (loop_future){objects[i]}), -LOOP_EKIND);
        assert_ok(loop_cancel(loop, objects[i]));
        assert_int_equal(loop_cancel(loop, objects[i]), -LOOP_EBADID);
    }
    return loop_await(loop, loop_sleep(loop, 20 * LOOP_MS));
}

static void expect_ended(loop_t *loop, int (*end)(loop_t *, loop_id), loop_id id,
                         loop_future wait) {
    assert_int_equal(loop_interrupt(loop, (loop_future){id}), -LOOP_EKIND);
    assert_ok(end(loop, id));
    assert_awaits(loop, wait, -ECANCELED);
}

static int64_t ending_an_object_ends_the_waits_for_it(loop_t *loop, void *arg) {
    char byte = 0, address[LOOP_ADDRESS_SIZE];
    loop_id id = loop_channel_new(loop, 1, 1), ends[2];
    expect_ended(loop, loop_cancel, id, loop_channel_receive(loop, id, &byte));
    id = loop_semaphore_new(loop, 0);
    expect_ended(loop, loop_cancel, id, loop_semaphore_acquire(loop, id));
    id = loop_event_new(loop);
    expect_ended(loop, loop_cancel, id, loop_event_wait(loop, id));
    id = loop_group_new(loop);
    assert_ok(loop_group_add(loop, id, loop_sleep(loop, LOOP_FOREVER)));
    expect_ended(loop, loop_cancel, id, loop_group_join(loop, id));

    for (int closes = 0; closes < 2; closes++) {
        int (*const end)(loop_t *, loop_id) = closes ? loop_close : loop_cancel;
        assert_ok(loop_socket_pair(loop, ends));
        expect_ended(loop, end, ends[0], loop_read(loop, ends[0], &byte, 1));
        id = listen_here(loop, address);
        expect_ended(loop, end, id, loop_accept(loop, id));
        id = loop_udp_bind(loop, "127.0.0.1:0", NULL);
        expect_ended(loop, end, id, loop_udp_receive(loop, id, &byte, 1, NULL));
    }
    return 0;
}

static int64_t outlast_an_interrupt(loop_t *loop, void *arg) {
    assert_awaits(loop, loop_sleep(loop, LOOP_FOREVER), -ECANCELED);
    assert_awaits(loop, loop_sleep(loop, LOOP_FOREVER), -ECANCELED);
    return 7;
}

static int64_t interrupted(loop_t *loop, loop_future future) {
    assert_ok(loop_interrupt(loop, future));
    return loop_await(loop, future);
}

static int64_t an_interrupt_ends_only_the_operation(loop_t *loop, void *arg) {
    char byte = 0, address[LOOP_ADDRESS_SIZE];
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    assert_int_equal(interrupted(loop, loop_read(loop, ends[0], &byte, 1)), -ECANCELED);
    assert_ok(loop_printf(loop, ends[1], "sent"));
    assert_int_equal(interrupted(loop, loop_close_wait(loop, ends[1])), -ECANCELED);
    expect_rest(loop, ends[0], "sent");

    const loop_id listener = listen_here(loop, address);
    assert_int_equal(interrupted(loop, loop_serve(loop, listener, never_served, NULL)), -ECANCELED);
    assert_int_equal(interrupted(loop, loop_accept(loop, listener)), -ECANCELED);
    assert_int_equal(interrupted(loop, loop_promise(loop, NULL, NULL)), -ECANCELED);
    assert_int_equal(interrupted(loop, loop_spawn(loop, outlast_an_interrupt, NULL)), 7);
    assert_int_equal(interrupted(loop, loop_process_wait(loop, start_sleeper(loop))), -ECANCELED);

    const int fd = open(".", O_RDONLY);
    assert_int_equal(interrupted(loop, loop_file_close(loop, fd)), 0);
    assert_int_equal(fcntl(fd, F_GETFD), -1);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {REAL_TIME_SCENE(a_future_passes_through_its_states),
                                       REAL_TIME_SCENE(most_objects_can_only_be_cancelled),
                                       REAL_TIME_SCENE(ending_an_object_ends_the_waits_for_it),
                                       REAL_TIME_SCENE(an_interrupt_ends_only_the_operation)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
