/* The loads that are made of requests and replies. */
#include "load.h"

#include "clients.h"
#include "pacing.h"

#include <string.h>
#include <sys/resource.h>

enum { CONNECTIONS = 100, EXCHANGES = 2000 };

static char *repeat(const char *text, size_t count) {
    char *all = bench_allocate(count * strlen(text) + 1, 1);
    for (char *end = all; count > 0; count--) end = stpcpy(end, text);
    return all;
}

char *make_message(size_t size) {
    char *message = bench_allocate(size, 1);
    for (size_t i = 0; i < size; i++) message[i] = (char)(i % 251);
    return message;
}

static struct plan echo_plan(size_t size, size_t connections) {
    const char *message = make_message(size);
    return (struct plan){.connections = connections,
                         .at_once = connections < CONNECTIONS ? connections : CONNECTIONS,
                         .exchanges = EXCHANGES,
                         .operations = 1,
                         .request = message,
                         .request_size = size,
                         .reply = message,
                         .reply_size = size};
}

/* The server starts before the plan is made, so that it inherits none of the load's memory. */
static struct server start(server_fn *serve, struct server_settings settings) {
    settings.threads = 1;
    struct server server = server_start(serve, settings);
    bench_use_other_cpu();
    return server;
}

static void run(const struct server *server, const struct plan *plan) {
    clients_open(plan, server->port);
    clients_measure(server);
    server_stop(server);
}

void load_echo(server_fn *serve, size_t size) {
    struct server server = start(serve, (struct server_settings){0});
    struct plan plan = echo_plan(size, size > 64 << 10 ? 4 : CONNECTIONS);
    if (size * plan.exchanges > BULK_SIZE) plan.exchanges = BULK_SIZE / size;
    run(&server, &plan);
}

void load_lockstep(server_fn *serve, size_t size) {
    struct server server = start(serve, (struct server_settings){0});
    struct plan plan = echo_plan(size, CONNECTIONS);
    plan.in_lockstep = true;
    run(&server, &plan);
}

void load_pipeline(server_fn *serve, size_t depth) {
    struct server server = start(serve, (struct server_settings){0});
    struct plan plan = {.connections = CONNECTIONS,
                        .at_once = CONNECTIONS,
                        .exchanges = EXCHANGES,
                        .operations = depth,
                        .request = repeat("SET session:12345 present\r\n", depth),
                        .reply = repeat(RECEIPT, depth)};
    plan.request_size = strlen(plan.request);
    plan.reply_size = strlen(plan.reply);
    run(&server, &plan);
}

void load_bulk(server_fn *serve) {
    struct server server = start(serve, (struct server_settings){0});
    struct plan plan = echo_plan(BULK_SIZE, 1);
    plan.exchanges = 1;
    plan.operations = BULK_SIZE >> 20;
    plan.reply = RECEIPT;
    plan.reply_size = strlen(RECEIPT);
    run(&server, &plan);
}

void load_connections(server_fn *serve, bool server_closes) {
    struct server server = start(serve, (struct server_settings){0});
    struct plan plan = echo_plan(MESSAGE_SIZE, CONNECTIONS);
    plan.exchanges = 400;
    plan.reconnects = true;
    plan.server_closes = server_closes;
    run(&server, &plan);
}

void load_idle(server_fn *serve, size_t count) {
    struct server server = start(serve, (struct server_settings){0});
    struct plan plan = echo_plan(MESSAGE_SIZE, count);
    double before = server_private_bytes(&server);
    clients_open(&plan, server.port);
    bench_report("bytes", (server_private_bytes(&server) - before) / (double)count);
    server_stop(&server);
}

void load_proxy(server_fn *serve, size_t count) {
    struct rlimit limit;
    BENCH_CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    const size_t most = (limit.rlim_cur - 32) / 2;
    int listener = listener_open(0);
    struct server server = start(serve, (struct server_settings){.target_port = port_of(listener)});
    struct plan plan = echo_plan(MESSAGE_SIZE, count < most ? count : most);
    plan.far_listener = listener;
    run(&server, &plan);
}

/* A round moves about BULK_SIZE, or one message on each connection that is in use at once. */
static void limit_round(struct plan *plan, size_t size) {
    if (size * plan->exchanges > BULK_SIZE) plan->exchanges = BULK_SIZE / size;
    if (plan->exchanges < plan->at_once) plan->exchanges = plan->at_once;
}

void load_relay(server_fn *serve, size_t size, size_t count) {
    avoid_pacing();
    int listener = listener_open(0);
    struct server server = start(
        serve, (struct server_settings){.target_port = port_of(listener), .message_size = size});
    struct plan plan = echo_plan(size, count);
    plan.far_listener = listener;
    plan.reply = RECEIPT;
    plan.reply_size = strlen(RECEIPT);
    if (count == 1) plan.exchanges = 200;
    limit_round(&plan, size);
    run(&server, &plan);
}

void load_download(server_fn *serve, size_t size) {
    avoid_pacing();
    struct server server = start(serve, (struct server_settings){0});
    struct plan plan = echo_plan(size, 4);
    plan.request_size = 1;
    limit_round(&plan, size);
    run(&server, &plan);
}

void load_stalled(server_fn *serve, size_t count) {
    struct server server = start(serve, (struct server_settings){0});
    clients_stall(count, server.port);
    server_cpu_ns(&server); /* it waits for the last write to return */
    server_stop(&server);
}

void load_broadcast(server_fn *serve, size_t publishers, size_t count) {
    struct server server = start(serve, (struct server_settings){0});
    struct plan plan = echo_plan(MESSAGE_SIZE, count);
    char *messages = bench_allocate(publishers, MESSAGE_SIZE);
    for (size_t i = 0; i < publishers; i++) {
        memcpy(messages + i * MESSAGE_SIZE, plan.request, MESSAGE_SIZE);
    }
    plan.exchanges = publishers > 1 ? count : 2 * count;
    plan.speakers = plan.operations = publishers;
    plan.reply = messages;
    plan.reply_size = publishers * MESSAGE_SIZE;
    run(&server, &plan);
}

void load_timers(server_fn *serve, size_t count) {
    struct server server = start(serve, (struct server_settings){.timers = count});
    struct plan plan = echo_plan(MESSAGE_SIZE, CONNECTIONS);
    run(&server, &plan);
}
