/* A lane's call as a future, for both of libloop's contenders. */
#ifndef BENCH_FS_LIBLOOP_SETUP_H
#define BENCH_FS_LIBLOOP_SETUP_H

#include "../workloads/calls.h"

#include <loop/file.h>

extern loop_t *the_loop;

loop_future start_call(loop_t *loop, const struct lane *lane);

void end_call(struct lane *lane, int64_t result);

#endif
