/* The workloads that no peer has. They use the loop and the callbacks of libloop.c. */
#ifndef BENCH_CORE_LIBLOOP_ALONE_H
#define BENCH_CORE_LIBLOOP_ALONE_H

#include <loop.h>

#include "../workloads/tasks.h"
#include "../workloads/timers.h"
#include "../workloads/watchers.h"

extern loop_options options;
extern loop_t *loop;
extern loop_id *ids, *watchers;

void count_call(loop_t *caller, void *arg);
void on_ready(loop_t *caller, int fd, unsigned events, void *arg);

#endif
