/* The workloads on timers. */
#ifndef BENCH_CORE_TIMERS_H
#define BENCH_CORE_TIMERS_H

#include "loop.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Which time a delay counts from. */
enum origin { FROM_TURN, FROM_CALL };

void open_timer_loop(size_t count, enum origin origin);
void start_turn_clock(void); /* brings the time that FROM_TURN means up to date */
void arm_timer(size_t index, int64_t delay, enum origin origin); /* it counts its call */
void arm_timeout(size_t index);                                  /* for TIMEOUT */
void push_timeout_back(size_t index, enum origin origin);        /* to TIMEOUT from now */
void move_timer(size_t index, int64_t delay);     /* one that is armed, from the turn's time */
void arm_repeating(size_t index, int64_t period); /* it counts its calls */
void cancel_timer(size_t index);

/* What open_timer_loop allocates for each timer, only so as to name it later. */
extern size_t id_bytes;

#define TIMEOUT (60 * BENCH_SEC)
#define DAY (86400 * BENCH_SEC)

#ifdef __cplusplus
}
#endif

#endif
