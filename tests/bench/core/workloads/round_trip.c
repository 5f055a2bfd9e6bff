/* The workload on waking a loop that sleeps: two loops, a processor each, call each other in turn.
 */
#include "round_trip.h"

#include <pthread.h>

struct sides sides[2];

void side_called(int side) {
    if (--sides[side].calls_left == 0) stop_side(side);
    if (side == 1 || sides[0].calls_left > 0) call_side(1 - side);
}

static void *answer(void *unused) {
    bench_use_other_cpu();
    run_side(1);
    return unused;
}

BENCH_WORKLOAD(round_trip) {
    open_side(0);
    open_side(1);
    while (bench_round()) {
        pthread_t thread;
        sides[0].calls_left = sides[1].calls_left = size;
        BENCH_CHECK(pthread_create(&thread, NULL, answer, NULL) == 0);
        bench_start();
        call_side(1);
        run_side(0);
        bench_stop(size);
        BENCH_CHECK(pthread_join(thread, NULL) == 0);
        BENCH_CHECK(sides[0].calls_left == 0 && sides[1].calls_left == 0);
    }
}
