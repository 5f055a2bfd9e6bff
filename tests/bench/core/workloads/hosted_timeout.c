/* The workload on a hosted loop whose timeout is pushed back in each turn. */
#include "hosted_timeout.h"

static int push_back_first(void) {
    push_timeout_back(0, FROM_TURN);
    return host_timeout();
}

BENCH_WORKLOAD(hosted_with_timeout) {
    open_timer_loop(1, FROM_TURN);
    start_turn_clock();
    arm_timeout(0);
    add_eventfds(size, 0);
    measure_hosted_turns(size, push_back_first);
}
