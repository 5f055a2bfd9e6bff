/* Sockets, names and streams on libloop, with callbacks. */
#include "libloop/setup.h"
#include "workloads/addresses.h"
#include "workloads/lookups.h"
#include "workloads/receive.h"
#include "workloads/sockets.h"

#include <unistd.h>

/* ---- Addresses and names ---- */

static loop_address address;

int parse(const char *text) {
    BENCH_CHECK(loop_address_parse(&address, text) == 0);
    return ntohs(address.any.sa_family == AF_INET ? address.ipv4.sin_port : address.ipv6.sin6_port);
}

void format(char text[TEXT_SIZE]) {
    loop_address_format(&address, text, TEXT_SIZE);
}

static void count_success(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    done += result > 0;
}

void look_up(size_t count) {
    static loop_address found[MOST_AT_ONCE][2];
    for (size_t i = 0; i < count; i++) {
        loop_then(the_loop, loop_lookup(the_loop, name, found[i], 2), count_success, NULL);
    }
    loop_run(the_loop);
}

static void look_up_names(size_t count) {
    static char found[MOST_AT_ONCE][LOOP_NAME_SIZE];
    for (size_t i = 0; i < count; i++) {
        const loop_future lookup = loop_lookup_name(the_loop, "127.0.0.1", found[i], sizeof *found);
        loop_then(the_loop, lookup, count_success, NULL);
    }
    loop_run(the_loop);
}

BENCH_WORKLOAD(lookup_name) {
    repeat(look_up_names, size, 10);
}

/* ---- Sockets ---- */

static loop_id connections[MOST_AT_ONCE], ends[2];

static void on_connected(loop_t *loop, loop_id stream, void *arg) {
    (void)loop, (void)arg;
    BENCH_CHECK(stream > 0);
    connections[done++] = stream;
}

void connect_many(size_t count) {
    for (size_t i = 0; i < count; i++) {
        loop_then(the_loop, loop_connect(the_loop, target.text), on_connected, NULL);
    }
    loop_run(the_loop);
}

void disconnect(size_t count) {
    for (size_t i = 0; i < count; i++) loop_cancel(the_loop, connections[i]);
}

void listen_and_close(size_t size) {
    if (loop_close(the_loop, loop_listen(the_loop, "127.0.0.1:0", NULL)) == 0) done += size;
}

static size_t count_bytes(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                          void *arg) {
    (void)loop, (void)stream, (void)data, (void)status, (void)arg;
    done += size;
    return size;
}

void open_channel(bool is_pipe) {
    BENCH_CHECK((is_pipe ? loop_pipe : loop_socket_pair)(the_loop, ends) == 0);
    BENCH_CHECK(loop_read_start(the_loop, ends[0], count_bytes, NULL) == 0);
}

static void run_until_done(size_t goal) {
    while (done < goal) loop_run_once(the_loop, LOOP_FOREVER);
}

void send_through(size_t size) {
    BENCH_CHECK(loop_write(the_loop, ends[1], message, size) == 0);
    run_until_done(done + size);
}

static int passed;

static size_t take_descriptor(loop_t *loop, loop_id stream, const char *data, size_t size,
                              int status, void *arg) {
    (void)data, (void)status, (void)arg;
    done += close(loop_take_fd(loop, stream)) == 0;
    return size;
}

void open_passage(void) {
    passed = socket(AF_UNIX, SOCK_STREAM, 0);
    BENCH_CHECK(loop_socket_pair(the_loop, ends) == 0 && loop_expect_fds(the_loop, ends[0]) == 0);
    BENCH_CHECK(loop_read_start(the_loop, ends[0], take_descriptor, NULL) == 0);
}

void pass_descriptor(size_t size) {
    BENCH_CHECK(loop_write_fd(the_loop, ends[1], message, 1, passed) == 0);
    run_until_done(done + size);
}

/* Writes to a peer that does not read, and then cancels: in a fresh heap, and in a used one. */
BENCH_WORKLOAD(backlog) {
    enum { PIECE = 1024, ROUNDS = 2 };
    double longest = 0;
    for (int round = 0; round < ROUNDS; round++) {
        BENCH_CHECK(loop_socket_pair(the_loop, ends) == 0);
        for (size_t written = 0; written <= size; written += PIECE) {
            const int64_t before = bench_now();
            BENCH_CHECK((written < size ? loop_write(the_loop, ends[1], message, PIECE)
                                        : loop_cancel(the_loop, ends[1])) == 0);
            const double taken = (double)(bench_now() - before) / BENCH_US;
            if (taken > longest) longest = taken;
        }
        loop_cancel(the_loop, ends[0]);
    }
    bench_report("longest_us", longest);
}

void make_pair(size_t size) {
    BENCH_CHECK(loop_socket_pair(the_loop, ends) == 0);
    if (loop_close(the_loop, ends[0]) == 0 && loop_close(the_loop, ends[1]) == 0) done += size;
}

/* ---- Transfers ---- */

static void on_message(loop_t *loop, int64_t size, void *arg) {
    struct transfer *transfer = arg;
    if (size <= 0) return;
    transfer_receive(transfer, transfer->buffer, (size_t)size);
    loop_then(loop, read_next(transfer), on_message, transfer);
}

void read_each(struct transfer *transfer) {
    adopt_ends(transfer);
    loop_then(the_loop, read_next(transfer), on_message, transfer);
    loop_run(the_loop);
    close_ends(transfer);
}

static void pump(struct transfer *transfer) {
    adopt_ends(transfer);
    BENCH_CHECK(loop_detach(the_loop, loop_pump(the_loop, in, out)) == 0);
    loop_run(the_loop);
    close_ends(transfer);
}

BENCH_WORKLOAD(pump) {
    measure_copying(pump, size);
}
