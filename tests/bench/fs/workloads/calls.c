/* File calls as data, so that each workload is written once for every contender. */
#include "calls.h"

struct lane lanes[MOST_LANES];

static void (*script)(struct lane *lane);

size_t calls_left;

bool has_status(enum call call) {
    return call == STAT || call == LSTAT || call == FSTAT;
}

bool advance(struct lane *lane) {
    BENCH_CHECK(lane->result >= 0);
    script(lane);
    if (calls_left == 0) return false;
    calls_left--;
    lane->made++;
    return true;
}

void play(void (*chosen)(struct lane *), size_t in_flight, size_t calls, size_t operations) {
    script = chosen;
    open_loop();
    while (bench_round()) {
        for (size_t i = 0; i < in_flight; i++) lanes[i].made = 0;
        calls_left = calls;
        bench_start();
        run_lanes(in_flight);
        bench_stop(operations);
        BENCH_CHECK(calls_left == 0);
    }
}
