/* Bursts of `size` datagrams, each in a buffer of its own. */
#include "bursts.h"

#include <sys/socket.h>

enum { USUAL_SIZE = 1200, DATAGRAMS_IN_ROUND = 3200, MOST_PEERS = 32 };

static char buffers[LONGEST_BURST][LARGEST_PACKET + 64];
static struct packet packets[LONGEST_BURST];
static size_t received;

static size_t usual_size(void) {
    return USUAL_SIZE;
}

static size_t any_size(void) {
    return 1 + bench_random(LARGEST_PACKET);
}

/* As in a media stream: one in eight is the short end of a frame. */
static size_t mostly_full(void) {
    return bench_random(8) == 0 ? any_size() : LARGEST_PACKET;
}

static void make_burst(size_t count, size_t (*size)(void), const struct sockaddr_in *peers,
                       size_t peer_count) {
    for (size_t i = 0; i < count; i++) {
        buffers[i][0] = (char)i;
        packets[i] = (struct packet){buffers[i], size(), &peers[i * peer_count / count]};
    }
    received = 0;
}

static void check_packet(const char *data, size_t size) {
    BENCH_CHECK(size == packets[received].size && data[0] == (char)received);
    received++;
}

/* ---- Sending and receiving, both by the contender ---- */

static void time_both(size_t count, size_t (*size)(void)) {
    on_packet = check_packet;
    open_end(SENDER);
    const struct sockaddr_in peer = prepare_receiver(open_end(RECEIVER));
    while (bench_round()) {
        for (size_t done = 0; done < DATAGRAMS_IN_ROUND; done += count) {
            make_burst(count, size, &peer, 1);
            bench_start();
            send_packets(SENDER, packets, count);
            while (received < count) run_turn();
            bench_stop(count);
        }
    }
}

BENCH_WORKLOAD(burst) {
    time_both(size, usual_size);
}

BENCH_WORKLOAD(burst_mixed) {
    time_both(size, any_size);
}

BENCH_WORKLOAD(burst_frames) {
    time_both(size, mostly_full);
}

/* ---- Sending alone, to plain sockets ---- */

static void time_sending(size_t count, size_t peer_count) {
    int fds[MOST_PEERS] = {0};
    struct sockaddr_in peers[MOST_PEERS];
    for (size_t i = 0; i < peer_count; i++) {
        const struct sockaddr_in address = loopback(0);
        fds[i] = socket(AF_INET, SOCK_DGRAM, 0);
        BENCH_CHECK(bind(fds[i], (const struct sockaddr *)&address, sizeof address) == 0);
        peers[i] = prepare_receiver(fds[i]);
    }
    open_end(SENDER);
    while (bench_round()) {
        for (size_t done = 0; done < DATAGRAMS_IN_ROUND; done += count) {
            make_burst(count, usual_size, peers, peer_count);
            bench_start();
            send_packets(SENDER, packets, count);
            bench_stop(count);
            while (received < count) {
                char data[LARGEST_PACKET];
                const ssize_t size =
                    recv(fds[packets[received].to - peers], data, sizeof data, MSG_DONTWAIT);
                BENCH_CHECK(size > 0);
                check_packet(data, (size_t)size);
            }
        }
    }
}

BENCH_WORKLOAD(send) {
    time_sending(size, 1);
}

BENCH_WORKLOAD(send_to_peers) {
    time_sending(MOST_PEERS, size);
}
