/* The workload on how late frames are. The size is their period, in microseconds. */
#ifndef BENCH_CORE_FRAMES_H
#define BENCH_CORE_FRAMES_H

#include "bench.h"

/* Runs frames until frame_ran returns false, asking for each at the time next_frame is called. */
void run_frames(int64_t period);

/* Returns the time of the next frame. */
int64_t next_frame(void);

bool frames_remain(void);

bool frame_ran(void);

#endif
