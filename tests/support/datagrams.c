/* Bursts of numbered datagrams, for tests that check exactly what a peer receives. */
#include "datagrams.h"

struct burst *new_burst(void) {
    static struct burst burst;
    burst.count = burst.bytes = burst.checked = 0;
    return &burst;
}

void add_datagrams(struct burst *burst, size_t count, size_t size, const char *to) {
    const loop_address peer = parsed(to);
    for (; count > 0; count--) {
        assert_at_most(burst->count, LONGEST_BURST - 1);
        assert_at_most(burst->bytes + size, BURST_BYTES - 1);
        char *data = burst->data + burst->bytes;
        for (size_t i = 0; i < size; i++) data[i] = (char)((burst->count >> (i % 2 * 8)) + i * 7);
        burst->datagrams[burst->count++] =
            (loop_datagram){.data = data, .size = size, .peer = peer};
        burst->bytes += size + (burst->count % 3 == 0);
    }
}

void send_burst(loop_t *loop, loop_id socket, struct burst *burst) {
    burst->checked = 0;
    assert_int_equal(loop_udp_send_many(loop, socket, burst->datagrams, burst->count),
                     burst->count);
}

void check_next(struct burst *burst, const void *data, size_t size) {
    assert_at_most(burst->checked + 1, burst->count);
    const loop_datagram *expected = &burst->datagrams[burst->checked++];
    assert_int_equal(size, expected->size);
    assert_memory_equal(data, expected->data, size);
}

void check_datagram(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                    void *arg) {
    struct burst *burst = arg;
    assert_int_equal(error, 0);
    assert_false(datagram->truncated);
    check_next(burst, datagram->data, datagram->size);
    assert_int_equal(datagram->tos, burst->datagrams[burst->checked - 1].tos);
}

static char buffer[1 << 16];

void expect_burst_at(int fd, struct burst *burst) {
    while (burst->checked < burst->count) {
        await_readable(fd);
        check_next(burst, buffer, (size_t)assert_ok(recv(fd, buffer, sizeof buffer, 0)));
    }
    assert_false(is_readable(fd));
}

void expect_burst_by_callback(loop_t *loop, loop_id socket, struct burst *burst) {
    assert_ok(loop_udp_receive_start(loop, socket, check_datagram, burst));
    run_until(loop, burst->checked == burst->count);
    assert_ok(loop_udp_receive_stop(loop, socket));
}

/* Each buffer is only just large enough, and nothing may be written after its end. */
void expect_burst_by_futures(loop_t *loop, loop_id socket, struct burst *burst) {
    while (burst->checked < burst->count) {
        const size_t size = burst->datagrams[burst->checked].size;
        loop_datagram datagram;
        buffer[size] = '!';
        assert_int_equal(wait_for(loop, loop_udp_receive(loop, socket, buffer, size, &datagram)),
                         size);
        assert_int_equal(buffer[size], '!');
        check_datagram(loop, socket, &datagram, 0, burst);
    }
}

loop_id bind_roomy(loop_t *loop, const char *address, loop_udp_options options) {
    options.receive_buffer = BURST_BYTES;
    return assert_ok(loop_udp_bind(loop, address, &options));
}

/* Loopback delivers in order, so a datagram that is sent now arrives after those before it. */
void await_delivery(void) {
    loop_address self = parsed("127.0.0.1:0");
    const int fd = close_later(socket(AF_INET, SOCK_DGRAM, 0));
    assert_ok(bind(fd, &self.any, self.size));
    assert_ok(getsockname(fd, &self.any, &self.size));
    assert_ok(connect(fd, &self.any, self.size));
    for (int trip = 0; trip < 2; trip++) {
        send_text(fd, "x");
        receive_text(fd);
    }
    close_now(fd);
}
