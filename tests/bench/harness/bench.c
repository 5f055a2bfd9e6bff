/* A contender's main: lists its workloads, or runs the one that is named and prints its figures. */
#include "bench.h"

#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { MAX_WORKLOADS = 128, MAX_ROUNDS = 4096, WARM_UP_ROUNDS = 2 };

#define LONGEST_WARM_UP (500 * BENCH_MS)

static struct {
    const char *name;
    void (*run)(size_t size);
} workloads[MAX_WORKLOADS];
static size_t workload_count;

static bool traced;      /* the runner is counting system calls */
static int64_t duration; /* of the warm-up, and of the rounds after it */

static struct {
    size_t begun, measured;
    bool warm;
    int64_t since; /* when the warm-up began or, once it is over, ended */
    double ns[MAX_ROUNDS], cpu_ns[MAX_ROUNDS];
} rounds;

static struct totals {
    int64_t ns, cpu_ns;
    size_t operations;
} current;

void bench_register(const char *name, void (*workload)(size_t size)) {
    BENCH_CHECK(workload_count < MAX_WORKLOADS);
    workloads[workload_count].name = name;
    workloads[workload_count++].run = workload;
}

void bench_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
    _exit(EXIT_FAILURE);
}

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * BENCH_SEC + time.tv_nsec;
}

int64_t bench_now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

void bench_spin_until(int64_t when) {
    while (bench_now() < when) continue;
}

/* Records the round that has just ended, and returns whether it is the last. */
static bool record_round(void) {
    BENCH_CHECK(current.operations > 0);
    rounds.ns[rounds.measured] = (double)current.ns / (double)current.operations;
    rounds.cpu_ns[rounds.measured++] = (double)current.cpu_ns / (double)current.operations;
    return traced || rounds.measured == MAX_ROUNDS || bench_now() - rounds.since > duration;
}

bool bench_round(void) {
    if (rounds.begun == 0) {
        rounds.since = bench_now();
    } else if (!rounds.warm) {
        int64_t taken = bench_now() - rounds.since;
        rounds.warm = taken > (rounds.begun < WARM_UP_ROUNDS ? LONGEST_WARM_UP : duration);
        if (rounds.warm) rounds.since += taken;
    } else if (record_round()) {
        bench_report("ns", bench_quantile(rounds.ns, rounds.measured, 0.5));
        bench_report("cpu_ns", bench_quantile(rounds.cpu_ns, rounds.measured, 0.5));
        bench_report("operations", (double)current.operations);
        return false;
    }
    rounds.begun++;
    current = (struct totals){0};
    return true;
}

/* Leaves a call in the trace for the runner to find. */
static void mark_trace(const char *mark) {
    /* cppcheck-suppress invalidFunctionArg */
    if (rounds.warm) BENCH_CHECK(write(-1, mark, strlen(mark)) < 0);
}

void bench_start(void) {
    current.cpu_ns -= read_clock(CLOCK_PROCESS_CPUTIME_ID);
    if (traced) mark_trace("bench_start");
    current.ns -= bench_now();
}

void bench_stop(size_t operations) {
    current.ns += bench_now();
    if (traced) mark_trace("bench_stop");
    current.cpu_ns += read_clock(CLOCK_PROCESS_CPUTIME_ID);
    current.operations += operations;
}

void bench_report(const char *metric, double value) {
    printf("%s %.4f\n", metric, value);
}

uint64_t bench_random(uint64_t bound) {
    static unsigned short state[3] = {1, 2, 3};
    return (uint64_t)(erand48(state) * (double)bound);
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_quantile(double *values, size_t count, double fraction) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)(fraction * (double)(count - 1))];
}

void *bench_allocate(size_t count, size_t size) {
    void *block = calloc(count, size);
    BENCH_CHECK(block);
    return block;
}

size_t bench_heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static long setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

void bench_use_other_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)setting("BENCH_OTHER_CPU", 0), &cpus);
    BENCH_CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

static void allow_many_descriptors(void) {
    struct rlimit limit;
    BENCH_CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    BENCH_CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

int main(int argc, char **argv) {
    if (argc == 1) {
        for (size_t i = 0; i < workload_count; i++) puts(workloads[i].name);
        return EXIT_SUCCESS;
    }
    traced = setting("BENCH_TRACED", 0) != 0;
    duration = setting("BENCH_MILLISECONDS", 40) * BENCH_MS;
    allow_many_descriptors();
    for (size_t i = 0; argc == 3 && i < workload_count; i++) {
        if (strcmp(workloads[i].name, argv[1]) != 0) continue;
        workloads[i].run(strtoul(argv[2], NULL, 10));
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: %s [WORKLOAD SIZE]\n", argv[0]);
    return EXIT_FAILURE;
}
