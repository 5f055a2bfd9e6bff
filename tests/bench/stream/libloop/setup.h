/* What libloop's servers share, whether they use callbacks or coroutines. */
#ifndef BENCH_STREAM_LIBLOOP_SETUP_H
#define BENCH_STREAM_LIBLOOP_SETUP_H

#include <loop/net.h>

#include "../workloads/services.h"

extern loop_options server_options;
extern loop_t *server_loop;

void open_loop(void);

loop_id open_listener(const loop_listen_options *options);

#endif
