/* The echo example, as it is: callbacks. */
#include "support/load.h"

#define main example_main
#include "../../../examples/echo.c" /* NOLINT(bugprone-suspicious-include) */

static void run_example(const struct server_settings *settings) {
    (void)settings;
    example_main(2, (char *[]){"echo", "127.0.0.1:0", NULL});
}

BENCH_WORKLOAD(lockstep) {
    load_lockstep(run_example, size);
}
