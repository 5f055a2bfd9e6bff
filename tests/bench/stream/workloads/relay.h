/* Messages of many sizes, one way through a proxy. */
#ifndef BENCH_STREAM_RELAY_H
#define BENCH_STREAM_RELAY_H

#include "../support/load.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Listens, announces the port, and relays each connection to the target port and back. */
void serve_proxy(const struct server_settings *settings);

#ifdef __cplusplus
}
#endif

#endif
