/* Adopting, sharing and disowning listeners and UDP sockets. */
#include "support/net.h"

/* A blocking socket that is not close-on-exec, as a service manager would pass it. */
static int inherited(const char *text, int type) {
    const loop_address address = parsed(text);
    const int fd = (int)assert_ok(socket(address.any.sa_family, type, 0));
    assert_ok(bind(fd, &address.any, address.size));
    if (type == SOCK_STREAM) assert_ok(listen(fd, 8));
    return fd;
}

static const char *name_of(int fd) {
    static char text[32];
    snprintf(text, sizeof text, "fd:%d", fd);
    return text;
}

static const char *address_of(int fd) {
    loop_address address = {.size = sizeof address.local};
    assert_ok(getsockname(fd, &address.any, &address.size));
    return text_of(&address);
}

static void assert_flags_are_set(int fd) {
    assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    assert_true(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

/* ---- Listeners ---- */

static void an_inherited_socket_is_served_from_the_connection_that_activated_it(void **state) {
    loop_t *loop = *state;
    const int fd = inherited("127.0.0.1:0", SOCK_STREAM);
    send_text(plain_socket_to(address_of(fd), SOCK_STREAM), "early");
    const loop_id listener = assert_ok(loop_listen(loop, name_of(fd), NULL));
    assert_flags_are_set(fd);

    const loop_id stream = wait_for(loop, loop_accept(loop, listener));
    assert_true(option_of(loop, stream, IPPROTO_TCP, TCP_NODELAY));
    char text[5];
    assert_int_equal(wait_for(loop, loop_read_exact(loop, stream, text, 5)), 5);
    assert_memory_equal(text, "early", 5);
    assert_ok(loop_close(loop, listener));
    assert_false(is_open(fd));
}

static void one_listener_adopts_tcp_and_unix_sockets_and_leaves_the_file(void **state) {
    loop_t *loop = *state;
    char address[32];
    const int tcp = inherited("127.0.0.1:0", SOCK_STREAM);
    snprintf(address, sizeof address, "fd:%d,%d", tcp, inherited(unix_address, SOCK_STREAM));
    const loop_id listener = assert_ok(loop_listen(loop, address, NULL));
    assert_int_equal(loop_expect_fds(loop, meet(loop, listener, address_of(tcp)).server), -ENOTSUP);
    assert_ok(loop_expect_fds(loop, meet(loop, listener, unix_address).server));
    assert_ok(loop_close(loop, listener));
    assert_ok(unlink(UNIX_PATH));
}

static void an_adopted_listener_has_its_options(void **state) {
    loop_t *loop = *state;
    const int fd = inherited("127.0.0.1:0", SOCK_STREAM);
    const loop_listen_options options = {.backlog = 64, .limits.idle_timeout = LOOP_SEC};
    const loop_id listener = assert_ok(loop_listener_adopt(loop, &fd, 1, &options));
    for (int i = 0; i < 20; i++) client_of(loop, listener); /* more than the old backlog held */
    const loop_id stream = wait_for(loop, loop_accept(loop, listener));
    assert_settles_at(loop, loop_read(loop, stream, &(char){0}, 1), -ETIMEDOUT, LOOP_SEC);
}

static void what_cannot_be_adopted_stays_the_callers(void **state) {
    loop_t *loop = *state;
    const int good = close_later(inherited("127.0.0.1:0", SOCK_STREAM));
    const struct {
        int fd, error;
    } cases[] = {
        {open_pipe().reader, -ENOTSOCK},
        {close_later(inherited("127.0.0.1:0", SOCK_DGRAM)), -EPROTOTYPE},
        {open_socket_pair().reader, -LOOP_ENOTLISTENING},
#ifndef __APPLE__
        {close_later(socket(AF_INET, SOCK_STREAM, 0)), -LOOP_ENOTLISTENING},
#endif
        {loop_socket_fd(loop, listen_locally(loop)), -EBUSY},
        {good, -EBUSY},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int fds[] = {good, cases[i].fd};
        assert_int_equal(loop_listener_adopt(loop, fds, 2, NULL), cases[i].error);
        assert_true(is_open(cases[i].fd));
        assert_int_equal(fcntl(good, F_GETFD), 0);
    }
    assert_int_equal(loop_listen(loop, "fd:999999", NULL), -EBADF);
    assert_int_equal(loop_listener_adopt(loop, NULL, 1, NULL), -EINVAL);
    assert_int_equal(loop_listener_adopt(loop, &good, 0, NULL), -EINVAL);
    assert_string_equal(loop_strerror(-LOOP_ENOTLISTENING), "Socket is not listening");
}

static void a_malformed_descriptor_is_not_an_address(void **state) {
    static const char *const texts[] = {"fd:", "fd:-1", "fd:3,", "fd:3x", "fd:x", "fd:9999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(loop_listen(*state, texts[i], NULL), -LOOP_EADDRESS);
    }
    assert_int_equal(loop_udp_bind(*state, "fd:3,4", NULL), -LOOP_EADDRESS);
}

static void a_disowned_listener_keeps_its_backlog_and_its_file(void **state) {
    loop_t *loop = *state;
    const loop_id old = assert_ok(loop_listen(loop, unix_address, NULL));
    const loop_future waiting = loop_accept(loop, old);
    int fd = -1;
    client_of(loop, old);
    assert_int_equal(loop_listener_disown(loop, old, &fd, 1), 1);
    assert_settles_with(loop, waiting, -ECANCELED);
    assert_int_equal(loop_close(loop, old), -LOOP_EBADID);
    plain_socket_to(unix_address, SOCK_STREAM);

    const loop_id listener = assert_ok(loop_listener_adopt(loop, &fd, 1, NULL));
    for (int i = 0; i < 2; i++) assert_ok(wait_for(loop, loop_accept(loop, listener)));
    assert_ok(unlink(UNIX_PATH));
}

static void disown_in_callback(loop_t *loop, loop_id stream, void *fd) {
    assert_int_equal(loop_listener_disown(loop, loop_self(loop), fd, 1), 1);
    assert_ok(loop_cancel(loop, stream));
}

static void a_callback_can_disown_its_listener(void **state) {
    const loop_id listener = listen_locally(*state);
    int fd = -1;
    client_of(*state, listener);
    client_of(*state, listener);
    assert_ok(loop_accept_start(*state, listener, disown_in_callback, &fd));
    run_to_end(*state);
    await_readable(close_later(fd));
}

static void every_socket_is_handed_over_or_none(void **state) {
    need_ipv6();
    loop_t *loop = *state;
    loop_id listener = assert_ok(loop_listen(loop, "localhost:0", NULL));
    int fds[2];
    assert_int_equal(loop_listener_disown(loop, listener, fds, 1), -EMSGSIZE);
    assert_int_equal(loop_listener_share(loop, listener, fds, 1), -EMSGSIZE);
    assert_int_equal(loop_listener_share(loop, listener, NULL, 2), -EINVAL);
    assert_int_equal(loop_listener_disown(loop, bind_locally(loop), fds, 2), -LOOP_EKIND);
    assert_int_equal(loop_listener_disown(loop, listener, fds, 2), 2);
    listener = loop_listener_adopt(loop, fds, 2, NULL);
    meet(loop, listener, at_port_of(loop, "127.0.0.1", listener));
    meet(loop, listener, at_port_of(loop, "[::1]", listener));
}

static void a_shared_listener_goes_on_accepting_and_leaves_its_file(void **state) {
    loop_t *loop = *state;
    const loop_id first = assert_ok(loop_listen(loop, unix_address, NULL));
    int fd = -1;
    assert_int_equal(loop_listener_share(loop, first, &fd, 1), 1);
    assert_flags_are_set(fd);
    const loop_id second = assert_ok(loop_listener_adopt(loop, &fd, 1, NULL));
    meet(loop, first, unix_address);
    assert_ok(loop_close(loop, first));
    meet(loop, second, unix_address);
    assert_ok(unlink(UNIX_PATH));
}

/* ---- UDP sockets ---- */

static void assert_receives(loop_t *loop, loop_id socket, const char *expected) {
    char text[16] = "";
    assert_ok(wait_for(loop, loop_udp_receive(loop, socket, text, sizeof text - 1, NULL)));
    assert_string_equal(text, expected);
}

static void an_inherited_udp_socket_answers_the_datagram_that_activated_it(void **state) {
    const int fd = inherited("127.0.0.1:0", SOCK_DGRAM);
    const int client = plain_socket_to(address_of(fd), SOCK_DGRAM);
    send_text(client, "early");
    const loop_udp_options options = {.broadcast = true};
    const loop_id socket = assert_ok(loop_udp_bind(*state, name_of(fd), &options));
    assert_flags_are_set(fd);
    assert_true(option_of(*state, socket, SOL_SOCKET, SO_BROADCAST));

    struct arrivals arrivals = {0};
    assert_ok(loop_udp_receive_start(*state, socket, note_and_echo, &arrivals));
    run_until(*state, is_readable(client));
    assert_string_equal(receive_text(client), "early");
    assert_ok(loop_close(*state, socket));
    assert_false(is_open(fd));
}

static void a_disowned_udp_socket_keeps_its_datagrams_and_its_peer(void **state) {
    loop_t *loop = *state;
    loop_id server = bind_locally(loop);
    loop_id client = wait_for(loop, loop_udp_connect(loop, local_of(loop, server), NULL));
    const loop_future waiting = loop_udp_receive(loop, server, &(char){0}, 1, NULL);
    assert_ok(loop_udp_send(loop, client, "one", 3, NULL));
    const int fd = (int)assert_ok(loop_udp_disown(loop, server));
    assert_settles_with(loop, waiting, -ECANCELED);

    client = assert_ok(loop_udp_adopt(loop, loop_udp_disown(loop, client), NULL));
    assert_ok(loop_udp_send(loop, client, "two", 3, NULL));
    server = assert_ok(loop_udp_adopt(loop, fd, NULL));
    assert_receives(loop, server, "one");
    assert_receives(loop, server, "two");
}

static void stop_receiving(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                           void *arg) {
    assert_int_equal(loop_udp_disown(loop, socket), -EBUSY);
    assert_ok(loop_udp_receive_stop(loop, socket));
}

static void a_udp_socket_is_not_disowned_with_datagrams_inside(void **state) {
    const loop_id socket = bind_locally(*state);
    const int client = sender_to(*state, socket);
    send_text(client, "one");
    send_text(client, "two");
    assert_ok(loop_udp_receive_start(*state, socket, stop_receiving, NULL));
    run_to_end(*state);
    assert_int_equal(loop_udp_disown(*state, socket), -EBUSY);
    assert_receives(*state, socket, "two");
    close_later((int)assert_ok(loop_udp_disown(*state, socket)));
}

static void only_a_udp_socket_that_nothing_owns_is_adopted(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_udp_adopt(loop, open_socket_pair().reader, NULL), -EPROTOTYPE);
    assert_int_equal(loop_udp_adopt(loop, close_later(socket(AF_UNIX, SOCK_DGRAM, 0)), NULL),
                     -EAFNOSUPPORT);
    assert_int_equal(loop_udp_adopt(loop, loop_socket_fd(loop, bind_locally(loop)), NULL), -EBUSY);
    assert_int_equal(loop_udp_disown(loop, listen_locally(loop)), -LOOP_EKIND);
}

static void invalid_arguments_leave_a_socket_with_its_caller(void **state) {
    loop_t *loop = *state;
    const int fds[LOOP_MOST_ADDRESSES + 1] = {close_later(inherited("127.0.0.1:0", SOCK_STREAM))};
    const int udp = close_later(inherited("127.0.0.1:0", SOCK_DGRAM));
    assert_int_equal(loop_listener_adopt(loop, NULL, 1, NULL), -EINVAL);
    assert_int_equal(loop_listener_adopt(loop, fds, COUNT_OF(fds), NULL), -EINVAL);
    assert_int_equal(loop_listener_adopt(loop, fds, 1, &(loop_listen_options){.reserved[0] = loop}),
                     -EINVAL);
    assert_int_equal(loop_udp_adopt(loop, udp, &(loop_udp_options){.reserved[0] = loop}), -EINVAL);
    assert_int_equal(loop_udp_adopt(NULL, udp, NULL), -EINVAL);
    assert_int_equal(fcntl(fds[0], F_GETFD), 0);
    assert_int_equal(fcntl(udp, F_GETFD), 0);
}

static void calls_on_a_socket_that_was_disowned_are_refused(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop), udp = bind_locally(loop);
    const loop_datagram request = {.peer = parsed(local_of(loop, udp))};
    int fd = -1;
    assert_int_equal(loop_listener_disown(loop, listener, &fd, 1), 1);
    close_later(fd);
    close_later(loop_udp_disown(loop, udp));

    assert_int_equal(loop_accept_start(loop, listener, count_and_close, NULL), -LOOP_EBADID);
    assert_int_equal(loop_udp_disown(loop, udp), -LOOP_EBADID);
    assert_int_equal(loop_udp_receive_stop(loop, udp), -LOOP_EBADID);
    assert_int_equal(loop_udp_reply(loop, udp, "x", 1, &request), -LOOP_EBADID);
    assert_int_equal(loop_udp_leave(loop, udp, "239.0.0.1", NULL), -LOOP_EBADID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(an_inherited_socket_is_served_from_the_connection_that_activated_it),
        ASYNC_TEST(one_listener_adopts_tcp_and_unix_sockets_and_leaves_the_file),
        ASYNC_TEST(an_adopted_listener_has_its_options),
        ASYNC_TEST(what_cannot_be_adopted_stays_the_callers),
        ASYNC_TEST(a_malformed_descriptor_is_not_an_address),
        ASYNC_TEST(a_disowned_listener_keeps_its_backlog_and_its_file),
        ASYNC_TEST(a_callback_can_disown_its_listener),
        ASYNC_TEST(every_socket_is_handed_over_or_none),
        ASYNC_TEST(a_shared_listener_goes_on_accepting_and_leaves_its_file),
        ASYNC_TEST(an_inherited_udp_socket_answers_the_datagram_that_activated_it),
        ASYNC_TEST(a_disowned_udp_socket_keeps_its_datagrams_and_its_peer),
        ASYNC_TEST(a_udp_socket_is_not_disowned_with_datagrams_inside),
        ASYNC_TEST(only_a_udp_socket_that_nothing_owns_is_adopted),
        ASYNC_TEST(invalid_arguments_leave_a_socket_with_its_caller),
        ASYNC_TEST(calls_on_a_socket_that_was_disowned_are_refused),
    };
    return cmocka_run_group_tests(tests, make_socket_directory, remove_socket_directory);
}
