/* The workload on posts from another thread. */
#include "loop.h"

#include <pthread.h>

static void open_shared_loop(void);
static void open_sender(void);  /* keeps the loop running */
static void post_task(void);    /* from the other thread; its callback counts itself */
static void close_sender(void); /* from the other thread */

static void *produce(void *count) {
    bench_use_other_cpu();
    for (size_t left = *(const size_t *)count; left > 0; left--) post_task();
    close_sender();
    return NULL;
}

BENCH_WORKLOAD(post) {
    open_shared_loop();
    while (bench_round()) {
        pthread_t producer;
        calls = 0;
        open_sender();
        bench_start();
        BENCH_CHECK(pthread_create(&producer, NULL, produce, &size) == 0);
        run_loop();
        bench_stop(size);
        BENCH_CHECK(pthread_join(producer, NULL) == 0);
        BENCH_CHECK(calls == size);
    }
}
