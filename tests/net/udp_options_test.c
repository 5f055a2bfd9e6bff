/* What a UDP socket's options do to its datagrams. */
#include "support/datagrams.h"

enum { ECT = 2, CONGESTION = 3, EXPEDITED = 0xb8 };

static loop_id bind_or_skip(loop_t *loop, const char *address, loop_udp_options options) {
    const loop_id socket = loop_udp_bind(loop, address, &options);
    if (socket == -ENOPROTOOPT) skip();
    return assert_ok(socket);
}

/* gVisor ignores the TOS in a control message. This asks the kernel without the library's help. */
static void need_tos_messages(loop_t *loop) {
#ifdef __linux__
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    *(struct cmsghdr *)(void *)control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = IPPROTO_IP, .cmsg_type = IP_TOS};
    memcpy(control + CMSG_LEN(0), &(int){ECT}, sizeof(int));
    struct msghdr header = {.msg_iov = &(struct iovec){&(char){0}, 1},
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    const loop_id receiver =
        bind_or_skip(loop, "127.0.0.1:0", (loop_udp_options){.per_datagram_tos = true});
    assert_ok(sendmsg(sender_to(loop, receiver), &header, 0));
    await_readable(loop_socket_fd(loop, receiver));
    assert_ok(recvmsg(loop_socket_fd(loop, receiver), &header, 0));
    assert_int_equal(header.msg_controllen, sizeof control);
    if (control[CMSG_LEN(0)] != ECT) skip();
#endif
}

static void for_each_family(loop_t *loop,
                            void (*check)(loop_t *loop, const char *bound, const char *host)) {
    check(loop, "127.0.0.1:0", "127.0.0.1");
    need_ipv6();
    check(loop, "[::1]:0", "[::1]");
#ifdef __linux__
    check(loop, ":0", "127.0.0.1");
#endif
}

/* The burst has runs that differ in nothing but their marks, and is long enough to be coalesced. */
static void assert_marks_arrive(loop_t *loop, const char *bound, const char *host) {
    static const uint8_t marks[] = {ECT, CONGESTION, 0, EXPEDITED | ECT};
    const loop_udp_options options = {.per_datagram_tos = true};
    const loop_id receiver = bind_or_skip(loop, bound, options);
    const char *to = at_port_of(loop, host, receiver);
    struct burst *burst = new_burst();
    add_datagrams(burst, 20, 100, to);
    for (size_t i = 0; i < burst->count; i++) burst->datagrams[i].tos = marks[i / 5];

    const loop_id senders[] = {wait_for(loop, loop_udp_connect(loop, to, &options)),
                               bind_or_skip(loop, bound, options)};
    for (size_t i = 0; i < COUNT_OF(senders); i++) {
        send_burst(loop, senders[i], burst);
        expect_burst_by_futures(loop, receiver, burst);
        send_burst(loop, senders[i], burst);
        expect_burst_by_callback(loop, receiver, burst);
    }
}

static void each_datagram_carries_its_own_tos(void **state) {
    need_tos_messages(*state);
    for_each_family(*state, assert_marks_arrive);
}

/* Returns the TOS with which a datagram that asks for `tos` arrives. */
static int tos_received(loop_t *loop, const char *bound, const char *host, loop_udp_options options,
                        uint8_t tos) {
    const loop_id receiver =
        bind_or_skip(loop, bound, (loop_udp_options){.per_datagram_tos = true});
    loop_datagram datagram = {.peer = parsed(at_port_of(loop, host, receiver)), .tos = tos};
    assert_int_equal(loop_udp_send_many(loop, bind_or_skip(loop, bound, options), &datagram, 1), 1);
    assert_settles_with(loop, loop_udp_receive(loop, receiver, NULL, 0, &datagram), 0);
    return datagram.tos;
}

static void assert_default_tos(loop_t *loop, const char *bound, const char *host) {
    const loop_udp_options fixed = {.tos = EXPEDITED},
                           both = {.tos = EXPEDITED, .per_datagram_tos = true};
    assert_int_equal(tos_received(loop, bound, host, fixed, ECT), EXPEDITED);
    assert_int_equal(tos_received(loop, bound, host, both, 0), EXPEDITED);
    need_tos_messages(loop);
    assert_int_equal(tos_received(loop, bound, host, both, ECT), ECT);
}

static void the_sockets_tos_is_the_default(void **state) {
    for_each_family(*state, assert_default_tos);
}

static void a_reply_does_not_repeat_the_requests_mark(void **state) {
    loop_t *loop = *state;
    const loop_id socket =
        bind_or_skip(loop, "127.0.0.1:0", (loop_udp_options){.per_datagram_tos = true});
    loop_datagram datagram = {.peer = parsed(local_of(loop, socket)), .tos = CONGESTION};
    assert_ok(loop_udp_reply(loop, socket, NULL, 0, &datagram));
    assert_settles_with(loop, loop_udp_receive(loop, socket, NULL, 0, &datagram), 0);
    assert_int_equal(datagram.tos, 0);
}

/* Linux reports twice what was asked for. */
static void the_kernels_buffers_can_be_sized(void **state) {
    loop_t *loop = *state;
    const loop_id socket = bind_or_skip(
        loop, "127.0.0.1:0", (loop_udp_options){.send_buffer = 20000, .receive_buffer = 50000});
    assert_between(option_of(loop, socket, SOL_SOCKET, SO_SNDBUF), 20000, 40000);
    assert_between(option_of(loop, socket, SOL_SOCKET, SO_RCVBUF), 50000, 100000);
    assert_int_equal(loop_udp_bind(loop, ":0", &(loop_udp_options){.send_buffer = SIZE_MAX}),
                     -EINVAL);
    assert_int_equal(loop_udp_bind(loop, ":0", &(loop_udp_options){.receive_buffer = SIZE_MAX}),
                     -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(each_datagram_carries_its_own_tos),
        ASYNC_TEST(the_sockets_tos_is_the_default),
        ASYNC_TEST(a_reply_does_not_repeat_the_requests_mark),
        ASYNC_TEST(the_kernels_buffers_can_be_sized),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
