/* What libloop's two contenders share. */
#ifndef BENCH_NET_LIBLOOP_SETUP_H
#define BENCH_NET_LIBLOOP_SETUP_H

#include "../support/transfer.h"

#include <loop/net.h>

extern loop_t *the_loop;

/* Of the transfer under way. */
extern loop_id in, out;

void adopt_ends(const struct transfer *transfer);

void close_ends(const struct transfer *transfer);

/* Reads the transfer's messages with `read_next`. */
void read_each(struct transfer *transfer);

extern loop_future (*read_next)(const struct transfer *transfer);

#endif
