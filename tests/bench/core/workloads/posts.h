/* The workloads on posts from other threads. */
#ifndef BENCH_CORE_POSTS_H
#define BENCH_CORE_POSTS_H

#include "loop.h"

#ifdef __cplusplus
extern "C" {
#endif

void open_shared_loop(void);
void open_sender(void);  /* keeps the loop running */
void post_task(void);    /* from any thread; its callback counts itself */
void close_sender(void); /* once all have posted */

#ifdef __cplusplus
}
#endif

#endif
