/* The echo_await example, as it is: a coroutine for each connection. */
#include "support/load.h"

#define main example_main
#include "../../../examples/echo_await.c" /* NOLINT(bugprone-suspicious-include) */

static void run_example(const struct server_settings *settings) {
    (void)settings;
    example_main(2, (char *[]){"echo_await", "127.0.0.1:0", NULL});
}

BENCH_WORKLOAD(lockstep) {
    load_lockstep(run_example, size);
}

BENCH_WORKLOAD(idle_coroutine) {
    load_idle(run_example, size);
}
