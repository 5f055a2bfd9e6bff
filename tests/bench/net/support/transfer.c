/* The far ends of a transfer, and its rounds. */
#include "transfer.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { FEWEST_BYTES = 4 << 20, MOST_ROUNDS = 8192 };

struct far_ends {
    int source, sink;
    const char *pattern; /* whole messages, for READ_SIZE from any offset within the first */
    size_t size, total;
};

static void end(int *fd) {
    close(*fd);
    *fd = -1;
}

static size_t supply(struct far_ends *far, size_t sent) {
    const size_t size = far->total - sent < READ_SIZE ? far->total - sent : READ_SIZE;
    const ssize_t count = send(far->source, far->pattern + sent % far->size, size, MSG_DONTWAIT);
    BENCH_CHECK(count > 0 || errno == EAGAIN);
    if (count > 0) sent += (size_t)count;
    if (sent == far->total) end(&far->source);
    return sent;
}

static size_t absorb(struct far_ends *far, size_t received) {
    static char input[READ_SIZE];
    const ssize_t count = recv(far->sink, input, sizeof input, MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return received;
    BENCH_CHECK(count > 0 || (count == 0 && received == far->total));
    BENCH_CHECK(memcmp(input, far->pattern + received % far->size, (size_t)count) == 0);
    if (count == 0) end(&far->sink);
    return received + (size_t)count;
}

static void *attend(void *arg) {
    struct far_ends *far = arg;
    bench_use_other_cpu();
    for (size_t sent = 0, received = 0; far->source >= 0 || far->sink >= 0;) {
        if (far->source >= 0) sent = supply(far, sent);
        if (far->sink >= 0) received = absorb(far, received);
    }
    return NULL;
}

static void open_pair(bool wanted, int *near, int *far) {
    int ends[2] = {-1, -1};
    BENCH_CHECK(!wanted || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    *near = ends[0];
    *far = ends[1];
}

static char *new_pattern(size_t size) {
    char *pattern = bench_allocate(size + READ_SIZE, 1);
    for (size_t i = 0; i < size + READ_SIZE; i++) {
        const size_t left = size - i % size;
        pattern[i] = (char)(left == 1 ? '\n' : left == 2 ? '\r' : 'a' + left % 23);
    }
    return pattern;
}

static double own_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)(time.tv_sec * BENCH_SEC + time.tv_nsec);
}

static void measure(transfer_fn *run, size_t size, size_t count, bool reads, bool writes) {
    static double costs[MOST_ROUNDS];
    struct far_ends far = {.pattern = new_pattern(size), .size = size, .total = size * count};
    struct transfer transfer = {.count = count,
                                .size = size,
                                .message = far.pattern,
                                .buffer = bench_allocate(size + READ_SIZE, 1)};
    size_t rounds = 0;
    for (; rounds < MOST_ROUNDS && bench_round(); rounds++) {
        open_pair(reads, &transfer.in, &far.source);
        open_pair(writes, &transfer.out, &far.sink);
        pthread_t thread;
        BENCH_CHECK(pthread_create(&thread, NULL, attend, &far) == 0);
        transfer.received = 0;
        const double before = own_ns();
        bench_start();
        run(&transfer);
        bench_stop(count);
        costs[rounds] = (own_ns() - before) / (double)count;
        BENCH_CHECK(pthread_join(thread, NULL) == 0 && (writes || transfer.received == count));
    }
    bench_report("own_ns", bench_quantile(costs + 1, rounds - 1, 0.5));
}

static size_t count_for(size_t size) {
    return (FEWEST_BYTES + size - 1) / size;
}

void measure_reading(transfer_fn *run, size_t size) {
    measure(run, size, count_for(size), true, false);
}

void measure_reading_one(transfer_fn *run, size_t size) {
    measure(run, size, 1, true, false);
}

void measure_writing(transfer_fn *run, size_t size) {
    measure(run, size, count_for(size), false, true);
}

void measure_copying(transfer_fn *run, size_t size) {
    measure(run, size, count_for(size), true, true);
}
