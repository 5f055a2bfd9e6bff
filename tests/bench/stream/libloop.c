/* The servers on libloop, with callbacks. */
#include "libloop/setup.h"
#include "workloads/relay.h"
#include "workloads/servers.h"
#include "workloads/shared.h"
#include "workloads/timers.h"

#include <poll.h>
#include <stdio.h>

static size_t on_data(loop_t *loop, loop_id client, const char *data, size_t size, int status,
                      void *arg) {
    (void)arg;
    if (status > 0) return service(client, data, size);
    loop_close(loop, client);
    return size;
}

static void on_connection(loop_t *loop, loop_id client, void *arg) {
    BENCH_CHECK(loop_read_start(loop, client, on_data, arg) == 0);
    if (has_many_publishers) loop_stream_batch_writes(loop, client, true);
    subscribe(client);
}

static bool hosted;

static void run_listener(const loop_listen_options *options, loop_accept_fn *fn) {
    loop_id listener = open_listener(options);
    BENCH_CHECK(loop_accept_start(server_loop, listener, fn, NULL) == 0);
    struct pollfd guest = {.fd = hosted ? loop_fd(server_loop) : -1, .events = POLLIN};
    while (hosted && poll(&guest, 1, -1) == 1) loop_run_once(server_loop, 0);
    loop_run(server_loop);
}

void serve(const struct server_settings *settings) {
    (void)settings;
    run_listener(NULL, on_connection);
}

BENCH_WORKLOAD(echo_hosted) {
    hosted = true;
    measure_echo(size);
}

BENCH_WORKLOAD(echo_poll) {
    server_options.backend = "poll";
    measure_echo(size);
}

BENCH_WORKLOAD(pipeline) {
    service = answer_each_line;
    load_pipeline(serve, size);
}

BENCH_WORKLOAD(pipeline_plain) {
    workload_pipeline(size);
}

static void keep(void *arg) {
    (void)arg;
}

void put_shared(connection client, const char *data, size_t size) {
    loop_write_ref(server_loop, client, data, size, keep, NULL);
}

/* ---- Timers ---- */

static loop_id *timers;

static void on_timer(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
}

void open_timers(size_t count) {
    open_loop();
    timers = bench_allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++) {
        timers[i] = loop_every(server_loop, TIMEOUT_MS * LOOP_MS, on_timer, NULL);
    }
}

void set_timer(size_t index, int64_t milliseconds) {
    loop_ns when = loop_now(server_loop) + milliseconds * LOOP_MS;
    BENCH_CHECK(loop_reschedule_at(server_loop, timers[index], when) == 0);
}

/* ---- The proxy ---- */

static const loop_listen_options timed = {.limits.idle_timeout = TIMEOUT_MS * LOOP_MS};
static char target_address[32];

static void on_relayed(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)result, (void)arg;
    BENCH_CHECK(!"the load ends none of a proxy's connections");
}

static void on_connected(loop_t *loop, loop_id target, void *arg) {
    loop_id client = (intptr_t)arg;
    BENCH_CHECK(loop_stream_set_limits(loop, target, &timed.limits) == 0);
    loop_future ways[] = {loop_pump(loop, client, target), loop_pump(loop, target, client)};
    loop_then(loop, loop_all(loop, ways, 2, NULL), on_relayed, NULL);
}

static void dial_target(loop_t *loop, loop_id client, void *arg) {
    (void)arg;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    loop_then(loop, loop_connect(loop, target_address), on_connected, (void *)(intptr_t)client);
}

void serve_proxy(const struct server_settings *settings) {
    snprintf(target_address, sizeof target_address, "127.0.0.1:%d", settings->target_port);
    run_listener(&timed, dial_target);
}

BENCH_WORKLOAD(proxy) {
    load_proxy(serve_proxy, size);
}
