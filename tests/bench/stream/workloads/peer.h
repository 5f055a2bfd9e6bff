/* What the contenders other than libloop share: a byte queue, the HTTP service, and threads. */
#ifndef BENCH_STREAM_PEER_H
#define BENCH_STREAM_PEER_H

#include "servers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs this thread's loop on a listener, for ever. */
void run_listener(int listener);

/* A proxy's target, or 0. Its service is `echo`, aimed at the other side. */
extern int target_port;

/* An empty queue holds no memory. */
struct queue {
    char *bytes;
    size_t start, end;
};

void queue_append(struct queue *queue, const char *data, size_t size);

void queue_consume(struct queue *queue, size_t size);

/* Passes the service new input, after what it left in `held` before. */
void feed(connection client, struct queue *held, const char *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
