/* Numbers that pass through a channel from one thread to another. */
#include "channels.h"

#include <pthread.h>

enum { MOST_SENDERS = 4, ROUND_TRIPS = 5000 };

static size_t sum_up_to(size_t count) {
    return count * (count + 1) / 2;
}

static void *run_on_other_cpu(void *party) {
    bench_use_other_cpu();
    return run_on_loop(party);
}

static void *send_from_other_cpu(void *party) {
    bench_use_other_cpu();
    return send_from_thread(party);
}

static void stream(size_t capacity, size_t senders, void *(*send)(void *party)) {
    const size_t count = (capacity < 50 ? capacity * 4000 : 200000) / senders;
    while (bench_round()) {
        struct channel *channel = channel_new(capacity);
        struct party sender = {.to = channel, .sends_first = true, .count = count};
        struct party receiver = {.from = channel, .count = count * senders};
        pthread_t threads[MOST_SENDERS];
        bench_start();
        for (size_t i = 0; i < senders; i++) {
            BENCH_CHECK(pthread_create(&threads[i], NULL, send, &sender) == 0);
        }
        run_on_loop(&receiver);
        for (size_t i = 0; i < senders; i++) pthread_join(threads[i], NULL);
        bench_stop(receiver.count);
        BENCH_CHECK(receiver.sum == senders * sum_up_to(count));
        channel_free(channel);
    }
}

BENCH_WORKLOAD(loop_to_loop) {
    stream(size, 1, run_on_other_cpu);
}

BENCH_WORKLOAD(loop_to_loop_on_one_cpu) {
    stream(size, 1, run_on_loop);
}

BENCH_WORKLOAD(four_loops_to_one) {
    stream(size, MOST_SENDERS, run_on_loop);
}

BENCH_WORKLOAD(thread_to_loop) {
    stream(size, 1, send_from_other_cpu);
}

BENCH_WORKLOAD(round_trip) {
    while (bench_round()) {
        struct channel *there = channel_new(1), *back = channel_new(1);
        struct party client = {
            .from = back, .to = there, .sends_first = true, .count = ROUND_TRIPS};
        struct party server = {.from = there, .to = back, .count = ROUND_TRIPS};
        pthread_t thread;
        bench_start();
        BENCH_CHECK(pthread_create(&thread, NULL, run_on_other_cpu, &server) == 0);
        run_on_loop(&client);
        pthread_join(thread, NULL);
        bench_stop(ROUND_TRIPS);
        BENCH_CHECK(client.sum == sum_up_to(ROUND_TRIPS) && server.sum == client.sum);
        channel_free(there);
        channel_free(back);
    }
}
