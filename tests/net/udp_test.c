/* Datagrams over loopback. */
#include "support/datagrams.h"

/* Sends a datagram for each, and waits until they have all arrived. */
static void send_letters(int fd, const char *letters) {
    for (; *letters; letters++) assert_int_equal(send(fd, letters, 1, 0), 1);
    await_delivery();
}

static void assert_receives_letters(int fd, const char *letters) {
    for (; *letters; letters++) assert_string_equal(receive_text(fd), ((char[]){*letters, 0}));
    await_delivery();
    assert_false(is_readable(fd));
}

static void assert_converses(loop_t *loop, const char *bound, const char *host) {
    const loop_id server = assert_ok(loop_udp_bind(loop, bound, NULL));
    const loop_id client =
        assert_ok(wait_for(loop, loop_udp_connect(loop, at_port_of(loop, host, server), NULL)));
    char text[8] = "";
    loop_datagram datagram;
    assert_ok(loop_udp_send(loop, client, "ping", 4, NULL));
    assert_settles_with(loop, loop_udp_receive(loop, server, text, sizeof text, &datagram), 4);
    assert_string_equal(datagram.data, "ping");
    assert_false(datagram.truncated);
    assert_string_equal(text_of(&datagram.peer), local_of(loop, client));
    assert_int_equal(datagram.peer.any.sa_family, host[0] == '[' ? AF_INET6 : AF_INET);

    assert_ok(loop_udp_send(loop, server, "pong", 4, &datagram.peer));
    assert_settles_with(loop, loop_udp_receive(loop, client, text, sizeof text, NULL), 4);
    assert_string_equal(text, "pong");
}

static void a_bound_and_a_connected_socket_converse(void **state) {
    assert_converses(*state, "127.0.0.1:0", "127.0.0.1");
    assert_converses(*state, "localhost:0", "localhost");
}

static void any_host_takes_both_families(void **state) {
    need_ipv6();
    assert_converses(*state, ":0", "127.0.0.1");
    assert_converses(*state, ":0", "[::1]");
}

/* An empty buffer takes another path through the library. */
static void reserved_is_zeroed_on_receiving_and_checked_on_sending(void **state) {
    loop_t *loop = *state;
    const loop_id server = bind_locally(loop), client = bind_locally(loop);
    const loop_address to = parsed(local_of(loop, server));
    for (size_t room = 0; room <= 1; room++) {
        char byte = 0;
        loop_datagram datagram;
        memset(&datagram, 0xff, sizeof datagram);
        assert_ok(loop_udp_send(loop, client, NULL, 0, &to));
        assert_settles_with(loop, loop_udp_receive(loop, server, &byte, room, &datagram), 0);
        assert_int_equal(loop_udp_send_many(loop, server, &datagram, 1), 1);
        datagram.reserved[2] = loop;
        assert_int_equal(loop_udp_send_many(loop, server, &datagram, 1), -EINVAL);
    }
}

static void keep_last(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                      void *last) {
    assert_int_equal(error, 0);
    assert_int_equal(loop_self(loop), socket);
    *(loop_datagram *)last = *datagram;
    assert_ok(loop_udp_receive_stop(loop, socket));
}

static void an_empty_datagram_is_delivered_with_its_sender(void **state) {
    loop_t *loop = *state;
    const loop_id server = bind_locally(loop), client = bind_locally(loop);
    const loop_address to = parsed(local_of(loop, server));
    loop_datagram seen = {.size = 1};
    assert_ok(loop_udp_send(loop, client, NULL, 0, &to));
    assert_ok(loop_udp_receive_start(loop, server, keep_last, &seen));
    run_to_end(loop);
    assert_int_equal(seen.size, 0);
    assert_string_equal(text_of(&seen.peer), local_of(loop, client));

    assert_ok(loop_udp_send(loop, client, NULL, 0, &to));
    assert_settles_with(loop, loop_udp_receive(loop, server, NULL, 0, NULL), 0);
}

static void truncation_is_never_silent(void **state) {
    loop_t *loop = *state;
    const loop_id socket = bind_locally(loop);
    const int sender = sender_to(loop, socket);
    char sent[2000] = "start", buffer[512];
    loop_datagram datagram;
    for (int i = 0; i < 2; i++) assert_ok(send(sender, sent, sizeof sent, 0));
    assert_ok(send(sender, sent, sizeof buffer, 0));
    assert_settles_with(loop, loop_udp_receive(loop, socket, buffer, sizeof buffer, &datagram),
                        512);
    assert_true(datagram.truncated);
    assert_string_equal(buffer, "start");
    assert_settles_with(loop, loop_udp_receive(loop, socket, buffer, sizeof buffer, NULL),
                        -EMSGSIZE);
    assert_settles_with(loop, loop_udp_receive(loop, socket, buffer, sizeof buffer, NULL), 512);
}

static void a_callback_sees_the_largest_datagram_whole(void **state) {
    static const char largest[65508];
    loop_t *loop = *state;
    const loop_id socket = bind_locally(loop);
    const loop_address self = parsed(local_of(loop, socket));
    assert_int_equal(loop_udp_send(loop, socket, largest, sizeof largest, &self), -EMSGSIZE);
    assert_ok(loop_udp_send(loop, socket, largest, sizeof largest - 1, &self));
    loop_datagram seen = {0};
    assert_ok(loop_udp_receive_start(loop, socket, keep_last, &seen));
    run_to_end(loop);
    assert_int_equal(seen.size, sizeof largest - 1);
    assert_false(seen.truncated);
}

static void a_flood_is_echoed_in_order_and_in_bounded_batches(void **state) {
    enum { COUNT = 40 }; /* more than a batch, and few enough for any system's buffers */
    loop_t *loop = *state;
    const loop_id socket = bind_locally(loop);
    const int sender = sender_to(loop, socket);
    char letters[COUNT + 1] = "";
    for (int i = 0; i < COUNT; i++) letters[i] = (char)(i + 1);
    send_letters(sender, letters);
    struct arrivals arrivals = {0};
    assert_ok(loop_udp_receive_start(loop, socket, note_and_echo, &arrivals));
    while (arrivals.count < COUNT) {
        const int before = arrivals.count;
        assert_ok(loop_run_once(loop, LOOP_SEC));
        assert_between(arrivals.count - before, 1, 32);
    }
    assert_receives_letters(sender, letters);
}

static int64_t feed_itself(loop_t *loop, void *arg) {
    const loop_id socket = bind_locally(loop);
    const loop_address self = parsed(local_of(loop, socket));
    char byte = 0;
    int64_t result = 0;
    for (int *count = arg; result >= 0; ++*count) {
        assert_ok(loop_udp_send(loop, socket, &byte, 1, &self));
        result = loop_await(loop, loop_udp_receive(loop, socket, &byte, 1, NULL));
    }
    return result;
}

static void a_coroutine_that_always_has_a_datagram_lets_others_run(void **state) {
    int count = 0;
    const loop_future endless = loop_spawn(*state, feed_itself, &count);
    for (int turn = 0; turn < 30; turn++) {
        const int before = count;
        await_delivery();
        assert_ok(loop_run_once(*state, LOOP_SEC));
        assert_at_most(count - before, 65);
    }
    assert_at_least(count, 10);
    assert_settles_with(*state, interrupted(*state, endless), -ECANCELED);
}

/* ---- A batch that is cut short ---- */

struct echo {
    struct arrivals arrivals;
    int (*then)(loop_t *loop, loop_id socket); /* after each datagram */
    loop_id socket;
    int sender;
};

static void echo_and_act(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                         void *arg) {
    struct echo *echo = arg;
    note_and_echo(loop, socket, datagram, error, &echo->arrivals);
    assert_ok(echo->then(loop, socket));
}

static void start_echo(loop_t *loop, struct echo *echo, const char *letters) {
    echo->socket = bind_locally(loop);
    echo->sender = sender_to(loop, echo->socket);
    send_letters(echo->sender, letters);
    assert_ok(loop_udp_receive_start(loop, echo->socket, echo_and_act, echo));
}

static int stop_the_loop(loop_t *loop, loop_id socket) {
    loop_stop(loop);
    return 0;
}

static void stopping_the_loop_loses_and_mixes_nothing(void **state) {
    struct echo one = {.then = stop_the_loop}, other = one;
    start_echo(*state, &one, "abcd");
    start_echo(*state, &other, "wxyz");
    for (int run = 1; run <= 8; run++) {
        assert_int_equal(loop_run(*state), 1);
        assert_int_equal(one.arrivals.count + other.arrivals.count, run);
    }
    assert_receives_letters(one.sender, "abcd");
    assert_receives_letters(other.sender, "wxyz");
}

static void what_a_stopped_callback_missed_goes_to_the_next_receiver(void **state) {
    loop_t *loop = *state;
    struct echo echo = {.then = loop_udp_receive_stop};
    start_echo(loop, &echo, "abcd");
    run_to_end(loop);
    send_letters(echo.sender, "e");

    char letter = 0;
    loop_datagram datagram;
    assert_settles_with(loop, loop_udp_receive(loop, echo.socket, &letter, 1, NULL), 1);
    assert_int_equal(letter, 'b');
    assert_settles_with(loop, loop_udp_receive(loop, echo.socket, NULL, 0, &datagram), 0);
    assert_true(datagram.truncated);
    assert_ok(loop_udp_receive_start(loop, echo.socket, note_and_echo, &echo.arrivals));
    run_until(loop, echo.arrivals.count == 3);
    assert_receives_letters(echo.sender, "ade");
}

static char next_letter;

static int make_way_for_a_future(loop_t *loop, loop_id socket) {
    assert_ok(loop_udp_receive_stop(loop, socket));
    return loop_detach(loop, loop_udp_receive(loop, socket, &next_letter, 1, NULL));
}

static void a_future_made_within_a_batch_gets_the_next_of_it(void **state) {
    loop_t *loop = *state;
    struct echo echo = {.then = make_way_for_a_future};
    start_echo(loop, &echo, "0123456789012345678901234567890123456789");
    assert_ok(loop_udp_receive_stop(loop, echo.socket));
    assert_settles_with(loop, loop_udp_receive(loop, echo.socket, &next_letter, 1, NULL), 1);
    assert_ok(loop_udp_receive_start(loop, echo.socket, echo_and_act, &echo));
    run_to_end(loop);
    assert_order("1");
    assert_int_equal(next_letter, '2');
}

static void closing_from_the_callback_sends_its_reply(void **state) {
    struct echo echo = {.then = loop_close};
    start_echo(*state, &echo, "abc");
    run_to_end(*state);
    assert_receives_letters(echo.sender, "a");
    assert_int_equal(loop_socket_fd(*state, echo.socket), -LOOP_EBADID);
}

static void cancelling_from_the_callback_ends_the_batch(void **state) {
    struct echo echo = {.then = loop_cancel};
    start_echo(*state, &echo, "abc");
    run_to_end(*state);
    assert_order("a");
}

static int queue_microtask(loop_t *loop, loop_id socket) {
    return loop_microtask(loop, note_arg, "then");
}

static void microtasks_run_between_datagrams(void **state) {
    struct echo echo = {.then = queue_microtask};
    start_echo(*state, &echo, "ab");
    run_until(*state, echo.arrivals.count == 2);
    assert_order("a then b then");
}

static loop_address large_to;

static int send_large(loop_t *loop, loop_id socket) {
    char text[3000];
    memset(text, 'x', sizeof text);
    return loop_udp_send(loop, socket, text, sizeof text, &large_to);
}

static void small_and_large_replies_keep_their_order(void **state) {
    struct echo echo = {.then = send_large};
    start_echo(*state, &echo, "ab");
    large_to.size = sizeof large_to.ipv4;
    assert_ok(getsockname(echo.sender, &large_to.any, &large_to.size));
    run_until(*state, echo.arrivals.count == 2);
    for (const char *first = "axbx"; *first; first++) {
        assert_int_equal(receive_text(echo.sender)[0], *first);
    }
}

/* ---- Errors and ends ---- */

static void a_refusal_is_reported_once_and_the_socket_goes_on(void **state) {
    loop_t *loop = *state;
    const loop_id gone = bind_locally(loop);
    const loop_id socket =
        assert_ok(wait_for(loop, loop_udp_connect(loop, local_of(loop, gone), NULL)));
    assert_ok(loop_close(loop, gone));
    assert_ok(loop_udp_send(loop, socket, "x", 1, NULL));
    assert_settles_with(loop, loop_udp_receive(loop, socket, NULL, 0, NULL), -ECONNREFUSED);

    /* With no reader, the error must not make the loop spin, which would hold virtual time still.
     */
    assert_ok(loop_udp_send(loop, socket, "x", 1, NULL));
    await_delivery();
    assert_settles_with(loop, loop_sleep(loop, LOOP_SEC), 0);
    struct arrivals arrivals = {0};
    assert_ok(loop_udp_receive_start(loop, socket, note_and_echo, &arrivals));
    assert_int_equal(wait_for(loop, loop_sleep(loop, LOOP_SEC)), 0);
    assert_int_equal(arrivals.errors, 1);
    assert_int_equal(arrivals.error, -ECONNREFUSED);

    const loop_id back = assert_ok(loop_udp_bind(loop, peer_of(loop, socket), NULL));
    assert_ok(loop_udp_send(loop, socket, "y", 1, NULL));
    assert_string_equal(receive_text(loop_socket_fd(loop, back)), "y");
}

static void many_are_sent_until_one_fails(void **state) {
    enum { COUNT = 50, BAD = 40 };
    loop_t *loop = *state;
    const loop_id from = bind_locally(loop), to = bind_locally(loop);
    char letters[COUNT + 1] = "";
    loop_datagram datagrams[COUNT];
    for (int i = 0; i < COUNT; i++) {
        letters[i] = (char)('A' + i);
        datagrams[i] =
            (loop_datagram){.data = &letters[i], .size = 1, .peer = parsed(local_of(loop, to))};
    }
    datagrams[BAD].peer = parsed("[::1]:1");
    assert_int_equal(loop_udp_send_many(loop, from, datagrams, COUNT), BAD);
    assert_int_equal(loop_udp_send_many(loop, from, datagrams + BAD, 2), -EAFNOSUPPORT);
    assert_int_equal(loop_udp_send_many(loop, from, NULL, 0), 0);
    letters[BAD] = '\0';
    assert_receives_letters(loop_socket_fd(loop, to), letters);
}

static void an_interrupted_receive_takes_nothing_and_closing_ends_the_rest(void **state) {
    loop_t *loop = *state;
    const loop_id socket = bind_locally(loop);
    char letters[3] = "";
    loop_future futures[3];
    struct outcome outcomes[3];
    for (int i = 0; i < 3; i++) {
        futures[i] = loop_udp_receive(loop, socket, &letters[i], 1, NULL);
        observe(loop, futures[i], &outcomes[i]);
    }
    send_letters(sender_to(loop, socket), "a");
    interrupted(loop, futures[0]);
    run_until(loop, outcomes[1].calls);
    assert_ok(loop_close(loop, socket));
    run_to_end(loop);
    assert_memory_equal(letters, "\0a", 3);
    assert_outcome(outcomes[0], -ECANCELED);
    assert_outcome(outcomes[2], -ECANCELED);
}

static int64_t race_for_datagrams(loop_t *loop, void *arg) {
    const loop_id *sockets = arg;
    bool seen[128] = {false};
    for (int count = 0;; count++) {
        char letter = 0;
        const loop_future either[] = {loop_udp_receive(loop, sockets[0], &letter, 1, NULL),
                                      loop_udp_receive(loop, sockets[1], &letter, 1, NULL)};
        if (loop_await(loop, loop_timeout(loop, loop_race(loop, either, 2, NULL), LOOP_SEC)) != 1)
            return count;
        assert_false(seen[(int)letter]);
        seen[(int)letter] = true;
    }
}

/* The second time, the datagrams may arrive in runs. */
static void a_receive_that_loses_a_race_takes_nothing(void **state) {
    enum { EACH = 20 };
    loop_t *loop = *state;
    const loop_id sender = bind_locally(loop), one = bind_locally(loop), other = bind_locally(loop);
    loop_id pairs[][2] = {{one, other}, {one, other}, {one, one}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct burst *burst = new_burst();
        add_datagrams(burst, EACH, 1, local_of(loop, pairs[i][0]));
        add_datagrams(burst, EACH, 1, local_of(loop, pairs[i][1]));
        send_burst(loop, sender, burst);
        await_delivery();
        assert_settles_with(loop, loop_spawn(loop, race_for_datagrams, pairs[i]), 2 * EACH);
    }
}

static void an_address_is_shared_only_on_request(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_udp_bind(loop, local_of(loop, bind_locally(loop)), NULL), -EADDRINUSE);
    const loop_udp_options shared = {.reuse_port = true};
    const loop_id first = assert_ok(loop_udp_bind(loop, "127.0.0.1:0", &shared));
    assert_ok(loop_udp_bind(loop, local_of(loop, first), &shared));
}

static void misuse_is_refused(void **state) {
    loop_t *loop = *state;
    const loop_id bound = bind_locally(loop);
    const loop_address to = parsed(local_of(loop, bound));
    const loop_id connected = wait_for(loop, loop_udp_connect(loop, text_of(&to), NULL));
    assert_int_equal(loop_udp_bind(loop, "unix:a", NULL), -EAFNOSUPPORT);
    assert_settles_with(loop, loop_udp_connect(loop, "unix:a", NULL), -EAFNOSUPPORT);
    assert_int_equal(loop_udp_bind(loop, ":0", &(loop_udp_options){.reserved[1] = loop}), -EINVAL);
    assert_int_equal(loop_udp_bind(loop, ":0", &(loop_udp_options){.multicast_interface = "none"}),
                     -ENODEV);
    assert_int_equal(loop_udp_send(loop, bound, "x", 1, NULL), -EDESTADDRREQ);
    assert_int_equal(loop_udp_send(loop, connected, "x", 1, &to), -EISCONN);
    assert_int_equal(loop_udp_send(loop, bound, NULL, 1, &to), -EINVAL);
    assert_int_equal(loop_udp_send(loop, bound, "x", 1, &(loop_address){0}), -EINVAL);
    assert_int_equal(loop_udp_send(loop, listen_locally(loop), "x", 1, &to), -LOOP_EKIND);
    assert_int_equal(loop_udp_send(NULL, bound, "x", 1, &to), -EINVAL);
    assert_int_equal(loop_udp_send(loop, -EACCES, "x", 1, &to), -EACCES);
    assert_int_equal(loop_udp_send_many(loop, bound, NULL, 1), -EINVAL);
    assert_int_equal(loop_udp_reply(loop, bound, "x", 1, NULL), -EINVAL);
    assert_int_equal(loop_udp_unsent(loop, 0), -LOOP_EBADID);
    assert_int_equal(loop_udp_receive(loop, bound, NULL, 1, NULL).id, -EINVAL);
    assert_int_equal(loop_udp_join(loop, bound, "127.0.0.1", NULL), -EINVAL);
    assert_int_equal(loop_udp_join(loop, bound, "group.test", NULL), -LOOP_ENOTNUMERIC);
    assert_int_equal(loop_udp_join(loop, bound, "ff01::1", NULL), -EAFNOSUPPORT);
    assert_int_equal(loop_udp_join(loop, bound, "239.1.2.3", "none"), -ENODEV);

    assert_int_equal(loop_udp_receive_start(loop, bound, NULL, NULL), -EINVAL);
    assert_ok(loop_udp_receive_start(loop, bound, keep_last, NULL));
    assert_int_equal(loop_udp_receive(loop, bound, NULL, 0, NULL).id, -EBUSY);
    assert_ok(loop_detach(loop, loop_udp_receive(loop, connected, NULL, 0, NULL)));
    assert_int_equal(loop_udp_receive_start(loop, connected, keep_last, NULL), -EBUSY);
}

static void a_datagram_with_a_bad_peer_or_no_data_is_refused(void **state) {
    loop_t *loop = *state;
    const loop_id udp = bind_locally(loop);
    const loop_address own = parsed(local_of(loop, udp)), path = parsed("unix:nowhere");
    loop_address cut = own;
    cut.size--;
    assert_int_equal(loop_udp_send(loop, udp, "x", 1, &cut), -EINVAL);
    assert_int_equal(loop_udp_send(loop, udp, "x", 1, &path), -EAFNOSUPPORT);
    assert_int_equal(loop_udp_send(loop, udp, NULL, 1, &own), -EINVAL);
    assert_int_equal(loop_udp_send_many(loop, udp, &(loop_datagram){.size = 1, .peer = own}, 1),
                     -EINVAL);
    assert_int_equal(loop_udp_join(loop, udp, "unix:nowhere", NULL), -EINVAL);
    assert_int_equal(loop_udp_join(loop, udp, "[", NULL), -LOOP_EADDRESS);

    char text[8];
    assert_ok(loop_udp_send(loop, udp, "only", 4, &own));
    assert_int_equal(wait_for(loop, loop_udp_receive(loop, udp, text, sizeof text, NULL)), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_bound_and_a_connected_socket_converse),
        ASYNC_TEST(any_host_takes_both_families),
        ASYNC_TEST(reserved_is_zeroed_on_receiving_and_checked_on_sending),
        ASYNC_TEST(an_empty_datagram_is_delivered_with_its_sender),
        ASYNC_TEST(truncation_is_never_silent),
        ASYNC_TEST(a_callback_sees_the_largest_datagram_whole),
        ASYNC_TEST(a_flood_is_echoed_in_order_and_in_bounded_batches),
        ASYNC_TEST(a_coroutine_that_always_has_a_datagram_lets_others_run),
        ASYNC_TEST(stopping_the_loop_loses_and_mixes_nothing),
        ASYNC_TEST(what_a_stopped_callback_missed_goes_to_the_next_receiver),
        ASYNC_TEST(a_future_made_within_a_batch_gets_the_next_of_it),
        ASYNC_TEST(closing_from_the_callback_sends_its_reply),
        ASYNC_TEST(cancelling_from_the_callback_ends_the_batch),
        ASYNC_TEST(microtasks_run_between_datagrams),
        ASYNC_TEST(small_and_large_replies_keep_their_order),
        ASYNC_TEST(a_refusal_is_reported_once_and_the_socket_goes_on),
        ASYNC_TEST(many_are_sent_until_one_fails),
        ASYNC_TEST(an_interrupted_receive_takes_nothing_and_closing_ends_the_rest),
        ASYNC_TEST(a_receive_that_loses_a_race_takes_nothing),
        ASYNC_TEST(an_address_is_shared_only_on_request),
        ASYNC_TEST(misuse_is_refused),
        ASYNC_TEST(a_datagram_with_a_bad_peer_or_no_data_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
