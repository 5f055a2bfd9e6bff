/* Producers put numbers into a bounded channel, and workers test them for primes on the thread
 * pool. Ctrl-C stops the producers, and the workers finish every number that was sent. */
#include <loop/coroutine.h>
#include <loop/pool.h>
#include <loop/sync.h>

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum { PRODUCERS = 2, WORKERS = 4, BACKLOG = 8 };

struct pipeline {
    loop_id numbers;
    int64_t next, sent, tested;
};

static int64_t is_prime(void *arg) {
    const int64_t *number = arg;
    for (int64_t divisor = 2; divisor * divisor <= *number; divisor++)
        if (*number % divisor == 0) return false;
    return true;
}

static int64_t produce(loop_t *loop, void *arg) {
    struct pipeline *pipeline = arg;
    for (;;) {
        int64_t number = pipeline->next++;
        int64_t result = loop_await(loop, loop_channel_send(loop, pipeline->numbers, &number));
        if (result < 0) return result == -EPIPE ? 0 : result;
        pipeline->sent++;
    }
}

static int64_t work(loop_t *loop, void *arg) {
    struct pipeline *pipeline = arg;
    int64_t number, result;
    while ((result = loop_await(loop, loop_channel_receive(loop, pipeline->numbers, &number))) >
           0) {
        int64_t prime = loop_await(loop, loop_job(loop, is_prime, &number));
        if (prime < 0) return prime;
        if (prime) printf("%" PRId64 " is prime\n", number);
        pipeline->tested++;
    }
    return result;
}

static int64_t close_on_ctrl_c(loop_t *loop, void *arg) {
    const struct pipeline *pipeline = arg;
    int64_t result = loop_await(loop, loop_wait_signal(loop, SIGINT));
    return result < 0 ? result : loop_channel_close(loop, pipeline->numbers);
}

static int64_t run(loop_t *loop, void *arg) {
    struct pipeline *pipeline = arg;
    pipeline->numbers = loop_channel_new(loop, BACKLOG, sizeof(int64_t));

    loop_future stages[1 + PRODUCERS + WORKERS];
    size_t count = 0;
    stages[count++] = loop_spawn(loop, close_on_ctrl_c, pipeline);
    for (int i = 0; i < PRODUCERS; i++) stages[count++] = loop_spawn(loop, produce, pipeline);
    for (int i = 0; i < WORKERS; i++) stages[count++] = loop_spawn(loop, work, pipeline);
    return loop_await(loop, loop_all(loop, stages, count, NULL));
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct pipeline pipeline = {.next = 1000000000000};
    int64_t result = loop_main(NULL, run, &pipeline);
    if (result < 0) {
        fprintf(stderr, "pipeline: %s\n", loop_strerror(result));
        return 1;
    }
    printf("%" PRId64 " sent, %" PRId64 " tested\n", pipeline.sent, pipeline.tested);
    return 0;
}
