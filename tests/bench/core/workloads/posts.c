/* The workloads on posts from other threads. */
#include "posts.h"

#include <pthread.h>

enum { MOST_PRODUCERS = 4 };

static pthread_barrier_t all_posted;
static bool is_only_producer;

static void *produce(void *count) {
    if (is_only_producer) bench_use_other_cpu();
    for (size_t left = *(const size_t *)count; left > 0; left--) post_task();
    if (pthread_barrier_wait(&all_posted) != 0) close_sender();
    return NULL;
}

static void measure_posts(size_t size, unsigned producers) {
    size_t share = size / producers;
    is_only_producer = producers == 1;
    BENCH_CHECK(pthread_barrier_init(&all_posted, NULL, producers) == 0);
    open_shared_loop();
    while (bench_round()) {
        pthread_t threads[MOST_PRODUCERS];
        calls = 0;
        open_sender();
        bench_start();
        for (unsigned i = 0; i < producers; i++)
            BENCH_CHECK(pthread_create(&threads[i], NULL, produce, &share) == 0);
        run_loop();
        bench_stop(size);
        for (unsigned i = 0; i < producers; i++) BENCH_CHECK(pthread_join(threads[i], NULL) == 0);
        BENCH_CHECK(calls == size);
    }
}

BENCH_WORKLOAD(post) {
    measure_posts(size, 1);
}

/* The threads run on both processors, so they contend with one another as well as with the loop. */
BENCH_WORKLOAD(post_from_four) {
    measure_posts(size, MOST_PRODUCERS);
}
