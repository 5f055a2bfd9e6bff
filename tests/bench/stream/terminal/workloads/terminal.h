/* The workloads on a pseudo-terminal, over five functions that the contender defines. */
#ifndef BENCH_STREAM_TERMINAL_TERMINAL_H
#define BENCH_STREAM_TERMINAL_TERMINAL_H

#include "bench.h"

void take_terminal(int fd);
void set_raw(bool raw);
int read_columns(void);

/* The first comes before each resize. The second waits for it, and returns the new width. */
void expect_resize(void);
int await_resize(void);

extern int terminal;

#endif
