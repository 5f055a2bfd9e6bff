/* Segmented sends and coalesced receives: whatever the kernel does, the same datagrams arrive. */
/* wrap: sendmmsg sendto recvmmsg recvmsg getsockopt */
#include "support/datagrams.h"

#include <netinet/udp.h>

#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103
#endif

/* How many messages went to the kernel, were refused by it, and came from it. */
static struct { int sent, refused, received; } messages;

/* What the stand-in kernel does. */
static struct {
    bool is_old;    /* it knows nothing of segmenting, and ignores the control message */
    int refusal;    /* the error for a segmented message... */
    size_t largest; /* ...whose segments exceed this size */
    int send_error; /* for every send */
} kernel;

int __real_sendmmsg(int fd, struct mmsghdr *list, unsigned count, int flags);
ssize_t __real_sendto(int fd, void *data, size_t size, int flags, void *to, socklen_t to_size);
int __real_recvmmsg(int fd, void *list, unsigned count, int flags, void *timeout);
ssize_t __real_recvmsg(int fd, void *header, int flags);
int __real_getsockopt(int fd, int level, int name, void *value, socklen_t *size);

static int failure(int error) {
    errno = error;
    return -1;
}

static size_t segment_size_of(const struct msghdr *header) {
    const struct cmsghdr *control = header->msg_control;
    uint16_t size = 0;
    if (control && control->cmsg_level == IPPROTO_UDP)
        memcpy(&size, CMSG_DATA(control), sizeof size);
    return size;
}

int __wrap_sendmmsg(int fd, struct mmsghdr *list, unsigned count, int flags) {
    if (kernel.send_error) return failure(kernel.send_error);
    for (unsigned i = 0; i < count; i++) {
        if (kernel.is_old) list[i].msg_hdr.msg_controllen = 0;
        if (kernel.refusal && segment_size_of(&list[i].msg_hdr) > kernel.largest) count = i;
    }
    messages.refused += count == 0;
    const int sent = count == 0 ? failure(kernel.refusal) : __real_sendmmsg(fd, list, count, flags);
    if (sent > 0) messages.sent += sent;
    return sent;
}

ssize_t __wrap_sendto(int fd, void *data, size_t size, int flags, void *to, socklen_t to_size) {
    if (kernel.send_error) return failure(kernel.send_error);
    messages.sent++;
    return __real_sendto(fd, data, size, flags, to, to_size);
}

int __wrap_recvmmsg(int fd, void *list, unsigned count, int flags, void *timeout) {
    const int received = __real_recvmmsg(fd, list, count, flags, timeout);
    if (received > 0) messages.received += received;
    return received;
}

ssize_t __wrap_recvmsg(int fd, void *header, int flags) {
    const ssize_t size = __real_recvmsg(fd, header, flags);
    messages.received += size >= 0;
    return size;
}

int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size) {
    if (kernel.is_old && level == IPPROTO_UDP) return failure(ENOPROTOOPT);
    return __real_getsockopt(fd, level, name, value, size);
}

/* ---- A sender and a receiver ---- */

static loop_id sender, receiver;
static int receiver_fd;
static char to[LOOP_ADDRESS_SIZE];

static void open_both(loop_t *loop, const char *bound, const char *host, loop_udp_options options) {
    memset(&kernel, 0, sizeof kernel);
    sender = bind_roomy(loop, bound, options);
    receiver = bind_roomy(loop, bound, options);
    receiver_fd = loop_socket_fd(loop, receiver);
    snprintf(to, sizeof to, "%s", at_port_of(loop, host, receiver));
    if (getsockopt(receiver_fd, IPPROTO_UDP, UDP_SEGMENT, &(int){0}, &(socklen_t){sizeof(int)}) <
        0) {
        print_message("This kernel has no UDP offload.\n");
        skip();
    }
}

static void open_plainly(loop_t *loop) {
    open_both(loop, "127.0.0.1:0", "127.0.0.1", (loop_udp_options){0});
}

static struct burst *burst_of(size_t count, size_t size) {
    struct burst *burst = new_burst();
    add_datagrams(burst, count, size, to);
    return burst;
}

static struct burst *sent(loop_t *loop, struct burst *burst) {
    memset(&messages, 0, sizeof messages);
    send_burst(loop, sender, burst);
    return burst;
}

/* Sends the burst, checks what a plain socket receives, and returns how many messages it took. */
static int messages_for(loop_t *loop, struct burst *burst) {
    expect_burst_at(receiver_fd, sent(loop, burst));
    return messages.sent;
}

static void make_receiver_busy(loop_t *loop) {
    expect_burst_by_futures(loop, receiver, sent(loop, burst_of(20, 10)));
}

/* ---- Sending ---- */

static void a_run_leaves_as_one_message_in_either_family(void **state) {
    open_plainly(*state);
    assert_int_equal(messages_for(*state, burst_of(32, 1200)), 1);
    sender = wait_for(*state, loop_udp_connect(*state, to, NULL));
    assert_int_equal(messages_for(*state, burst_of(2, 1200)), 1);
    need_ipv6();
    open_both(*state, ":0", "127.0.0.1", (loop_udp_options){0});
    assert_int_equal(messages_for(*state, burst_of(32, 1200)), 1);
    open_both(*state, ":0", "[::1]", (loop_udp_options){0});
    assert_int_equal(messages_for(*state, burst_of(32, 1200)), 1);
}

static void a_run_ends_after_a_shorter_datagram_and_before_a_longer_or_empty_one(void **state) {
    open_plainly(*state);
    struct burst *burst = new_burst();
    static const size_t sizes[] = {100, 100, 60, /**/ 60, 60, /**/ 61, /**/ 0, /**/ 0, /**/ 5, 5};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) add_datagrams(burst, 1, sizes[i], to);
    assert_int_equal(messages_for(*state, burst), 6);
}

static void a_run_is_for_one_peer(void **state) {
    open_plainly(*state);
    const loop_id other = bind_locally(*state);
    const loop_datagram datagrams[] = {
        {.data = "a", .size = 1, .peer = parsed(to)},
        {.data = "b", .size = 1, .peer = parsed(local_of(*state, other))}};
    assert_int_equal(loop_udp_send_many(*state, sender, datagrams, 2), 2);
    assert_string_equal(receive_text(receiver_fd), "a");
    assert_string_equal(receive_text(loop_socket_fd(*state, other)), "b");
}

static void long_runs_stay_within_the_kernels_limits(void **state) {
    open_plainly(*state);
    assert_int_equal(messages_for(*state, burst_of(160, 1)), 10);
    assert_int_equal(messages_for(*state, burst_of(189, 100)), 3);
    assert_int_equal(messages_for(*state, burst_of(108, 1200)), 2);
    assert_int_equal(messages_for(*state, burst_of(4, 32000)), 2);
    assert_int_equal(messages_for(*state, burst_of(2, 65507)), 2);
}

static void the_queue_and_a_callbacks_replies_leave_in_runs(void **state) {
    loop_t *loop = *state;
    open_plainly(loop);
    kernel.send_error = EAGAIN;
    struct burst *burst = sent(loop, burst_of(300, 100));
    kernel.send_error = 0;
    assert_int_equal(wait_for(loop, loop_udp_flush(loop, sender)), 0);
    assert_at_most(messages.sent, 6);
    expect_burst_by_callback(loop, receiver, burst);

    struct arrivals arrivals = {0};
    burst = sent(loop, burst_of(100, 1200));
    assert_ok(loop_udp_receive_start(loop, receiver, note_and_echo, &arrivals));
    run_until(loop, arrivals.count == 100);
    assert_at_most(messages.sent, 2 + 3);
    expect_burst_at(loop_socket_fd(loop, sender), burst);
}

/* ---- Refusals ---- */

static void a_device_that_stops_segmenting_loses_nothing_and_is_asked_once(void **state) {
    open_plainly(*state);
    assert_int_equal(messages_for(*state, burst_of(10, 500)), 1);
    kernel.refusal = EIO;
    assert_int_equal(messages_for(*state, burst_of(40, 500)), 40);
    assert_int_equal(messages.refused, 1);
    assert_int_equal(messages_for(*state, burst_of(10, 20)), 10);
    assert_int_equal(messages.refused, 0);

    sender = bind_locally(*state);
    kernel.refusal = 0;
    assert_int_equal(messages_for(*state, burst_of(10, 500)), 1);
}

static void segments_over_the_mtu_go_singly_and_smaller_ones_still_in_runs(void **state) {
    static const int refusals[] = {EINVAL, EMSGSIZE};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        open_plainly(*state);
        kernel.refusal = refusals[i];
        kernel.largest = 1000;
        struct burst *burst = burst_of(5, 900);
        add_datagrams(burst, 5, 1200, to);
        add_datagrams(burst, 5, 900, to);
        for (int refused = 1; refused >= 0; refused--) {
            assert_int_equal(messages_for(*state, burst), 1 + 5 + 1);
            assert_int_equal(messages.refused, refused);
        }
    }
}

static void a_refused_run_from_the_queue_is_sent_again(void **state) {
    open_plainly(*state);
    kernel.send_error = EAGAIN;
    struct burst *burst = sent(*state, burst_of(40, 500));
    kernel.send_error = 0;
    kernel.refusal = EIO;
    assert_int_equal(wait_for(*state, loop_udp_flush(*state, sender)), 0);
    expect_burst_at(receiver_fd, burst);
}

static void a_socket_without_checksums_falls_back(void **state) {
    open_plainly(*state);
    assert_ok(setsockopt(loop_socket_fd(*state, sender), SOL_SOCKET, SO_NO_CHECK, &(int){1},
                         sizeof(int)));
    assert_int_equal(messages_for(*state, burst_of(10, 500)), 10);
}

static void a_bad_peer_is_an_error_and_leaves_offload_on(void **state) {
    open_plainly(*state);
    struct burst *burst = new_burst();
    add_datagrams(burst, 5, 500, "127.0.0.1:0");
    assert_int_equal(loop_udp_send_many(*state, sender, burst->datagrams, 5), -EINVAL);
    assert_int_equal(messages_for(*state, burst_of(10, 500)), 1);
}

static void a_kernel_that_would_ignore_the_request_is_not_asked(void **state) {
    open_plainly(*state);
    kernel.is_old = true;
    assert_int_equal(messages_for(*state, burst_of(10, 500)), 10);
}

static void no_offload_turns_off_both_directions(void **state) {
    open_both(*state, "127.0.0.1:0", "127.0.0.1", (loop_udp_options){.no_offload = true});
    make_receiver_busy(*state);
    assert_int_equal(messages.sent, 20);
    sender = bind_locally(*state);
    assert_int_equal(messages_for(*state, burst_of(10, 500)), 1);
}

/* ---- Receiving ---- */

static struct burst *two_runs(void) {
    struct burst *burst = burst_of(20, 1001);
    add_datagrams(burst, 1, 7, to);
    add_datagrams(burst, 30, 33, to);
    return burst;
}

static void a_busy_socket_receives_a_run_as_one_message(void **state) {
    open_plainly(*state);
    make_receiver_busy(*state);
    expect_burst_by_callback(*state, receiver, sent(*state, two_runs()));
    assert_int_equal(messages.received, 2);
    expect_burst_by_futures(*state, receiver, sent(*state, two_runs()));
    assert_int_equal(messages.received, 2);

    const size_t allocations = allocation_count();
    expect_burst_by_futures(*state, receiver, sent(*state, two_runs()));
    assert_int_equal(allocation_count(), allocations);
}

static void check_and_stop(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                           void *burst) {
    check_datagram(loop, socket, datagram, error, burst);
    assert_ok(loop_udp_receive_stop(loop, socket));
}

static void the_rest_of_a_run_goes_to_the_next_receiver(void **state) {
    loop_t *loop = *state;
    open_plainly(loop);
    make_receiver_busy(loop);
    struct burst *burst = sent(loop, two_runs());
    assert_ok(loop_udp_receive_start(loop, receiver, check_and_stop, burst));
    run_to_end(loop);

    char start[10];
    assert_int_equal(wait_for(loop, loop_udp_receive(loop, receiver, start, sizeof start, NULL)),
                     -EMSGSIZE);
    assert_memory_equal(start, burst->datagrams[burst->checked++].data, sizeof start);
    expect_burst_by_callback(loop, receiver, burst);
}

static void without_memory_a_run_stays_in_the_kernel(void **state) {
    open_plainly(*state);
    make_receiver_busy(*state);
    const loop_id first = receiver;
    sent(*state, burst_of(2, 10));
    assert_int_equal(wait_for(*state, loop_udp_receive(*state, first, NULL, 0, NULL)), -EMSGSIZE);

    /* That socket now holds the loop's spare buffer, so another needs memory for one. */
    open_plainly(*state);
    struct burst *burst = sent(*state, burst_of(3, 0));
    fail_allocation(1, FAIL_FOR_GOOD);
    assert_int_equal(wait_for(*state, loop_udp_receive(*state, receiver, NULL, 0, NULL)), -ENOMEM);
    allow_allocations();
    expect_burst_by_futures(*state, receiver, burst);
}

/* ---- Sharing the descriptor ---- */

static void a_child_splits_runs_that_its_parent_asked_for_after_the_fork(void **state) {
    open_plainly(*state);
    const struct pair ready = open_pipe();
    const pid_t child = fork_child();
    if (child == 0) {
        await_readable(ready.reader);
        expect_burst_by_futures(*state, receiver, two_runs());
        exit_child();
    }
    make_receiver_busy(*state);
    sent(*state, two_runs());
    put_byte(ready.writer);
    assert_int_equal(wait_for_child(child), 0);
}

static void receive_many(void *loop) {
    make_receiver_busy(loop);
}

static void a_child_does_not_ask_for_runs_that_its_parent_would_not_expect(void **state) {
    open_plainly(*state);
    assert_passes_in_child(receive_many, *state);
    expect_burst_by_futures(*state, receiver, sent(*state, two_runs()));
}

static void a_socket_that_adopts_a_busy_descriptor_splits_its_runs(void **state) {
    open_plainly(*state);
    make_receiver_busy(*state);
    const loop_id adopted = assert_ok(loop_udp_adopt(*state, dup(receiver_fd), NULL));
    expect_burst_by_futures(*state, adopted, sent(*state, two_runs()));
}

static void a_disowned_descriptor_receives_single_datagrams(void **state) {
    open_plainly(*state);
    make_receiver_busy(*state);
    struct burst *burst = sent(*state, two_runs());
    assert_int_equal(loop_udp_disown(*state, receiver), -EBUSY);
    expect_burst_by_futures(*state, receiver, burst);
    close_later(loop_udp_disown(*state, receiver));
    assert_int_equal(messages_for(*state, two_runs()), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_run_leaves_as_one_message_in_either_family),
        ASYNC_TEST(a_run_ends_after_a_shorter_datagram_and_before_a_longer_or_empty_one),
        ASYNC_TEST(a_run_is_for_one_peer),
        ASYNC_TEST(long_runs_stay_within_the_kernels_limits),
        ASYNC_TEST(the_queue_and_a_callbacks_replies_leave_in_runs),
        ASYNC_TEST(a_device_that_stops_segmenting_loses_nothing_and_is_asked_once),
        ASYNC_TEST(segments_over_the_mtu_go_singly_and_smaller_ones_still_in_runs),
        ASYNC_TEST(a_refused_run_from_the_queue_is_sent_again),
        ASYNC_TEST(a_socket_without_checksums_falls_back),
        ASYNC_TEST(a_bad_peer_is_an_error_and_leaves_offload_on),
        ASYNC_TEST(a_kernel_that_would_ignore_the_request_is_not_asked),
        ASYNC_TEST(no_offload_turns_off_both_directions),
        ASYNC_TEST(a_busy_socket_receives_a_run_as_one_message),
        ASYNC_TEST(the_rest_of_a_run_goes_to_the_next_receiver),
        ASYNC_TEST(without_memory_a_run_stays_in_the_kernel),
        ASYNC_TEST(a_child_splits_runs_that_its_parent_asked_for_after_the_fork),
        ASYNC_TEST(a_child_does_not_ask_for_runs_that_its_parent_would_not_expect),
        ASYNC_TEST(a_socket_that_adopts_a_busy_descriptor_splits_its_runs),
        ASYNC_TEST(a_disowned_descriptor_receives_single_datagrams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
