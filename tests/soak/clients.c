/* The client process: a coroutine for each connection, and one that trades signals with the server.
 *
 * Each connection sends the output of its own generator, and compares every byte that comes back
 * with that of a second copy. */
#include "soak.h"

#include "support/random.h"

#include <loop/sync.h>

#include <signal.h>
#include <stdio.h>

enum { EXCHANGES_A_SECOND = 1200, EXCHANGES_A_VISIT = 20, STALL_ODDS = 200 };
enum { WORD = sizeof(uint64_t), CHUNK_WORDS = 512, STALL_WORDS = (1 << 20) / WORD };

/* Nothing takes this long unless it has been lost. */
#define PATIENCE (120 * LOOP_SEC)

static const struct plan *plan;
static struct rng rng = {1};

static struct {
    long long bytes;
    long visits, resets, half_closes, stalls, signals;
} counts;

struct connection {
    loop_id stream;
    struct rng sent, expected;
};

static int64_t patiently(loop_t *loop, loop_future future) {
    return loop_await(loop, loop_timeout(loop, future, PATIENCE));
}

static loop_ns time_left(loop_t *loop) {
    return plan->start + plan->duration - loop_now(loop);
}

static void pause_up_to(loop_t *loop, loop_ns most) {
    const loop_ns delay = (loop_ns)rng_below(&rng, (uint64_t)most), left = time_left(loop);
    must(loop_await(loop, loop_sleep(loop, delay < left ? delay : left + delay % LOOP_SEC)));
}

static void send_words(loop_t *loop, struct connection *connection, size_t count) {
    for (; count > 0; count--) {
        const uint64_t word = rng_next(&connection->sent);
        must(loop_write(loop, connection->stream, &word, WORD));
    }
}

static void expect_words(loop_t *loop, struct connection *connection, size_t count) {
    uint64_t words[CHUNK_WORDS];
    for (size_t part = 0; count > 0; count -= part) {
        part = count < CHUNK_WORDS ? count : CHUNK_WORDS;
        const loop_future read = loop_read_exact(loop, connection->stream, words, part * WORD);
        require(must(patiently(loop, read)) > 0);
        for (size_t i = 0; i < part; i++) require(words[i] == rng_next(&connection->expected));
        counts.bytes += (long long)(part * WORD);
    }
}

/* Sends a message, now and then a large one whose echo it leaves unread for a while. */
static size_t speak(loop_t *loop, struct connection *connection) {
    const bool stalls = rng_one_in(&rng, STALL_ODDS);
    const size_t count = stalls ? STALL_WORDS : 1 + (size_t)rng_below(&rng, 256);
    send_words(loop, connection, count);
    if (stalls) pause_up_to(loop, 2 * LOOP_SEC);
    counts.stalls += stalls;
    return count;
}

static void leave(loop_t *loop, struct connection *connection) {
    const uint64_t way = rng_below(&rng, 3);
    if (way == 0) {
        speak(loop, connection);
        must(loop_await(loop, loop_sleep(loop, 0))); /* some of it goes out */
        must(loop_cancel(loop, connection->stream));
        counts.resets++;
        return;
    }
    if (way == 1) {
        const size_t count = speak(loop, connection);
        must(loop_shutdown(loop, connection->stream));
        expect_words(loop, connection, count);
        char extra;
        require(must(patiently(loop, loop_read(loop, connection->stream, &extra, 1))) == 0);
        counts.half_closes++;
    }
    must(patiently(loop, loop_close_wait(loop, connection->stream)));
}

static void visit(loop_t *loop) {
    struct connection connection = {
        must(patiently(loop, loop_connect(loop, plan->address))), {rng_next(&rng)}, {0}};
    connection.expected = connection.sent;
    use_small_buffers(loop, connection.stream);
    counts.visits++;
    do {
        expect_words(loop, &connection, speak(loop, &connection));
        pause_up_to(loop, 2 * LOOP_SEC * plan->connections / EXCHANGES_A_SECOND);
    } while (time_left(loop) > 0 && !rng_one_in(&rng, EXCHANGES_A_VISIT));
    leave(loop, &connection);
}

static int64_t keep_visiting(loop_t *loop, void *arg) {
    pause_up_to(loop, plan->duration < 80 * LOOP_SEC ? plan->duration / 8 : 10 * LOOP_SEC);
    while (time_left(loop) > 0) {
        visit(loop);
        pause_up_to(loop, 50 * LOOP_MS);
    }
    return 0;
}

/* Only one signal is ever on its way, so none can merge with another, and each must be answered. */
static int64_t keep_signalling(loop_t *loop, void *arg) {
    for (; time_left(loop) > 0; counts.signals++) {
        const loop_future answer = loop_wait_signal(loop, SIGUSR2);
        require(kill(plan->server, SIGUSR1) == 0);
        must(patiently(loop, answer));
        pause_up_to(loop, 20 * LOOP_MS);
    }
    return 0;
}

int64_t run_clients(loop_t *loop, void *arg) {
    plan = arg;
    const loop_id group = loop_group_new(loop);
    must(loop_group_spawn(loop, group, keep_signalling, NULL));
    for (int i = 0; i < plan->connections; i++)
        must(loop_group_spawn(loop, group, keep_visiting, NULL));
    must(loop_await(loop, loop_group_join(loop, group)));

    printf("clients: %ld connections, %lld bytes verified, %ld resets, %ld half-closes, "
           "%ld stalls, %ld signals\n",
           counts.visits, counts.bytes, counts.resets, counts.half_closes, counts.stalls,
           counts.signals);
    require(counts.resets > 0 && counts.half_closes > 0 && counts.stalls > 0 && counts.signals > 0);
    return 0;
}
