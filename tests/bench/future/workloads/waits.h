/* What the workloads on descriptors and signals wait for. */
#ifndef BENCH_FUTURE_WAITS_H
#define BENCH_FUTURE_WAITS_H

#include "measure.h"

#ifdef __cplusplus
extern "C" {
#endif

/* They stay readable. */
int *open_ready_fds(size_t count);

void send_signal(void);

#ifdef __cplusplus
}
#endif

#endif
