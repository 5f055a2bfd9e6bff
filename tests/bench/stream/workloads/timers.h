/* An echo server among many timers. Each request pushes one back, and one that expires starts
 * again.
 */
#ifndef BENCH_STREAM_TIMERS_H
#define BENCH_STREAM_TIMERS_H

#include "services.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Makes the loop, and that many timers for it. */
void open_timers(size_t count);

/* Starts or moves a timer. When it expires, it is set to TIMEOUT_MS. */
void set_timer(size_t index, int64_t milliseconds);

#ifdef __cplusplus
}
#endif

#endif
