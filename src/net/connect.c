/* Connects a stream, racing its addresses as RFC 8305 describes. */
#include "net/bind.h"
#include "net/dial.h"
#include "net/system.h"
#include "stream/stream.h"

#include <netinet/tcp.h>
#include <unistd.h>

#define ATTEMPT_DELAY (250 * LOOP_MS)
#define SHORTEST_RETRY LOOP_MS
#define LONGEST_RETRY (64 * LOOP_MS)

struct race {
    struct loop__dial dial;
    size_t next;                                         /* the address to try */
    size_t running;                                      /* attempts */
    struct loop__watcher *attempts[LOOP_MOST_ADDRESSES]; /* by address */
    struct loop__timer *timer;
    loop_ns retry; /* the last wait for room in a Unix socket's backlog */

    struct loop__socket_hook hook;
    bool has_source;
    uint16_t source_port;
    loop_address source; /* of size 0 if it is any host */
};

static void advance(loop_t *loop, struct race *race);

/* Returns the attempt's descriptor. */
static int remove_attempt(loop_t *loop, struct race *race, size_t index) {
    const int fd = race->attempts[index]->fd;
    loop__watcher_free(loop, race->attempts[index]);
    race->attempts[index] = NULL;
    race->running--;
    return fd;
}

static void clear(loop_t *loop, struct loop__dial *dial) {
    struct race *race = (struct race *)dial;
    for (size_t i = 0; i < race->next; i++) {
        if (race->attempts[i]) close(remove_attempt(loop, race, i));
    }
    loop__timer_free(loop, race->timer);
}

static loop_id open_stream(loop_t *loop, const struct race *race, int fd) {
    const bool is_tcp = !loop__is_local(race->dial.addresses);
    return loop__stream_open(loop, fd, loop__socket_setup(is_tcp, LOOP__OPENED));
}

static void finish(loop_t *loop, struct race *race, int fd, loop_id stream) {
    if (stream < 0) close(fd);
    loop__dial_end(loop, &race->dial, stream);
}

/* ---- One attempt ---- */

/* After a plain close, TIME_WAIT would keep the port from the server that is expected there. */
static int refuse_self_connection(int fd, const loop_address *peer) {
    if (!loop__meets_itself(fd, peer)) return 0;
    loop__reset_on_close(fd);
    return -ECONNREFUSED;
}

static int error_of(int fd) {
    const int error = loop__get_option(fd, SOL_SOCKET, SO_ERROR);
    return error < 0 ? error : -error;
}

static void attempt_ended(loop_t *loop, int fd, unsigned events, void *arg) {
    struct race *race = arg;
    size_t index = 0;
    while (!race->attempts[index] || race->attempts[index]->fd != fd) index++;

    int result = loop__watcher_refusal(loop, race->attempts[index]);
    if (result == 0 && (events != LOOP_WRITE || !loop__events_show_failure)) result = error_of(fd);
    if (result == 0) result = refuse_self_connection(fd, &race->dial.addresses[index]);
    if (result == 0) {
        /* It will soon be read, so the descriptor need not leave the kernel's set and come back. */
        const loop_id stream = open_stream(loop, race, fd);
        struct loop__stream *found = NULL;
        if (loop__stream_find(loop, stream, &found) == 0) {
            loop__watcher_set(loop, found->watcher, LOOP_READ);
        }
        finish(loop, race, remove_attempt(loop, race, index), stream);
        return;
    }
    close(remove_attempt(loop, race, index));
    loop__dial_note(&race->dial, result);
    advance(loop, race);
}

static int bind_source(int fd, const struct race *race, int family) {
    loop_address source = race->source;
    if (source.size == 0) loop__address_make(&source, family, NULL, race->source_port);
    return bind(fd, &source.any, source.size) < 0 ? -errno : 0;
}

static int set_tcp_options(int fd, const struct race *race) {
#ifdef IP_BIND_ADDRESS_NO_PORT
    /* Otherwise bind reserves a port that connections to other peers could have shared. */
    if (race->has_source) loop__set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, true);
#endif
    const int result = race->source_port ? loop__set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) : 0;
    return result < 0 ? result : loop__set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
}

/* Returns a socket that is ready to connect to the address. */
static int open_for(const struct race *race, const loop_address *address) {
    const int family = address->any.sa_family;
    if (race->dial.family != AF_UNSPEC && family != race->dial.family) return -EAFNOSUPPORT;
    if (race->has_source && family == AF_UNIX) return -EAFNOSUPPORT;
    const int fd = loop__open_socket(family, SOCK_STREAM);
    if (fd < 0) return fd;
    int result = family == AF_UNIX ? 0 : set_tcp_options(fd, race);
    if (result == 0) result = loop__socket_hook_call(race->hook, fd, address);
    if (result == 0 && race->has_source) result = bind_source(fd, race, family);
    if (result == 0) return fd;
    close(fd);
    return result;
}

/* Returns 0 if the socket has connected, -EINPROGRESS, or why it failed and has been closed. */
static int attempt(loop_t *loop, struct race *race, size_t index, int fd) {
    const loop_address *address = &race->dial.addresses[index];
    int result = connect(fd, &address->any, address->size) < 0 ? -errno : 0;
    if (result == 0 && !loop__is_local(address)) result = refuse_self_connection(fd, address);
    if (result == 0) return 0;

    /* After a signal, the attempt goes on all the same. */
    if (result == -EINPROGRESS || result == -EINTR) {
        result = loop__watcher_new(loop, fd, attempt_ended, race, &race->attempts[index]);
    }
    if (result < 0) {
        close(fd);
        return result;
    }
    loop__watcher_set(loop, race->attempts[index], LOOP_WRITE);
    race->running++;
    return -EINPROGRESS;
}

/* ---- The race ---- */

static void delay_ended(loop_t *loop, void *race) {
    advance(loop, race);
}

static void advance_after(loop_t *loop, struct race *race, loop_ns delay) {
    if (!race->timer) race->timer = loop__timer_new(loop, delay_ended, race);
    if (race->timer) {
        loop__timer_set(loop, race->timer, loop_clock(loop) + delay);
    } else {
        loop__dial_end(loop, &race->dial, -ENOMEM);
    }
}

/* No event reports room in a Unix socket's backlog. */
static void retry_later(loop_t *loop, struct race *race) {
    if (race->retry < LONGEST_RETRY) race->retry = race->retry ? race->retry * 2 : SHORTEST_RETRY;
    race->next--;
    advance_after(loop, race, race->retry);
}

/* Starts the next attempt that does not fail at once, or ends the race if it is lost. */
static void advance(loop_t *loop, struct race *race) {
    while (race->next < race->dial.count) {
        const size_t index = race->next++;
        const int fd = open_for(race, &race->dial.addresses[index]);
        if (fd < 0) {
            loop__dial_note(&race->dial, fd);
            continue;
        }
        const int result = attempt(loop, race, index, fd);
        if (result == 0) {
            finish(loop, race, fd, open_stream(loop, race, fd));
        } else if (result == -EINPROGRESS) {
            if (race->next < race->dial.count) advance_after(loop, race, ATTEMPT_DELAY);
        } else if (result == -EAGAIN && loop__is_local(race->dial.addresses)) {
            retry_later(loop, race);
        } else {
            loop__dial_note(&race->dial, result);
            continue;
        }
        return;
    }
    if (race->running == 0) loop__dial_end(loop, &race->dial, race->dial.error);
}

static void proceed(loop_t *loop, struct loop__dial *dial) {
    advance(loop, (struct race *)dial);
}

static const struct loop__dial_type type = {
    .operation = {.name = "connect", .interrupt = loop__dial_interrupt},
    .socket_type = SOCK_STREAM,
    .size = sizeof(struct race),
    .proceed = proceed,
    .clear = clear,
};

/* ---- Options ---- */

/* A source with a host also decides the family. */
static int read_source(struct race *race, const char *text) {
    struct loop__target target;
    int result = loop__target_parse(&target, text, false);
    if (result == 0) result = loop__target_restrict(&target, race->dial.family);
    if (result < 0) return result;
    if (loop__is_local(&target.literal)) return -EAFNOSUPPORT;
    if (loop__needs_resolver(&target)) return target.service[0] ? -LOOP_EPORT : -LOOP_ENOTNUMERIC;
    race->has_source = true;
    race->source_port = target.port;
    if (target.host == LOOP__ANY_HOST) return 0;

    loop__target_expand(&target, &race->source, 1);
    race->dial.family = race->source.any.sa_family;
    return 0;
}

static int read_options(struct race *race, const loop_connect_options *options) {
    *race = (struct race){0};
    if (!options) return 0;
    if (!loop__reserved_is_zero(options->reserved)) return -EINVAL;
    race->dial.family = options->family;
    race->hook = (struct loop__socket_hook){options->configure, options->configure_arg};
    return options->source ? read_source(race, options->source) : 0;
}

loop_future loop_connect(loop_t *loop, const char *address) {
    return loop_connect_with(loop, address, NULL);
}

loop_future loop_connect_with(loop_t *loop, const char *address,
                              const loop_connect_options *options) {
    struct race race;
    const int result = read_options(&race, options);
    return result < 0 ? loop__failed(result) : loop__dial(loop, &type, address, &race);
}

loop_future loop_connect_addresses(loop_t *loop, const loop_address *addresses, size_t count,
                                   const loop_connect_options *options) {
    struct race race;
    const int result = read_options(&race, options);
    return result < 0 ? loop__failed(result)
                      : loop__dial_addresses(loop, &type, addresses, count, &race);
}
