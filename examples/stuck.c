/* A program that stalls once and then never exits, and the two calls that say why.
 *
 * The stall report names the slow callback. Ctrl-C then dumps what keeps the loop alive. */
#include <loop/coroutine.h>
#include <loop/inspect.h>
#include <loop/sync.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int64_t check(int64_t result) {
    if (result >= 0) return result;
    fprintf(stderr, "stuck: %s\n", loop_strerror(result));
    exit(1);
}

/* The first mistake: this blocks, and belongs on the pool. */
static void load_config(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    struct timespec rest = {.tv_nsec = 120 * LOOP_MS};
    while (nanosleep(&rest, &rest) < 0 && errno == EINTR) continue;
}

static void heartbeat(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
}

struct shop {
    loop_id orders, heartbeat;
};

/* The second: nobody closes the channel, so this never gets as far as ending the heartbeat. */
static int64_t take_orders(loop_t *loop, void *arg) {
    const struct shop *shop = arg;
    int order = 0;
    while (loop_await(loop, loop_channel_receive(loop, shop->orders, &order)) > 0) continue;
    return loop_cancel(loop, shop->heartbeat);
}

static void dump_and_stop(loop_t *loop, int signo, void *arg) {
    (void)signo, (void)arg;
    check(loop_dump(loop, STDERR_FILENO));
    loop_stop(loop);
}

int main(void) {
    loop_t *loop = loop_new(NULL);
    check(loop ? 0 : -errno);
    check(loop_stall_start(loop, NULL));
    check(loop_keep_alive(loop, check(loop_signal(loop, SIGINT, dump_and_stop, NULL)), false));

    struct shop shop = {.orders = check(loop_channel_new(loop, 16, sizeof(int))),
                        .heartbeat = loop_every(loop, 30 * LOOP_SEC, heartbeat, NULL)};
    check(loop_label(loop, shop.orders, "orders"));
    check(loop_label(loop, shop.heartbeat, "heartbeat"));
    check(loop_label(loop, loop_after(loop, 10 * LOOP_MS, load_config, NULL), "load the config"));
    const loop_future taker = loop_spawn(loop, take_orders, &shop);
    check(loop_label(loop, taker.id, "take orders"));
    check(loop_detach(loop, taker));

    fputs("stuck: press Ctrl-C when you tire of waiting\n", stderr);
    check(loop_run(loop));
    return loop_free(loop);
}
