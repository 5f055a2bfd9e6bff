/* Worker threads count primes and post their results to the loop, which needs no lock to add them.
 */
#include <loop.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORKERS = 4, NUMBERS_EACH = 25000 };

struct worker {
    pthread_t thread;
    loop_sender *sender;
    int first, primes;
    int *total; /* only the loop's thread touches it */
};

static void check(int result, const char *what) {
    if (result >= 0) return;
    fprintf(stderr, "threads: %s: %s\n", what, loop_strerror(result));
    exit(1);
}

static bool is_prime(int number) {
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return false;
    return number >= 2;
}

/* Runs on the loop's thread. */
static void report(loop_t *loop, void *arg) {
    (void)loop;
    const struct worker *worker = arg;
    printf("%d primes from %d to %d\n", worker->primes, worker->first,
           worker->first + NUMBERS_EACH - 1);
    *worker->total += worker->primes;
}

static void *work(void *arg) {
    struct worker *worker = arg;
    for (int i = 0; i < NUMBERS_EACH; i++) worker->primes += is_prime(worker->first + i);
    check(loop_post(worker->sender, report, worker), "post");
    loop_sender_free(worker->sender);
    return NULL;
}

int main(void) {
    loop_t *loop = loop_new(NULL);
    check(loop ? 0 : -errno, "new loop");

    int total = 0;
    struct worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        /* With keep_alive, loop_run goes on until every worker has freed its sender. */
        loop_sender *sender = loop_sender_new(loop, true);
        check(sender ? 0 : -errno, "new sender");
        workers[i] = (struct worker){.sender = sender, .first = i * NUMBERS_EACH, .total = &total};
        check(-pthread_create(&workers[i].thread, NULL, work, &workers[i]), "new thread");
    }
    check(loop_run(loop), "run");

    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i].thread, NULL);
    printf("%d primes in all\n", total);
    return loop_free(loop);
}
