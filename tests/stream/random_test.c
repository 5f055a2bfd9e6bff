/* Seeded random use of a connection: each byte arrives once and in order, or an error is given.
 *
 * LOOP_TEST_SEED chooses the seed, and LOOP_TEST_ROUNDS the number of connections. */
#include "support/streams.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum { LARGEST = 40 * KB };

static struct rng rng;

/* One end of the connection. What it receives is checked against the pattern, byte by byte. */
static struct end {
    loop_id stream;
    struct end *peer;
    size_t quota, written, received;
    bool done_writing, done_reading, ended, by_callback;
    loop_future reading, waiting; /* or 0 */
    char delimiter[3];
    char data[LARGEST + 1];
} ends[2];

static bool spoiled; /* an end has left early, so errors are expected */
static bool hides_aborts;
static size_t clean_ends, failures;

static size_t random_size(void) {
    const uint64_t bounds[] = {4, 100, 5000, LARGEST};
    return 1 + (size_t)rng_below(&rng, bounds[rng_below(&rng, COUNT_OF(bounds))]);
}

static loop_future maybe_timed(loop_t *loop, loop_future future) {
    if (!rng_one_in(&rng, 3)) return future;
    return loop_timeout(loop, future, (loop_ns)rng_below(&rng, 3) * 10 * LOOP_US);
}

static void note_failure(int64_t error) {
    if (!spoiled) fail_msg("a sound connection gave %s", loop_strerror(error));
    failures++;
}

/* ---- Reading ---- */

static void take(struct end *end, const char *data, size_t size) {
    assert_pattern(data, size, end->received);
    end->received += size;
    assert_at_most(end->received, end->peer->written);
}

static void reach_end(struct end *end, int64_t status) {
    end->done_reading = true;
    if (status < 0) {
        note_failure(status);
    } else if (!(spoiled && hides_aborts)) {
        assert_int_equal(end->received, end->peer->written);
        clean_ends++;
    }
}

static void meddle(loop_t *loop, struct end *end);

static void meddle_later(loop_t *loop, void *end) {
    meddle(loop, end);
}

static size_t on_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                      void *arg) {
    struct end *end = arg;
    assert_true(end->by_callback && !end->ended);
    if (rng_one_in(&rng, 8) && status > 0) meddle(loop, end);
    if (rng_one_in(&rng, 8)) assert_ok(loop_microtask(loop, meddle_later, end));
    size_t used = status > 0 ? random_size() - 1 : size;
    if (used > size) used = size;
    take(end, data, used);
    if (status <= 0) reach_end(end, status);
    return used;
}

static void on_read(loop_t *loop, int64_t result, void *arg) {
    struct end *end = arg;
    end->reading.id = 0;
    if (result > 0) {
        take(end, end->data, (size_t)result);
    } else if (result != -ECANCELED && result != -ETIMEDOUT && result != -EMSGSIZE &&
               result != -LOOP_ETRUNCATED) {
        reach_end(end, result);
    }
    if (rng_one_in(&rng, 2)) meddle(loop, end);
}

static loop_future random_read(loop_t *loop, struct end *end) {
    const size_t size = random_size();
    const uint64_t manner = rng_below(&rng, 5);
    if (manner == 0) return loop_read_exact(loop, end->stream, end->data, size);
    if (manner == 1) return loop_read_line(loop, end->stream, end->data, size + 1);
    if (manner > 2) return loop_read(loop, end->stream, end->data, size);
    memcpy(end->delimiter, pattern(end->received + size / 2), 2);
    if (!end->delimiter[0]) end->delimiter[0] = 1;
    return loop_read_until(loop, end->stream, end->delimiter, end->data, size + 1);
}

static void step_reader(loop_t *loop, struct end *end) {
    if (end->reading.id) {
        if (rng_one_in(&rng, 4)) loop_interrupt(loop, end->reading);
    } else if (end->by_callback) {
        const uint64_t choice = rng_below(&rng, 6);
        int (*const change)(loop_t *, loop_id) = choice == 0   ? loop_read_stop
                                                 : choice == 1 ? loop_read_pause
                                                               : loop_read_resume;
        assert_ok(change(loop, end->stream));
        end->by_callback = choice != 0;
    } else if (rng_one_in(&rng, 4)) {
        assert_ok(loop_read_start(loop, end->stream, on_data, end));
        end->by_callback = true;
    } else {
        end->reading = maybe_timed(loop, random_read(loop, end));
        assert_ok(loop_then(loop, end->reading, on_read, end));
    }
}

/* ---- Writing ---- */

static void on_waited(loop_t *loop, int64_t result, void *arg) {
    struct end *end = arg;
    end->waiting.id = 0;
    if (result < 0 && result != -ECANCELED && result != -ETIMEDOUT) note_failure(result);
}

static void step_writer(loop_t *loop, struct end *end) {
    if (end->waiting.id) {
        if (rng_one_in(&rng, 4)) loop_interrupt(loop, end->waiting);
    } else if (rng_one_in(&rng, 4)) {
        end->waiting =
            maybe_timed(loop, (rng_one_in(&rng, 2) ? loop_flush : loop_drain)(loop, end->stream));
        assert_ok(loop_then(loop, end->waiting, on_waited, end));
    } else if (end->written < end->quota) {
        struct iovec pieces[3];
        const size_t count = 1 + (size_t)rng_below(&rng, COUNT_OF(pieces));
        for (size_t i = 0; i < count; end->written += pieces[i++].iov_len)
            pieces[i] = (struct iovec){(void *)pattern(end->written), random_size() - 1};
        const int result = loop_writev(loop, end->stream, pieces, count);
        if (result < 0) note_failure(result);
    } else {
        end->done_writing = true;
        /* If there is nothing left to read, the close does it. */
        const int result = end->done_reading ? 0 : loop_shutdown(loop, end->stream);
        if (result < 0) note_failure(result);
    }
}

/* ---- The connection ---- */

static void on_closed(loop_t *loop, int64_t result, void *arg) {
    if (result < 0) note_failure(result);
}

static void meddle(loop_t *loop, struct end *end) {
    if (end->ended) return;
    const bool early = rng_one_in(&rng, 400);
    if (early || (end->done_reading && end->done_writing)) {
        spoiled |= early;
        end->ended = true;
        if (early && rng_one_in(&rng, 2))
            assert_ok(loop_cancel(loop, end->stream));
        else
            assert_ok(loop_then(loop, loop_close_wait(loop, end->stream), on_closed, NULL));
    } else if (rng_one_in(&rng, 30)) {
        loop_stop(loop);
    } else if (rng_one_in(&rng, 2)) {
        if (!end->done_reading) step_reader(loop, end);
    } else if (!end->done_writing) {
        step_writer(loop, end);
    }
}

static void open_connection(loop_t *loop, enum medium medium) {
    const struct pair pair = open_medium(medium);
    const int fds[2] = {pair.reader, pair.writer};
    spoiled = false;
    hides_aborts = medium != TCP; /* only TCP has a reset */
    for (int i = 0; i < 2; i++) {
        if (medium == TCP)
            assert_ok(setsockopt(fds[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
        /* With a tiny buffer TCP waits for delayed acknowledgements, so it seldom gets one. */
        const bool tiny = medium == UNIX || rng_one_in(&rng, 16);
        if (medium <= UNIX) set_buffer_size(fds[i], SO_SNDBUF, tiny ? KB : 64 * KB);
        set_blocking(fds[i], rng_one_in(&rng, 2));
        ends[i] = (struct end){.stream = adopt(loop, fds[i]),
                               .peer = &ends[1 - i],
                               .quota = (size_t)rng_below(&rng, 400 * KB),
                               .done_writing = medium == PIPE && i == 0,
                               .done_reading = medium == PIPE && i == 1};
        if (medium == TCP && tiny) ends[i].quota /= 50;
        if (rng_one_in(&rng, 2)) set_limits(loop, ends[i].stream, .high_mark = random_size());
    }
}

static void every_byte_arrives_once_and_in_order_or_there_is_an_error(void **state) {
    loop_t *loop = *state;
    rng = rng_for_test();
    const uint64_t rounds = number_from_environment("LOOP_TEST_ROUNDS", (uint64_t)scaled(240));
    for (uint64_t round = 0; round < rounds; round++) {
        open_connection(loop, (enum medium)(round % 3));
        const loop_ns deadline = monotonic_time() + 30 * LOOP_SEC;
        while (!ends[0].ended || !ends[1].ended) {
            if (monotonic_time() > deadline) fail_msg("connection %d has stalled", (int)round);
            meddle(loop, &ends[rng_below(&rng, 2)]);
            if (rng_one_in(&rng, 2)) assert_ok(loop_run_once(loop, 0));
        }
        while (assert_ok(loop_run(loop)) == 1) continue;
    }
    assert_at_least(clean_ends, rounds / 8);
    if (rounds >= 100) assert_at_least(failures, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(every_byte_arrives_once_and_in_order_or_there_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
