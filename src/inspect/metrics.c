/* Counts steps, and keeps a histogram of timers' lateness. */
#include "inspect/inspector.h"

#include <string.h>

/* Each power of two is split into 16 buckets. */
enum { SPLIT_BITS = 4, SPLIT = 1 << SPLIT_BITS, BUCKETS = (64 - SPLIT_BITS) * SPLIT };

struct loop__meter {
    loop_ns counted_until; /* all the time before this is in `busy` or `idle`, or was outside */
    loop_ns last_frame;    /* when the latest frame that it has seen began */
    loop_ns busy, idle, longest_callback, most_lateness;
    uint64_t missed_frames;
    uint64_t steps[LOOP__OUTSIDE + 1]; /* by type */
    uint64_t deepest[LOOP__QUEUES];
    uint64_t lateness[BUCKETS];
};

/* ---- The histogram ---- */

static size_t bucket_of(uint64_t value) {
    if (value < SPLIT) return (size_t)value;
    const int shift = 63 - __builtin_clzll(value) - SPLIT_BITS;
    return (size_t)shift * SPLIT + (size_t)(value >> shift);
}

static loop_ns top_of(size_t bucket) {
    if (bucket < SPLIT) return (loop_ns)bucket;
    return (loop_ns)(((uint64_t)(bucket % SPLIT + SPLIT + 1) << (bucket / SPLIT - 1)) - 1);
}

static loop_ns percentile(const struct loop__meter *meter, uint64_t thousandths) {
    const uint64_t rank = (meter->steps[LOOP__FOR_TIMER] * thousandths + 999) / 1000;
    size_t bucket = 0;
    for (uint64_t seen = meter->lateness[0]; seen < rank;) seen += meter->lateness[++bucket];
    return loop__earlier(top_of(bucket), meter->most_lateness);
}

/* ---- Counting ---- */

/* A frame has many callbacks, and each is late by the same frames. */
static void add_frame(const loop_t *loop, struct loop__meter *meter,
                      const struct loop__step *step) {
    if (loop__frame_time(loop) == meter->last_frame) return;
    meter->last_frame = loop__frame_time(loop);
    meter->missed_frames += (uint64_t)(step->lateness / loop__frame_period(loop));
}

void loop__meter_add(const loop_t *loop, struct loop__meter *meter, const struct loop__step *step) {
    const loop_ns start = loop__later(step->start, meter->counted_until);
    const loop_ns end = step->start + step->duration;
    meter->busy += start - meter->counted_until;
    meter->counted_until = end;
    meter->steps[step->type]++;
    for (int queue = 0; queue < LOOP__QUEUES; queue++) {
        if (step->depth[queue] > meter->deepest[queue]) meter->deepest[queue] = step->depth[queue];
    }

    if (step->type == LOOP__WAIT) meter->idle += end - start;
    if (step->type >= LOOP__WAIT) return;
    meter->busy += end - start;
    meter->longest_callback = loop__later(meter->longest_callback, end - start);
    if (step->type == LOOP__FOR_FRAME) add_frame(loop, meter, step);
    if (step->type != LOOP__FOR_TIMER) return;
    meter->lateness[bucket_of((uint64_t)step->lateness)]++;
    meter->most_lateness = loop__later(meter->most_lateness, step->lateness);
}

/* ---- The calls ---- */

int loop_metrics_start(loop_t *loop) {
    struct loop__inspector *inspector = NULL;
    const int result = loop__inspector_open(loop, true, &inspector);
    if (result < 0) return result;
    struct loop__meter *meter = inspector->meter;
    if (!meter) meter = inspector->meter = loop__memory_new(loop, sizeof *meter);
    if (!meter) return -ENOMEM;

    memset(meter, 0, sizeof *meter);
    loop__inspector_update(loop, inspector);
    meter->counted_until = loop__step_clock(loop);
    meter->last_frame = LOOP__NO_TIME;
    return 0;
}

static void read_queue(const loop_t *loop, struct loop__inspector *inspector, unsigned number,
                       uint64_t *now, uint64_t *most) {
    loop__queue_counter_update(loop, &inspector->counters[number], number);
    *now = inspector->counters[number].depth;
    *most = *now > inspector->meter->deepest[number] ? *now : inspector->meter->deepest[number];
}

int loop_metrics_read(loop_t *loop, loop_metrics *metrics) {
    const int result = metrics ? loop__check(loop) : -EINVAL;
    if (result < 0) return result;
    struct loop__inspector *inspector = loop__inspector_of(loop);
    const struct loop__meter *meter = inspector ? inspector->meter : NULL;
    if (!meter) return -ENOENT;

    const uint64_t *steps = meter->steps;
    const loop_ns busy_until =
        inspector->phase == LOOP__IDLE ? inspector->step.start : loop__step_clock(loop);
    *metrics = (loop_metrics){
        .turns = steps[LOOP__WAIT],
        .callbacks = {.tasks = steps[LOOP__FOR_TASK],
                      .microtasks = steps[LOOP__FOR_MICROTASK],
                      .timers = steps[LOOP__FOR_TIMER],
                      .descriptors = steps[LOOP__FOR_WATCHER] + steps[LOOP__FOR_LAYER],
                      .signals = steps[LOOP__FOR_SIGNAL],
                      .frames = steps[LOOP__FOR_FRAME],
                      .hooks = steps[LOOP__FOR_HOOK]},
        .busy = meter->busy + loop__duration(busy_until - meter->counted_until),
        .idle = meter->idle,
        .longest_callback = meter->longest_callback,
        .lateness = {percentile(meter, 500), percentile(meter, 900), percentile(meter, 990),
                     percentile(meter, 999), meter->most_lateness},
        .missed_frames = meter->missed_frames,
    };
    read_queue(loop, inspector, LOOP__FOR_TASK, &metrics->task_queue.now,
               &metrics->task_queue.most);
    read_queue(loop, inspector, LOOP__FOR_MICROTASK, &metrics->microtask_queue.now,
               &metrics->microtask_queue.most);
    return 0;
}

int loop_metrics_stop(loop_t *loop) {
    const int result = loop__check(loop);
    struct loop__inspector *inspector = result < 0 ? NULL : loop__inspector_of(loop);
    if (!inspector) return result;
    loop__memory_free(loop, inspector->meter);
    inspector->meter = NULL;
    loop__inspector_update(loop, inspector);
    return 0;
}
