/* UDP across a veth pair with a small MTU, between two network namespaces of the test's own. */
#include "support/datagrams.h"

#include <sched.h>

enum { SKIPPED = 77, MTU = 1280 };

/* Each namespace has one end of the pair, named "wire". The test stays in the near one. */
static int near, far;

static bool run(const char *command) {
    char line[512];
    snprintf(line, sizeof line, "PATH=$PATH:/usr/sbin:/sbin; %s", command);
    return system(line) == 0; /* NOLINT(cert-env33-c) */
}

/* Without privilege, a user namespace comes first. `ip` needs its user to be root there. */
static bool leave_the_hosts_network(void) {
    const unsigned user = geteuid();
    if (unshare(CLONE_NEWNET) == 0) return true;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0) return false;
    const int map = open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC);
    return map >= 0 && dprintf(map, "0 %u 1", user) > 0 && close(map) == 0;
}

static bool raise_wire(int host) {
    char command[300];
    snprintf(
        command, sizeof command,
        "ip link set dev lo up && ip link set dev wire mtu %d up && ip address add 192.0.2.%d/24 "
        "dev wire && { ip address add 2001:db8::%d/64 dev wire nodad || true; }",
        MTU, host, host);
    return run(command);
}

/* Returns why it could not, or NULL. */
static const char *make_network(void) {
    if (!run("command -v ip >/dev/null")) return "it needs `ip`, from iproute2";
    if (!run("command -v ethtool >/dev/null")) return "it needs `ethtool`";
    if (!leave_the_hosts_network()) return "it may not make a network namespace";
    far = open("/proc/self/ns/net", O_RDONLY);
    if (far < 0 || unshare(CLONE_NEWNET) < 0) return "it may not make a second network namespace";
    near = open("/proc/self/ns/net", O_RDONLY);

    char command[100];
    snprintf(command, sizeof command,
             "ip link add name wire type veth peer name wire netns /proc/self/fd/%d", far);
    const bool made = run(command) && raise_wire(1) && setns(far, CLONE_NEWNET) == 0 &&
                      raise_wire(2) && setns(near, CLONE_NEWNET) == 0;
    return made ? NULL : "it cannot make a veth pair";
}

/* Without checksum offload a device cannot segment either. Before Linux 6.11 that is EIO. */
static void set_offload(bool on) {
    assert_true(run(on ? "ethtool -K wire tx on >/dev/null" : "ethtool -K wire tx off >/dev/null"));
}

static loop_id bind_far(loop_t *loop, const char *address, loop_udp_options options) {
    assert_ok(setns(far, CLONE_NEWNET));
    const loop_id socket = bind_roomy(loop, address, options);
    assert_ok(setns(near, CLONE_NEWNET));
    return socket;
}

/* An emulator may know too few of the options. */
static void need_options(loop_t *loop, const char *address, loop_udp_options options) {
    const loop_id socket = loop_udp_bind(loop, address, &options);
    if (socket == -ENOPROTOOPT) skip();
    assert_ok(loop_close(loop, socket));
}

/* Sends runs that fit the MTU and runs that must be fragmented, and checks them each way. */
static void assert_bursts_cross(loop_t *loop, loop_id sender, loop_id receiver, const char *host) {
    static const size_t sizes[] = {1000, MTU - 28, MTU - 27, 3000, MTU - 48, 1000};
    struct burst *burst = new_burst();
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        add_datagrams(burst, 6, sizes[i], at_port_of(loop, host, receiver));
    send_burst(loop, sender, burst);
    expect_burst_by_callback(loop, receiver, burst);
    send_burst(loop, sender, burst);
    expect_burst_by_futures(loop, receiver, burst);
}

static void assert_offload_can_change(loop_t *loop, const char *bound, const char *host) {
    const loop_id receiver = bind_far(loop, bound, (loop_udp_options){0});
    for (int at_first = 0; at_first < 2; at_first++) {
        const loop_id sender = assert_ok(loop_udp_bind(loop, bound, NULL));
        set_offload(at_first);
        assert_bursts_cross(loop, sender, receiver, host);
        set_offload(!at_first);
        assert_bursts_cross(loop, sender, receiver, host);
    }
}

static void the_same_datagrams_arrive_with_offload_on_or_off(void **state) {
    assert_offload_can_change(*state, "0.0.0.0:0", "192.0.2.2");
    need_ipv6();
    assert_offload_can_change(*state, ":0", "192.0.2.2");
    assert_offload_can_change(*state, ":0", "[2001:db8::2]");
}

static void assert_largest_is(loop_t *loop, const char *bound, const char *host, size_t largest) {
    need_options(loop, bound, (loop_udp_options){.dont_fragment = true});
    const loop_id receiver = bind_far(loop, bound, (loop_udp_options){0});
    const loop_id sender = bind_roomy(loop, bound, (loop_udp_options){.dont_fragment = true});
    struct burst *burst = new_burst();
    add_datagrams(burst, 3, largest, at_port_of(loop, host, receiver));
    add_datagrams(burst, 3, largest + 1, at_port_of(loop, host, receiver));
    assert_int_equal(loop_udp_send_many(loop, sender, burst->datagrams, 6), 3);
    assert_int_equal(loop_udp_send_many(loop, sender, burst->datagrams + 3, 3), -EMSGSIZE);
    burst->count = 3;
    expect_burst_at(loop_socket_fd(loop, receiver), burst);
}

static void dont_fragment_refuses_what_exceeds_the_mtu(void **state) {
    assert_largest_is(*state, "0.0.0.0:0", "192.0.2.2", MTU - 28);
    need_ipv6();
    assert_largest_is(*state, ":0", "192.0.2.2", MTU - 28);
    assert_largest_is(*state, ":0", "[2001:db8::2]", MTU - 48);
}

static void a_run_for_a_group_reaches_members_on_both_hosts(void **state) {
    loop_t *loop = *state;
    need_options(loop, "0.0.0.0:0", (loop_udp_options){.multicast_interface = "wire"});
    assert_true(run("ip route replace 239.0.0.0/8 dev wire"));
    const loop_id here = bind_roomy(loop, "0.0.0.0:7000", (loop_udp_options){0});
    assert_ok(loop_udp_join(loop, here, "239.255.77.1", NULL));
    const loop_id there = bind_far(loop, "0.0.0.0:7000", (loop_udp_options){0});
    assert_ok(setns(far, CLONE_NEWNET));
    assert_ok(loop_udp_join(loop, there, "239.255.77.1", "wire"));
    assert_ok(setns(near, CLONE_NEWNET));

    struct burst *burst = new_burst();
    add_datagrams(burst, 10, 1000, "239.255.77.1:7000");
    send_burst(loop, here, burst);
    expect_burst_at(loop_socket_fd(loop, here), burst);
    burst->checked = 0;
    expect_burst_at(loop_socket_fd(loop, there), burst);
    assert_ok(loop_udp_leave(loop, here, "239.255.77.1", NULL));
}

int main(void) {
    const char *obstacle = make_network();
    if (obstacle) {
        printf("This test is skipped, because %s.\n", obstacle);
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(the_same_datagrams_arrive_with_offload_on_or_off),
        REAL_TIME_TEST(dont_fragment_refuses_what_exceeds_the_mtu),
        REAL_TIME_TEST(a_run_for_a_group_reaches_members_on_both_hosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
