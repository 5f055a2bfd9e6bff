/* A whole program: one process sends a file of `size` MB to another, which stores it. */
#ifndef BENCH_NET_UDP_BULK_TRANSFER_H
#define BENCH_NET_UDP_BULK_TRANSFER_H

#include "sockets.h"

#endif
