/* Connects a stream, racing its addresses as RFC 8305 describes. */
#include "io/dial.h"
#include "io/stream.h"
#include "io/system.h"

#include <netinet/tcp.h>
#include <unistd.h>

#define ATTEMPT_DELAY (250 * LOOP_MS)
#define SHORTEST_RETRY LOOP_MS
#define LONGEST_RETRY (64 * LOOP_MS)

struct race {
    struct loop__dial dial;
    size_t next;                                          /* the address to try */
    size_t running;                                       /* attempts */
    struct loop__watcher *attempts[LOOP__MOST_ADDRESSES]; /* by address */
    struct loop__timer *timer;
    loop_ns retry; /* the last wait for room in a Unix socket's backlog */
    unsigned fork_count;
};

static void advance(loop_t *loop, struct race *race);

/* Gives the attempt's descriptor. */
static int withdraw(loop_t *loop, struct race *race, size_t index) {
    const int fd = race->attempts[index]->fd;
    loop__watcher_free(loop, race->attempts[index]);
    race->attempts[index] = NULL;
    race->running--;
    return fd;
}

static void clear(loop_t *loop, struct loop__dial *dial) {
    struct race *race = (struct race *)dial;
    for (size_t i = 0; i < race->next; i++) {
        if (race->attempts[i]) close(withdraw(loop, race, i));
    }
    loop__timer_free(loop, race->timer);
}

/* A forked child must not take its parent's connection, nor even read the socket's error. */
static bool end_if_inherited(loop_t *loop, struct race *race) {
    if (LOOP__LIKELY(race->fork_count == loop__fork_count)) return false;
    loop__dial_end(loop, &race->dial, -ECANCELED);
    return true;
}

static loop_id open_stream(loop_t *loop, const struct race *race, int fd) {
    const uint32_t flags = LOOP__SOCKET | (loop__is_local(race->dial.addresses) ? LOOP__LOCAL : 0);
    return loop__stream_open(loop, fd, flags);
}

static void win(loop_t *loop, struct race *race, int fd, loop_id stream) {
    if (stream < 0) close(fd);
    loop__dial_end(loop, &race->dial, stream);
}

/* ---- One attempt ---- */

/* After a plain close, TIME_WAIT would keep the port from the server that is expected there. */
static int refuse_itself(int fd, const loop_address *peer) {
    if (!loop__meets_itself(fd, peer)) return 0;
    loop__reset_on_close(fd);
    return -ECONNREFUSED;
}

static int error_of(int fd) {
    int error = 0;
    socklen_t size = sizeof error;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0) return -errno;
    return -error;
}

static void attempt_ended(loop_t *loop, int fd, unsigned events, void *arg) {
    struct race *race = arg;
    if (end_if_inherited(loop, race)) return;
    size_t index = 0;
    while (!race->attempts[index] || race->attempts[index]->fd != fd) index++;

    int result = loop__watcher_refusal(loop, race->attempts[index]);
    if (result == 0 && (events != LOOP_WRITE || !loop__events_show_failure)) result = error_of(fd);
    if (result == 0) result = refuse_itself(fd, &race->dial.addresses[index]);
    if (result == 0) {
        /* It will soon be read, so the descriptor need not leave the kernel's set and come back. */
        const loop_id stream = open_stream(loop, race, fd);
        struct loop__stream *found = NULL;
        if (loop__stream_find(loop, stream, &found) == 0) {
            loop__watcher_set(loop, found->watcher, LOOP_READ);
        }
        win(loop, race, withdraw(loop, race, index), stream);
        return;
    }
    close(withdraw(loop, race, index));
    loop__dial_note(&race->dial, result);
    advance(loop, race);
}

/* Gives a descriptor that is connected, -EINPROGRESS, or why the attempt failed. */
static int attempt(loop_t *loop, struct race *race, size_t index) {
    const loop_address *address = &race->dial.addresses[index];
    const int fd = loop__open_socket(address->any.sa_family, SOCK_STREAM);
    if (fd < 0) return fd;
    int result = loop__is_local(address) ? 0 : loop__set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    if (result == 0 && connect(fd, &address->any, address->size) < 0) result = -errno;
    if (result == 0 && !loop__is_local(address)) result = refuse_itself(fd, address);
    if (result == 0) return fd;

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
    if (!end_if_inherited(loop, race)) advance(loop, race);
}

static void advance_after(loop_t *loop, struct race *race, loop_ns delay) {
    if (!race->timer) race->timer = loop__timer_new(loop, delay_ended, race);
    if (race->timer) {
        loop__timer_set(loop, race->timer, loop_clock(loop) + delay);
    } else {
        loop__dial_end(loop, &race->dial, -ENOMEM);
    }
}

/* No event tells of room in a Unix socket's backlog. */
static void retry_later(loop_t *loop, struct race *race) {
    if (race->retry < LONGEST_RETRY) race->retry = race->retry ? race->retry * 2 : SHORTEST_RETRY;
    race->next--;
    advance_after(loop, race, race->retry);
}

/* Starts the next attempt that does not fail at once, or ends the race if it is lost. */
static void advance(loop_t *loop, struct race *race) {
    while (race->next < race->dial.count) {
        const int result = attempt(loop, race, race->next++);
        if (result >= 0) {
            win(loop, race, result, open_stream(loop, race, result));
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
    delay_ended(loop, dial);
}

loop_future loop_connect(loop_t *loop, const char *address) {
    static const struct loop__dial_type type = {
        .operation = {.name = "connect", .interrupt = loop__dial_interrupt},
        .socket_type = SOCK_STREAM,
        .size = sizeof(struct race),
        .proceed = proceed,
        .clear = clear,
    };
    return loop__dial(loop, &type, address, &(struct race){.fork_count = loop__fork_count});
}
