/* UDP on Linux: batches, a kernel without room, and broadcast and multicast within loopback. */
/* wrap: sendto sendmmsg recvmmsg recvmsg epoll_ctl */
#include "net.h"

static struct { int sendto, sendmmsg, recvmmsg, recvmsg, epoll_ctl; } calls;

/* While it is set, every send fails with it. */
static int send_error;

#define COUNTED(type, name, parameters, arguments, error) \
    type __real_##name parameters;                        \
    type __wrap_##name parameters {                       \
        calls.name++;                                     \
        if (!(error)) return __real_##name arguments;     \
        errno = error;                                    \
        return -1;                                        \
    }

COUNTED(ssize_t, sendto, (int fd, void *data, size_t size, int flags, void *to, socklen_t to_size),
        (fd, data, size, flags, to, to_size), send_error)
COUNTED(int, sendmmsg, (int fd, void *messages, unsigned count, int flags),
        (fd, messages, count, flags), send_error)
COUNTED(int, recvmmsg, (int fd, void *messages, unsigned count, int flags, void *timeout),
        (fd, messages, count, flags, timeout), 0)
COUNTED(ssize_t, recvmsg, (int fd, void *header, int flags), (fd, header, flags), 0)
COUNTED(int, epoll_ctl, (int set, int change, int fd, void *event), (set, change, fd, event), 0)

/* ---- System calls ---- */

static void a_batch_is_echoed_with_one_call_each_way(void **state) {
    const loop_id socket = bind_locally(*state);
    const int sender = sender_to(*state, socket);
    struct arrivals arrivals = {0};
    assert_ok(loop_udp_receive_start(*state, socket, note_and_echo, &arrivals));
    for (int round = 1; round <= 2; round++) {
        memset(&calls, 0, sizeof calls);
        const size_t allocations = allocation_count();
        for (int i = 0; i < 10; i++) send_text(sender, "x");
        run_until(*state, arrivals.count == 10 * round);
        assert_int_equal(calls.recvmmsg, 1);
        assert_int_equal(calls.sendmmsg, 1);
        if (round == 2) assert_int_equal(allocation_count(), allocations);
    }
    assert_int_equal(calls.sendto + calls.epoll_ctl, 0);
}

static int64_t echo_for_ever(loop_t *loop, void *socket) {
    char text[8];
    loop_datagram datagram;
    const loop_id id = *(loop_id *)socket;
    while (loop_await(loop, loop_udp_receive(loop, id, text, sizeof text, &datagram)) >= 0) {
        assert_ok(loop_udp_send(loop, id, text, datagram.size, &datagram.peer));
    }
    return 0;
}

static void a_coroutine_seldom_asks_for_a_datagram_that_is_not_there(void **state) {
    enum { ROUNDS = 80 };
    loop_id socket = bind_locally(*state);
    const int sender = sender_to(*state, socket);
    memset(&calls, 0, sizeof calls);
    assert_ok(loop_detach(*state, loop_spawn(*state, echo_for_ever, &socket)));
    for (int i = 0; i < ROUNDS; i++) {
        send_text(sender, "x");
        run_until(*state, is_readable(sender));
        assert_string_equal(receive_text(sender), "x");
    }
    assert_between(calls.recvmsg + calls.recvmmsg, ROUNDS, ROUNDS + ROUNDS / 8);
    assert_at_most(calls.epoll_ctl, 2);
    free_test_loop(state);
}

/* ---- Batches for futures ---- */

struct responder {
    loop_id socket;
    int sender;
    int replies, refusals;
    int (*then)(loop_t *loop, loop_id socket); /* after a reply, and then it ends */
};

static int64_t respond(loop_t *loop, void *arg) {
    struct responder *self = arg;
    loop_datagram request;
    for (char text[4096]; loop_await(loop, loop_udp_receive(loop, self->socket, text, sizeof text,
                                                            &request)) >= 0;) {
        self->refusals += loop_udp_reply(loop, self->socket, text, request.size, &request) < 0;
        self->replies++;
        if (self->then) return self->then(loop, self->socket);
    }
    return 0;
}

static void send_digits(loop_t *loop, struct responder *self, int count) {
    const int goal = self->replies + (self->then ? 1 : count);
    memset(&calls, 0, sizeof calls);
    for (int i = 0; i < count; i++) send_text(self->sender, (char[]){(char)('0' + i), 0});
    run_until(loop, self->replies == goal);
}

static void expect_digits(const struct responder *self, int count) {
    for (int i = 0; i < count; i++) assert_int_equal(receive_text(self->sender)[0], '0' + i);
    assert_false(is_readable(self->sender));
}

static void start_busy_responder(loop_t *loop, struct responder *self) {
    *self = (struct responder){.socket = bind_locally(loop)};
    self->sender = sender_to(loop, self->socket);
    assert_ok(loop_detach(loop, loop_spawn(loop, respond, self)));
    for (int round = 0; round < 2; round++) {
        send_digits(loop, self, 10);
        expect_digits(self, 10);
    }
}

static void a_busy_coroutine_echoes_a_batch_with_one_call_each_way(void **state) {
    struct responder responder;
    start_busy_responder(*state, &responder);
    send_digits(*state, &responder, 10);
    assert_int_equal(calls.recvmmsg, 1);
    assert_int_equal(calls.sendmmsg, 1);
    assert_int_equal(calls.recvmsg + calls.sendto, 0);
    expect_digits(&responder, 10);
    free_test_loop(state);
}

static void large_datagrams_go_straight_to_their_futures(void **state) {
    struct responder responder;
    start_busy_responder(*state, &responder);
    memset(&calls, 0, sizeof calls);
    static const char large[3000];
    for (int i = 0; i < 4; i++) {
        assert_int_equal(send(responder.sender, large, sizeof large, 0), sizeof large);
        run_until(*state, responder.replies == 21 + i);
    }
    assert_int_equal(calls.recvmmsg, 1);
    free_test_loop(state);
}

static int leave_open(loop_t *loop, loop_id socket) {
    return 0;
}

static int flush_replies(loop_t *loop, loop_id socket) {
    return (int)loop_await(loop, loop_udp_flush(loop, socket));
}

static void a_held_reply_leaves_whatever_the_coroutine_does_next(void **state) {
    int (*const acts[])(loop_t *, loop_id) = {leave_open, flush_replies, loop_close, loop_cancel};
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct responder responder;
        start_busy_responder(*state, &responder);
        responder.then = acts[i];
        send_digits(*state, &responder, 3);
        run_to_end(*state);
        assert_int_equal(calls.sendmmsg, 1);
        expect_digits(&responder, 1);
        if (i >= 2) continue;
        char digit = 0;
        assert_gives(*state, loop_udp_receive(*state, responder.socket, &digit, 1, NULL), 1);
        assert_int_equal(digit, '1');
    }
}

static void held_replies_fail_to_the_handler_once_and_then_to_their_calls(void **state) {
    struct responder responder;
    start_busy_responder(*state, &responder);
    send_error = ENETDOWN;
    for (int round = 0; round < 3; round++) send_digits(*state, &responder, 5);
    send_error = 0;
    assert_reports(1, -ENETDOWN);
    assert_int_equal(responder.refusals, 10);
    free_test_loop(state);
}

static int close_and_bind_again(loop_t *loop, loop_id socket) {
    const char *address = local_of(loop, socket);
    assert_ok(loop_close(loop, socket));
    return loop_close(loop, loop_udp_bind(loop, address, NULL));
}

static void a_held_reply_does_not_keep_a_closed_sockets_port(void **state) {
    struct responder responder;
    start_busy_responder(*state, &responder);
    responder.then = close_and_bind_again;
    send_digits(*state, &responder, 3);
    run_to_end(*state);
    assert_int_equal(reports.count, 0);
    expect_digits(&responder, 1);
}

/* The held reply goes first, and fails. */
static int send_and_close(loop_t *loop, loop_id socket) {
    const loop_address own = parsed(local_of(loop, socket));
    assert_int_equal(loop_udp_send(loop, socket, "x", 1, &own), -ENETDOWN);
    return loop_close(loop, socket);
}

static void a_held_replys_failure_is_told_even_if_its_socket_ends(void **state) {
    int (*const acts[])(loop_t *, loop_id) = {loop_close, loop_cancel, send_and_close};
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct responder responder;
        start_busy_responder(*state, &responder);
        responder.then = acts[i];
        send_error = ENETDOWN;
        send_digits(*state, &responder, 3);
        run_to_end(*state);
        send_error = 0;
        assert_reports(1, -ENETDOWN);
    }
}

static void without_memory_for_a_batch_datagrams_come_one_by_one(void **state) {
    loop_t *loop = *state;
    const loop_id socket = bind_locally(loop);
    const int sender = sender_to(loop, socket);
    for (char i = 1, byte = 0; i <= 20; i++) {
        const loop_future receiving = loop_udp_receive(loop, socket, &byte, 1, NULL);
        send_text(sender, (char[]){i, 0});
        assert_gives(loop, receiving, 1);
        assert_int_equal(byte, i);
        fail_allocation(1, FAIL_FOR_GOOD);
    }
    allow_allocations();
}

/* ---- No room ---- */

struct jam {
    loop_id socket;
    int receiver;
};

/* Leaves "a" and "b" queued. */
static struct jam make_jam(loop_t *loop, size_t most_unsent) {
    const loop_id to = bind_locally(loop);
    const loop_udp_options options = {.most_unsent = most_unsent};
    const loop_id socket = wait_for(loop, loop_udp_connect(loop, local_of(loop, to), &options));
    send_error = EAGAIN;
    assert_ok(loop_udp_send(loop, socket, "a", 1, NULL));
    assert_int_equal(loop_udp_send_many(loop, socket, &(loop_datagram){.data = "b", .size = 1}, 1),
                     1);
    send_error = 0;
    return (struct jam){socket, loop_socket_fd(loop, to)};
}

static void the_queue_is_bounded_and_keeps_its_order(void **state) {
    const struct jam jam = make_jam(*state, 2000);
    int taken = 0, result = 0;
    while ((result = loop_udp_send(*state, jam.socket, "", 0, NULL)) == 0) taken++;
    assert_int_equal(result, -ENOBUFS);
    assert_between(taken, 33, 100);
    assert_gives(*state, loop_udp_flush(*state, jam.socket), 0);
    assert_ok(loop_udp_send(*state, jam.socket, "z", 1, NULL));

    assert_string_equal(receive_text(jam.receiver), "a");
    assert_string_equal(receive_text(jam.receiver), "b");
    for (; taken > 0; taken--) assert_string_equal(receive_text(jam.receiver), "");
    assert_string_equal(receive_text(jam.receiver), "z");
}

static void closing_sends_the_queue_and_cancelling_does_not(void **state) {
    const struct jam closed = make_jam(*state, 0);
    assert_ok(loop_close(*state, closed.socket));
    assert_int_equal(loop_close(*state, closed.socket), -EBADF);
    assert_int_equal(loop_udp_send(*state, closed.socket, "c", 1, NULL), -EBADF);
    const struct jam cancelled = make_jam(*state, 0);
    const loop_future flush = loop_udp_flush(*state, cancelled.socket);
    assert_ok(loop_cancel(*state, cancelled.socket));
    assert_gives(*state, flush, -ECANCELED);
    assert_string_equal(receive_text(closed.receiver), "a");
    assert_false(is_readable(cancelled.receiver));
}

static void freeing_the_loop_waits_for_a_closing_socket(void **state) {
    const struct jam jam = make_jam(*state, 0);
    const int receiver = close_later(dup(jam.receiver));
    assert_ok(loop_close(*state, jam.socket));
    free_test_loop(state);
    assert_string_equal(receive_text(receiver), "a");
}

static void closing_gives_up_on_a_kernel_that_never_has_room(void **state) {
    const struct jam jam = make_jam(*state, 0);
    const struct pair full = open_socket_pair();
    fill_descriptor(full.writer);
    assert_ok(dup2(full.writer, loop_socket_fd(*state, jam.socket)));
    assert_ok(loop_close(*state, jam.socket));
    run_to_end(*state);
    assert_int_equal(loop_clock(*state), 5 * LOOP_SEC);
    assert_reports(1, -ETIMEDOUT);
}

static void a_late_failure_goes_to_a_flush_or_the_callback_or_the_handler(void **state) {
    loop_t *loop = *state;
    struct arrivals arrivals = {0};
    for (int way = 0; way < 3; way++) {
        const struct jam jam = make_jam(loop, 0);
        if (way < 2) assert_ok(loop_udp_receive_start(loop, jam.socket, note_and_echo, &arrivals));
        send_error = ENETDOWN;
        if (way == 0) assert_int_equal(wait_for(loop, loop_udp_flush(loop, jam.socket)), -ENETDOWN);
        run_ready(loop);
        send_error = 0;
        assert_int_equal(arrivals.errors, way > 0);
        assert_ok(loop_udp_send(loop, jam.socket, "c", 1, NULL));
        assert_string_equal(receive_text(jam.receiver), "c");
    }
    assert_reports(1, -ENETDOWN);
}

static void run_and_free(void *loop) {
    run_to_end(loop);
    assert_ok(loop_free(loop));
}

static void the_queue_stays_with_the_parent(void **state) {
    const struct jam jam = make_jam(*state, 0);
    assert_passes_in_child(run_and_free, *state);
    assert_false(is_readable(jam.receiver));
    run_to_end(*state);
    assert_string_equal(receive_text(jam.receiver), "a");
}

/* ---- A reply's source ---- */

static void echo_and_stop(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                          void *arrivals) {
    note_and_echo(loop, socket, datagram, error, arrivals);
    if (((struct arrivals *)arrivals)->count == 2) loop_stop(loop);
}

/* The client is connected, so it hears no other source. The first two replies leave together, the
 * third is to a datagram that was kept over a stop, and the last is to one that a future received.
 */
static void assert_replies_from(loop_t *loop, const char *bound, const char *host) {
    const loop_id server = assert_ok(loop_udp_bind(loop, bound, NULL));
    const int client = plain_socket_to(at_port_of(loop, host, server), SOCK_DGRAM);
    struct arrivals arrivals = {0};
    for (int i = 0; i < 3; i++) send_text(client, "x");
    assert_ok(loop_udp_receive_start(loop, server, echo_and_stop, &arrivals));
    run_until(loop, arrivals.count == 3);
    assert_ok(loop_udp_receive_stop(loop, server));

    loop_datagram request;
    send_text(client, "");
    assert_gives(loop, loop_udp_receive(loop, server, NULL, 0, &request), 0);
    assert_ok(loop_udp_reply(loop, server, "x", 1, &request));
    for (int i = 0; i < 4; i++) assert_string_equal(receive_text(client), "x");
}

static void a_reply_comes_from_the_address_that_was_written_to(void **state) {
    assert_replies_from(*state, "0.0.0.0:0", "127.0.0.2");
    assert_replies_from(*state, ":0", "127.0.0.3");
    need_ipv6();
    assert_replies_from(*state, ":0", "[::1]");
}

static void a_broadcast_is_answered_from_an_address_of_the_hosts_own(void **state) {
    loop_t *loop = *state;
    const loop_id server = assert_ok(loop_udp_bind(loop, ":0", NULL));
    const loop_id client =
        loop_udp_bind(loop, "127.0.0.1:0", &(loop_udp_options){.broadcast = true});
    const loop_address everyone = parsed(at_port_of(loop, "127.255.255.255", server));
    loop_datagram datagram;
    assert_ok(loop_udp_send(loop, client, NULL, 0, &everyone));
    assert_gives(loop, loop_udp_receive(loop, server, NULL, 0, &datagram), 0);
    assert_ok(loop_udp_reply(loop, server, NULL, 0, &datagram));
    assert_gives(loop, loop_udp_receive(loop, client, NULL, 0, &datagram), 0);
    assert_prefix(text_of(&datagram.peer), "127.0.0.1:");
}

/* ---- Broadcast and multicast ---- */

static void broadcast_needs_asking_for(void **state) {
    loop_t *loop = *state;
    const loop_id hearer = assert_ok(loop_udp_bind(loop, "127.255.255.255:0", NULL));
    const loop_address everyone = parsed(local_of(loop, hearer));
    assert_int_equal(loop_udp_send(loop, bind_locally(loop), "x", 1, &everyone), -EACCES);
    const loop_id allowed =
        loop_udp_bind(loop, "127.0.0.1:0", &(loop_udp_options){.broadcast = true});
    assert_ok(loop_udp_send(loop, allowed, "all", 3, &everyone));
    assert_string_equal(receive_text(loop_socket_fd(loop, hearer)), "all");
}

/* An emulator may know too few of the options. */
static void skip_if_unknown(int64_t result) {
    if (result == -ENOPROTOOPT) skip();
    assert_ok(result);
}

static void a_group_is_heard_by_its_members_alone(void **state) {
    loop_t *loop = *state;
    const loop_udp_options options = {.reuse_address = true, .multicast_interface = "lo"};
    const loop_id stays = loop_udp_bind(loop, "239.255.77.1:0", &options);
    skip_if_unknown(stays);
    const loop_id leaves = assert_ok(loop_udp_bind(loop, local_of(loop, stays), &options));
    const loop_id speaker = assert_ok(loop_udp_bind(loop, "127.0.0.1:0", &options));
    const loop_address group = parsed(local_of(loop, stays));
    skip_if_unknown(loop_udp_join(loop, stays, "239.255.77.1", "lo"));
    assert_ok(loop_udp_join(loop, leaves, "239.255.77.1", "lo"));
    assert_ok(loop_udp_send(loop, speaker, "both", 4, &group));
    assert_string_equal(receive_text(loop_socket_fd(loop, stays)), "both");
    assert_string_equal(receive_text(loop_socket_fd(loop, leaves)), "both");

    assert_ok(loop_udp_leave(loop, leaves, "239.255.77.1", "lo"));
    assert_int_equal(loop_udp_leave(loop, leaves, "239.255.77.1", "lo"), -EADDRNOTAVAIL);
    assert_ok(loop_udp_send(loop, speaker, "one", 3, &group));
    assert_string_equal(receive_text(loop_socket_fd(loop, stays)), "one");
    assert_false(is_readable(loop_socket_fd(loop, leaves)));
}

static void multicast_options_reach_both_families(void **state) {
    need_ipv6();
    loop_t *loop = *state;
    const loop_udp_options options = {
        .multicast_interface = "lo", .multicast_hops = 9, .no_multicast_loop = true};
    const loop_id socket = loop_udp_bind(loop, "[::1]:0", &options);
    skip_if_unknown(socket);
    skip_if_unknown(loop_udp_join(loop, socket, "ff01::77%lo", NULL));
    assert_ok(loop_udp_leave(loop, socket, "ff01::77", "lo"));
    assert_int_equal(option_of(loop, socket, IPPROTO_IP, IP_MULTICAST_TTL), 9);
    assert_int_equal(option_of(loop, socket, IPPROTO_IP, IP_MULTICAST_LOOP), 0);
    assert_int_equal(option_of(loop, socket, IPPROTO_IPV6, IPV6_MULTICAST_HOPS), 9);
    assert_int_equal(option_of(loop, socket, IPPROTO_IPV6, IPV6_MULTICAST_LOOP), 0);
    assert_int_equal(option_of(loop, socket, IPPROTO_IPV6, IPV6_MULTICAST_IF), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_batch_is_echoed_with_one_call_each_way),
        ASYNC_TEST(a_coroutine_seldom_asks_for_a_datagram_that_is_not_there),
        ASYNC_TEST(the_queue_is_bounded_and_keeps_its_order),
        ASYNC_TEST(closing_sends_the_queue_and_cancelling_does_not),
        ASYNC_TEST(freeing_the_loop_waits_for_a_closing_socket),
        ASYNC_TEST(closing_gives_up_on_a_kernel_that_never_has_room),
        ASYNC_TEST(a_late_failure_goes_to_a_flush_or_the_callback_or_the_handler),
        ASYNC_TEST(the_queue_stays_with_the_parent),
        ASYNC_TEST(a_reply_comes_from_the_address_that_was_written_to),
        ASYNC_TEST(a_broadcast_is_answered_from_an_address_of_the_hosts_own),
        ASYNC_TEST(broadcast_needs_asking_for),
        ASYNC_TEST(a_group_is_heard_by_its_members_alone),
        ASYNC_TEST(multicast_options_reach_both_families),
        ASYNC_TEST(a_busy_coroutine_echoes_a_batch_with_one_call_each_way),
        ASYNC_TEST(large_datagrams_go_straight_to_their_futures),
        ASYNC_TEST(a_held_reply_leaves_whatever_the_coroutine_does_next),
        ASYNC_TEST(held_replies_fail_to_the_handler_once_and_then_to_their_calls),
        ASYNC_TEST(a_held_reply_does_not_keep_a_closed_sockets_port),
        ASYNC_TEST(a_held_replys_failure_is_told_even_if_its_socket_ends),
        ASYNC_TEST(without_memory_for_a_batch_datagrams_come_one_by_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
