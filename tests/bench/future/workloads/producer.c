/* Another thread, which spins until it is asked for a batch of results. */
#include "producer.h"

#include <pthread.h>

static struct __attribute__((aligned(128))) { size_t count; } asked;

void ask_producer(size_t count) {
    __atomic_store_n(&asked.count, count, __ATOMIC_RELEASE);
}

static void *keep_producing(void *arg) {
    bench_use_other_cpu();
    for (;;) {
        if (!__atomic_load_n(&asked.count, __ATOMIC_RELAXED)) continue;
        produce(__atomic_exchange_n(&asked.count, 0, __ATOMIC_ACQUIRE));
    }
    return arg;
}

void start_producer(void) {
    pthread_t thread;
    BENCH_CHECK(pthread_create(&thread, NULL, keep_producing, NULL) == 0);
}
