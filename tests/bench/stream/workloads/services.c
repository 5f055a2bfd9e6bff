/* What the servers do with their input, written once for every contender. */
#include "services.h"

#include <string.h>

service_fn *service;

size_t echo(connection client, const char *data, size_t size) {
    put(client, data, size);
    return size;
}

size_t echo_once(connection client, const char *data, size_t size) {
    put(client, data, size);
    finish(client);
    return size;
}

size_t count_bytes(connection client, const char *data, size_t size) {
    static size_t total;
    (void)data;
    total += size;
    if (total % BULK_SIZE == 0) put(client, RECEIPT, strlen(RECEIPT));
    return size;
}

/* Returns the length of the first line, or 0. */
static inline size_t line_length(const char *data, size_t size) {
    const char *end = (const char *)memchr(data, '\n', size);
    return end ? (size_t)(end - data) + 1 : 0;
}

size_t answer_each_line(connection client, const char *data, size_t size) {
    size_t used = 0;
    for (size_t length = 0; (length = line_length(data + used, size - used)); used += length) {
        put(client, RECEIPT, strlen(RECEIPT));
    }
    return used;
}

void batch_flush(struct batch *batch, connection client) {
    if (batch->size > 0) put(client, batch->bytes, batch->size);
    batch->size = 0;
}

void batch_add(struct batch *batch, connection client, const char *data, size_t size) {
    if (size > sizeof batch->bytes - batch->size) batch_flush(batch, client);
    memcpy(batch->bytes + batch->size, data, size);
    batch->size += size;
}

size_t answer_lines_together(connection client, const char *data, size_t size) {
    static struct batch batch;
    size_t used = 0;
    for (size_t length = 0; (length = line_length(data + used, size - used)); used += length) {
        batch_add(&batch, client, RECEIPT, strlen(RECEIPT));
    }
    batch_flush(&batch, client);
    return used;
}

connection *subscribers;
bool has_many_publishers;
static size_t subscriber_count;

void subscribe(connection client) {
    if (subscribers) subscribers[subscriber_count++] = client;
}

size_t broadcast(connection client, const char *data, size_t size) {
    (void)client;
    for (size_t i = 0; i < subscriber_count; i++) put(subscribers[i], data, size);
    return size;
}

void measure_echo(size_t size) {
    service = echo;
    load_echo(serve, size);
}

BENCH_WORKLOAD(echo) {
    measure_echo(size);
}
