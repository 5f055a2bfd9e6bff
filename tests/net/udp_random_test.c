/* Seeded random receiving and replying: each datagram is given once and in order, as is its reply.
 *
 * LOOP_TEST_SEED chooses the seed, and LOOP_TEST_ROUNDS the number of bursts. */
#include "support/net.h"

/* A burst is more than a batch, and fits in a socket's buffer on any system. */
enum { LONGEST_BURST = 40, BURST_BYTES = 16 << 10, LARGEST = 4000, RECEIVERS = 3 };

static struct rng rng;
static loop_id server;
static bool by_callback;

/* Datagram N of a burst is sizes[N] bytes of the value N, and its reply is one. */
static size_t sizes[LONGEST_BURST];
static int sent, received;

static struct receiver {
    loop_future future; /* or 0 */
    size_t room;
    loop_datagram datagram;
    char data[LARGEST];
} receivers[RECEIVERS];

static void check_and_reply(loop_t *loop, const loop_datagram *datagram, size_t room) {
    assert_at_most(received, sent - 1);
    const char number = (char)received;
    const size_t size = sizes[received++];
    assert_int_equal(datagram->truncated, size > room);
    assert_int_equal(datagram->size, size > room ? room : size);
    char whole[LARGEST];
    assert_memory_equal(datagram->data, memset(whole, number, size), datagram->size);
    assert_ok(rng_one_in(&rng, 8) ? loop_udp_send(loop, server, &number, 1, &datagram->peer)
                                  : loop_udp_reply(loop, server, &number, 1, datagram));
}

static void meddle(loop_t *loop);

static void on_datagram(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                        void *arg) {
    assert_int_equal(error, 0);
    check_and_reply(loop, datagram, LARGEST);
    meddle(loop);
}

static void on_received(loop_t *loop, int64_t result, void *arg) {
    struct receiver *self = arg;
    self->future.id = 0;
    if (result == -ECANCELED) return;
    assert_int_equal(result, self->datagram.size);
    check_and_reply(loop, &self->datagram, self->room);
    if (rng_one_in(&rng, 16)) loop_stop(loop);
    if (!rng_one_in(&rng, 8)) meddle(loop);
}

static bool is_awaited(void) {
    for (size_t i = 0; i < RECEIVERS; i++) {
        if (receivers[i].future.id) return true;
    }
    return false;
}

static void meddle(loop_t *loop) {
    struct receiver *self = &receivers[rng_below(&rng, RECEIVERS)];
    if (by_callback) {
        if (!rng_one_in(&rng, 4)) return;
        assert_ok(loop_udp_receive_stop(loop, server));
        by_callback = false;
    }
    if (self->future.id) {
        if (rng_one_in(&rng, 4)) assert_ok(loop_interrupt(loop, self->future));
    } else if (!is_awaited() && rng_one_in(&rng, 16)) {
        assert_ok(loop_udp_receive_start(loop, server, on_datagram, NULL));
        by_callback = true;
    } else {
        self->room = rng_one_in(&rng, 32) ? (size_t)rng_below(&rng, 100) : LARGEST;
        self->future = loop_udp_receive(loop, server, self->data, self->room, &self->datagram);
        assert_ok(loop_then(loop, self->future, on_received, self));
    }
}

static void send_burst(int client) {
    const int count = 1 + (int)rng_below(&rng, LONGEST_BURST);
    size_t bytes = 0;
    for (sent = received = 0; sent < count && bytes < BURST_BYTES; bytes += sizes[sent++]) {
        char data[LARGEST];
        sizes[sent] = (size_t)rng_below(&rng, rng_one_in(&rng, 32) ? LARGEST : 100);
        memset(data, sent, sizes[sent]);
        assert_int_equal(send(client, data, sizes[sent], 0), sizes[sent]);
    }
}

static void datagrams_and_replies_keep_their_order(void **state) {
    loop_t *loop = *state;
    rng = rng_for_test();
    server = bind_locally(loop);
    const int client = sender_to(loop, server);
    for (uint64_t left = number_from_environment("LOOP_TEST_ROUNDS", (uint64_t)scaled(500));
         left > 0; left--) {
        send_burst(client);
        while (received < sent) {
            while (!by_callback && !is_awaited()) meddle(loop);
            /* A receiver that waits must be served, though the kernel may have nothing to tell. */
            const loop_ns before = loop_clock(loop);
            assert_ok(loop_run_once(loop, 20 * LOOP_SEC));
            assert_at_most(loop_clock(loop) - before, 19 * LOOP_SEC);
        }
        for (int i = 0; i < sent; i++) assert_int_equal(receive_text(client)[0], i);
        assert_false(is_readable(client));
    }
    free_test_loop(state);
}

int main(void) {
    const struct CMUnitTest tests[] = {REAL_TIME_TEST(datagrams_and_replies_keep_their_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
