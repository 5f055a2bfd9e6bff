/* Drives a stream and its peer at random from one thread, in virtual time, and checks both. */
#include "support/end_to_end.h"

#include "support/streams.h"

#include <loop/net.h>

#include <inttypes.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>

#define IDLE_TIMEOUT (8 * LOOP_SEC)
enum { LARGEST_WRITE = 24 * KB, MOST_CHANCES_TO_READ = 4 };

enum mood { FAST, SLOW, SILENT, TALKATIVE, MOODS };
enum ending { CLOSE, CLOSE_AND_WAIT, CLOSE_ON_SILENCE, CLOSE_AND_FREE, FREE, CANCEL, ENDINGS };

static const struct peer_protocol *protocol;
static uint64_t seed;
static bool is_running;
static struct rng rng;

static struct peer {
    int fd;
    enum mood mood;
    size_t received, sent;
    bool saw_end, saw_error, saw_wrong_bytes;
    bool has_left;
} peer;

static struct program {
    loop_t *loop;
    loop_id stream;
    int borrowed_fd; /* or -1 */
    bool is_socket, is_tcp, is_accepted;
    bool batches, throttles, has_idle_timeout;
    size_t high_mark, most_unsent;

    size_t accepted, received;
    size_t burst, largest_burst; /* what the running callback or turn has written */
    bool is_reading, has_read_all, is_ending;
    int streaming; /* how many more times it writes and drains */
    loop_future read;
    char buffer[5000];

    int error;           /* of its output */
    bool was_told;       /* of lost output, by the error handler or by loop_close_wait */
    int chances_to_read; /* since it last got input, while some was waiting */
    loop_ns progress_at; /* when the peer last made progress that the stream can see */
    bool may_time_out;
} program;

/* What the runs have covered between them. */
static struct { int whole, lost, refused, timed_out; } tally;

static size_t some_size(void) {
    const uint64_t bounds[] = {16, 600, 5000, LARGEST_WRITE};
    return 1 + (size_t)rng_below(&rng, bounds[rng_below(&rng, COUNT_OF(bounds))]);
}

static size_t unsent(void) {
    return (size_t)assert_ok(loop_unsent(program.loop, program.stream));
}

/* ---- The peer. While the loop is being freed, this part runs on a thread, so it asserts nothing.
 */

static bool peer_is_done(void) {
    return peer.saw_end || peer.saw_error || peer.has_left;
}

static bool peer_read(size_t size) {
    static char data[64 * KB];
    if (peer_is_done()) return false;
    const ssize_t count = protocol->read(peer.fd, data, size < sizeof data ? size : sizeof data);
    peer.saw_end = count == 0;
    peer.saw_error = count < 0 && errno != EAGAIN;
    if (count <= 0) return false;
    if (memcmp(data, pattern(peer.received), (size_t)count) != 0) peer.saw_wrong_bytes = true;
    peer.received += (size_t)count;
    return true;
}

static bool peer_read_all(void) {
    const size_t before = peer.received;
    while (peer_read(SIZE_MAX)) continue;
    return peer.received > before;
}

/* A reset is reported only once, and it may be to a write. */
static void peer_talk(size_t size) {
    if (!program.is_socket || peer_is_done()) return;
    const ssize_t count = protocol->write(peer.fd, pattern(peer.sent), size);
    if (count > 0) peer.sent += (size_t)count;
    if (count < 0 && errno == ECONNRESET) peer.saw_error = true;
}

static void peer_await_input(int milliseconds) {
    poll(&(struct pollfd){.fd = peer.fd, .events = POLLIN}, 1, milliseconds);
}

/* Shutting down ends the stream's lingering. */
static void *peer_read_to_end(void *unused) {
    for (peer_read_all(); !peer_is_done(); peer_read_all()) peer_await_input(1000);
    if (!peer.has_left) shutdown(peer.fd, SHUT_WR);
    return NULL;
}

/* A pipe shows each byte that is read, and a Unix socket only whole buffers. What a TCP peer has
 * acknowledged has left the sender's view before it is read. */
static void peer_step(void) {
    if (rng_one_in(&rng, 8)) peer.mood = (enum mood)rng_below(&rng, MOODS);
    bool is_visible = false;
    const bool is_in_kernel = !protocol->has_records || (!peer.has_left && is_readable(peer.fd));
    if (peer.mood == FAST) is_visible = peer_read_all() && is_in_kernel && !program.is_tcp;
    if (peer.mood == SLOW)
        is_visible = peer_read(1 + (size_t)rng_below(&rng, 900)) && !program.is_socket;
    if (peer.mood == TALKATIVE || (peer.mood != SILENT && rng_one_in(&rng, 4)))
        peer_talk(some_size());
    if (is_visible) program.progress_at = loop_clock(program.loop);
    if (!peer.has_left && rng_one_in(&rng, 1000)) {
        peer.has_left = true;
        close_now(peer.fd);
    }
}

/* ---- Errors ---- */

static void expect_explained(int64_t error) {
    if (error == -ETIMEDOUT) {
        if (!program.may_time_out) fail_msg("a peer that made progress was timed out");
    } else if (error == -EPIPE || error == -ECONNRESET ||
               (protocol->has_records && error == -LOOP_ETRUNCATED)) {
        assert_true(peer.has_left);
    } else if (error == -ENOBUFS) {
        assert_int_equal(program.error, -ENOBUFS);
    } else if (error < 0) {
        fail_msg("unexpected error: %s", loop_strerror(error));
    }
}

static void note_output_error(int64_t error) {
    expect_explained(error);
    if (error < 0 && !program.error) program.error = (int)error;
}

static void note_loss(loop_t *loop, int64_t result, void *arg) {
    if (result < 0) program.was_told = true;
}

static void on_report(loop_t *loop, int64_t error, const char *source, void *arg) {
    assert_string_equal(source, "closing a stream");
    note_loss(loop, error, arg);
}

/* ---- The program's input ---- */

static void take_input(const char *data, size_t size) {
    assert_pattern(data, size, program.received);
    program.received += size;
    assert_at_most(program.received, peer.sent);
    program.chances_to_read = 0;
}

static void end_input(int64_t status) {
    expect_explained(status);
    if (status == 0) assert_true(peer.has_left);
    program.is_reading = false;
    program.has_read_all = true;
}

static void write_some(size_t size);

static size_t on_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                      void *arg) {
    const size_t wanted = some_size();
    const size_t consumed = wanted < size ? wanted : size;
    take_input(data, consumed);
    if (status <= 0) end_input(status);
    if (status > 0 && rng_one_in(&rng, 4)) write_some(1 + (size_t)rng_below(&rng, 100));
    return consumed;
}

static void on_read(loop_t *loop, int64_t result, void *arg) {
    program.read.id = 0;
    if (result > 0) take_input(program.buffer, (size_t)result);
    if (result > 0 && program.is_reading && !program.is_ending) {
        program.read = loop_read(loop, program.stream, program.buffer,
                                 some_size() % sizeof program.buffer + 1);
        assert_ok(loop_then(loop, program.read, on_read, NULL));
    } else if (result <= 0 && result != -ECANCELED) {
        end_input(result);
    }
}

static void change_reader(void) {
    loop_t *loop = program.loop;
    if (!program.is_socket || program.has_read_all) return;
    program.chances_to_read = 0;
    if (program.is_reading || program.read.id) {
        program.is_reading = false;
        assert_ok(loop_read_stop(loop, program.stream));
        if (program.read.id) assert_ok(loop_interrupt(loop, program.read));
    } else if (rng_one_in(&rng, 2)) {
        program.is_reading = true;
        assert_ok(loop_read_start(loop, program.stream, on_data, NULL));
    } else {
        program.is_reading = true;
        program.read = loop_read(loop, program.stream, program.buffer, sizeof program.buffer);
        assert_ok(loop_then(loop, program.read, on_read, NULL));
    }
}

/* Each turn in which the output is not holding the input back is a chance, as is each drain. */
static void count_chance_to_read(void) {
    if (!program.is_reading || (program.throttles && unsent() > program.high_mark)) return;
    if (program.received == peer.sent) return; /* a filter's own messages may still be waiting */
    int waiting = 0;
    assert_ok(ioctl(loop_stream_fd(program.loop, program.stream), FIONREAD, &waiting));
    if (waiting > 0 && ++program.chances_to_read > MOST_CHANCES_TO_READ)
        fail_msg("the reader is starved");
}

/* ---- The program's output ---- */

static bool leaves_at_once(void) {
    return !program.batches && (!program.is_socket || program.borrowed_fd >= 0);
}

static void keep_pattern(void *arg) {}

static int write_pattern(size_t size) {
    const char *data = pattern(program.accepted);
    if (rng_one_in(&rng, 3))
        return loop_write_ref(program.loop, program.stream, data, size, keep_pattern, NULL);
    if (rng_one_in(&rng, 2)) return loop_write(program.loop, program.stream, data, size);
    const size_t head = (size_t)rng_below(&rng, size);
    const struct iovec pieces[] = {{(char *)data, head}, {(char *)data + head, size - head}};
    return loop_writev(program.loop, program.stream, pieces, COUNT_OF(pieces));
}

static void write_some(size_t size) {
    const size_t waiting = unsent();
    const int result = write_pattern(size);
    if (result == -ENOBUFS && !program.error) {
        assert_at_least(waiting, program.most_unsent);
        program.error = result;
    }
    note_output_error(result);
    if (result < 0) return;
    const bool kernel_was_empty = peer.received == program.accepted;
    program.accepted += size;
    program.burst += size;
    if (program.burst > program.largest_burst) program.largest_burst = program.burst;
    if (kernel_was_empty && leaves_at_once() && !protocol->has_records)
        assert_at_most(unsent(), size - 1);
}

/* Writes as the manual's producer does, and more than the high mark each time. */
static void stream_on(loop_t *loop, int64_t result, void *arg) {
    if (program.is_ending) return;
    note_output_error(result);
    if (result == 0 && arg) count_chance_to_read();
    if (result < 0) program.streaming = 1;
    if (--program.streaming == 0) return;
    write_some(program.high_mark + LARGEST_WRITE);
    void *has_waited = unsent() > program.high_mark ? &program : NULL;
    assert_ok(loop_then(loop, loop_drain(loop, program.stream), stream_on, has_waited));
}

static void on_flushed(loop_t *loop, int64_t result, void *position) {
    if (program.is_ending) return;
    note_output_error(result);
    if (result == 0) assert_at_least(program.accepted - unsent(), (uintptr_t)position);
}

static void expect_some_sent(loop_t *loop, void *position) {
    if (program.is_ending) return;
    if (program.accepted - unsent() <= (uintptr_t)position) fail_msg("a write was held");
}

static void *as_position(size_t position) {
    return (void *)(uintptr_t)position; /* NOLINT(performance-no-int-to-ptr) */
}

static void write_a_reply(loop_t *loop) {
    const size_t before = program.accepted;
    write_some(some_size());
    if (program.error) return;
    for (uint64_t more = rng_below(&rng, 4); more > 0; more--) write_some(some_size());
    if (program.error == -ENOBUFS) fail_msg("a reply was refused part of the way");
    if (peer.received == before && !program.batches && !protocol->has_records) {
        assert_ok(loop_microtask(loop, expect_some_sent, as_position(before)));
    }
}

static void change_settings(loop_t *loop) {
    program.chances_to_read = 0;
    if (rng_one_in(&rng, 3)) {
        program.batches = !program.batches;
        assert_ok(loop_stream_batch_writes(loop, program.stream, program.batches));
    } else if (rng_one_in(&rng, 2)) {
        program.throttles = !program.throttles;
        assert_ok(loop_stream_throttle_input(loop, program.stream, program.throttles));
    } else {
        program.high_mark = some_size() % (program.most_unsent - 1) + 1;
        assert_ok(loop_stream_set_limit(loop, program.stream, LOOP_LIMIT_HIGH_MARK,
                                        (int64_t)program.high_mark));
    }
}

/* However a child ends the stream, the peer must not notice. */
static void fork_and_let_go(loop_t *loop) {
    const uint64_t way = rng_below(&rng, 3);
    const pid_t child = fork_child();
    if (child > 0) {
        assert_int_equal(wait_for_child(child), 0);
        return;
    }
    program.is_ending = true;
    if (way == 0) assert_ok(loop_close(loop, program.stream));
    if (way == 1) assert_ok(loop_cancel(loop, program.stream));
    if (!loop_current()) assert_ok(loop_free(loop));
    _exit(0);
}

static void act(loop_t *loop, void *arg) {
    const uint64_t choice = rng_below(&rng, 100);
    if (choice < 55) {
        write_a_reply(loop);
    } else if (choice < 65) {
        assert_ok(loop_then(loop, loop_flush(loop, program.stream), on_flushed,
                            as_position(program.accepted)));
    } else if (choice < 75 && program.streaming == 0) {
        program.streaming = 2 + (int)rng_below(&rng, 12);
        stream_on(loop, 0, NULL);
    } else if (choice >= 75 && choice < 85) {
        change_reader();
    } else if (choice >= 85 && choice < 95) {
        change_settings(loop);
    }
    if (rng_one_in(&rng, 300)) fork_and_let_go(loop);
}

/* ---- A run ---- */

static void run_turn(void) {
    count_chance_to_read();
    assert_ok(loop_run_once(program.loop, 0));
    program.burst = 0;
}

/* The kernel is asked eight times in a timeout, so progress can be missed for an eighth of one. */
static void let_time_pass(void) {
    const loop_ns delay = (loop_ns)rng_below(&rng, IDLE_TIMEOUT / 2);
    const loop_ns idle = loop_clock(program.loop) + delay - program.progress_at;
    if (program.has_idle_timeout && idle >= IDLE_TIMEOUT / 8 * 7) program.may_time_out = true;
    assert_result(program.loop, loop_sleep(program.loop, delay), 0);
}

static void check_memory(size_t baseline) {
    /* One burst is not counted, and the last one may pass the limit. */
    assert_at_most(unsent(), program.most_unsent + 2 * program.largest_burst);
    enum { SHARED_AND_SPARE_BUFFERS = 900 * KB };
    assert_at_most(live_bytes(), baseline + 2 * unsent() + SHARED_AND_SPARE_BUFFERS);
}

static struct link open_accepted(loop_t *loop) {
    char text[LOOP_ADDRESS_SIZE];
    loop_address address;
    const loop_id listener = assert_ok(loop_listen(loop, "127.0.0.1:0", NULL));
    assert_ok(loop_local_address(loop, listener, text, sizeof text));
    assert_ok(loop_address_parse(&address, text));
    const int client = close_later(socket(AF_INET, SOCK_STREAM, 0));
    assert_ok(connect(client, &address.any, address.size));
    set_blocking(client, false);
    const struct link link = {assert_ok(result_of(loop, loop_accept(loop, listener))), client};
    assert_ok(loop_close(loop, listener));
    return link;
}

static struct link open_link(loop_t *loop) {
    const enum medium media[] = {TCP, UNIX, UNIX, PIPE};
    const enum medium medium = media[rng_below(&rng, COUNT_OF(media) - protocol->needs_sockets)];
    program.is_socket = medium != PIPE;
    program.is_tcp = medium == TCP;
    program.is_accepted = program.is_tcp && rng_one_in(&rng, 2);
    if (program.is_accepted) return open_accepted(loop);
    const struct pair pair = open_medium(medium);
    if (!rng_one_in(&rng, 4)) return (struct link){adopt(loop, pair.writer), pair.reader};
    program.borrowed_fd = pair.writer;
    return (struct link){assert_ok(loop_stream_borrow(loop, pair.writer)), pair.reader};
}

/* A borrowed stream keeps the default most_unsent, since it would block on a peer in its thread. */
static void set_up(void) {
    loop_t *loop = new_test_loop((loop_options){.virtual_time = true});
    program = (struct program){.loop = loop, .borrowed_fd = -1};
    assert_ok(loop_on_error(loop, on_report, NULL));
    const struct link link = open_link(loop);
    program.stream = link.stream;
    peer = (struct peer){.fd = link.peer, .mood = (enum mood)rng_below(&rng, MOODS)};
    const int fd = loop_stream_fd(loop, link.stream);
    if (program.is_socket) set_buffer_size(fd, SO_SNDBUF, program.is_tcp ? 64 * KB : 8 * KB);
    if (program.is_tcp) assert_ok(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    if (protocol->start) protocol->start(loop, link.stream, link.peer);

    program.throttles = program.is_accepted || rng_one_in(&rng, 2);
    if (!program.is_accepted)
        assert_ok(loop_stream_throttle_input(loop, link.stream, program.throttles));
    const bool is_tight = program.borrowed_fd < 0 && rng_one_in(&rng, 3);
    program.most_unsent = is_tight ? 2 + 4 * some_size() : 16 * MB;
    program.high_mark = some_size() % (program.most_unsent - 1) + 1;
    program.has_idle_timeout = rng_one_in(&rng, 2);
    program.progress_at = loop_clock(loop);
    set_limits(loop, link.stream, .high_mark = program.high_mark,
               .most_unsent = program.most_unsent,
               .idle_timeout = program.has_idle_timeout ? IDLE_TIMEOUT : 0);
    if (!rng_one_in(&rng, 4)) change_reader();
}

static bool stream_has_ended(void) {
    return loop_unsent(program.loop, program.stream) == -LOOP_EBADID;
}

static void read_while_it_closes(void) {
    while (!stream_has_ended()) {
        if (peer.mood == TALKATIVE) peer_talk(some_size());
        const bool has_moved = peer_read_all();
        if (peer_is_done() && !peer.has_left) shutdown(peer.fd, SHUT_WR);
        assert_ok(loop_run_once(program.loop, 0));
        if (!has_moved && !peer_is_done() && !stream_has_ended()) peer_await_input(1);
    }
}

static void end_stream(enum ending ending) {
    loop_t *loop = program.loop;
    note_output_error(loop_write(loop, program.stream, "", 0));
    program.is_ending = true;
    if (ending == CLOSE_ON_SILENCE) {
        assert_ok(
            loop_stream_set_limit(loop, program.stream, LOOP_LIMIT_CLOSE_TIMEOUT, 100 * LOOP_US));
    } else {
        assert_ok(
            loop_stream_set_limit(loop, program.stream, LOOP_LIMIT_CLOSE_TIMEOUT, 20 * LOOP_SEC));
    }
    if (ending == CANCEL) {
        assert_ok(loop_cancel(loop, program.stream));
    } else if (ending == CLOSE_AND_WAIT) {
        assert_ok(loop_then(loop, loop_close_wait(loop, program.stream), note_loss, NULL));
    } else if (ending != FREE) {
        assert_ok(loop_close(loop, program.stream));
    }
    if (ending != FREE && rng_one_in(&rng, 40)) {
        const pid_t child = fork_child();
        if (child == 0) _exit(-loop_free(loop));
        assert_int_equal(wait_for_child(child), 0);
    }
    if (ending == CLOSE || ending == CLOSE_AND_WAIT) read_while_it_closes();
    if (ending == CLOSE_ON_SILENCE && !peer.has_left) shutdown(peer.fd, SHUT_WR);
    if (ending == CLOSE_ON_SILENCE) run_to_end(loop);
}

static void free_loop_and_read_to_end(void) {
    pthread_t thread;
    const bool may_wait = !stream_has_ended();
    if (may_wait) assert_int_equal(pthread_create(&thread, NULL, peer_read_to_end, NULL), 0);
    assert_ok(loop_free(program.loop));
    if (program.borrowed_fd >= 0) {
        /* The test's own close must not reset the connection. */
        if (program.is_socket) shutdown(program.borrowed_fd, SHUT_WR);
        if (!program.is_socket) close_now(program.borrowed_fd);
    }
    if (may_wait) {
        assert_int_equal(pthread_join(thread, NULL), 0);
    } else {
        peer_read_to_end(NULL);
    }
}

static void judge(enum ending ending) {
    assert_false(peer.saw_wrong_bytes);
    assert_at_most(peer.received, program.accepted);
    const bool is_whole = peer.received == program.accepted;
    tally.whole += is_whole;
    tally.lost += !is_whole;
    tally.refused += program.error == -ENOBUFS;
    tally.timed_out += program.error == -ETIMEDOUT;
    if (peer.has_left) return;

    const bool is_dropped = ending == FREE && program.borrowed_fd < 0;
    if (!program.error && ending != CANCEL && ending != CLOSE_ON_SILENCE && !is_dropped) {
        assert_int_equal(peer.received, program.accepted);
        assert_false(program.was_told);
        assert_true(peer.saw_end);
    }
    const bool sees_reset = program.is_tcp && peer.saw_error;
    if (!is_whole && ending != CANCEL && !program.was_told && !sees_reset)
        fail_msg("output was lost silently");
    if (!is_whole && program.is_tcp && program.borrowed_fd < 0) assert_true(sees_reset);
}

static void run_seed(void) {
    rng.state = seed;
    const size_t baseline = live_bytes();
    set_up();
    for (uint64_t steps = rng_below(&rng, 60); steps > 0; steps--) {
        const uint64_t choice = rng_below(&rng, 10);
        if (choice < 4) assert_ok(loop_task(program.loop, act, NULL));
        if (choice == 4) act(program.loop, NULL);
        run_turn();
        peer_step();
        if (choice > 7) let_time_pass();
        check_memory(baseline);
    }
    if (rng_one_in(&rng, 2)) act(program.loop, NULL);

    const enum ending ending = (enum ending)rng_below(&rng, ENDINGS);
    end_stream(ending);
    free_loop_and_read_to_end();
    judge(ending);
    if (!peer.has_left) close_now(peer.fd);
    if (program.borrowed_fd >= 0 && program.is_socket) close_now(program.borrowed_fd);
    assert_int_equal(live_bytes(), baseline);
}

void run_end_to_end(const struct peer_protocol *chosen, int rounds) {
    protocol = chosen;
    const uint64_t first = number_from_environment("LOOP_TEST_SEED", 1);
    const uint64_t count = number_from_environment("LOOP_TEST_ROUNDS", (uint64_t)rounds);
    is_running = true;
    memset(&tally, 0, sizeof tally);
    for (seed = first; seed < first + count; seed++) run_seed();
    is_running = false;
    print_message("%d runs were whole and %d lost output; %d were refused and %d timed out\n",
                  tally.whole, tally.lost, tally.refused, tally.timed_out);
    if (count >= 300) assert_true(tally.whole && tally.lost && tally.refused && tally.timed_out);
}

int tear_down_end_to_end(void **state) {
    if (is_running) print_error("It failed with LOOP_TEST_SEED=%" PRIu64 "\n", seed);
    return is_running ? 0 : tear_down(state);
}

static ssize_t send_plainly(int fd, const void *data, size_t size) {
    return send(fd, data, size, MSG_NOSIGNAL);
}

const struct peer_protocol plain_peer = {.read = read, .write = send_plainly};
