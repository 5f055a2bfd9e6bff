/* libloop's channel between threads, with a future for every item. */
#include "workloads/channels.h"

#include <loop/thread.h>

struct channel *channel_new(size_t capacity) {
    loop_thread_channel *channel = loop_thread_channel_new(capacity, sizeof(size_t));
    BENCH_CHECK(channel);
    return (struct channel *)channel;
}

void channel_free(struct channel *channel) {
    loop_thread_channel_free((loop_thread_channel *)channel);
}

static void send_number(loop_t *loop, loop_thread_channel *to, size_t number) {
    BENCH_CHECK(loop_await(loop, loop_thread_channel_send(loop, to, &number)) == 0);
}

static int64_t take_part(loop_t *loop, void *arg) {
    struct party *party = arg;
    loop_thread_channel *from = (loop_thread_channel *)party->from;
    loop_thread_channel *to = (loop_thread_channel *)party->to;
    const bool sends_first = party->sends_first;
    size_t sum = 0;
    for (size_t i = 1, count = party->count, number = 0; i <= count; i++) {
        if (sends_first) send_number(loop, to, i);
        if (!from) continue;
        BENCH_CHECK(loop_await(loop, loop_thread_channel_receive(loop, from, &number)) == 1);
        sum += number;
        if (to && !sends_first) send_number(loop, to, number);
    }
    if (from) party->sum = sum;
    return 0;
}

void *run_on_loop(void *party) {
    BENCH_CHECK(loop_main(NULL, take_part, party) == 0);
    return NULL;
}

void *send_from_thread(void *arg) {
    const struct party *party = arg;
    loop_thread_channel *to = (loop_thread_channel *)party->to;
    for (size_t i = 1, count = party->count; i <= count; i++) {
        BENCH_CHECK(loop_thread_channel_send_blocking(to, &i, LOOP_FOREVER) == 0);
    }
    return NULL;
}
