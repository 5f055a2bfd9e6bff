/* The servers on libevent's bufferevents. A reply goes straight to the socket if none is queued,
 * since a bufferevent would change the epoll set twice to send it. */
#include "loopback.h"
#include "workloads/peer.h"
#include "workloads/relay.h"
#include "workloads/shared.h"
#include "workloads/timers.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>

struct client {
    struct bufferevent *events;
    struct client *partner; /* who gets what it reads: itself, except in a proxy */
    bool finished;
};

static _Thread_local struct event_base *base;
static _Thread_local const struct timeval *timeout; /* one that libevent keeps in a queue */
static struct event **timers;
static bool uses_poll;

static void open_loop(void) {
    if (base) return;
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK);
    if (uses_poll) event_config_avoid_method(config, "epoll");
    base = event_base_new_with_config(config);
    BENCH_CHECK(base);
    timeout = event_base_init_common_timeout(base, &(struct timeval){.tv_sec = TIMEOUT_MS / 1000});
}

static bool has_output(const struct client *client) {
    return evbuffer_get_length(bufferevent_get_output(client->events)) > 0;
}

void put(connection handle, const char *data, size_t size) {
    struct client *client = (struct client *)handle;
    ssize_t result =
        has_output(client) ? 0 : send(bufferevent_getfd(client->events), data, size, 0);
    size_t sent = result > 0 ? (size_t)result : 0;
    if (sent == size) return;
    BENCH_CHECK(bufferevent_write(client->events, data + sent, size - sent) == 0);
    bufferevent_disable(client->partner->events, EV_READ);
}

void put_shared(connection handle, const char *data, size_t size) {
    const struct client *client = (struct client *)handle;
    const ssize_t result = send(bufferevent_getfd(client->events), data, size, 0);
    const size_t sent = result > 0 ? (size_t)result : 0;
    struct evbuffer *output = bufferevent_get_output(client->events);
    if (sent < size)
        BENCH_CHECK(evbuffer_add_reference(output, data + sent, size - sent, NULL, NULL) == 0);
}

void finish(connection handle) {
    struct client *client = (struct client *)handle;
    client->finished = true;
}

static void destroy(struct client *client) {
    BENCH_CHECK(!target_port); /* the load ends none of a proxy's connections */
    bufferevent_free(client->events);
    free(client);
}

static void on_read(struct bufferevent *events, void *arg) {
    struct client *client = arg;
    struct evbuffer *input = bufferevent_get_input(events);
    const char *data = (const char *)evbuffer_pullup(input, -1);
    evbuffer_drain(input, service((connection)client->partner, data, evbuffer_get_length(input)));
    if (client->finished && !has_output(client)) destroy(client);
}

static void on_written(struct bufferevent *events, void *arg) {
    (void)events;
    struct client *client = arg;
    if (client->finished) {
        destroy(client);
    } else {
        bufferevent_enable(client->partner->events, EV_READ);
    }
}

static void on_event(struct bufferevent *events, short what, void *arg) {
    (void)events;
    if (what != BEV_EVENT_CONNECTED) destroy(arg);
}

static struct client *new_client(int fd) {
    struct client *client = bench_allocate(1, sizeof *client);
    client->partner = client;
    client->events = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    BENCH_CHECK(client->events);
    bufferevent_setcb(client->events, on_read, on_written, on_event, client);
    bufferevent_set_max_single_read(client->events, READ_SIZE);
    bufferevent_set_max_single_write(client->events, READ_SIZE);
    if (target_port) bufferevent_set_timeouts(client->events, timeout, NULL);
    return client;
}

static void dial_target(struct client *client) {
    const struct sockaddr_in address = loopback(target_port);
    struct client *target = client->partner = new_client(-1);
    target->partner = client;
    BENCH_CHECK(bufferevent_socket_connect(target->events, (const struct sockaddr *)&address,
                                           sizeof address) == 0);
    setsockopt(bufferevent_getfd(target->events), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bufferevent_enable(target->events, EV_READ);
}

static void on_connection(struct evconnlistener *listener, int fd, struct sockaddr *address,
                          int size, void *arg) {
    (void)listener, (void)address, (void)size, (void)arg;
    struct client *client = new_client(fd);
    subscribe((connection)client);
    if (target_port) dial_target(client);
    bufferevent_enable(client->events, EV_READ);
}

void run_listener(int listener) {
    open_loop();
    (void)signal(SIGPIPE, SIG_IGN);
    BENCH_CHECK(evconnlistener_new(base, on_connection, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, listener));
    event_base_dispatch(base);
}

static void on_timer(int fd, short what, void *timer) {
    (void)fd, (void)what;
    event_add(timer, timeout);
}

void open_timers(size_t count) {
    open_loop();
    timers = bench_allocate(count, sizeof(struct event *));
    for (size_t i = 0; i < count; i++) {
        timers[i] = event_new(base, -1, 0, on_timer, event_self_cbarg());
    }
}

void set_timer(size_t index, int64_t milliseconds) {
    const struct timeval delay = {milliseconds / 1000, milliseconds % 1000 * 1000};
    event_add(timers[index], milliseconds == TIMEOUT_MS ? timeout : &delay);
}

BENCH_WORKLOAD(echo_poll) {
    uses_poll = true;
    measure_echo(size);
}

void serve_proxy(const struct server_settings *settings) {
    service = echo;
    serve(settings);
}

BENCH_WORKLOAD(proxy) {
    load_proxy(serve_proxy, size);
}
