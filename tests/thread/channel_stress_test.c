/* Loops and plain threads on one channel at once. Each item must arrive exactly once, whatever is
 * timed out, interrupted or freed meanwhile. */
#include "support/futures.h"

#include <loop/thread.h>
#include <pthread.h>
#include <sched.h>

enum way { AWAITING, TIMING_OUT, FREEING_LOOPS, BLOCKING, BLOCKING_BRIEFLY, WAYS };

struct item {
    int sender, number;
};

struct party {
    loop_thread_channel *channel;
    enum way way;
    bool sends;
    int count;      /* to send */
    int last[WAYS]; /* the last number received from each sender */
    int64_t sum, error;
    struct rng rng;
    loop_t *loop;
    pthread_t thread;
};

static void store_and_stop(loop_t *loop, int64_t result, void *stored) {
    *(int64_t *)stored = result;
    loop_stop(loop);
}

/* cmocka's assertions work on one thread only, so these return their errors. */
static int64_t transfer_on_loop(struct party *party, struct item *item, loop_ns patience) {
    const loop_options options = test_options((loop_options){0});
    if (!party->loop) party->loop = loop_new(&options);
    loop_t *loop = party->loop;
    loop_future future = party->sends ? loop_thread_channel_send(loop, party->channel, item)
                                      : loop_thread_channel_receive(loop, party->channel, item);
    if (party->way == TIMING_OUT) future = loop_timeout(loop, future, patience);
    int64_t result = -EINPROGRESS;
    loop_then(loop, future, store_and_stop, &result);
    if (party->way != FREEING_LOOPS) loop_run(loop);
    if (party->way == FREEING_LOOPS) loop_run_once(loop, patience);
    if (result == -EINPROGRESS) {
        loop_free(loop);
        party->loop = NULL;
    }
    return result;
}

static int64_t transfer(struct party *party, struct item *item) {
    for (;;) {
        const loop_ns patience =
            party->way == BLOCKING ? LOOP_FOREVER : (loop_ns)(rng_next(&party->rng) % 40000);
        const int64_t result =
            party->way < BLOCKING ? transfer_on_loop(party, item, patience)
            : party->sends ? loop_thread_channel_send_blocking(party->channel, item, patience)
                           : loop_thread_channel_receive_blocking(party->channel, item, patience);
        if (result != -ETIMEDOUT && result != -ECANCELED) return result;
        sched_yield();
    }
}

static void *take_part(void *arg) {
    struct party *party = arg;
    for (int i = 1; i <= party->count && !party->error; i++) {
        party->error = transfer(party, &(struct item){(int)party->way, i});
    }
    for (struct item item; !party->sends && (party->error = transfer(party, &item)) == 1;) {
        if (item.number <= party->last[item.sender]) break;
        party->last[item.sender] = item.number;
        party->sum += item.number;
    }
    loop_free(party->loop);
    return NULL;
}

static void start(struct party *party) {
    party->rng = (struct rng){party->way + 1};
    assert_int_equal(pthread_create(&party->thread, NULL, take_part, party), 0);
}

static int64_t join(const struct party *party) {
    pthread_join(party->thread, NULL);
    assert_int_equal(party->error, 0);
    return party->sum;
}

static void run_parties(size_t capacity, int count, const enum way *ways, int way_count) {
    loop_thread_channel *channel = loop_thread_channel_new(capacity, sizeof(struct item));
    struct party senders[WAYS], receivers[WAYS];
    for (int i = 0; i < way_count; i++) {
        senders[i] = (struct party){channel, ways[i], .sends = true, .count = count};
        receivers[i] = (struct party){.channel = channel, .way = ways[i]};
        start(&senders[i]);
        start(&receivers[i]);
    }
    int64_t sum = 0;
    for (int i = 0; i < way_count; i++) join(&senders[i]);
    assert_ok(loop_thread_channel_close(channel));
    for (int i = 0; i < way_count; i++) sum += join(&receivers[i]);
    assert_int_equal(sum, (int64_t)way_count * count * (count + 1) / 2);
    loop_thread_channel_free(channel);
}

static void every_item_arrives_once_and_in_its_senders_order(void **state) {
    static const enum way all[] = {AWAITING, TIMING_OUT, FREEING_LOOPS, BLOCKING, BLOCKING_BRIEFLY};
    run_parties(1, scaled(1000), all, WAYS);
    run_parties(3, scaled(2000), all, WAYS);
    run_parties(300, scaled(20000), all, WAYS);
}

/* With no timeout to hide it, a lost wake-up would hang this. */
static void no_wake_up_is_lost(void **state) {
    run_parties(1, scaled(10000), (enum way[]){AWAITING}, 1);
    run_parties(1, scaled(10000), (enum way[]){BLOCKING}, 1);
}

static void *send_one(void *channel) {
    loop_thread_channel_try_send(channel, "x");
    return NULL;
}

static void *close_channel(void *channel) {
    loop_thread_channel_close(channel);
    return NULL;
}

static void the_receiver_may_free_everything_while_the_sender_is_returning(void **state) {
    for (int i = 0; i < scaled(400); i++) {
        const bool sends = i & 1, on_loop = i & 2;
        loop_thread_channel *channel = loop_thread_channel_new(1, 1);
        loop_t *loop = new_test_loop((loop_options){0});
        pthread_t thread;
        char item = 0;
        assert_int_equal(pthread_create(&thread, NULL, sends ? send_one : close_channel, channel),
                         0);
        const int64_t result =
            on_loop ? result_of(loop, loop_thread_channel_receive(loop, channel, &item))
                    : loop_thread_channel_receive_blocking(channel, &item, LOOP_FOREVER);
        loop_thread_channel_free(channel);
        assert_ok(loop_free(loop));
        pthread_join(thread, NULL);
        assert_int_equal(result, sends);
    }
}

static void use_and_free(void *channel) {
    struct item item = {0};
    while (loop_thread_channel_try_receive(channel, &item) == 1) continue;
    assert_int_equal(loop_thread_channel_send_blocking(channel, &item, 0), 0);
    assert_int_equal(loop_thread_channel_receive_blocking(channel, &item, 0), 1);
    loop_thread_channel_free(channel);
}

static void a_fork_among_busy_threads_disturbs_neither_process(void **state) {
    const int count = scaled(5000);
    loop_thread_channel *channel = loop_thread_channel_new(2, sizeof(struct item));
    struct party sender = {channel, BLOCKING, .sends = true, .count = count};
    struct party receiver = {.channel = channel, .way = AWAITING};
    start(&sender);
    start(&receiver);
    for (int i = 0; i < scaled(20); i++) assert_passes_in_child(use_and_free, channel);
    join(&sender);
    assert_ok(loop_thread_channel_close(channel));
    assert_int_equal(join(&receiver), (int64_t)count * (count + 1) / 2);
    loop_thread_channel_free(channel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(every_item_arrives_once_and_in_its_senders_order),
        LOOPLESS_TEST(no_wake_up_is_lost),
        LOOPLESS_TEST(the_receiver_may_free_everything_while_the_sender_is_returning),
        LOOPLESS_TEST(a_fork_among_busy_threads_disturbs_neither_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
