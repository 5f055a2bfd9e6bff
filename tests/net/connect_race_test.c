/* How loop_connect races a name's addresses. The kernel sees none of the mock hosts. */
/* wrap: getaddrinfo freeaddrinfo connect getsockopt */
#include "support/resolver.h"

#include <poll.h>

/* What the host 127.0.0.N or ::N does, by N. Any other is real. */
enum { SILENT = 10, REFUSES = 20, UNREACHABLE = 30, FORBIDDEN = 40, SELF = 50, SIGNALLED = 60 };

static loop_t *timed_loop;
static int silent_ends[10]; /* draining one lets its attempt succeed */

int __real_connect(int fd, const struct sockaddr *to, socklen_t size);

/* Loopback may take real time to answer, and virtual time would run ahead of it. */
static int connect_and_wait(int fd, const struct sockaddr *to, socklen_t size) {
    const int result = __real_connect(fd, to, size), error = errno;
    if (result < 0 && error == EINPROGRESS) {
        assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 10000), 1);
    }
    errno = error;
    return result;
}

static int fall_silent(int fd, int index) {
    const struct pair pair = open_socket_pair();
    fill_descriptor(pair.writer);
    assert_ok(dup2(pair.writer, fd));
    close_now(pair.writer);
    silent_ends[index] = pair.reader;
    return EINPROGRESS;
}

int __wrap_connect(int fd, const struct sockaddr *to, socklen_t size) {
    loop_address address = {.size = size};
    memcpy(&address.ipv6, to, size);
    const int host = to->sa_family == AF_INET ? (int)(ntohl(address.ipv4.sin_addr.s_addr) & 0xff)
                                              : address.ipv6.sin6_addr.s6_addr[15];
    char word[32];
    snprintf(word, sizeof word, "%d@%d", host, (int)(loop_clock(timed_loop) / LOOP_MS));
    note(word);

    /* The wildcard is a way to write 127.0.0.1, and meets itself too. */
    if (host == 0) {
        address.ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        assert_ok(bind(fd, &address.any, size));
        return connect_and_wait(fd, to, size);
    }
    if (host >= SELF) {
        if (host == SELF && bind(fd, to, size) < 0) assert_int_equal(errno, EADDRINUSE);
        address.ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + (host == SELF ? SELF - 1 : 0));
        const int result = connect_and_wait(fd, &address.any, size);
        if (host == SIGNALLED) errno = EINTR;
        return result;
    }
    if (host < SILENT) return connect_and_wait(fd, to, size);
    const int errors[] = {ECONNREFUSED, ENETUNREACH, EACCES};
    errno = host < REFUSES ? fall_silent(fd, host - SILENT) : errors[(host - REFUSES) / 10];
    return -1;
}

static int pending_error; /* that the next socket to be asked has */

int __real_getsockopt(int fd, int level, int name, void *value, socklen_t *size);
int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size) {
    if (!pending_error || level != SOL_SOCKET || name != SO_ERROR) {
        return __real_getsockopt(fd, level, name, value, size);
    }
    *(int *)value = pending_error;
    pending_error = 0;
    return 0;
}

static loop_future race(loop_t *loop, const char *hosts) {
    timed_loop = loop;
    answer_with(hosts);
    return loop_connect(loop, at_port_of(loop, "a.test", listen_locally(loop)));
}

/* The attempt's own end of the pair has been closed. */
static void assert_withdrawn(int index) {
    char scrap[16384];
    ssize_t size = 0;
    while ((size = read(silent_ends[index], scrap, sizeof scrap)) > 0) continue;
    assert_int_equal(size, 0);
}

static void the_first_address_to_answer_spares_the_rest(void **state) {
    assert_ok(outcome_of(*state, race(*state, "127.0.0.1 127.0.0.10")).result);
    assert_order("1@0");
}

static void silent_addresses_are_joined_every_250_ms_and_closed_when_one_wins(void **state) {
    const loop_id stream =
        assert_ok(outcome_of(*state, race(*state, "127.0.0.10 127.0.0.11 127.0.0.1")).result);
    assert_order("10@0 11@250 1@500");
    assert_prefix(peer_of(*state, stream), "127.0.0.1:");
    assert_withdrawn(0);
    assert_withdrawn(1);
}

static void a_silent_family_costs_one_delay(void **state) {
    need_ipv6();
    assert_ok(outcome_of(*state, race(*state, "[::a] [::b] [::c] 127.0.0.1")).result);
    assert_order("10@0 1@250");
}

static void a_failure_starts_the_next_attempt_at_once(void **state) {
    assert_ok(outcome_of(*state, race(*state, "127.0.0.20 127.0.0.30 127.0.0.1")).result);
    assert_order("20@0 30@0 1@0");
}

static void answer_late(loop_t *loop, void *arg) {
    drain_descriptor(silent_ends[0]);
}

static void a_slow_attempt_can_still_win(void **state) {
    assert_ok(loop_after(*state, LOOP_SEC, answer_late, NULL));
    const struct outcome outcome =
        outcome_of(*state, race(*state, "127.0.0.10 127.0.0.11 127.0.0.20"));
    assert_ok(outcome.result);
    assert_int_equal(outcome.time, LOOP_SEC);
    assert_order("10@0 11@250 20@500");
    assert_withdrawn(1);
}

static void an_attempt_that_is_merely_writable_may_have_failed(void **state) {
#ifdef LOOP_HAVE_EPOLL
    skip(); /* Linux always reports the error with the event */
#endif
    pending_error = EHOSTDOWN;
    assert_ok(loop_after(*state, LOOP_SEC, answer_late, NULL));
    assert_settles_with(*state, race(*state, "127.0.0.10"), -EHOSTDOWN);
    assert_order("10@0");
}

static void the_most_telling_error_is_given(void **state) {
    assert_settles_with(*state, race(*state, "127.0.0.30 127.0.0.20 127.0.0.40"), -ECONNREFUSED);
    assert_settles_with(*state, race(*state, "127.0.0.40 127.0.0.20 127.0.0.30"), -EACCES);
    assert_settles_with(*state, race(*state, "127.0.0.30 127.0.0.31"), -ENETUNREACH);
}

static void a_timeout_closes_every_attempt(void **state) {
    const loop_future future = race(*state, "127.0.0.10 127.0.0.11 127.0.0.12");
    assert_settles_at(*state, loop_timeout(*state, future, 300 * LOOP_MS), -ETIMEDOUT,
                      300 * LOOP_MS);
    assert_order("10@0 11@250");
    assert_withdrawn(0);
    assert_withdrawn(1);
}

static void freeing_the_loop_closes_every_attempt(void **state) {
    struct outcome outcome;
    observe(*state, race(*state, "127.0.0.10 127.0.0.11"), &outcome);
    assert_int_equal(wait_for(*state, loop_sleep(*state, LOOP_SEC)), 0);
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
    assert_withdrawn(1);
}

static void a_signal_does_not_end_an_attempt(void **state) {
    assert_ok(outcome_of(*state, race(*state, "127.0.0.60")).result);
}

/* Closes a socket, and returns its port on that host. */
static const char *vacate(loop_t *loop, loop_id socket, const char *host) {
    timed_loop = loop;
    if (socket == -EADDRNOTAVAIL) skip();
    const char *address = at_port_of(loop, host, socket);
    assert_ok(loop_close(loop, socket));
    return address;
}

static void a_socket_that_meets_itself_is_refused_and_leaves_the_port_free(void **state) {
    const char *address = vacate(*state, loop_listen(*state, "127.0.0.50:0", NULL), "127.0.0.50");
    assert_settles_with(*state, loop_connect(*state, address), -ECONNREFUSED);
    assert_ok(loop_listen(*state, address, NULL));
}

static void a_socket_that_meets_itself_by_the_wildcard_is_refused(void **state) {
    const char *address = vacate(*state, listen_locally(*state), "0.0.0.0");
    assert_settles_with(*state, loop_connect(*state, address), -ECONNREFUSED);
}

static void a_udp_socket_never_takes_its_peers_port(void **state) {
    const char *address = vacate(*state, loop_udp_bind(*state, "127.0.0.50:0", NULL), "127.0.0.50");
    const loop_id socket = assert_ok(wait_for(*state, loop_udp_connect(*state, address, NULL)));
    assert_string_equal(peer_of(*state, socket), address);
    assert_string_not_equal(local_of(*state, socket), address);
    assert_ok(loop_udp_bind(*state, address, NULL));
}

static void a_udp_socket_takes_the_first_address_with_a_route(void **state) {
    timed_loop = *state;
    answer_with("127.0.0.30 127.0.0.1 127.0.0.2");
    const char *address = at_port_of(*state, "a.test", bind_locally(*state));
    const loop_id socket = assert_ok(wait_for(*state, loop_udp_connect(*state, address, NULL)));
    assert_prefix(peer_of(*state, socket), "127.0.0.1:");
    answer_with("127.0.0.30 127.0.0.31");
    assert_settles_with(*state, loop_udp_connect(*state, address, NULL), -ENETUNREACH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(the_first_address_to_answer_spares_the_rest),
        ASYNC_TEST(silent_addresses_are_joined_every_250_ms_and_closed_when_one_wins),
        ASYNC_TEST(a_silent_family_costs_one_delay),
        ASYNC_TEST(a_failure_starts_the_next_attempt_at_once),
        ASYNC_TEST(a_slow_attempt_can_still_win),
        ASYNC_TEST(an_attempt_that_is_merely_writable_may_have_failed),
        ASYNC_TEST(the_most_telling_error_is_given),
        ASYNC_TEST(a_timeout_closes_every_attempt),
        ASYNC_TEST(freeing_the_loop_closes_every_attempt),
        ASYNC_TEST(a_signal_does_not_end_an_attempt),
        ASYNC_TEST(a_socket_that_meets_itself_is_refused_and_leaves_the_port_free),
        ASYNC_TEST(a_socket_that_meets_itself_by_the_wildcard_is_refused),
        ASYNC_TEST(a_udp_socket_never_takes_its_peers_port),
        ASYNC_TEST(a_udp_socket_takes_the_first_address_with_a_route),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
