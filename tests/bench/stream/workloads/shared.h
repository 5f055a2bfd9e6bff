/* Servers that send one large buffer many times, without copying it. */
#ifndef BENCH_STREAM_SHARED_H
#define BENCH_STREAM_SHARED_H

#include "services.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Like `put`, for data that outlives the connection. The load has read any earlier reply. */
void put_shared(connection client, const char *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
