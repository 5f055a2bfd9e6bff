/* Pausing a stream's reader and resuming it, within one turn. */
#include "pausing.h"

BENCH_WORKLOAD(pause) {
    take_stream_of_pair();
    start_reading();
    repeat(pause_and_resume, 1, STEPS);
}
