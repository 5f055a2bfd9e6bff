/* What the servers do with their input, written once for every contender. A contender defines
 * `serve`, `put` and `finish`. */
#ifndef BENCH_STREAM_SERVICES_H
#define BENCH_STREAM_SERVICES_H

#include "../support/load.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A stream's id for libloop, and a pointer for a peer. */
typedef intptr_t connection;

/* The most that any contender asks of one read. */
enum { READ_SIZE = 256 << 10 };

/* Returns how many bytes it has consumed. It receives the rest again when more arrive. */
typedef size_t service_fn(connection client, const char *data, size_t size);

extern service_fn *service;

/* Listens, announces the port, and has `service` read each connection. */
void serve(const struct server_settings *settings);

/* Sends all of the data, now or later. */
void put(connection client, const char *data, size_t size);

/* Closes the connection after what was put. */
void finish(connection client);

size_t echo(connection client, const char *data, size_t size);

size_t echo_once(connection client, const char *data, size_t size);

/* It has one client. */
size_t count_bytes(connection client, const char *data, size_t size);

size_t answer_each_line(connection client, const char *data, size_t size);

/* Batching by hand: replies gather here, and are put together. */
struct batch {
    size_t size;
    char bytes[16384];
};

void batch_flush(struct batch *batch, connection client);

void batch_add(struct batch *batch, connection client, const char *data, size_t size);

size_t answer_lines_together(connection client, const char *data, size_t size);

/* The connections that receive a broadcast. They stay for as long as the server does. */
extern connection *subscribers;

/* A contender that can batch its writes until the end of a turn then does so. */
extern bool has_many_publishers;

/* A contender calls this for each connection. */
void subscribe(connection client);

size_t broadcast(connection client, const char *data, size_t size);

void measure_echo(size_t size);

#ifdef __cplusplus
}
#endif

#endif
