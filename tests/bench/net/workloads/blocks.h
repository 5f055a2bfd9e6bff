/* Batching by hand, for the contenders that have no queue of their own. */
#ifndef BENCH_NET_BLOCKS_H
#define BENCH_NET_BLOCKS_H

#include "../support/transfer.h"

#include <sys/uio.h>

/* Writes each block that next_block returns, and closes the descriptor. */
void produce(struct transfer *transfer);

/* Returns as many messages as fit a block, or one where it lies if it is as large as that. */
struct iovec next_block(struct transfer *transfer, size_t *left);

#endif
