/* The workloads on libuv. It writes from the caller's memory, and batches by hand. */
#include "workloads/addresses.h"
#include "workloads/blocks.h"
#include "workloads/lookups.h"
#include "workloads/sockets.h"

#include <stdlib.h>
#include <uv.h>

static void run(void) {
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

/* ---- Addresses and names ---- */

static union {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
} address;

int parse(const char *text) {
    char host[INET6_ADDRSTRLEN];
    const bool is_ipv6 = *text == '[';
    const char *colon = strrchr(text, ':');
    const size_t length = (size_t)(colon - text) - (is_ipv6 ? 2 : 0);
    memcpy(host, text + is_ipv6, length);
    host[length] = '\0';
    const int port = (int)strtol(colon + 1, NULL, 10);
    BENCH_CHECK((is_ipv6 ? uv_ip6_addr(host, port, &address.ipv6)
                         : uv_ip4_addr(host, port, &address.ipv4)) == 0);
    return ntohs(is_ipv6 ? address.ipv6.sin6_port : address.ipv4.sin_port);
}

void format(char text[TEXT_SIZE]) {
    char host[INET6_ADDRSTRLEN];
    uv_ip_name(&address.any, host, sizeof host);
    if (address.any.sa_family == AF_INET) {
        snprintf(text, TEXT_SIZE, "%s:%d", host, ntohs(address.ipv4.sin_port));
    } else {
        snprintf(text, TEXT_SIZE, "[%s]:%d", host, ntohs(address.ipv6.sin6_port));
    }
}

static void on_addresses(uv_getaddrinfo_t *request, int status, struct addrinfo *list) {
    (void)request;
    done += status == 0;
    uv_freeaddrinfo(list);
}

void look_up(size_t count) {
    static uv_getaddrinfo_t requests[MOST_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        uv_getaddrinfo(uv_default_loop(), &requests[i], on_addresses, name, NULL, NULL);
    }
    run();
}

static void on_name(uv_getnameinfo_t *request, int status, const char *host, const char *service) {
    (void)request, (void)service;
    done += status == 0 && *host;
}

static void look_up_names(size_t count) {
    static uv_getnameinfo_t requests[MOST_AT_ONCE];
    const struct sockaddr_in host = loopback(0);
    for (size_t i = 0; i < count; i++) {
        uv_getnameinfo(uv_default_loop(), &requests[i], on_name, (const struct sockaddr *)&host, 0);
    }
    run();
}

BENCH_WORKLOAD(lookup_name) {
    repeat(look_up_names, size, 10);
}

/* ---- Sockets ---- */

static union uv_any_handle connections[MOST_AT_ONCE];
static uv_pipe_t ends[2], passed;
static uv_write_t writing;

static void on_connected(uv_connect_t *request, int status) {
    (void)request;
    done += status == 0;
}

void connect_many(size_t count) {
    static uv_connect_t requests[MOST_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        if (target.any.sa_family == AF_INET) {
            uv_tcp_init(uv_default_loop(), &connections[i].tcp);
            uv_tcp_nodelay(&connections[i].tcp, 1);
            uv_tcp_connect(&requests[i], &connections[i].tcp, &target.any, on_connected);
        } else {
            uv_pipe_init(uv_default_loop(), &connections[i].pipe, 0);
            uv_pipe_connect2(&requests[i], &connections[i].pipe, target.local.sun_path,
                             target.size - offsetof(struct sockaddr_un, sun_path), 0, on_connected);
        }
    }
    run();
}

void disconnect(size_t count) {
    for (size_t i = 0; i < count; i++) uv_close(&connections[i].handle, NULL);
    run();
}

static void on_connection(uv_stream_t *listener, int status) {
    (void)listener, (void)status;
}

void listen_and_close(size_t size) {
    const struct sockaddr_in port = loopback(0);
    uv_tcp_init(uv_default_loop(), &connections->tcp);
    uv_tcp_nodelay(&connections->tcp, 1);
    BENCH_CHECK(uv_tcp_bind(&connections->tcp, (const struct sockaddr *)&port, 0) == 0);
    if (uv_listen(&connections->stream, SOMAXCONN, on_connection) == 0) done += size;
    disconnect(1);
}

static uv_stream_t *open_stream(uv_pipe_t *pipe, int fd, bool passes) {
    BENCH_CHECK(uv_pipe_init(uv_default_loop(), pipe, passes) == 0 && uv_pipe_open(pipe, fd) == 0);
    return (uv_stream_t *)pipe;
}

void make_pair(size_t size) {
    int fds[2];
    BENCH_CHECK(uv_socketpair(SOCK_STREAM, 0, fds, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE) == 0);
    for (int i = 0; i < 2; i++) open_stream(&connections[i].pipe, fds[i], false);
    disconnect(2);
    done += size;
}

static uv_stream_t *reader, *writer;

static void lend(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    static char input[READ_SIZE];
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(input, sizeof input);
}

static void open_ends(bool is_pipe, bool passes, uv_read_cb on_input) {
    int fds[2];
    BENCH_CHECK((is_pipe ? pipe(fds) : socketpair(AF_UNIX, SOCK_STREAM, 0, fds)) == 0);
    reader = open_stream(&ends[0], fds[0], passes);
    writer = open_stream(&ends[1], fds[1], passes);
    BENCH_CHECK(uv_read_start(reader, lend, on_input) == 0);
}

static void count_bytes(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)stream, (void)buffer;
    done += (size_t)size;
}

void open_channel(bool is_pipe) {
    open_ends(is_pipe, false, count_bytes);
}

/* Returns false if all has gone at once, and so there will be no callback. */
static bool write_later(char *data, size_t size, uv_write_cb on_written) {
    uv_buf_t buffer = uv_buf_init(data, (unsigned)size);
    const int result = uv_try_write(writer, &buffer, 1);
    const size_t sent = result > 0 ? (size_t)result : 0;
    if (sent == size) return false;
    buffer = uv_buf_init(data + sent, (unsigned)(size - sent));
    BENCH_CHECK(uv_write(&writing, writer, &buffer, 1, on_written) == 0);
    return true;
}

static bool is_writing;

static void on_sent(uv_write_t *request, int status) {
    (void)request, (void)status;
    is_writing = false;
}

static void run_until_done(size_t goal) {
    while (done < goal || is_writing) uv_run(uv_default_loop(), UV_RUN_ONCE);
}

void send_through(size_t size) {
    is_writing = write_later(message, size, on_sent);
    run_until_done(done + size);
}

/* A descriptor can only arrive as a handle. */
static void take_descriptor(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)size, (void)buffer;
    uv_pipe_init(uv_default_loop(), &connections->pipe, 0);
    done += uv_accept(stream, &connections->stream) == 0;
    uv_close(&connections->handle, NULL);
}

void open_passage(void) {
    open_stream(&passed, socket(AF_UNIX, SOCK_STREAM, 0), false);
    open_ends(false, true, take_descriptor);
}

void pass_descriptor(size_t size) {
    const uv_buf_t byte = uv_buf_init(message, 1);
    BENCH_CHECK(uv_try_write2(writer, &byte, 1, (uv_stream_t *)&passed) == 1);
    run_until_done(done + size);
}

/* ---- Transfers ---- */

static struct transfer *current;
static size_t unwritten;

static void write_blocks(uv_write_t *request, int status) {
    (void)request;
    BENCH_CHECK(status == 0);
    while (unwritten > 0) {
        const struct iovec block = next_block(current, &unwritten);
        if (write_later(block.iov_base, block.iov_len, write_blocks)) return;
    }
    uv_close((uv_handle_t *)writer, NULL);
}

void produce(struct transfer *transfer) {
    current = transfer;
    unwritten = transfer->count;
    writer = open_stream(&ends[1], transfer->out, false);
    write_blocks(NULL, 0);
    run();
}

static void relay(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer);

static void read_on(uv_write_t *request, int status) {
    (void)request;
    BENCH_CHECK(status == 0 && uv_read_start(reader, lend, relay) == 0);
}

static void relay(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    if (size > 0 && write_later(buffer->base, (size_t)size, read_on)) uv_read_stop(stream);
    if (size >= 0) return;
    uv_close((uv_handle_t *)reader, NULL);
    uv_close((uv_handle_t *)writer, NULL);
}

static void pump(struct transfer *transfer) {
    reader = open_stream(&ends[0], transfer->in, false);
    writer = open_stream(&ends[1], transfer->out, false);
    read_on(NULL, 0);
    run();
}

BENCH_WORKLOAD(pump) {
    measure_copying(pump, size);
}
