/* Whatever bytes arrive, and however they are cut, a filtered stream reads what the filter makes of
 * them as a whole. What it writes meanwhile reaches the peer in order, before the closing message.
 */
#include "fuzz.h"
#include "support/framing.h"

#include <sys/socket.h>
#include <unistd.h>

enum { MOST_STEPS = 64, LONGEST_WRITE = 2 * LOOP_FILTER_CHUNK, PENDING = INT32_MIN };

struct run {
    loop_t *loop;
    loop_id stream;
    int peer;
    struct input unsent;  /* by the peer */
    struct input decoded; /* what the stream has yet to read */
    struct framing peers_framing;
    size_t written, received;
    int64_t handshake, status, peers_status;
    bool is_reading;
    char buffer[64];
};

static int64_t receive_input(void *source, void *buffer, size_t size) {
    const struct input bytes = take_bytes(source, size);
    if (bytes.size > 0) memcpy(buffer, bytes.data, bytes.size);
    return (int64_t)bytes.size;
}

static int64_t receive_descriptor(void *source, void *buffer, size_t size) {
    const ssize_t count = recv(*(int *)source, buffer, size, MSG_DONTWAIT);
    return count < 0 ? -errno : count;
}

static void expect_read(struct run *run, const char *data, size_t size) {
    const struct input expected = take_bytes(&run->decoded, size);
    require(expected.size == size && (size == 0 || memcmp(expected.data, data, size) == 0));
}

static void on_read(loop_t *loop, int64_t result, void *arg) {
    (void)loop;
    struct run *run = arg;
    run->is_reading = false;
    if (result > 0) expect_read(run, run->buffer, (size_t)result);
    if (result <= 0 && result != -ECANCELED) run->status = result;
}

static size_t on_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                      void *arg) {
    (void)loop, (void)stream;
    struct run *run = arg;
    expect_read(run, data, size);
    if (status <= 0) run->status = status;
    return size;
}

static void store(loop_t *loop, int64_t result, void *place) {
    (void)loop;
    *(int64_t *)place = result;
}

static void peer_read(struct run *run) {
    static char data[LOOP_FILTER_CHUNK];
    while (run->peers_status == PENDING) {
        const int64_t count =
            framing_decode(&run->peers_framing, receive_descriptor, &run->peer, data, sizeof data);
        if (count == -EAGAIN) return;
        if (count <= 0) run->peers_status = count;
        for (int64_t i = 0; i < count; i++) require(data[i] == (char)run->received++);
    }
}

static void peer_send(struct run *run, size_t most) {
    const struct input bytes = take_bytes(&run->unsent, most);
    if (bytes.size > 0) require(write(run->peer, bytes.data, bytes.size) == (ssize_t)bytes.size);
}

static void write_some(struct run *run, size_t size) {
    static char data[LONGEST_WRITE + 256];
    if (!data[1]) {
        for (size_t i = 0; i < sizeof data; i++) data[i] = (char)i;
    }
    char *from = data + run->written % 256;
    const struct iovec pieces[] = {{from, size / 3}, {from + size / 3, size - size / 3}};
    if (loop_writev(run->loop, run->stream, pieces, 2) == 0) run->written += size;
}

static void step(struct run *run, struct input *script) {
    const unsigned choice = take_below(script, 8), amount = take_below(script, sizeof run->buffer);
    if (choice < 3) peer_send(run, amount);
    if (choice == 3) peer_read(run);
    if (choice == 4) write_some(run, amount < 32 ? amount : (amount - 31) * (LONGEST_WRITE / 32));
    if (choice == 5 && !run->is_reading) {
        require(loop_read_stop(run->loop, run->stream) == 0);
        run->is_reading = true;
        require(loop_then(run->loop, loop_read(run->loop, run->stream, run->buffer, amount + 1),
                          on_read, run) == 0);
    }
    if (choice == 6 && !run->is_reading)
        require(loop_read_start(run->loop, run->stream, on_data, run) == 0);
    if (choice == 7) require(loop_read_stop(run->loop, run->stream) == 0);
    require(loop_run_once(run->loop, 0) >= 0);
}

static void ignore(loop_t *loop, int64_t error, const char *source, void *arg) {
    (void)loop, (void)error, (void)source, (void)arg;
}

/* Returns how the text ends, and leaves its payload in *decoded. A second hello is an error to the
 * filter and not to the decoder, so none is left in the text. */
static int64_t decode_whole(struct input text, uint8_t *payload, struct input *decoded) {
    struct framing framing = {0};
    *decoded = (struct input){payload, 0};
    for (;;) {
        const int64_t count =
            framing_decode(&framing, receive_input, &text, payload + decoded->size, 1);
        if (count <= 0) return count;
        decoded->size++;
    }
}

static void finish(struct run *run, int64_t ending) {
    peer_send(run, SIZE_MAX);
    require(shutdown(run->peer, SHUT_WR) == 0);
    while (run->status == PENDING) {
        if (!run->is_reading) require(loop_read_start(run->loop, run->stream, on_data, run) == 0);
        require(loop_run_once(run->loop, 0) >= 0);
    }
    require(run->status == ending && run->decoded.size == 0);
    require(loop_close(run->loop, run->stream) == 0);
    while (run->peers_status == PENDING) {
        peer_read(run);
        require(loop_run_once(run->loop, 0) >= 0);
    }
    require(ending == 0 ? run->peers_status == 0 && run->received == run->written
                        : run->peers_status < 0);
}

void fuzz(struct input input) {
    int fds[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    struct run run = {.loop = take_loop(&input, (loop_options){0}),
                      .peer = fds[1],
                      .handshake = PENDING,
                      .status = PENDING,
                      .peers_status = PENDING};
    require(loop_on_error(run.loop, ignore, NULL) == 0);
    run.stream = loop_stream_adopt(run.loop, fds[0]);
    struct input script = take_bytes(&input, take_below(&input, 2 * MOST_STEPS));
    uint8_t *text = (uint8_t *)copy_string(input), *payload = exact_block(input.size + 1);
    for (size_t i = 0; i < input.size; i++) {
        if (text[i] == HELLO_FRAME) text[i] = DATA_FRAME;
    }
    run.unsent = (struct input){text, input.size};
    const int64_t ending = decode_whole(run.unsent, payload, &run.decoded);

    /* A read that is too long for what has come leaves it in the stream, ahead of the push. */
    static char never_filled[4096];
    peer_send(&run, take_below(&script, 16));
    const loop_future early =
        loop_read_exact(run.loop, run.stream, never_filled, sizeof never_filled);
    require(loop_detach(run.loop, early) == 0 && loop_run_once(run.loop, 0) >= 0);
    require(loop_interrupt(run.loop, early) == 0);

    struct framing framing = {0};
    require(
        loop_then(run.loop,
                  loop_stream_push_filter(run.loop, run.stream, &framing_filter, &framing, NULL),
                  store, &run.handshake) == 0);
    while (run.handshake == PENDING) require(loop_run_once(run.loop, 0) >= 0);
    require(run.handshake == run.stream &&
            loop_stream_filter(run.loop, run.stream, "framing") == &framing);
    while (script.size > 0) step(&run, &script);
    finish(&run, ending);

    close(run.peer);
    require(loop_free(run.loop) == 0 && framing.releases == 1);
    free(text);
    free(payload);
}
