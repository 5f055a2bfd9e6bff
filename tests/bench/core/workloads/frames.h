/* The workload on how late frames are. The size is their period, in microseconds. */
#include "bench.h"

/* Runs frames until frame_ran gives false, asking for each at the time next_frame is called. */
static void run_frames(int64_t period);

enum { FRAMES = 200 };

static struct {
    int64_t period, due;
    size_t count;
    double microseconds[FRAMES];
} frames;

/* Gives the time of the next frame. */
static int64_t next_frame(void) {
    frames.due = (bench_now() / frames.period + 1) * frames.period;
    return frames.due;
}

static bool frame_ran(void) {
    int64_t late = bench_now() - frames.due;
    BENCH_CHECK(late >= 0);
    frames.microseconds[frames.count++] = (double)late / BENCH_US;
    return frames.count < FRAMES;
}

BENCH_WORKLOAD(frame_lateness) {
    frames.period = (int64_t)size * BENCH_US;
    run_frames(frames.period);
    BENCH_CHECK(frames.count == FRAMES);
    bench_report("p99", bench_quantile(frames.microseconds, FRAMES, 0.99));
}
