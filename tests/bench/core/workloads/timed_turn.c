/* The workload on a turn of a loop that has a timer set. */
#include "timed_turn.h"

BENCH_WORKLOAD(empty_turn_with_timer) {
    open_timer_loop(1, FROM_TURN);
    start_turn_clock();
    arm_timer(0, DAY, FROM_TURN);
    add_eventfds(0, size);
    measure_turns(0, false);
}
