/* The workload on how late frames are. */
#include "frames.h"

enum { FRAMES = 200 };

static struct {
    int64_t period, due;
    size_t count;
    double microseconds[FRAMES];
} frames;

int64_t next_frame(void) {
    frames.due = (bench_now() / frames.period + 1) * frames.period;
    return frames.due;
}

bool frames_remain(void) {
    return frames.count < FRAMES;
}

bool frame_ran(void) {
    int64_t late = bench_now() - frames.due;
    BENCH_CHECK(late >= 0);
    frames.microseconds[frames.count++] = (double)late / BENCH_US;
    return frames_remain();
}

BENCH_WORKLOAD(frame_lateness) {
    frames.period = (int64_t)size * BENCH_US;
    run_frames(frames.period);
    BENCH_CHECK(frames.count == FRAMES);
    bench_report("p99", bench_quantile(frames.microseconds, FRAMES, 0.99));
}
