/* What the servers do with their input, written once for every contender.
 *
 * A contender defines the type `connection` before it includes this, and the functions that are
 * only declared here afterwards. */
#ifndef SERVICES_H
#define SERVICES_H

#include "support/load.h"

#include <string.h>

/* The most that any contender asks of one read. */
enum { READ_SIZE = 256 << 10 };

/* Gives how many bytes it has consumed. It is shown the rest again when more arrive. */
typedef size_t service_fn(connection client, const char *data, size_t size);

static service_fn *service;

/* Listens, announces the port, and has `service` read each connection. */
static void serve(const struct server_settings *settings);

/* Sends all of the data, now or later. */
static void put(connection client, const char *data, size_t size);

/* Closes the connection after what was put. */
static void finish(connection client);

static inline size_t echo(connection client, const char *data, size_t size) {
    put(client, data, size);
    return size;
}

static inline size_t echo_once(connection client, const char *data, size_t size) {
    put(client, data, size);
    finish(client);
    return size;
}

/* It has one client. */
static inline size_t count_bytes(connection client, const char *data, size_t size) {
    static size_t total;
    (void)data;
    total += size;
    if (total % BULK_SIZE == 0) put(client, RECEIPT, strlen(RECEIPT));
    return size;
}

/* Gives the length of the first line, or 0. */
static inline size_t line_length(const char *data, size_t size) {
    const char *end = (const char *)memchr(data, '\n', size);
    return end ? (size_t)(end - data) + 1 : 0;
}

static inline size_t answer_each_line(connection client, const char *data, size_t size) {
    size_t used = 0;
    for (size_t length = 0; (length = line_length(data + used, size - used)); used += length) {
        put(client, RECEIPT, strlen(RECEIPT));
    }
    return used;
}

/* Batching by hand: replies gather here, and are put together. */
struct batch {
    size_t size;
    char bytes[16384];
};

static inline void batch_flush(struct batch *batch, connection client) {
    if (batch->size > 0) put(client, batch->bytes, batch->size);
    batch->size = 0;
}

static inline void batch_add(struct batch *batch, connection client, const char *data,
                             size_t size) {
    if (size > sizeof batch->bytes - batch->size) batch_flush(batch, client);
    memcpy(batch->bytes + batch->size, data, size);
    batch->size += size;
}

static inline size_t answer_lines_together(connection client, const char *data, size_t size) {
    static struct batch batch;
    size_t used = 0;
    for (size_t length = 0; (length = line_length(data + used, size - used)); used += length) {
        batch_add(&batch, client, RECEIPT, strlen(RECEIPT));
    }
    batch_flush(&batch, client);
    return used;
}

/* Those who hear a broadcast. They stay for as long as the server does. */
static connection *audience;
static size_t audience_size;

/* A contender calls this for each connection. */
static inline void greet(connection client) {
    if (audience) audience[audience_size++] = client;
}

static inline size_t broadcast(connection client, const char *data, size_t size) {
    (void)client;
    for (size_t i = 0; i < audience_size; i++) put(audience[i], data, size);
    return size;
}

BENCH_WORKLOAD(echo) {
    service = echo;
    load_echo(serve, size);
}

#endif
