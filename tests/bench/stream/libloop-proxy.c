/* The proxy example, as it is: a coroutine for each connection. */
#include "support/load.h"

#define main example_main
#include "../../../examples/proxy.c" /* NOLINT(bugprone-suspicious-include) */

static void run_example(const struct server_settings *settings) {
    char last[32];
    snprintf(last, sizeof last, "127.0.0.1:%d", settings->target_port);
    example_main(3, (char *[]){"proxy", "127.0.0.1:0", last, NULL});
}

BENCH_WORKLOAD(proxy) {
    load_proxy(run_example, size);
}
