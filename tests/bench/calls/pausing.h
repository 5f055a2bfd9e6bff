/* Pausing a stream's reader and resuming it, within one turn. */
#include "calls.h"

static void start_reading(void);
static void pause_and_resume(size_t size);

BENCH_WORKLOAD(pause) {
    take_stream_of_pair();
    start_reading();
    repeat(pause_and_resume, 1, STEPS);
}
