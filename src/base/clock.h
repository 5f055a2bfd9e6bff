/* The monotonic clock, and arithmetic on times that cannot overflow. */
#ifndef LOOP_CLOCK_H
#define LOOP_CLOCK_H

#include <loop.h>
#include <time.h>

static inline loop_ns loop__monotonic(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * LOOP_SEC + time.tv_nsec;
}

static inline loop_ns loop__earlier(loop_ns a, loop_ns b) {
    return a < b ? a : b;
}

/* Brings a duration into the range from 0 to LOOP_FOREVER. */
static inline loop_ns loop__duration(loop_ns duration) {
    return duration < 0 ? 0 : loop__earlier(duration, LOOP_FOREVER);
}

/* The time at which any delay ends, for a start below LOOP_FOREVER. */
static inline loop_ns loop__deadline(loop_ns start, loop_ns delay) {
    return loop__earlier(start + loop__duration(delay), LOOP_FOREVER);
}

/* A timeout for the kernel. It is cut to 10^8 s, the most that macOS takes, which also fits a
 * 32-bit time_t; whoever waits for longer must wait again. */
static inline struct timespec loop__timespec(loop_ns duration) {
    duration = loop__earlier(duration, 100000000 * LOOP_SEC);
    return (struct timespec){.tv_sec = (time_t)(duration / LOOP_SEC),
                             .tv_nsec = (long)(duration % LOOP_SEC)};
}

#endif
