/* What libloop's two contenders share. */
#ifndef BENCH_NET_UDP_BULK_LIBLOOP_ENDS_H
#define BENCH_NET_UDP_BULK_LIBLOOP_ENDS_H

#include "../workloads/bursts.h"
#include "../workloads/transfer.h"

#include <loop/udp.h>

void start_receiving(loop_t *loop, loop_id *socket);

#endif
