/* The workload on waking a loop that sleeps: two loops, a processor each, call each other in turn.
 */
#ifndef BENCH_CORE_ROUND_TRIP_H
#define BENCH_CORE_ROUND_TRIP_H

#include "bench.h"

#include <stdalign.h>

#ifdef __cplusplus
extern "C" {
#endif

void open_side(int side); /* 0 or 1 */
void run_side(int side);  /* until it is stopped */
void stop_side(int side); /* from its own callback */
void call_side(int side); /* from the other thread; its callback calls side_called */

struct sides {
    alignas(128) size_t calls_left;
};

extern struct sides sides[2];

void side_called(int side);

#ifdef __cplusplus
}
#endif

#endif
