/* A channel with room, used as Asio's is: each side tries first, and awaits only if it must. */
#include "libloop/setup.h"

#include <errno.h>

static loop_id buffered;

static int64_t keep_sending(loop_t *loop, void *arg) {
    (void)arg;
    const size_t one = 1;
    for (size_t i = 0; i < STEPS / 2; i++, done++) {
        if (loop_channel_try_send(loop, buffered, &one) != -EAGAIN) continue;
        BENCH_CHECK(loop_await(loop, loop_channel_send(loop, buffered, &one)) == 0);
    }
    return 0;
}

static int64_t keep_receiving(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t i = 0; i < STEPS / 2; i++) {
        size_t one = 0;
        if (loop_channel_try_receive(loop, buffered, &one) == -EAGAIN) {
            BENCH_CHECK(loop_await(loop, loop_channel_receive(loop, buffered, &one)) == 1);
        }
        done += one;
    }
    return 0;
}

static void pass_items(size_t size) {
    (void)size;
    start(keep_receiving, NULL);
    start(keep_sending, NULL);
    run_loop();
}

BENCH_WORKLOAD(buffered_channel) {
    open_loop(size);
    buffered = loop_channel_new(the_loop, size, sizeof(size_t));
    measure(pass_items, size, STEPS);
}
