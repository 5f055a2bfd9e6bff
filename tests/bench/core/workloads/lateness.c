/* The workload on how late a timer fires, when it is armed some way into a turn. */
#include "lateness.h"

struct lateness lateness;

void arm_late(void) {
    bench_spin_until(bench_now() + 200 * BENCH_US);
    lateness.due = bench_now() + lateness.delay;
    arm_precise_timer(lateness.delay);
}

void precise_timer_fired(void) {
    int64_t late = bench_now() - lateness.due;
    lateness.early += late < 0;
    lateness.microseconds[lateness.count++] = (double)late / BENCH_US;
    if (lateness.count < lateness.wanted) arm_late();
}

/* The size is the delay, in microseconds. */
BENCH_WORKLOAD(lateness) {
    lateness.delay = (int64_t)size * BENCH_US;
    lateness.wanted = 9 + (size_t)(60 * BENCH_MS / (lateness.delay + 900 * BENCH_US));
    run_precise_loop();
    BENCH_CHECK(lateness.count == lateness.wanted);
    bench_report("median", bench_quantile(lateness.microseconds, lateness.count, 0.5));
    bench_report("early", 100.0 * (double)lateness.early / (double)lateness.count);
}
