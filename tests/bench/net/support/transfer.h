/* Streams of messages over Unix sockets, whose far ends are a thread on the other processor. That
 * thread spins instead of sleeping, so a contender never pays for waking it. */
#ifndef TRANSFER_H
#define TRANSFER_H

#include "bench.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { BLOCK_SIZE = 64 << 10, READ_SIZE = 256 << 10 };

/* A contender closes the descriptors, which are blocking. One that it is not given is -1. */
struct transfer {
    int in;  /* has `count` messages, and then its end */
    int out; /* is to be given as many */
    size_t count, size;
    const char *message; /* it ends with "\r\n" */
    char *buffer;        /* has room for a message and READ_SIZE more */
    size_t received;
};

typedef void transfer_fn(struct transfer *transfer);

/* Each reports the processor time of the calling thread, for one message, as "own_ns". */
void measure_reading(transfer_fn *run, size_t size);
void measure_reading_one(transfer_fn *run, size_t size);
void measure_writing(transfer_fn *run, size_t size);
void measure_copying(transfer_fn *run, size_t size);

#ifdef __cplusplus
}
#endif

#endif
