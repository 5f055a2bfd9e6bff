/* A TLS server on libevent's OpenSSL bufferevents, with no locks and with their largest reads. */
#include "workloads/loads.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>

static void on_read(struct bufferevent *events, void *arg) {
    (void)arg;
    struct evbuffer *input = bufferevent_get_input(events);
    if (!answers_lines) {
        BENCH_CHECK(bufferevent_write_buffer(events, input) == 0);
        return;
    }
    size_t size = evbuffer_get_length(input);
    const char *reply = reply_to((const char *)evbuffer_pullup(input, -1), &size);
    BENCH_CHECK(bufferevent_write(events, reply, size) == 0);
    evbuffer_drain(input, evbuffer_get_length(input));
}

static void on_event(struct bufferevent *events, short what, void *arg) {
    (void)arg;
    if (what & BEV_EVENT_CONNECTED) return;
    SSL_shutdown(bufferevent_openssl_get_ssl(events));
    bufferevent_free(events);
}

static void on_accept(struct evconnlistener *listener, int fd, struct sockaddr *address, int size,
                      void *base) {
    (void)listener, (void)address, (void)size;
    struct bufferevent *events = bufferevent_openssl_socket_new(
        base, fd, SSL_new(server_context), BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    BENCH_CHECK(events);
    bufferevent_set_max_single_read(events, 256 << 10);
    bufferevent_set_max_single_write(events, 256 << 10);
    bufferevent_setcb(events, on_read, NULL, on_event, NULL);
    bufferevent_enable(events, EV_READ);
}

void serve(const struct server_settings *settings) {
    (void)settings;
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    struct event_base *base = event_base_new_with_config(config);
    const int fd = listener_open(0);
    BENCH_CHECK(evconnlistener_new(base, on_accept, base, 0, 0, fd));
    listener_announce(fd);
    event_base_dispatch(base);
}
