/* Seeded random long reads, against a model that knows each one's result from the text alone.
 *
 * LOOP_TEST_SEED chooses the seed, and LOOP_TEST_ROUNDS the number of streams. */
#include "support/streams.h"

enum { LONGEST = 3 * MB };
enum manner { SOME, EXACT, UNTIL, LINE, TO_END, MANNERS };

static struct rng rng;
static char text[LONGEST];

static struct model {
    loop_id reader, writer;
    size_t size, written, consumed;
} model;

/* How many reads of at least 64 KB have been given, and how many have not. */
static int given, withheld;

/* Sizes near the powers of two are where buffers grow. */
static size_t random_size(void) {
    const size_t bound = (size_t)32 * KB << rng_below(&rng, 7);
    return rng_one_in(&rng, 3) ? bound - 2 + (size_t)rng_below(&rng, 5)
                               : 1 + (size_t)rng_below(&rng, bound);
}

static size_t at_most(size_t size, size_t most) {
    return size < most ? size : most;
}

static void begin(loop_t *loop) {
    model = (struct model){.size = at_most(random_size() + random_size(), LONGEST)};
    for (size_t i = 0; i < model.size; i += PATTERN_PERIOD) {
        memcpy(text + i, pattern(i), at_most(PATTERN_PERIOD, model.size - i));
    }
    for (char *end = text; (end = memchr(end, '\n', (size_t)(text + model.size - end)));)
        *end = ' ';
    for (size_t i = random_size(); i < model.size; i += random_size()) {
        text[i] = '\n';
        text[i - 1] = rng_one_in(&rng, 2) ? '\r' : ' ';
    }
    const enum medium medium = rng_one_in(&rng, 2) ? UNIX : PIPE;
    const struct link link = inbound(loop, medium);
    model.reader = link.stream;
    model.writer = adopt(loop, link.peer);
    if (medium == UNIX && rng_one_in(&rng, 2)) assert_ok(loop_expect_fds(loop, model.reader));
}

static void write_some(loop_t *loop) {
    if (model.written == model.size) return;
    const size_t size = at_most(1 + random_size() / 4, model.size - model.written);
    assert_ok(loop_write(loop, model.writer, text + model.written, size));
    model.written += size;
    if (model.written == model.size) assert_ok(loop_shutdown(loop, model.writer));
}

/* ---- Reading by future: `room` leaves out the NUL ---- */

static loop_future start_read(loop_t *loop, enum manner manner, char *buffer, size_t room) {
    if (manner == SOME) return loop_read(loop, model.reader, buffer, room);
    if (manner == EXACT) return loop_read_exact(loop, model.reader, buffer, room);
    if (manner == UNTIL) return loop_read_until(loop, model.reader, "\r\n", buffer, room + 1);
    return (manner == LINE ? loop_read_line : loop_read_all)(loop, model.reader, buffer, room + 1);
}

/* For SOME, this is the most. */
static int64_t expected(enum manner manner, size_t room) {
    const char *rest = text + model.consumed;
    const size_t left = model.size - model.consumed, seen = at_most(left, room);
    if (manner == SOME) return (int64_t)seen;
    if (manner == EXACT) return left >= room ? (int64_t)room : -LOOP_ETRUNCATED;
    for (const char *end = rest;
         manner != TO_END && (end = memchr(end, '\n', (size_t)(rest + seen - end))); end++) {
        if (manner == LINE || (end > rest && end[-1] == '\r')) return end - rest + 1;
    }
    if (manner == UNTIL) return left >= room ? -EMSGSIZE : -LOOP_ETRUNCATED;
    return left > room ? -EMSGSIZE : (int64_t)left;
}

/* Runs until the read ends, and gives the error that meddling entitles it to, or 0. */
static int meddle_until_done(loop_t *loop, loop_future reading, const struct outcome *outcome) {
    int excuse = 0;
    for (int turns = 0; !outcome->calls; turns++) {
        assert_at_most(turns, 10000);
        if (!excuse && rng_one_in(&rng, 12)) {
            excuse = -ECANCELED;
            assert_ok(loop_interrupt(loop, reading));
        }
        if (rng_one_in(&rng, 2)) write_some(loop);
        if (!excuse && rng_one_in(&rng, 12)) {
            excuse = -ENOMEM;
            fail_allocation(1, FAIL_FOR_GOOD);
        }
        assert_ok(loop_run_once(loop, 0));
        allow_allocations();
    }
    return excuse;
}

static void read_by_future(loop_t *loop) {
    const enum manner manner = (enum manner)rng_below(&rng, MANNERS);
    const size_t fitting = model.size - model.consumed + (size_t)rng_below(&rng, 3);
    const size_t room = rng_one_in(&rng, 4) && fitting > 1 ? fitting - 1 : random_size();
    char *buffer = malloc(room + (manner >= UNTIL));
    assert_non_null(buffer);
    struct outcome outcome;
    const loop_future reading = observe(loop, start_read(loop, manner, buffer, room), &outcome);
    const int excuse = meddle_until_done(loop, reading, &outcome);

    if (manner == SOME && outcome.result > 0) {
        assert_at_most(outcome.result, expected(manner, room));
    } else if (!excuse || outcome.result != excuse) {
        assert_int_equal(outcome.result, expected(manner, room));
    }
    if (outcome.result > 0) {
        assert_int_equal(memcmp(buffer, text + model.consumed, (size_t)outcome.result), 0);
        if (manner >= UNTIL) assert_int_equal(buffer[outcome.result], '\0');
        model.consumed += (size_t)outcome.result;
    }
    given += outcome.result >= 64 * KB;
    withheld += outcome.result < 0 && room >= 64 * KB;
    free(buffer);
}

/* ---- Other readers take over ---- */

static size_t take_all(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                       void *arg) {
    assert_ok(status);
    assert_at_most(model.consumed + size, model.written);
    assert_int_equal(memcmp(data, text + model.consumed, size), 0);
    model.consumed += size;
    return size;
}

static void read_by_callback(loop_t *loop, loop_id stream) {
    assert_ok(loop_read_start(loop, stream, take_all, NULL));
    assert_ok(loop_run_once(loop, 0));
    assert_ok(loop_read_stop(loop, stream));
}

static void pump_the_rest(loop_t *loop) {
    loop_id ends[2];
    assert_ok(loop_pipe(loop, ends));
    while (model.written < model.size) write_some(loop);
    assert_ok(loop_read_start(loop, ends[0], take_all, NULL));
    const size_t left = model.size - model.consumed;
    assert_settles_with(loop, loop_pump(loop, model.reader, ends[1]), left);
    assert_ok(loop_cancel(loop, ends[0]));
    assert_ok(loop_cancel(loop, ends[1]));
}

static void every_read_gives_what_the_model_does(void **state) {
    loop_t *loop = *state;
    rng = rng_for_test();
    for (uint64_t left = number_from_environment("LOOP_TEST_ROUNDS", (uint64_t)scaled(120));
         left > 0; left--) {
        begin(loop);
        while (model.consumed < model.size) {
            const uint64_t choice = rng_below(&rng, 20);
            if (choice == 0) pump_the_rest(loop);
            if (choice == 1) read_by_callback(loop, model.reader);
            if (choice > 1) read_by_future(loop);
        }
        assert_int_equal(next_read(loop, model.reader), 0);
        assert_ok(loop_cancel(loop, model.reader));
        assert_ok(loop_cancel(loop, model.writer));
    }
    assert_at_least(given, 1);
    assert_at_least(withheld, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {ASYNC_TEST(every_read_gives_what_the_model_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
