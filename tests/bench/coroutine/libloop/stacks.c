/* The workloads on stacks: their memory, and the switch. */
#include "stacks.h"

#include <stdio.h>

/* In kilobytes. */
static double memory_figure(const char *format) {
    FILE *status = fopen("/proc/self/status", "r");
    BENCH_CHECK(status);
    char line[256];
    double figure = -1;
    while (fgets(line, sizeof line, status) && sscanf(line, format, &figure) != 1) continue;
    BENCH_CHECK(fclose(status) == 0 && figure >= 0);
    return figure;
}

/* Page tables count too. */
static double resident_bytes(void) {
    return 1024 * (memory_figure("VmRSS: %lf") + memory_figure("VmPTE: %lf"));
}

static int64_t sleep_long(loop_t *loop, void *arg) {
    (void)arg;
    done++;
    return loop_await(loop, loop_sleep(loop, 100 * LOOP_SEC));
}

BENCH_WORKLOAD(sleepers) {
    open_loop(size);
    const double before = resident_bytes();
    for (size_t i = 0; i < size; i++) start(sleep_long, NULL);
    loop_run_once(the_loop, 0);
    BENCH_CHECK(done == size);
    bench_report("bytes", (resident_bytes() - before) / (double)size);
}

/* ---- The switch, which only the static library shows ---- */

#ifndef BENCH_SHARED
#include "../../../../src/coroutine/switch.h"

static struct loop__context here, away;

static void bounce(void *arg) {
    (void)arg;
    for (;;) {
        done += 2;
        loop__switch(&away, &here, 0);
    }
}

static void switch_round(size_t size) {
    for (size_t i = 0; i < size / 2; i++) loop__switch(&here, &away, 0);
}

BENCH_WORKLOAD(stack_switch) {
    static _Alignas(16) char stack[1 << 16];
    loop__context_init(&away, stack, stack + sizeof stack, bounce, NULL);
    measure(switch_round, size, size);
}
#endif
