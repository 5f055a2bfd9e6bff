/* Numbers that pass through a channel from one thread to another. */
#ifndef BENCH_CHANNELS_H
#define BENCH_CHANNELS_H

#include <bench.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What one thread does. It sends the numbers from 1 to `count`, or receives `count` numbers and
 * adds them to `sum`, or does both in turn. */
struct party {
    struct channel *from, *to; /* either may be NULL */
    bool sends_first;
    size_t count, sum;
};

/* The contender defines these. */
struct channel *channel_new(size_t capacity);
void channel_free(struct channel *channel);
void *run_on_loop(void *party);
void *send_from_thread(void *party);

#ifdef __cplusplus
}
#endif

#endif
