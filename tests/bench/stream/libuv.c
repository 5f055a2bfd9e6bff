/* The servers on libuv: one read buffer for each loop, and uv_try_write before any uv_write. */
#include "workloads/peer.h"
#include "workloads/relay.h"
#include "workloads/shared.h"
#include "workloads/timers.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

struct client {
    uv_tcp_t tcp;
    struct client *partner; /* who gets what it reads: itself, except in a proxy */
    uv_timer_t *idle;       /* a proxy's two sides share one */
    struct queue input;
    bool finished;
};

struct pending_write {
    uv_write_t request;
    char bytes[];
};

static _Thread_local uv_loop_t *loop;
static _Thread_local char *read_buffer;
static uv_timer_t *timers;
static bool hosted;

static void open_loop(void) {
    if (loop) return;
    loop = bench_allocate(1, sizeof *loop);
    BENCH_CHECK(uv_loop_init(loop) == 0);
    read_buffer = bench_allocate(1, READ_SIZE);
}

static uv_stream_t *stream_of(struct client *client) {
    return (uv_stream_t *)&client->tcp;
}

static struct client *new_client(void) {
    struct client *client = bench_allocate(1, sizeof *client);
    BENCH_CHECK(uv_tcp_init(loop, &client->tcp) == 0);
    client->partner = client;
    return client;
}

static void on_closed(uv_handle_t *handle) {
    free(((struct client *)handle)->input.bytes);
    free(handle);
}

void finish(connection handle) {
    struct client *client = (struct client *)handle;
    BENCH_CHECK(!target_port); /* the load ends none of a proxy's connections */
    client->finished = true;
    if (client->tcp.write_queue_size > 0 || uv_is_closing((uv_handle_t *)client)) return;
    uv_close((uv_handle_t *)client, on_closed);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(read_buffer, READ_SIZE);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    struct client *client = (struct client *)stream;
    if (size < 0) finish((connection)client);
    if (size <= 0) return;
    if (client->idle) uv_timer_again(client->idle);
    feed((connection)client->partner, &client->input, buffer->base, (size_t)size);
}

static void start_reading(struct client *client) {
    uv_read_start(stream_of(client), lend_buffer, on_read);
}

static void on_written(uv_write_t *request, int status) {
    struct client *client = (struct client *)request->handle;
    free(request);
    if (status < 0 || client->finished) {
        finish((connection)client);
    } else if (client->tcp.write_queue_size == 0) {
        start_reading(client->partner);
    }
}

void put(connection handle, const char *data, size_t size) {
    struct client *client = (struct client *)handle;
    uv_buf_t buffer = {.base = (char *)data, .len = size};
    int result = uv_try_write(stream_of(client), &buffer, 1);
    size_t sent = result > 0 ? (size_t)result : 0;
    if (sent == size || (result < 0 && result != UV_EAGAIN)) return;

    struct pending_write *pending = malloc(sizeof *pending + size - sent);
    BENCH_CHECK(pending);
    buffer =
        (uv_buf_t){.base = memcpy(pending->bytes, data + sent, size - sent), .len = size - sent};
    BENCH_CHECK(uv_write(&pending->request, stream_of(client), &buffer, 1, on_written) == 0);
    uv_read_stop(stream_of(client->partner));
}

/* uv_write tries at once, and keeps the buffer. */
void put_shared(connection handle, const char *data, size_t size) {
    const uv_buf_t buffer = {.base = (char *)data, .len = size};
    uv_write_t *request = bench_allocate(1, sizeof *request);
    BENCH_CHECK(uv_write(request, (uv_stream_t *)handle, &buffer, 1, on_written) == 0);
}

static void on_idle(uv_timer_t *timer) {
    finish((connection)timer->data);
}

static void on_connected(uv_connect_t *request, int status) {
    struct client *target = (struct client *)request->handle;
    BENCH_CHECK(status == 0);
    free(request);
    start_reading(target);
    start_reading(target->partner);
}

static void dial_target(struct client *client) {
    struct client *target = client->partner = new_client();
    target->partner = client;
    uv_timer_t *idle = target->idle = client->idle = bench_allocate(1, sizeof *idle);
    uv_timer_init(loop, idle);
    idle->data = client;
    uv_timer_start(idle, on_idle, TIMEOUT_MS, TIMEOUT_MS);

    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", target_port, &address);
    uv_tcp_nodelay(&target->tcp, 1);
    BENCH_CHECK(uv_tcp_connect(bench_allocate(1, sizeof(uv_connect_t)), &target->tcp,
                               (struct sockaddr *)&address, on_connected) == 0);
}

static void on_connection(uv_stream_t *listener, int status) {
    struct client *client = new_client();
    BENCH_CHECK(status == 0 && uv_accept(listener, stream_of(client)) == 0);
    subscribe((connection)client);
    if (target_port) {
        dial_target(client);
    } else {
        start_reading(client);
    }
}

void run_listener(int listener) {
    open_loop();
    (void)signal(SIGPIPE, SIG_IGN);
    struct client *self = new_client();
    BENCH_CHECK(uv_tcp_open(&self->tcp, listener) == 0);
    BENCH_CHECK(uv_listen(stream_of(self), SOMAXCONN, on_connection) == 0);
    struct pollfd guest = {.fd = uv_backend_fd(loop), .events = POLLIN};
    while (hosted && poll(&guest, 1, uv_backend_timeout(loop)) >= 0) uv_run(loop, UV_RUN_NOWAIT);
    uv_run(loop, UV_RUN_DEFAULT);
}

void open_timers(size_t count) {
    open_loop();
    timers = bench_allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++) uv_timer_init(loop, &timers[i]);
    uv_update_time(loop);
}

static void on_timer(uv_timer_t *timer) {
    (void)timer;
}

void set_timer(size_t index, int64_t milliseconds) {
    uv_timer_start(&timers[index], on_timer, (uint64_t)milliseconds, TIMEOUT_MS);
}

BENCH_WORKLOAD(echo_hosted) {
    hosted = true;
    measure_echo(size);
}

void serve_proxy(const struct server_settings *settings) {
    service = echo;
    serve(settings);
}

BENCH_WORKLOAD(proxy) {
    load_proxy(serve_proxy, size);
}

BENCH_WORKLOAD(pipeline_plain) {
    service = answer_each_line;
    load_pipeline(serve, size);
}
