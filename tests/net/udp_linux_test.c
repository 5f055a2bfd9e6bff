/* UDP on Linux: batches, a kernel without room, and broadcast and multicast within loopback. */
/* wrap: sendto sendmmsg recvmmsg recvmsg epoll_ctl clock_gettime */
#include "support/net.h"

static struct { int sendto, sendmmsg, recvmmsg, recvmsg, epoll_ctl; } calls;

/* While it is set, every send fails with it. */
static int send_error;

/* If it is set, it replaces `send_error` after the next failure. */
static int later_error;

#define COUNTED(type, name, parameters, arguments, error) \
    type __real_##name parameters;                        \
    type __wrap_##name parameters {                       \
        calls.name++;                                     \
        if (!(error)) return __real_##name arguments;     \
        errno = error;                                    \
        if (later_error) send_error = later_error;        \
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

/* The real clock is this far ahead, so that no test has to wait for it. */
static time_t skipped_seconds;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    const int result = __real_clock_gettime(clock, time);
    time->tv_sec += skipped_seconds;
    return result;
}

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
    assert_between(loop_udp_unsent(*state, jam.socket), 2000, 2100);
    assert_settles_with(*state, loop_udp_flush(*state, jam.socket), 0);
    assert_int_equal(loop_udp_unsent(*state, jam.socket), 0);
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
    assert_settles_with(*state, flush, -ECANCELED);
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

static loop_id jam_for_good(loop_t *loop) {
    const struct jam jam = make_jam(loop, 0);
    const struct pair full = open_socket_pair();
    fill_descriptor(full.writer);
    assert_ok(dup2(full.writer, loop_socket_fd(loop, jam.socket)));
    return jam.socket;
}

static void closing_gives_up_on_a_kernel_that_never_has_room(void **state) {
    assert_ok(loop_close(*state, jam_for_good(*state)));
    assert_int_equal(result_of(*state, loop_sleep(*state, 60 * LOOP_SEC)), 0);
    assert_int_equal(reports.count, 0); /* virtual time does not count */
    skipped_seconds += 5;
    run_to_end(*state);
    assert_reports(1, -ETIMEDOUT);
}

static void whoever_waits_for_a_close_learns_that_it_gave_up(void **state) {
    const loop_future closed = loop_close_wait(*state, jam_for_good(*state));
    skipped_seconds += 5;
    assert_settles_with(*state, closed, -ETIMEDOUT);
}

static void a_failure_does_not_end_the_wait_for_a_close_early(void **state) {
    const struct jam jam = make_jam(*state, 0);
    struct outcome closed;
    observe(*state, loop_close_wait(*state, jam.socket), &closed);
    send_error = ENETDOWN;
    later_error = EAGAIN;
    run_until(*state, send_error == EAGAIN);
    send_error = later_error = 0;
    run_until(*state, closed.calls);
    assert_outcome(closed, -ENETDOWN);
    assert_int_equal(loop_cancel(*state, jam.socket), -LOOP_EBADID);
    assert_string_equal(receive_text(jam.receiver), "b");
}

static void reply_and_stop(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                           void *arg) {
    assert_ok(error);
    assert_ok(loop_udp_reply(loop, socket, "x", 1, datagram));
    loop_stop(loop);
}

/* The reply fails when the run is already stopping, so the callback cannot receive the error. */
static void closing_does_not_hide_a_failure_that_is_still_to_be_reported(void **state) {
    for (int waits = 0; waits <= 1; waits++) {
        const loop_id socket = bind_locally(*state);
        const int sender = sender_to(*state, socket);
        for (int i = 0; i < 2; i++) send_text(sender, "x");
        await_readable(loop_socket_fd(*state, socket));
        assert_ok(loop_udp_receive_start(*state, socket, reply_and_stop, NULL));
        send_error = ENETDOWN;
        assert_ok(loop_run(*state));
        send_error = 0;
        if (waits) {
            assert_settles_at(*state, loop_close_wait(*state, socket), -ENETDOWN, 0);
        } else {
            assert_ok(loop_close(*state, socket));
            run_to_end(*state);
            assert_reports(1, -ENETDOWN);
        }
    }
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

/* The client is connected, so it receives from no other source. The first two replies leave
 * together, the third is to a datagram that was kept over a stop, and the last is to one that a
 * future received. */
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
    assert_settles_with(loop, loop_udp_receive(loop, server, NULL, 0, &request), 0);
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
    assert_settles_with(loop, loop_udp_receive(loop, server, NULL, 0, &datagram), 0);
    assert_ok(loop_udp_reply(loop, server, NULL, 0, &datagram));
    assert_settles_with(loop, loop_udp_receive(loop, client, NULL, 0, &datagram), 0);
    assert_prefix(text_of(&datagram.peer), "127.0.0.1:");
}

/* ---- Broadcast and multicast ---- */

static void broadcast_needs_asking_for(void **state) {
    loop_t *loop = *state;
    const loop_id receiver = assert_ok(loop_udp_bind(loop, "127.255.255.255:0", NULL));
    const loop_address everyone = parsed(local_of(loop, receiver));
    assert_int_equal(loop_udp_send(loop, bind_locally(loop), "x", 1, &everyone), -EACCES);
    const loop_id allowed =
        loop_udp_bind(loop, "127.0.0.1:0", &(loop_udp_options){.broadcast = true});
    assert_ok(loop_udp_send(loop, allowed, "all", 3, &everyone));
    assert_string_equal(receive_text(loop_socket_fd(loop, receiver)), "all");
}

/* An emulator may know too few of the options. */
static void skip_if_unknown(int64_t result) {
    if (result == -ENOPROTOOPT) skip();
    assert_ok(result);
}

static void need_option(loop_t *loop, loop_id socket, int level, int name) {
    if (getsockopt(loop_socket_fd(loop, socket), level, name, &(int){0},
                   &(socklen_t){sizeof(int)}) < 0)
        skip();
}

static void only_members_receive_a_groups_datagrams(void **state) {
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
    need_option(loop, leaves, IPPROTO_IP, IP_MULTICAST_ALL);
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
    need_option(loop, socket, IPPROTO_IPV6, IPV6_MULTICAST_HOPS);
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
        ASYNC_TEST(whoever_waits_for_a_close_learns_that_it_gave_up),
        ASYNC_TEST(a_failure_does_not_end_the_wait_for_a_close_early),
        ASYNC_TEST(closing_does_not_hide_a_failure_that_is_still_to_be_reported),
        ASYNC_TEST(a_late_failure_goes_to_a_flush_or_the_callback_or_the_handler),
        ASYNC_TEST(the_queue_stays_with_the_parent),
        ASYNC_TEST(a_reply_comes_from_the_address_that_was_written_to),
        ASYNC_TEST(a_broadcast_is_answered_from_an_address_of_the_hosts_own),
        ASYNC_TEST(broadcast_needs_asking_for),
        ASYNC_TEST(only_members_receive_a_groups_datagrams),
        ASYNC_TEST(multicast_options_reach_both_families),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
