/* What libloop's two contenders share. */
#ifndef BENCH_NET_UDP_LIBLOOP_SERVER_H
#define BENCH_NET_UDP_LIBLOOP_SERVER_H

#include "../workloads/echo.h"

#include <loop/udp.h>

extern loop_t *the_loop;
extern loop_id server;

void start_echoing(void);

void send_back(loop_t *loop, const loop_datagram *datagram);

#endif
