/* The losers of a race take nothing, and an owned result is released if nobody receives it. */
#include "support/futures.h"

#include <fcntl.h>
#include <unistd.h>

enum { ITEMS = 200 };

static loop_id channels[2];

static void make_channels(loop_t *loop, size_t capacity) {
    for (int i = 0; i < 2; i++)
        channels[i] = assert_ok(loop_channel_new(loop, capacity, sizeof(int)));
}

/* Receives from either channel into one variable, in the way that `style` picks. */
static loop_future receive_either(loop_t *loop, int style, int *item) {
    loop_future either[2];
    for (int i = 0; i < 2; i++) {
        either[i] = loop_channel_receive(loop, channels[i], item);
        if (style == 2 || style == 4) either[i] = loop_race(loop, &either[i], 1, NULL);
        if (style == 1 || style == 4) either[i] = loop_timeout(loop, either[i], LOOP_SEC * 9);
    }
    return (style == 3 ? loop_any : loop_race)(loop, either, 2, NULL);
}

static int64_t count_distinct_items(loop_t *loop, void *style) {
    bool seen[ITEMS] = {false};
    int item = 0, count = 0;
    while (loop_await(loop, loop_timeout(loop, receive_either(loop, (int)(intptr_t)style, &item),
                                         LOOP_SEC)) == 1) {
        assert_false(seen[item]);
        seen[item] = true;
        count++;
    }
    return count;
}

static int64_t send_in_pairs(loop_t *loop, void *arg) {
    for (int i = 0; i < ITEMS; i++) {
        if (i % 2 == 0) assert_ok(loop_await(loop, loop_sleep(loop, LOOP_MS)));
        assert_ok(loop_channel_try_send(loop, channels[i % 2], &i));
    }
    return 0;
}

static void racing_two_channels_delivers_every_item_once(void **state) {
    loop_t *loop = *state;
    make_channels(loop, ITEMS);
    for (int style = 0; style < 5; style++) {
        for (int i = 0; i < ITEMS; i++) assert_ok(loop_channel_try_send(loop, channels[i % 2], &i));
        assert_settles_with(loop, loop_spawn(loop, count_distinct_items, as_arg(style)), ITEMS);

        assert_ok(loop_detach(loop, loop_spawn(loop, send_in_pairs, NULL)));
        assert_settles_with(loop, loop_spawn(loop, count_distinct_items, as_arg(style)), ITEMS);
    }
}

static void racing_two_sends_delivers_the_item_once(void **state) {
    loop_t *loop = *state;
    make_channels(loop, 1);
    int item = 7;
    const loop_future either[] = {loop_channel_send(loop, channels[0], &item),
                                  loop_channel_send(loop, channels[1], &item)};
    assert_settles_with(loop, loop_race(loop, either, 2, NULL), 0);
    assert_int_equal(loop_channel_try_receive(loop, channels[0], &item) +
                         loop_channel_try_receive(loop, channels[1], &item),
                     1 - EAGAIN);
}

static void an_event_that_is_set_beats_a_busy_channel_which_keeps_its_item(void **state) {
    loop_t *loop = *state;
    make_channels(loop, 1);
    const loop_id stop = loop_event_new(loop);
    int item = 7;
    assert_ok(loop_event_set(loop, stop));
    assert_ok(loop_channel_try_send(loop, channels[0], &item));
    loop_future either[2];
    either[0] = loop_event_wait(loop, stop);
    either[1] = loop_channel_receive(loop, channels[0], &item);
    assert_settles_with(loop, loop_race(loop, either, 2, NULL), 0);
    assert_int_equal(loop_channel_try_receive(loop, channels[0], &item), 1);
}

static void a_member_that_took_an_item_wins_over_one_that_settled_just_before(void **state) {
    loop_t *loop = *state;
    make_channels(loop, 0);
    int item = 0;
    const loop_future either[] = {pending(loop), loop_channel_receive(loop, channels[0], &item)};
    const loop_future race = loop_race(loop, either, 2, NULL);
    assert_ok(loop_settle(loop, either[0], 5));
    assert_ok(loop_channel_try_send(loop, channels[0], &(int){7}));
    assert_settles_with(loop, race, 1);
    assert_int_equal(item, 7);
}

static void operations_that_are_made_together_keep_their_order(void **state) {
    loop_t *loop = *state;
    make_channels(loop, 2);
    const int sent[] = {1, 2, 3};
    int received[3] = {0};
    loop_future all[6];
    for (int i = 0; i < 3; i++) all[i] = loop_channel_send(loop, channels[0], &sent[i]);
    assert_int_equal(loop_channel_try_send(loop, channels[0], &sent[0]), -EAGAIN);
    for (int i = 0; i < 3; i++) all[3 + i] = loop_channel_receive(loop, channels[0], &received[i]);
    assert_ok(loop_channel_close(loop, channels[0]));
    assert_settles_with(loop, loop_all(loop, all, 6, NULL), 0);
    assert_memory_equal(received, sent, sizeof sent);
}

static void items_that_were_taken_before_the_race_began_are_not_lost_silently(void **state) {
    loop_t *loop = *state;
    make_channels(loop, 0);
    int items[2];
    loop_future both[2];
    for (int i = 0; i < 2; i++) both[i] = loop_channel_receive(loop, channels[i], &items[i]);
    for (int i = 0; i < 2; i++) assert_ok(loop_channel_try_send(loop, channels[i], &i));
    assert_settles_with(loop, loop_race(loop, both, 2, NULL), 1);
    assert_reports(1, -LOOP_ELOST);
}

/* ---- Owned results ---- */

static int64_t own(loop_t *loop, int64_t ignored, void *id) {
    return loop_owned(loop, *(const loop_id *)id);
}

static int64_t own_and_return_later(loop_t *loop, void *id) {
    const int64_t result = own(loop, 0, id);
    loop_await(loop, loop_yield(loop));
    return result;
}

static loop_future own_as_settled(loop_t *loop, int64_t ignored, void *id) {
    return loop_settled(loop, own(loop, 0, id));
}

enum { WAYS_TO_OWN = 4 };

static loop_future owner_of(loop_t *loop, loop_id *id, int way) {
    if (way == 0) return loop_spawn(loop, own_and_return_later, id);
    if (way == 1) return loop_map(loop, loop_yield(loop), own, id);
    if (way == 2) return loop_chain(loop, loop_yield(loop), own_as_settled, id);
    const loop_future promise = pending(loop);
    assert_ok(loop_settle(loop, promise, own(loop, 0, id)));
    return promise;
}

static void an_owned_object_is_released_only_if_nobody_receives_it(void **state) {
    loop_t *loop = *state;
    for (int way = 0; way < WAYS_TO_OWN; way++) {
        loop_id event = loop_event_new(loop);
        assert_settles_with(loop, owner_of(loop, &event, way), event);
        assert_ok(loop_event_set(loop, event));

        assert_ok(loop_detach(loop, owner_of(loop, &event, way)));
        run_to_end(loop);
        assert_int_equal(loop_event_set(loop, event), -LOOP_EBADID);

        event = loop_event_new(loop);
        const loop_future either[] = {loop_settled(loop, 7), owner_of(loop, &event, way)};
        assert_settles_with(loop, loop_any(loop, either, 2, NULL), 7);
        assert_int_equal(loop_event_set(loop, event), -LOOP_EBADID);
    }
}

static void an_owned_descriptor_is_closed_if_nobody_receives_it(void **state) {
    for (int way = 0; way < WAYS_TO_OWN; way++) {
        loop_id fd = assert_ok(open("/dev/null", O_RDONLY));
        assert_ok(loop_detach(*state, owner_of(*state, &fd, way)));
        run_to_end(*state);
        assert_int_equal(fcntl((int)fd, F_GETFD), -1);
    }
}

static int64_t return_id(loop_t *loop, void *id) {
    return *(const loop_id *)id;
}

static void a_result_that_is_not_marked_is_left_alone(void **state) {
    loop_id event = loop_event_new(*state);
    assert_settles_with(*state, owner_of(*state, &event, 0), event);
    assert_ok(loop_detach(*state, loop_spawn(*state, return_id, &event)));
    run_to_end(*state);
    assert_ok(loop_event_set(*state, event));
    assert_int_equal(loop_owned(*state, -EIO), -EIO);
}

static void an_interrupt_passes_on_the_error_that_a_future_holds(void **state) {
    assert_int_equal(loop_interrupt(*state, loop_wait_fd(*state, -1, LOOP_READ)), -EBADF);
}

static void a_closed_channel_answers_operations_that_are_made_together(void **state) {
    loop_t *loop = *state;
    int items[3] = {0};
    int64_t results[4];
    make_channels(loop, 2);
    for (int i = 1; i <= 2; i++) assert_ok(loop_channel_try_send(loop, channels[0], &i));
    for (int i = 0; i < 2; i++) assert_ok(loop_channel_close(loop, channels[i]));
    loop_future futures[4] = {loop_channel_receive(loop, channels[0], &items[0])};
    futures[1] = loop_channel_receive(loop, channels[0], &items[1]);
    futures[2] = loop_channel_receive(loop, channels[1], &items[2]);
    futures[3] = loop_channel_send(loop, channels[1], &items[2]);
    assert_settles_with(loop, loop_all_settled(loop, futures, 4, results), 3);
    assert_memory_equal(results, ((int64_t[]){1, 1, 0, -EPIPE}), sizeof results);
    assert_memory_equal(items, ((int[]){1, 2, 0}), sizeof items);
    assert_int_equal(loop_channel_try_receive(loop, channels[0], NULL), -EINVAL);
}

static void sends_that_are_made_together_wait_for_room_in_order(void **state) {
    loop_t *loop = *state;
    static const int items[] = {1, 2, 3};
    loop_future sends[3];
    make_channels(loop, 1);
    for (int i = 0; i < 3; i++) sends[i] = loop_channel_send(loop, channels[0], &items[i]);
    const loop_future all = loop_all(loop, sends, 3, NULL);
    run_ready(loop);
    for (int i = 0, item = 0; i < 3; i++) {
        assert_int_equal(loop_channel_try_receive(loop, channels[0], &item), 1);
        assert_int_equal(item, items[i]);
    }
    assert_settles_with(loop, all, 0);
}

static void receives_beyond_the_last_item_of_a_closed_channel_settle_with_0(void **state) {
    loop_t *loop = *state;
    int items[4] = {0};
    int64_t results[4];
    loop_future futures[4];
    make_channels(loop, 2);
    for (int i = 1; i <= 2; i++) assert_ok(loop_channel_try_send(loop, channels[0], &i));
    assert_ok(loop_channel_close(loop, channels[0]));
    for (int i = 0; i < 4; i++) futures[i] = loop_channel_receive(loop, channels[0], &items[i]);
    assert_settles_with(loop, loop_timeout(loop, loop_all(loop, futures, 4, results), LOOP_SEC), 0);
    assert_memory_equal(results, ((int64_t[]){1, 1, 0, 0}), sizeof results);
    assert_memory_equal(items, ((int[]){1, 2, 0, 0}), sizeof items);
}

static int64_t own_and_fail(loop_t *loop, int64_t ignored, void *id) {
    own(loop, 0, id);
    return -ECANCELED;
}

static int64_t map_to_id(loop_t *loop, int64_t ignored, void *id) {
    return return_id(loop, id);
}

static void a_mark_that_its_callback_did_not_use_applies_to_no_other(void **state) {
    loop_t *loop = *state;
    loop_id fd = assert_ok(open("/dev/null", O_RDONLY));
    assert_ok(loop_detach(loop, loop_map(loop, loop_settled(loop, 0), own_and_fail, &fd)));
    assert_ok(loop_detach(loop, loop_map(loop, loop_settled(loop, 0), map_to_id, &fd)));
    run_to_end(loop);
    assert_ok(close((int)fd));
}

static void a_race_that_names_one_channel_twice_takes_one_item(void **state) {
    loop_t *loop = *state;
    int item = 0;
    make_channels(loop, 2);
    for (int i = 1; i <= 2; i++) assert_ok(loop_channel_try_send(loop, channels[0], &i));
    loop_future inner[2] = {loop_semaphore_acquire(loop, loop_semaphore_new(loop, 1))};
    inner[1] = loop_channel_receive(loop, channels[0], &item);
    loop_future outer[3] = {loop_all(loop, inner, 1, NULL), inner[1]};
    outer[2] = loop_channel_receive(loop, channels[0], &item);
    assert_settles_with(loop, loop_race(loop, outer, 3, NULL), 1);
    assert_int_equal(item, 1);
    assert_int_equal(loop_channel_try_receive(loop, channels[0], &item), 1);
    assert_int_equal(item, 2);
}

static void send_seven(loop_t *loop, void *arg) {
    assert_ok(loop_channel_try_send(loop, channels[0], &(int){7}));
}

static void a_yield_wins_a_race_only_once_the_queued_tasks_have_run(void **state) {
    loop_t *loop = *state;
    int item = 0;
    make_channels(loop, 1);
    assert_ok(loop_task(loop, send_seven, NULL));
    const loop_future either[] = {loop_channel_receive(loop, channels[0], &item), loop_yield(loop)};
    assert_settles_with(loop, loop_race(loop, either, 2, NULL), 1);
    assert_int_equal(item, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(racing_two_channels_delivers_every_item_once),
        ASYNC_TEST(racing_two_sends_delivers_the_item_once),
        ASYNC_TEST(an_event_that_is_set_beats_a_busy_channel_which_keeps_its_item),
        ASYNC_TEST(a_member_that_took_an_item_wins_over_one_that_settled_just_before),
        ASYNC_TEST(operations_that_are_made_together_keep_their_order),
        ASYNC_TEST(items_that_were_taken_before_the_race_began_are_not_lost_silently),
        ASYNC_TEST(an_owned_object_is_released_only_if_nobody_receives_it),
        ASYNC_TEST(an_owned_descriptor_is_closed_if_nobody_receives_it),
        ASYNC_TEST(a_result_that_is_not_marked_is_left_alone),
        ASYNC_TEST(an_interrupt_passes_on_the_error_that_a_future_holds),
        ASYNC_TEST(a_closed_channel_answers_operations_that_are_made_together),
        ASYNC_TEST(sends_that_are_made_together_wait_for_room_in_order),
        ASYNC_TEST(receives_beyond_the_last_item_of_a_closed_channel_settle_with_0),
        ASYNC_TEST(a_mark_that_its_callback_did_not_use_applies_to_no_other),
        ASYNC_TEST(a_race_that_names_one_channel_twice_takes_one_item),
        ASYNC_TEST(a_yield_wins_a_race_only_once_the_queued_tasks_have_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
