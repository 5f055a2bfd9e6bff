/* The rules of the channel between threads, with each step in a known order. */
#include "support/futures.h"
#include "support/processes.h"

#include <loop/thread.h>
#include <string.h>

static loop_thread_channel *channel;

static int set_up_channel(void **state) {
    channel = loop_thread_channel_new(2, sizeof(int));
    return channel ? set_up_async(state) : -1;
}

static int tear_down_channel(void **state) {
    loop_thread_channel_free(channel);
    return tear_down_async(state);
}

#define CHANNEL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_channel, tear_down_channel)

static void put(int number) {
    assert_int_equal(loop_thread_channel_try_send(channel, &number), 0);
}

static void assert_next_item(int expected) {
    int number = -1;
    assert_int_equal(loop_thread_channel_try_receive(channel, &number), 1);
    assert_int_equal(number, expected);
}

static void assert_empty(void) {
    int number = -1;
    assert_int_equal(loop_thread_channel_try_receive(channel, &number), -EAGAIN);
    assert_int_equal(number, -1);
}

struct transfer {
    loop_future future;
    struct outcome outcome;
    int item;
};

static void start_receive(loop_t *loop, struct transfer *transfer) {
    *transfer = (struct transfer){.item = -1};
    transfer->future = loop_thread_channel_receive(loop, channel, &transfer->item);
    observe(loop, transfer->future, &transfer->outcome);
}

static void start_send(loop_t *loop, struct transfer *transfer, int item) {
    *transfer = (struct transfer){.item = item};
    transfer->future = loop_thread_channel_send(loop, channel, &transfer->item);
    observe(loop, transfer->future, &transfer->outcome);
}

/* ---- Items and order ---- */

static void items_of_any_size_keep_their_order_around_the_ring(void **state) {
    enum { SIZE = 13, CAPACITY = 300 };
    loop_thread_channel *odd = loop_thread_channel_new(CAPACITY, SIZE);
    unsigned char item[SIZE], expected[SIZE];
    for (int sent = 0, received = 0; received < 5 * CAPACITY;) {
        memset(item, sent, SIZE);
        if (loop_thread_channel_try_send(odd, item) == 0) {
            sent++;
            continue;
        }
        assert_int_equal(sent - received, CAPACITY);
        for (int i = 0; i < 7; i++) {
            assert_int_equal(loop_thread_channel_try_receive(odd, item), 1);
            memset(expected, received++, SIZE);
            assert_memory_equal(item, expected, SIZE);
        }
    }
    loop_thread_channel_free(odd);
}

static void sends_wait_for_room_in_order(void **state) {
    loop_t *loop = *state;
    struct transfer sends[5];
    for (int i = 0; i < 4; i++) start_send(loop, &sends[i], i);
    run_ready(loop);
    assert_outcome(sends[1].outcome, 0);
    assert_int_equal(sends[2].outcome.calls, 0);

    assert_next_item(0);
    start_send(loop, &sends[4], 4); /* there is room, but others came first */
    for (int i = 1; i < 5; i++) {
        run_ready(loop);
        assert_next_item(i);
    }
    assert_outcome(sends[4].outcome, 0);
    assert_empty();
}

static void receives_wait_in_order_and_keep_the_loop_alive(void **state) {
    loop_t *loop = *state;
    struct transfer first, second;
    start_receive(loop, &first);
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_ok(loop_keep_alive(loop, first.future.id, false));
    assert_int_equal(loop_run_once(loop, 0), 0);

    put(1);
    start_receive(loop, &second);
    put(2);
    run_to_end(loop);
    assert_outcome(first.outcome, 1);
    assert_outcome(second.outcome, 1);
    assert_int_equal(first.item, 1);
    assert_int_equal(second.item, 2);
}

static void bad_arguments_are_refused(void **state) {
    loop_t *loop = *state;
    int item = 0;
    assert_null(loop_thread_channel_new(0, 1));
    assert_int_equal(errno, EINVAL);
    assert_null(loop_thread_channel_new(1, 0));
    assert_int_equal(errno, EINVAL);
    assert_null(loop_thread_channel_new(SIZE_MAX / 2 + 2, 2));
    assert_int_equal(errno, ENOMEM);
    assert_int_equal(loop_thread_channel_close(NULL), -EINVAL);
    assert_int_equal(loop_thread_channel_send(NULL, channel, &item).id, -EINVAL);
    for (int i = 0; i < 2; i++) {
        loop_thread_channel *c = i ? channel : NULL;
        int *place = i ? NULL : &item;
        assert_int_equal(loop_thread_channel_send(loop, c, place).id, -EINVAL);
        assert_int_equal(loop_thread_channel_receive(loop, c, place).id, -EINVAL);
        assert_int_equal(loop_thread_channel_try_send(c, place), -EINVAL);
        assert_int_equal(loop_thread_channel_try_receive(c, place), -EINVAL);
        assert_int_equal(loop_thread_channel_send_blocking(c, place, 0), -EINVAL);
        assert_int_equal(loop_thread_channel_receive_blocking(c, place, 0), -EINVAL);
    }
    loop_thread_channel_free(NULL);
}

static int64_t send_blocking(loop_t *loop, void *arg) {
    return loop_thread_channel_send_blocking(channel, &(int){1}, LOOP_FOREVER);
}

static void a_running_loop_may_not_block(void **state) {
    assert_settles_with(*state, loop_spawn(*state, send_blocking, NULL), -LOOP_EWOULDSTALL);
    assert_empty();
}

/* ---- Nothing is lost ---- */

static void a_timeout_moves_no_item(void **state) {
    loop_t *loop = *state;
    int item = 3;
    const loop_future receive = loop_thread_channel_receive(loop, channel, &item);
    assert_settles_with(loop, loop_timeout(loop, receive, LOOP_SEC), -ETIMEDOUT);
    assert_int_equal(loop_thread_channel_receive_blocking(channel, &item, -1), -ETIMEDOUT);
    put(1);
    put(2);
    const loop_future send = loop_thread_channel_send(loop, channel, &item);
    assert_settles_with(loop, loop_timeout(loop, send, LOOP_SEC), -ETIMEDOUT);

    const loop_ns start = monotonic_time();
    assert_int_equal(loop_thread_channel_send_blocking(channel, &item, 5 * LOOP_MS), -ETIMEDOUT);
    assert_at_least(monotonic_time() - start, 5 * LOOP_MS);
    assert_next_item(1);
    assert_next_item(2);
    assert_empty();
}

/* The item arrives for the first loop, which then gives up its receive in one of two ways. */
static void assert_item_passes_on(void **state, bool by_freeing) {
    loop_t *first = new_test_loop((loop_options){0}), *second = *state;
    struct transfer given_up, next;
    start_receive(first, &given_up);
    start_receive(second, &next);
    put(7);
    if (!by_freeing) {
        assert_ok(loop_interrupt(first, given_up.future));
        run_to_end(first);
    }
    assert_ok(loop_free(first));
    run_to_end(second);
    assert_outcome(given_up.outcome, -ECANCELED);
    assert_outcome(next.outcome, 1);
    assert_int_equal(next.item, 7);
}

static void an_interrupted_receive_leaves_its_item_to_another_loop(void **state) {
    assert_item_passes_on(state, false);
}

static void a_freed_loop_leaves_its_item_to_another_loop(void **state) {
    assert_item_passes_on(state, true);
}

static void a_receive_can_replace_an_interrupted_one(void **state) {
    loop_t *loop = *state;
    struct transfer given_up, next;
    start_receive(loop, &given_up);
    put(7);
    assert_ok(loop_interrupt(loop, given_up.future));
    start_receive(loop, &next);
    run_to_end(loop);
    assert_outcome(given_up.outcome, -ECANCELED);
    assert_int_equal(next.item, 7);
}

static void the_loser_of_a_race_takes_nothing(void **state) {
    loop_t *loop = *state;
    for (int items_come_first = 0; items_come_first < 2; items_come_first++) {
        int items[2] = {-1, -1};
        struct outcome race = {0};
        if (items_come_first) put(1), put(2);
        loop_future receives[2];
        for (int i = 0; i < 2; i++) {
            receives[i] = loop_thread_channel_receive(loop, channel, &items[i]);
        }
        observe(loop, loop_race(loop, receives, 2, NULL), &race);
        if (!items_come_first) put(1), put(2);
        run_to_end(loop);
        assert_outcome(race, 1);
        assert_int_equal(items[0], 1);
        assert_int_equal(items[1], -1);
        assert_next_item(2);
    }
}

static void receives_that_are_not_raced_all_complete(void **state) {
    loop_t *loop = *state;
    int items[2] = {0};
    loop_future receives[2];
    put(1);
    put(2);
    for (int i = 0; i < 2; i++) receives[i] = loop_thread_channel_receive(loop, channel, &items[i]);
    assert_settles_with(loop, loop_all(loop, receives, 2, NULL), 0);
    assert_memory_equal(items, ((int[]){1, 2}), sizeof items);
}

static void closing_refuses_senders_and_keeps_the_items(void **state) {
    loop_t *loop = *state;
    struct transfer waiting, late, last;
    put(1);
    put(2);
    start_send(loop, &waiting, 3);
    assert_int_equal(loop_thread_channel_close(channel), 0);
    assert_int_equal(loop_thread_channel_close(channel), 0);
    assert_next_item(1);
    run_to_end(loop);
    start_send(loop, &late, 4);
    assert_next_item(2);
    start_receive(loop, &last);
    run_to_end(loop);
    assert_outcome(waiting.outcome, -EPIPE);
    assert_outcome(late.outcome, -EPIPE);
    assert_outcome(last.outcome, 0);
}

static void pending_futures_outlive_the_channel(void **state) {
    loop_t *loop = *state, *other = new_test_loop((loop_options){0});
    struct transfer first, second, elsewhere;
    start_receive(loop, &first);
    start_receive(loop, &second);
    start_receive(other, &elsewhere);
    put(1);
    loop_thread_channel_free(channel);
    channel = NULL;
    run_to_end(loop);
    run_to_end(other);
    assert_int_equal(first.item, 1);
    assert_outcome(second.outcome, 0);
    assert_outcome(elsewhere.outcome, 0);
    assert_ok(loop_free(other));
}

static void a_lack_of_memory_moves_no_item(void **state) {
    loop_t *loop = *state;
    int item = 0;
    assert_settles_with(loop, loop_thread_channel_send(loop, channel, &item), 0);
    put(1);
    exhaust_objects(loop, 1);
    assert_settles_with(loop, loop_thread_channel_send(loop, channel, &item), -ENOMEM);
    allow_allocations();
    assert_next_item(0);
    assert_next_item(1);
    run_ready(loop);
    assert_empty();
}

/* The receive is asleep, or notified, or notified and then interrupted, when the process forks. */
static void a_forked_child_has_its_own_copy(void **state) {
    loop_t *loop = *state;
    for (int stage = 0; stage < 3; stage++) {
        struct transfer inherited, own;
        start_receive(loop, &inherited);
        if (stage > 0) put(1);
        if (stage > 1) assert_ok(loop_interrupt(loop, inherited.future));
        const pid_t child = fork_child();
        if (stage == 0) put(1);
        run_to_end(loop);
        if (child == 0 || stage > 1) {
            assert_outcome(inherited.outcome, -ECANCELED);
            assert_next_item(1);
        } else {
            assert_int_equal(inherited.item, 1);
        }
        start_receive(loop, &own);
        put(2);
        run_to_end(loop);
        assert_int_equal(own.item, 2);
        if (child == 0) {
            /* Valgrind leaves the descriptor of its log open in a child. */
            if (!may_be_emulated()) assert_int_equal(tear_down_channel(state), 0);
            exit_child();
        }
        assert_int_equal(wait_for_child(child), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(items_of_any_size_keep_their_order_around_the_ring),
        CHANNEL_TEST(sends_wait_for_room_in_order),
        CHANNEL_TEST(receives_wait_in_order_and_keep_the_loop_alive),
        CHANNEL_TEST(bad_arguments_are_refused),
        CHANNEL_TEST(a_running_loop_may_not_block),
        CHANNEL_TEST(a_timeout_moves_no_item),
        CHANNEL_TEST(an_interrupted_receive_leaves_its_item_to_another_loop),
        CHANNEL_TEST(a_freed_loop_leaves_its_item_to_another_loop),
        CHANNEL_TEST(a_receive_can_replace_an_interrupted_one),
        CHANNEL_TEST(the_loser_of_a_race_takes_nothing),
        CHANNEL_TEST(receives_that_are_not_raced_all_complete),
        CHANNEL_TEST(closing_refuses_senders_and_keeps_the_items),
        CHANNEL_TEST(pending_futures_outlive_the_channel),
        CHANNEL_TEST(a_lack_of_memory_moves_no_item),
        CHANNEL_TEST(a_forked_child_has_its_own_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
