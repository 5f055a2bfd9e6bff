/* The workloads on making and ending the lesser kinds of object. */
#ifndef BENCH_CORE_OBJECTS_H
#define BENCH_CORE_OBJECTS_H

#include "loop.h"

/* Each of these makes one and ends it. */
void cycle_hook(void);
void cycle_signal_watcher(int signo);
void cycle_sender(void);
void cycle_background_timer(void); /* one that does not keep the loop running */

#endif
