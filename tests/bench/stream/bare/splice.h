/* The proxy of `bare`, which enters the relay workloads by including this header. */
#ifndef BENCH_STREAM_BARE_SPLICE_H
#define BENCH_STREAM_BARE_SPLICE_H

#include "../workloads/relay.h"

#endif
