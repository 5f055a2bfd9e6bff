/* A file transfer by go-back-N. Each datagram begins with its number. The receiver acknowledges
 * every BURST of them and the last, and after a silence the sender starts again from there. Numbers
 * run on from one round's file to the next. */
#include "transfer.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHUNK = 1400, BURST = 40, WINDOW = 4 * BURST, TIMEOUT_MS = 200 };

static size_t file_size;
static uint64_t chunk_count;
static struct sockaddr_in peer;

/* ---- The receiver ---- */

static FILE *copy;
static uint64_t expected;

static void acknowledge(void) {
    send_packets(RECEIVER, &(struct packet){(const char *)&expected, sizeof expected, &peer}, 1);
}

static void store(const char *data, size_t size) {
    uint64_t number = 0;
    memcpy(&number, data, sizeof number);
    if (number < expected) acknowledge();
    if (number != expected) return;
    BENCH_CHECK(fwrite(data + sizeof number, size - sizeof number, 1, copy) == 1);
    const uint64_t place = ++expected % chunk_count;
    if (place == 0) BENCH_CHECK(fseek(copy, 0, SEEK_SET) == 0);
    if (place % BURST == 0) acknowledge();
}

/* ---- The sender ---- */

static int original;
static uint64_t first, next, acknowledged;

static void send_burst(void) {
    static char chunks[BURST * CHUNK], buffers[BURST][sizeof next + CHUNK];
    struct packet packets[BURST];
    const ssize_t size = pread(original, chunks, sizeof chunks, (off_t)((next - first) * CHUNK));
    BENCH_CHECK(size > 0);
    size_t count = 0;
    for (size_t offset = 0; offset < (size_t)size; offset += CHUNK, count++, next++) {
        const size_t part = (size_t)size - offset < CHUNK ? (size_t)size - offset : CHUNK;
        memcpy(buffers[count], &next, sizeof next);
        memcpy(buffers[count] + sizeof next, chunks + offset, part);
        packets[count] = (struct packet){buffers[count], sizeof next + part, &peer};
    }
    send_packets(SENDER, packets, count);
}

static void fill_window(void) {
    while (next < first + chunk_count && next - acknowledged < WINDOW) send_burst();
    set_timer(TIMEOUT_MS);
}

static void note_acknowledgement(const char *data, size_t size) {
    uint64_t number = 0;
    BENCH_CHECK(size == sizeof number);
    memcpy(&number, data, sizeof number);
    if (number <= acknowledged) return;
    acknowledged = number;
    if (next < acknowledged) next = acknowledged;
    fill_window();
}

static void go_back(void) {
    next = acknowledged;
    fill_window();
}

/* ---- The workload ---- */

/* Opens this process's end, and swaps addresses with the other process. */
static void meet(enum end end, int channel) {
    const struct sockaddr_in own = prepare_receiver(open_end(end));
    BENCH_CHECK(write(channel, &own, sizeof own) == sizeof own);
    BENCH_CHECK(read(channel, &peer, sizeof peer) == sizeof peer);
}

static pid_t start_receiver(void) {
    int channel[2];
    BENCH_CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, channel) == 0);
    const pid_t child = fork();
    BENCH_CHECK(child >= 0);
    if (child > 0) {
        meet(SENDER, channel[0]);
        return child;
    }
    static char buffer[1 << 16];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bench_use_other_cpu();
    setvbuf(copy, buffer, _IOFBF, sizeof buffer);
    on_packet = store;
    meet(RECEIVER, channel[1]);
    for (;;) run_turn();
}

BENCH_WORKLOAD(transfer) {
    file_size = size << 20;
    chunk_count = (file_size + CHUNK - 1) / CHUNK;
    char *content = bench_allocate(file_size, 1), *stored = bench_allocate(file_size, 1);
    for (size_t i = 0; i < file_size; i += 61) content[i] = (char)bench_random(256);
    FILE *source = tmpfile();
    copy = tmpfile();
    BENCH_CHECK(source && copy);
    original = fileno(source);
    BENCH_CHECK(write(original, content, file_size) == (ssize_t)file_size);

    on_packet = note_acknowledgement;
    on_timer = go_back;
    const pid_t receiver = start_receiver();
    for (; bench_round(); first += chunk_count) {
        bench_start();
        fill_window();
        while (acknowledged < first + chunk_count) run_turn();
        bench_stop(size);
    }
    BENCH_CHECK(kill(receiver, SIGKILL) == 0 && waitpid(receiver, NULL, 0) == receiver);
    BENCH_CHECK(pread(fileno(copy), stored, file_size, 0) == (ssize_t)file_size);
    BENCH_CHECK(memcmp(content, stored, file_size) == 0);
}
