/* Channels, semaphores and events. */
#include "support/futures.h"

#include <loop/net.h>
#include <loop/process.h>

#include <string.h>

static loop_future send_number(loop_t *loop, loop_id channel, size_t number) {
    static const int numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return loop_channel_send(loop, channel, &numbers[number]);
}

static void assert_receives(loop_t *loop, loop_id channel, int expected) {
    int item = -1;
    assert_settles_with(loop, loop_channel_receive(loop, channel, &item), 1);
    assert_int_equal(item, expected);
}

static void senders_wait_in_order_beyond_the_capacity(void **state) {
    loop_t *loop = *state;
    for (size_t capacity = 0; capacity < 4; capacity++) {
        loop_id channel = loop_channel_new(loop, capacity, sizeof(int));
        struct outcome sends[8];
        for (size_t i = 0; i < 8; i++) observe(loop, send_number(loop, channel, i), &sends[i]);
        run_to_end(loop);
        for (size_t received = 0; received < 8; received++) {
            for (size_t i = 0; i < 8; i++)
                assert_int_equal(sends[i].calls, i < capacity + received);
            assert_receives(loop, channel, (int)received);
        }
        for (size_t i = 0; i < 8; i++) assert_outcome(sends[i], 0);
    }
}

static void receivers_are_served_in_order_and_an_interrupted_one_takes_nothing(void **state) {
    loop_t *loop = *state;
    loop_id channel = loop_channel_new(loop, 1, sizeof(int));
    int items[3] = {0};
    loop_future receives[3];
    for (size_t i = 0; i < 3; i++) receives[i] = loop_channel_receive(loop, channel, &items[i]);
    assert_settles_with(loop, interrupted(loop, receives[1]), -ECANCELED);
    for (size_t i = 1; i <= 2; i++) assert_settles_with(loop, send_number(loop, channel, i), 0);
    assert_settles_with(loop, receives[0], 1);
    assert_settles_with(loop, interrupted(loop, receives[2]), 1);
    assert_memory_equal(items, ((int[]){1, 0, 2}), sizeof items);
}

static void trying_keeps_the_order_of_those_that_wait(void **state) {
    loop_t *loop = *state;
    const loop_id channel = loop_channel_new(loop, 1, sizeof(int));
    int item = -1;
    assert_int_equal(loop_channel_try_receive(loop, channel, &item), -EAGAIN);
    const loop_future receive = loop_channel_receive(loop, channel, &item);
    assert_int_equal(loop_channel_try_send(loop, channel, &(int){1}), 0);
    assert_settles_with(loop, receive, 1);
    assert_int_equal(item, 1);

    assert_int_equal(loop_channel_try_send(loop, channel, &(int){2}), 0);
    const loop_future send = send_number(loop, channel, 3);
    assert_int_equal(loop_channel_try_send(loop, channel, &(int){4}), -EAGAIN);
    assert_int_equal(loop_channel_try_receive(loop, channel, &item), 1);
    assert_int_equal(item, 2);
    assert_settles_with(loop, send, 0);

    assert_ok(loop_channel_close(loop, channel));
    assert_int_equal(loop_channel_try_send(loop, channel, &item), -EPIPE);
    assert_int_equal(loop_channel_try_receive(loop, channel, &item), 1);
    assert_int_equal(item, 3);
    assert_int_equal(loop_channel_try_receive(loop, channel, &item), 0);
}

static void trying_refuses_bad_arguments(void **state) {
    loop_t *loop = *state;
    const loop_id channel = loop_channel_new(loop, 1, sizeof(int));
    int item = 0;
    assert_int_equal(loop_channel_try_send(loop, channel, NULL), -EINVAL);
    assert_int_equal(loop_channel_try_receive(NULL, channel, &item), -EINVAL);
    assert_int_equal(loop_channel_try_receive(loop, loop_event_new(loop), &item), -LOOP_EKIND);
    assert_int_equal(loop_channel_try_send(loop, -ENOMEM, &item), -ENOMEM);
    assert_ok(loop_cancel(loop, channel));
    assert_int_equal(loop_channel_try_send(loop, channel, &item), -LOOP_EBADID);
}

static void a_send_that_times_out_settles_with_nothing(void **state) {
    loop_id channel = loop_channel_new(*state, 0, sizeof(int));
    assert_settles_with(*state, loop_timeout(*state, send_number(*state, channel, 1), 10),
                        -ETIMEDOUT);
    assert_ok(loop_detach(*state, send_number(*state, channel, 2)));
    assert_receives(*state, channel, 2);
}

static void items_are_copied_whole_as_the_channel_fills_and_wraps(void **state) {
    loop_t *loop = *state;
    char item[37], expected[sizeof item];
    loop_id channel = loop_channel_new(loop, 200, sizeof item);
    for (int sent = 0, received = 0; received < 300;) {
        for (int i = 0; i < 3; i++) {
            memset(item, sent++, sizeof item);
            assert_settles_with(loop, loop_channel_send(loop, channel, item), 0);
        }
        for (int i = 0; i < 2; i++) {
            memset(expected, received++, sizeof expected);
            assert_settles_with(loop, loop_channel_receive(loop, channel, item), 1);
            assert_memory_equal(item, expected, sizeof item);
        }
    }
}

static void a_pointer_passes_through_a_channel(void **state) {
    loop_id channel = loop_channel_new(*state, 1, sizeof state);
    void **received = NULL;
    assert_settles_with(*state, loop_channel_send(*state, channel, &state), 0);
    assert_settles_with(*state, loop_channel_receive(*state, channel, &received), 1);
    assert_ptr_equal(received, state);
}

static void closing_refuses_senders_and_keeps_what_is_held(void **state) {
    loop_t *loop = *state;
    loop_id channel = loop_channel_new(loop, 1, sizeof(int));
    assert_settles_with(loop, send_number(loop, channel, 1), 0);
    loop_future waiting = send_number(loop, channel, 2);
    assert_ok(loop_channel_close(loop, channel));
    assert_ok(loop_channel_close(loop, channel));
    assert_settles_with(loop, waiting, -EPIPE);
    assert_receives(loop, channel, 1);
    assert_settles_with(loop, send_number(loop, channel, 3), -EPIPE);
    int item = -1;
    assert_settles_with(loop, loop_channel_receive(loop, channel, &item), 0);
    assert_int_equal(item, -1);
}

static void closing_wakes_the_receivers(void **state) {
    int item;
    loop_id channel = loop_channel_new(*state, 1, sizeof item);
    loop_future waiting = loop_channel_receive(*state, channel, &item);
    assert_ok(loop_channel_close(*state, channel));
    assert_settles_with(*state, waiting, 0);
}

static void a_channel_refuses_impossible_sizes_and_null_items(void **state) {
    assert_int_equal(loop_channel_new(*state, 1, 0), -EINVAL);
    assert_int_equal(loop_channel_new(*state, SIZE_MAX / 2 + 2, 2), -ENOMEM);
    loop_id channel = loop_channel_new(*state, 1, 1);
    assert_settles_with(*state, loop_channel_send(*state, channel, NULL), -EINVAL);
    assert_settles_with(*state, loop_channel_receive(*state, channel, NULL), -EINVAL);
}

static void permits_go_to_waiters_in_order_but_not_to_an_interrupted_one(void **state) {
    loop_t *loop = *state;
    loop_id semaphore = loop_semaphore_new(loop, 1);
    char *const words[] = {"a", "b", "c", "d"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        loop_future permit = loop_semaphore_acquire(loop, semaphore);
        assert_ok(
            loop_then(loop, i == 2 ? interrupted(loop, permit) : permit, note_then, words[i]));
    }
    run_to_end(loop);
    assert_order("a c");
    assert_ok(loop_semaphore_release(loop, semaphore));
    assert_int_equal(take_free_permits(loop, semaphore), 0);
    assert_order("b");
    for (int i = 0; i < 3; i++) assert_ok(loop_semaphore_release(loop, semaphore));
    assert_int_equal(take_free_permits(loop, semaphore), 2);
    assert_order("d");
}

static void a_permit_that_nobody_receives_goes_to_the_next_waiter(void **state) {
    loop_id lock = loop_semaphore_new(*state, 0);
    assert_ok(loop_detach(*state, loop_semaphore_acquire(*state, lock)));
    loop_future next = loop_semaphore_acquire(*state, lock);
    assert_ok(loop_semaphore_release(*state, lock));
    assert_settles_with(*state, next, lock);

    assert_ok(loop_semaphore_release(*state, lock));
    assert_ok(loop_detach(*state, loop_semaphore_acquire(*state, lock)));
    assert_ok(loop_cancel(*state, lock));
    run_to_end(*state);
}

static void a_semaphore_does_not_overflow(void **state) {
    loop_id semaphore = loop_semaphore_new(*state, SIZE_MAX - 1);
    assert_ok(loop_semaphore_release(*state, semaphore));
    assert_int_equal(loop_semaphore_release(*state, semaphore), -EOVERFLOW);
    assert_settles_with(*state, loop_semaphore_acquire(*state, semaphore), semaphore);
}

static void setting_an_event_wakes_every_waiter_even_if_it_is_cleared_at_once(void **state) {
    loop_t *loop = *state;
    loop_id event = loop_event_new(loop);
    assert_ok(loop_then(loop, loop_event_wait(loop, event), note_then, "a"));
    assert_ok(loop_then(loop, loop_event_wait(loop, event), note_then, "b"));
    run_to_end(loop);
    assert_ok(loop_event_set(loop, event));
    assert_ok(loop_event_clear(loop, event));
    assert_order("");
    assert_settles_with(loop, loop_timeout(loop, loop_event_wait(loop, event), 10), -ETIMEDOUT);
    assert_order("a b");
    assert_ok(loop_event_set(loop, event));
    for (int i = 0; i < 2; i++) assert_settles_with(loop, loop_event_wait(loop, event), 0);
}

static void cancelling_an_object_ends_its_waiters(void **state) {
    loop_t *loop = *state;
    int item = 0;
    loop_id ids[] = {loop_channel_new(loop, 0, sizeof item), loop_channel_new(loop, 4, sizeof item),
                     loop_semaphore_new(loop, 0), loop_event_new(loop)};
    loop_future waits[] = {send_number(loop, ids[0], 1), loop_channel_receive(loop, ids[1], &item),
                           loop_semaphore_acquire(loop, ids[2]), loop_event_wait(loop, ids[3])};
    assert_int_equal(loop_run_once(loop, 0), 0);
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        assert_ok(loop_cancel(loop, ids[i]));
        assert_settles_with(loop, waits[i], -ECANCELED);
    }
}

static void assert_every_call_returns(loop_t *loop, loop_id id, int error) {
    int item = 0;
    assert_settles_with(loop, loop_channel_send(loop, id, &item), error);
    assert_settles_with(loop, loop_channel_receive(loop, id, &item), error);
    assert_settles_with(loop, loop_semaphore_acquire(loop, id), error);
    assert_settles_with(loop, loop_event_wait(loop, id), error);
    assert_int_equal(loop_channel_close(loop, id), error);
    assert_int_equal(loop_semaphore_release(loop, id), error);
    assert_int_equal(loop_event_set(loop, id), error);
    assert_int_equal(loop_event_clear(loop, id), error);
}

static void a_wrong_or_stale_id_is_refused_and_an_error_is_passed_on(void **state) {
    loop_id group = loop_group_new(*state);
    assert_every_call_returns(*state, group, -LOOP_EKIND);
    assert_ok(loop_cancel(*state, group));
    assert_every_call_returns(*state, group, -LOOP_EBADID);
    assert_every_call_returns(*state, -EMFILE, -EMFILE);
}

static void an_error_too_wide_for_an_int_is_never_a_success(void **state) {
    assert_int_equal(loop_channel_close(*state, INT64_MIN), -LOOP_EBADID);
    assert_int_equal(loop_semaphore_release(*state, INT64_MIN), -LOOP_EBADID);
    assert_int_equal(loop_event_set(*state, INT64_MIN), -LOOP_EBADID);
    assert_int_equal(loop_group_spawn(*state, INT64_MIN, return_arg, NULL), -LOOP_EBADID);
    assert_int_equal(loop_settle(*state, (loop_future){INT64_MIN}, 0), -LOOP_EBADID);
    assert_int_equal(loop_socket_fd(*state, INT64_MIN), -LOOP_EBADID);
    assert_int_equal(loop_process_pid(*state, INT64_MIN), -LOOP_EBADID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(an_error_too_wide_for_an_int_is_never_a_success),
        ASYNC_TEST(senders_wait_in_order_beyond_the_capacity),
        ASYNC_TEST(receivers_are_served_in_order_and_an_interrupted_one_takes_nothing),
        ASYNC_TEST(trying_keeps_the_order_of_those_that_wait),
        ASYNC_TEST(trying_refuses_bad_arguments),
        ASYNC_TEST(a_send_that_times_out_settles_with_nothing),
        ASYNC_TEST(items_are_copied_whole_as_the_channel_fills_and_wraps),
        ASYNC_TEST(a_pointer_passes_through_a_channel),
        ASYNC_TEST(closing_refuses_senders_and_keeps_what_is_held),
        ASYNC_TEST(closing_wakes_the_receivers),
        ASYNC_TEST(a_channel_refuses_impossible_sizes_and_null_items),
        ASYNC_TEST(permits_go_to_waiters_in_order_but_not_to_an_interrupted_one),
        ASYNC_TEST(a_permit_that_nobody_receives_goes_to_the_next_waiter),
        ASYNC_TEST(a_semaphore_does_not_overflow),
        ASYNC_TEST(setting_an_event_wakes_every_waiter_even_if_it_is_cleared_at_once),
        ASYNC_TEST(cancelling_an_object_ends_its_waiters),
        ASYNC_TEST(a_wrong_or_stale_id_is_refused_and_an_error_is_passed_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
