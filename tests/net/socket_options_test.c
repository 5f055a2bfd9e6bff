/* Listening on several addresses, limiting the family, source addresses and the options hook. */
/* wrap: getaddrinfo freeaddrinfo bind */
#include "support/resolver.h"

/* Here the host does not have 127.0.0.200 and above. */
int __real_bind(int fd, const struct sockaddr *to, socklen_t size);
int __wrap_bind(int fd, const struct sockaddr *to, socklen_t size) {
    struct sockaddr_in ipv4 = {0};
    if (to->sa_family == AF_INET) memcpy(&ipv4, to, sizeof ipv4);
    if ((ntohl(ipv4.sin_addr.s_addr) & 0xff) < 200) return __real_bind(fd, to, size);
    errno = EADDRNOTAVAIL;
    return -1;
}

static const loop_listen_options ipv6_only = {.ipv6_only = true};

static void assert_listens_on_both_loopbacks(loop_t *loop, loop_id listener) {
    struct ends ends = meet(loop, listener, at_port_of(loop, "[::1]", listener));
    assert_prefix(peer_of(loop, ends.server), "[::1]:");
    ends = meet(loop, listener, at_port_of(loop, "127.0.0.1", listener));
    assert_prefix(peer_of(loop, ends.server), "127.0.0.1:");
}

/* ---- Several addresses ---- */

static void localhost_is_both_loopback_addresses_on_one_port(void **state) {
    need_ipv6();
    loop_t *loop = *state;
    const loop_id listener = assert_ok(loop_listen(loop, "localhost:0", NULL));
    assert_prefix(local_of(loop, listener), "127.0.0.1:");
    assert_listens_on_both_loopbacks(loop, listener);

    const char *address = at_port_of(loop, "[::1]", listener);
    assert_ok(loop_close(loop, listener));
    assert_settles_with(loop, loop_connect(loop, address), -ECONNREFUSED);
}

static void a_callback_takes_the_connections_of_every_address(void **state) {
    need_ipv6();
    const loop_id listener = assert_ok(loop_listen(*state, "localhost:0", NULL));
    for (int i = 0; i < 6; i++) {
        plain_socket_to(at_port_of(*state, i % 2 ? "[::1]" : "127.0.0.1", listener), SOCK_STREAM);
    }
    struct arrivals arrivals = {0};
    assert_ok(loop_accept_start(*state, listener, count_and_close, &arrivals));
    run_until(*state, arrivals.count == 6);
}

static void a_port_in_use_on_one_address_fails_the_whole_listener(void **state) {
    need_ipv6();
    const loop_id holder = assert_ok(loop_listen(*state, "[::1]:0", NULL));
    const int descriptors = count_open_descriptors();
    assert_int_equal(loop_listen(*state, at_port_of(*state, "localhost", holder), NULL),
                     -EADDRINUSE);
    assert_int_equal(count_open_descriptors(), descriptors);
}

static void a_name_is_listened_on_at_every_address_that_this_host_has(void **state) {
    need_ipv6();
    answer_with("127.0.0.200 [::1] 127.0.0.1");
    const loop_id listener = wait_for(*state, loop_listen_host(*state, "a.test:0", NULL));
    assert_listens_on_both_loopbacks(*state, assert_ok(listener));
}

static void a_name_with_no_address_here_is_an_error(void **state) {
    answer_with("127.0.0.200 127.0.0.201");
    assert_settles_with(*state, loop_listen_host(*state, "a.test:0", NULL), -EADDRNOTAVAIL);
    resolver.code = EAI_NONAME;
    assert_settles_with(*state, loop_listen_host(*state, "a.test:0", NULL), -LOOP_ENONAME);
}

static void listening_on_a_host_takes_every_other_address_without_a_lookup(void **state) {
    loop_t *loop = *state;
    answer_with("");
    loop_id listener = assert_ok(wait_for(loop, loop_listen_host(loop, "127.0.0.1:0", NULL)));
    meet(loop, listener, local_of(loop, listener));
    listener = assert_ok(wait_for(loop, loop_listen_host(loop, unix_address, NULL)));
    meet(loop, listener, unix_address);
    assert_settles_with(loop, loop_listen_host(loop, "a.test", NULL), -LOOP_ENOPORT);
    assert_int_equal(resolver.calls, 0);
}

static void a_listener_that_nobody_receives_is_closed(void **state) {
    assert_ok(loop_detach(*state, loop_listen_host(*state, unix_address, NULL)));
    run_to_end(*state);
    assert_false(exists(UNIX_PATH));
}

static void both_wildcards_can_be_listed(void **state) {
    need_ipv6();
    const loop_address addresses[] = {parsed("[::]:0"), parsed("0.0.0.0:0")};
    assert_listens_on_both_loopbacks(*state, loop_listen_addresses(*state, addresses, 2, NULL));
}

static void addresses_as_values_are_raced_in_order(void **state) {
    loop_t *loop = *state;
    const loop_id gone = listen_locally(loop), first = listen_locally(loop);
    loop_address addresses[3] = {parsed(local_of(loop, gone))};
    addresses[1] = parsed(local_of(loop, first));
    addresses[2] = parsed(local_of(loop, listen_locally(loop)));
    assert_ok(loop_close(loop, gone));
    const loop_future connecting = loop_connect_addresses(loop, addresses, 3, NULL);
    memset(addresses, 0, sizeof addresses);
    assert_string_equal(peer_of(loop, wait_for(loop, connecting)), local_of(loop, first));
}

static void a_unix_address_as_a_value_need_not_end_with_a_nul(void **state) {
    loop_address address = parsed(unix_address);
    address.size--;
    address.local.sun_path[strlen(UNIX_PATH)] = 'x';
    const loop_id listener = assert_ok(loop_listen_addresses(*state, &address, 1, NULL));
    assert_ok(wait_for(*state, loop_connect_addresses(*state, &address, 1, NULL)));
    assert_true(exists(UNIX_PATH));
    assert_ok(loop_close(*state, listener));
    assert_false(exists(UNIX_PATH));

    address.size = sizeof address.local;
    memset(address.local.sun_path, 'x', sizeof address.local.sun_path);
    assert_int_equal(loop_listen_addresses(*state, &address, 1, NULL), -ENAMETOOLONG);
}

static void bad_lists_of_addresses_are_refused(void **state) {
    static loop_address many[LOOP_MOST_ADDRESSES + 1];
    for (size_t i = 0; i < COUNT_OF(many); i++) many[i] = parsed("127.0.0.1:0");
    const loop_address mixed[] = {many[0], parsed(unix_address)}, blank = {0};
    const struct {
        const loop_address *addresses;
        size_t count;
    } lists[] = {{NULL, 1}, {many, 0}, {many, COUNT_OF(many)}, {mixed, 2}, {&blank, 1}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        assert_int_equal(loop_listen_addresses(*state, lists[i].addresses, lists[i].count, NULL),
                         -EINVAL);
        assert_int_equal(
            loop_connect_addresses(*state, lists[i].addresses, lists[i].count, NULL).id, -EINVAL);
    }
}

/* ---- One family ---- */

static void ipv6_only_takes_no_ipv4_connection(void **state) {
    need_ipv6();
    loop_t *loop = *state;
    answer_with("127.0.0.1 [::1]");
    static const char *const forms[] = {":0", "[::]:0", "localhost:0", "a.test:0"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const loop_id listener = wait_for(loop, loop_listen_host(loop, forms[i], &ipv6_only));
        meet(loop, listener, at_port_of(loop, "[::1]", listener));
        assert_prefix(local_of(loop, listener), "[::");
        assert_true(option_of(loop, listener, IPPROTO_IPV6, IPV6_V6ONLY));
    }
    assert_int_equal(loop_listen(loop, "127.0.0.1:0", &ipv6_only), -EAFNOSUPPORT);
    assert_int_equal(loop_listen(loop, unix_address, &ipv6_only), -EAFNOSUPPORT);
}

static void a_udp_socket_can_be_ipv6_only(void **state) {
    need_ipv6();
    loop_t *loop = *state;
    const loop_udp_options options = {.ipv6_only = true};
    assert_true(option_of(loop, loop_udp_bind(loop, ":0", &options), IPPROTO_IPV6, IPV6_V6ONLY));
    const loop_id server = loop_udp_bind(loop, "localhost:0", &options);
    assert_prefix(local_of(loop, server), "[::1]:");
    const loop_future client = loop_udp_connect(loop, at_port_of(loop, "", server), &options);
    assert_string_equal(peer_of(loop, wait_for(loop, client)), local_of(loop, server));
    assert_int_equal(loop_udp_bind(loop, "127.0.0.1:0", &options), -EAFNOSUPPORT);
}

static void a_lookup_asks_for_one_family_and_returns_no_other(void **state) {
    loop_t *loop = *state;
    loop_address found[4];
    answer_with("[::2] 127.0.0.2 [::3]");
    assert_settles_with(loop, loop_lookup_family(loop, "a.test:1", AF_INET, found, 4), 1);
    assert_int_equal(resolver.family, AF_INET);
    assert_string_equal(text_of(found), "127.0.0.2:1");
    assert_settles_with(loop, loop_lookup_family(loop, "a.test:1", AF_INET6, found, 4), 2);
    assert_int_equal(resolver.family, AF_INET6);
    assert_string_equal(text_of(found + 1), "[::3]:1");
    answer_with("127.0.0.2");
    assert_settles_with(loop, loop_lookup_family(loop, "a.test", AF_INET6, found, 4),
                        -LOOP_ENONAME);
}

static void the_family_also_limits_addresses_that_need_no_lookup(void **state) {
    loop_t *loop = *state;
    loop_address found[2];
    assert_settles_with(loop, loop_lookup_family(loop, "localhost", AF_INET6, found, 2), 1);
    assert_string_equal(text_of(found), "[::1]:0");
    assert_settles_with(loop, loop_lookup_family(loop, "localhost", AF_INET, found, 2), 1);
    assert_string_equal(text_of(found), "127.0.0.1:0");
    assert_settles_with(loop, loop_lookup_family(loop, "::1", AF_INET, found, 2), -EAFNOSUPPORT);
    assert_settles_with(loop, loop_lookup_family(loop, "a.test", 4, found, 2), -EAFNOSUPPORT);
}

static void a_connection_keeps_to_the_family_of_its_options_or_source(void **state) {
    need_ipv6();
    loop_t *loop = *state;
    const loop_id listener = loop_listen(loop, "localhost:0", NULL);
    const loop_connect_options choices[] = {{.family = AF_INET6}, {.source = "::1"}};
    answer_with("127.0.0.1 [::1]");
    for (const loop_connect_options *options = choices; options < choices + 2; options++) {
        loop_future stream = loop_connect_with(loop, at_port_of(loop, "a.test", listener), options);
        assert_prefix(peer_of(loop, wait_for(loop, stream)), "[::1]:");
        assert_int_equal(resolver.family, AF_INET6);

        const loop_address both[] = {parsed(at_port_of(loop, "127.0.0.1", listener)),
                                     parsed(at_port_of(loop, "[::1]", listener))};
        stream = loop_connect_addresses(loop, both, 2, options);
        assert_prefix(peer_of(loop, wait_for(loop, stream)), "[::1]:");
        assert_settles_with(loop, loop_connect_with(loop, local_of(loop, listener), options),
                            -EAFNOSUPPORT);
    }
}

/* ---- Source addresses ---- */

static loop_id connect_from(loop_t *loop, const char *source, const char *address) {
    const loop_connect_options options = {.source = source};
    return wait_for(loop, loop_connect_with(loop, address, &options));
}

static void the_server_sees_the_source_host(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    const loop_id client = connect_from(loop, "127.0.0.7", local_of(loop, listener));
    if (client == -EADDRNOTAVAIL) skip(); /* only Linux has all of 127/8 */
    assert_prefix(peer_of(loop, wait_for(loop, loop_accept(loop, listener))), "127.0.0.7:");
}

static void the_server_sees_the_source_port(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    static const char *const hosts[] = {"", "127.0.0.1"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const loop_id holder = listen_locally(loop);
        char source[LOOP_ADDRESS_SIZE];
        snprintf(source, sizeof source, "%s", at_port_of(loop, hosts[i], holder));
        assert_ok(loop_close(loop, holder));
        assert_ok(connect_from(loop, source, local_of(loop, listener)));
        const char *peer = peer_of(loop, wait_for(loop, loop_accept(loop, listener)));
        assert_string_equal(strchr(peer, ':'), strchr(source, ':'));
    }
}

static void a_bad_source_says_what_is_wrong(void **state) {
    loop_t *loop = *state;
    const char *address = local_of(loop, listen_locally(loop));
    assert_int_equal(connect_from(loop, "127.0.0.200", address), -EADDRNOTAVAIL);
    assert_int_equal(connect_from(loop, "a.test", address), -LOOP_ENOTNUMERIC);
    assert_int_equal(connect_from(loop, ":svc", address), -LOOP_EPORT);
    assert_int_equal(connect_from(loop, "127.1", address), -LOOP_EADDRESS);
    assert_int_equal(connect_from(loop, unix_address, address), -EAFNOSUPPORT);
    assert_int_equal(connect_from(loop, ":0", unix_address), -EAFNOSUPPORT);
    assert_int_equal(
        loop_connect_with(loop, address, &(loop_connect_options){.reserved = {loop}}).id, -EINVAL);
}

/* ---- The hook ---- */

static int note_and_set_keepalive(int fd, const loop_address *address, void *calls) {
    loop_address own = {.size = sizeof own.local};
    assert_ok(getsockname(fd, &own.any, &own.size));
    assert_int_equal(own.ipv4.sin_port, 0); /* it is neither bound nor connected */
    assert_prefix(text_of(address), "127.0.0.1:");
    ++*(int *)calls;
    return setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static void the_hook_sets_options_before_binding_and_connecting(void **state) {
    loop_t *loop = *state;
    int calls = 0;
    const loop_listen_options listening = {.configure = note_and_set_keepalive,
                                           .configure_arg = &calls};
    const loop_connect_options connecting = {
        .source = "127.0.0.1", .configure = note_and_set_keepalive, .configure_arg = &calls};
    const loop_udp_options udp = {.configure = note_and_set_keepalive, .configure_arg = &calls};
    loop_id sockets[4] = {loop_listen(loop, "127.0.0.1:0", &listening)};
    sockets[1] = wait_for(loop, loop_connect_with(loop, local_of(loop, sockets[0]), &connecting));
    sockets[2] = loop_udp_bind(loop, "127.0.0.1:0", &udp);
    sockets[3] = wait_for(loop, loop_udp_connect(loop, local_of(loop, sockets[2]), &udp));
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        assert_true(option_of(loop, sockets[i], SOL_SOCKET, SO_KEEPALIVE));
    }
    assert_int_equal(calls, 4);
}

static int allow_delay(int fd, const loop_address *address, void *arg) {
    return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){0}, sizeof(int));
}

static void the_hook_overrides_the_librarys_options(void **state) {
    loop_t *loop = *state;
    const loop_id listener =
        loop_listen(loop, "127.0.0.1:0", &(loop_listen_options){.configure = allow_delay});
    const loop_future client = loop_connect_with(loop, local_of(loop, listener),
                                                 &(loop_connect_options){.configure = allow_delay});
    assert_false(option_of(loop, wait_for(loop, client), IPPROTO_TCP, TCP_NODELAY));
    const loop_id server = wait_for(loop, loop_accept(loop, listener));
    assert_false(option_of(loop, server, IPPROTO_TCP, TCP_NODELAY));
}

static int forbid_broadcasts(int fd, const loop_address *address, void *arg) {
    return setsockopt(fd, SOL_SOCKET, SO_BROADCAST, &(int){0}, sizeof(int));
}

static void the_hook_overrides_a_udp_sockets_options(void **state) {
    loop_t *loop = *state;
    const loop_udp_options options = {.broadcast = true, .configure = forbid_broadcasts};
    const loop_id bound = loop_udp_bind(loop, "127.0.0.1:0", &options);
    assert_false(option_of(loop, bound, SOL_SOCKET, SO_BROADCAST));
    const loop_future connecting = loop_udp_connect(loop, local_of(loop, bound), &options);
    assert_false(option_of(loop, wait_for(loop, connecting), SOL_SOCKET, SO_BROADCAST));
}

static int fail_through_errno(int fd, const loop_address *address, void *arg) {
    return setsockopt(-1, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static int fail_directly(int fd, const loop_address *address, void *error) {
    return *(int *)error;
}

static void the_hooks_error_is_the_calls_error(void **state) {
    loop_t *loop = *state;
    const char *address = local_of(loop, listen_locally(loop));
    const int descriptors = count_open_descriptors();
    const loop_listen_options listening = {.configure = fail_through_errno};
    assert_int_equal(loop_listen(loop, "localhost:0", &listening), -EBADF);
    assert_int_equal(loop_listen(loop, unix_address, &listening), -EBADF);
    assert_false(exists(UNIX_PATH));

    int errors[] = {-EPERM, -EINPROGRESS};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        const loop_connect_options options = {.configure = fail_directly,
                                              .configure_arg = &errors[i]};
        assert_settles_with(loop, loop_connect_with(loop, address, &options), errors[i]);
    }
    assert_int_equal(count_open_descriptors(), descriptors);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(localhost_is_both_loopback_addresses_on_one_port),
        ASYNC_TEST(a_callback_takes_the_connections_of_every_address),
        ASYNC_TEST(a_port_in_use_on_one_address_fails_the_whole_listener),
        ASYNC_TEST(a_name_is_listened_on_at_every_address_that_this_host_has),
        ASYNC_TEST(a_name_with_no_address_here_is_an_error),
        ASYNC_TEST(listening_on_a_host_takes_every_other_address_without_a_lookup),
        ASYNC_TEST(a_listener_that_nobody_receives_is_closed),
        ASYNC_TEST(both_wildcards_can_be_listed),
        ASYNC_TEST(addresses_as_values_are_raced_in_order),
        ASYNC_TEST(a_unix_address_as_a_value_need_not_end_with_a_nul),
        ASYNC_TEST(bad_lists_of_addresses_are_refused),
        ASYNC_TEST(ipv6_only_takes_no_ipv4_connection),
        ASYNC_TEST(a_udp_socket_can_be_ipv6_only),
        ASYNC_TEST(a_lookup_asks_for_one_family_and_returns_no_other),
        ASYNC_TEST(the_family_also_limits_addresses_that_need_no_lookup),
        ASYNC_TEST(a_connection_keeps_to_the_family_of_its_options_or_source),
        ASYNC_TEST(the_server_sees_the_source_host),
        ASYNC_TEST(the_server_sees_the_source_port),
        ASYNC_TEST(a_bad_source_says_what_is_wrong),
        ASYNC_TEST(the_hook_sets_options_before_binding_and_connecting),
        ASYNC_TEST(the_hook_overrides_the_librarys_options),
        ASYNC_TEST(the_hook_overrides_a_udp_sockets_options),
        ASYNC_TEST(the_hooks_error_is_the_calls_error),
    };
    return cmocka_run_group_tests(tests, make_socket_directory, remove_socket_directory);
}
