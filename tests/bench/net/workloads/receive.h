/* The check of each message of a transfer. It is outside support/ so that it can be inlined. */
#ifndef BENCH_NET_RECEIVE_H
#define BENCH_NET_RECEIVE_H

#include "../support/transfer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A contender calls this for each message that it reads. */
void transfer_receive(struct transfer *transfer, const char *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
