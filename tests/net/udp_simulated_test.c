/* UDP under the rules of macOS and the BSDs, which stand-ins lay over Linux's sockets. */
/* wrap: socket bind sendto recvmsg setsockopt getifaddrs freeifaddrs */
#include "support/datagrams.h"

#include <ifaddrs.h>
#include <net/if.h>

int __real_socket(int family, int type, int protocol);
int __real_bind(int fd, const struct sockaddr *address, socklen_t size);
ssize_t __real_sendto(int fd, void *data, size_t size, int flags, void *to, socklen_t to_size);
ssize_t __real_recvmsg(int fd, struct msghdr *header, int flags);
int __real_setsockopt(int fd, int level, int name, const void *value, socklen_t size);

static int failure(int error) {
    errno = error;
    return -1;
}

static int socket_option(int fd, int name) {
    int value = 0;
    assert_ok(getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}));
    return value;
}

/* The send buffer starts at 9,216 bytes. Linux doubles what it is given. */
int __wrap_socket(int family, int type, int protocol) {
    const int fd = __real_socket(family, type, protocol);
    __real_setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){9216 / 2}, sizeof(int));
    return fd;
}

ssize_t __wrap_sendto(int fd, void *data, size_t size, int flags, void *to, socklen_t to_size) {
    if (size > (size_t)socket_option(fd, SO_SNDBUF)) return failure(EMSGSIZE);
    return __real_sendto(fd, data, size, flags, to, to_size);
}

/* SO_REUSEADDR alone does not allow the very same address twice. */
int __wrap_bind(int fd, const struct sockaddr *address, socklen_t size) {
    __real_setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){0}, sizeof(int));
    return __real_bind(fd, address, size);
}

/* Nothing is taken into an empty buffer, so even an empty datagram is left over. */
static int error_after_one;

ssize_t __wrap_recvmsg(int fd, struct msghdr *header, int flags) {
    const ssize_t size = __real_recvmsg(fd, header, flags);
    if (size >= 0 && header->msg_iov->iov_len == 0) header->msg_flags |= MSG_TRUNC;
    if (size >= 0 || !error_after_one) return size;
    errno = error_after_one;
    error_after_one = 0;
    return -1;
}

/* Joining by the routes would leave loopback, so a request that would be accepted is only counted.
 */
static int joins;

int __wrap_setsockopt(int fd, int level, int name, const void *value, socklen_t size) {
    if (level == SOL_SOCKET) return __real_setsockopt(fd, level, name, value, size);
    if (name == MCAST_JOIN_GROUP) return failure(EADDRNOTAVAIL);
    if (name != (level == IPPROTO_IP ? IP_ADD_MEMBERSHIP : IPV6_JOIN_GROUP)) {
        return __real_setsockopt(fd, level, name, value, size);
    }
    joins++;
    return 0;
}

/* One interface, whose broadcast address is that of Linux's loopback. */
static int listings;

int __wrap_getifaddrs(struct ifaddrs **list) {
    static loop_address broadcast;
    static struct ifaddrs interface = {.ifa_flags = IFF_BROADCAST, .ifa_broadaddr = &broadcast.any};
    broadcast = parsed("127.255.255.255:0");
    *list = &interface;
    listings++;
    return 0;
}

void __wrap_freeifaddrs(struct ifaddrs *list) {}

/* ---- The tests ---- */

static void reuse_address_lets_two_sockets_bind_one_address(void **state) {
    const loop_udp_options options = {.reuse_address = true};
    const loop_id first = assert_ok(loop_udp_bind(*state, "127.0.0.1:0", &options));
    assert_ok(loop_udp_bind(*state, local_of(*state, first), &options));
}

static void an_empty_datagram_fits_an_empty_buffer(void **state) {
    const loop_id socket = bind_locally(*state);
    const int sender = sender_to(*state, socket);
    send_text(sender, "");
    send_text(sender, "x");
    assert_settles_with(*state, loop_udp_receive(*state, socket, NULL, 0, NULL), 0);
    assert_settles_with(*state, loop_udp_receive(*state, socket, NULL, 0, NULL), -EMSGSIZE);
}

static void the_largest_datagram_can_be_sent_by_default(void **state) {
    const loop_id socket = bind_locally(*state);
    const loop_id senders[] = {
        socket, wait_for(*state, loop_udp_connect(*state, local_of(*state, socket), NULL))};
    struct burst *burst = new_burst();
    add_datagrams(burst, 1, 65507, local_of(*state, socket));
    for (size_t i = 0; i < COUNT_OF(senders); i++) {
        send_burst(*state, senders[i], burst);
        expect_burst_by_callback(*state, socket, burst);
    }
}

static void a_group_can_be_joined_without_naming_an_interface(void **state) {
    assert_ok(loop_udp_join(*state, bind_locally(*state), "239.255.77.1", NULL));
    assert_int_equal(joins, 1);
    need_ipv6();
    assert_ok(loop_udp_join(*state, loop_udp_bind(*state, "[::1]:0", NULL), "ff01::77", NULL));
    assert_int_equal(joins, 2);
}

static void an_error_that_ends_a_batch_is_not_lost(void **state) {
    const loop_id socket = bind_locally(*state);
    struct arrivals arrivals = {0};
    send_text(sender_to(*state, socket), "x");
    error_after_one = ECONNREFUSED;
    assert_ok(loop_udp_receive_start(*state, socket, note_and_echo, &arrivals));
    run_until(*state, arrivals.count == 1);
    assert_int_equal(arrivals.error, -ECONNREFUSED);
}

static void assert_replies_from(loop_t *loop, const char *bound, const char *host,
                                const char *source) {
    const loop_id server = assert_ok(loop_udp_bind(loop, bound, NULL));
    const loop_id client = loop_udp_bind(loop, bound, &(loop_udp_options){.broadcast = true});
    const loop_address to = parsed(at_port_of(loop, host, server));
    loop_datagram datagram;
    assert_ok(loop_udp_send(loop, client, NULL, 0, &to));
    assert_settles_with(loop, loop_udp_receive(loop, server, NULL, 0, &datagram), 0);
    assert_ok(loop_udp_reply(loop, server, NULL, 0, &datagram));
    assert_settles_with(loop, loop_udp_receive(loop, client, NULL, 0, &datagram), 0);
    assert_string_equal(text_of(&datagram.peer), at_port_of(loop, source, server));
}

static void
a_reply_comes_from_the_address_that_was_written_to_unless_that_was_a_broadcast(void **state) {
    assert_replies_from(*state, "0.0.0.0:0", "127.255.255.255", "127.0.0.1");
    listings = 0;
    assert_replies_from(*state, "0.0.0.0:0", "127.0.0.2", "127.0.0.2");
    need_ipv6();
    assert_replies_from(*state, ":0", "127.0.0.2", "127.0.0.2");
    assert_int_equal(listings, 1);
    assert_replies_from(*state, ":0", "127.255.255.255", "127.0.0.1");
    assert_replies_from(*state, ":0", "[::1]", "[::1]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(reuse_address_lets_two_sockets_bind_one_address),
        ASYNC_TEST(an_empty_datagram_fits_an_empty_buffer),
        ASYNC_TEST(the_largest_datagram_can_be_sent_by_default),
        ASYNC_TEST(a_group_can_be_joined_without_naming_an_interface),
        ASYNC_TEST(an_error_that_ends_a_batch_is_not_lost),
        ASYNC_TEST(a_reply_comes_from_the_address_that_was_written_to_unless_that_was_a_broadcast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
