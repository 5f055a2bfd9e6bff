/* The workloads on waking a loop without a message, and on a hook at the end of each turn. */
#ifndef BENCH_CORE_WAKES_H
#define BENCH_CORE_WAKES_H

#include "bench.h"

/* Each callback adds 1 to this. */
extern size_t calls;

/* Makes a loop that stays alive, with a callback for wake-ups. */
void open_loop(void);

/* Adds a callback that runs at the end of every turn. */
void add_turn_hook(void);

/* Wakes the loop, by the call that is safe on any thread and in a signal handler. */
void wake(void);

/* Runs one turn, without waiting. */
void run_turn(void);

#endif
