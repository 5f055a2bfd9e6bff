/* What a contender written in C or C++ uses to time its workloads and report its figures. */
#ifndef BENCH_H
#define BENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BENCH_US INT64_C(1000)
#define BENCH_MS INT64_C(1000000)
#define BENCH_SEC INT64_C(1000000000)

/* Defines a workload, whose body is given the row's `size`. Each runs in a process of its own. */
#define BENCH_WORKLOAD(name)                                         \
    static void workload_##name(size_t size);                        \
    __attribute__((constructor)) static void register_##name(void) { \
        bench_register(#name, workload_##name);                      \
    }                                                                \
    static void workload_##name(__attribute__((unused)) size_t size)

/* Ends the process with a failure unless the condition holds. */
#define BENCH_CHECK(condition) ((condition) ? (void)0 : bench_fail(__FILE__, __LINE__, #condition))

void bench_register(const char *name, void (*workload)(size_t size));
__attribute__((noreturn)) void bench_fail(const char *file, int line, const char *condition);

/* Begins a round, or returns false once enough have been measured. The early ones warm up.
 *
 *     while (bench_round()) {
 *         bench_start();
 *         ...
 *         bench_stop(operations);
 *     }
 *
 * A round may start and stop many times. When the rounds end, the median round's time for one
 * operation is reported as "ns", and the CPU time of all the process's threads as "cpu_ns". */
bool bench_round(void);
void bench_start(void);
void bench_stop(size_t operations);

/* Reports any other figure. A row picks one by its `metric`. */
void bench_report(const char *metric, double value);

/* CLOCK_MONOTONIC, in nanoseconds. */
int64_t bench_now(void);

/* Keeps the processor busy until that time. */
void bench_spin_until(int64_t when);

/* A number below the bound, from a sequence that is the same in every process. */
uint64_t bench_random(uint64_t bound);

/* Sorts the values, and returns the one that this fraction of them lie below. */
double bench_quantile(double *values, size_t count, double fraction);

/* Zeroed memory, or the end of the process. */
void *bench_allocate(size_t count, size_t size);

/* The bytes that malloc has handed out and not had back. */
size_t bench_heap_bytes(void);

/* Moves the calling thread to the second processor: for a producer, or a load. */
void bench_use_other_cpu(void);

#ifdef __cplusplus
}
#endif

#endif
