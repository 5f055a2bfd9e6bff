/* The HTTP example, as it is. */
#include "support/load.h"

#define main example_main
#include "../../../examples/http.c" /* NOLINT(bugprone-suspicious-include) */

static void run_example(const struct server_settings *settings) {
    char last[32];
    snprintf(last, sizeof last, "%d", settings->threads);
    example_main(3, (char *[]){"http", "127.0.0.1:0", last, NULL});
}

BENCH_WORKLOAD(http) {
    load_http(run_example, size);
}
