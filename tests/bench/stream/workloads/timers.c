/* An echo server among many timers. */
#include "timers.h"

static size_t timer_count;

static size_t echo_and_push_back(connection client, const char *data, size_t size) {
    set_timer(bench_random(timer_count), TIMEOUT_MS);
    return echo(client, data, size);
}

static void serve_among_timers(const struct server_settings *settings) {
    timer_count = settings->timers;
    open_timers(timer_count);
    for (size_t i = 0; i < timer_count; i++) set_timer(i, (int64_t)bench_random(TIMEOUT_MS));
    serve(settings);
}

BENCH_WORKLOAD(timers) {
    service = echo_and_push_back;
    load_timers(serve_among_timers, size);
}
