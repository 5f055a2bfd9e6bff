/* Bursts of `size` datagrams, each in a buffer of its own. */
#ifndef BENCH_NET_UDP_BULK_BURSTS_H
#define BENCH_NET_UDP_BULK_BURSTS_H

#include "sockets.h"

#endif
