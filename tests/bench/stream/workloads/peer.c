/* What the contenders other than libloop share: a byte queue, the HTTP service, and threads. */
#include "peer.h"

#include <pthread.h>
#include <stdlib.h>

#include "../../../../examples/http.h"

int target_port;

void queue_append(struct queue *queue, const char *data, size_t size) {
    queue->bytes = (char *)realloc(queue->bytes, queue->end + size);
    BENCH_CHECK(queue->bytes);
    memcpy(queue->bytes + queue->end, data, size);
    queue->end += size;
}

void queue_consume(struct queue *queue, size_t size) {
    queue->start += size;
    if (queue->start < queue->end) return;
    free(queue->bytes);
    memset(queue, 0, sizeof *queue);
}

void feed(connection client, struct queue *held, const char *data, size_t size) {
    if (held->bytes) {
        queue_append(held, data, size);
        queue_consume(held, service(client, held->bytes + held->start, held->end - held->start));
    } else {
        size_t used = service(client, data, size);
        if (used < size) queue_append(held, data + used, size - used);
    }
}

static size_t answer_http(connection client, const char *data, size_t size) {
    struct batch batch;
    batch.size = 0;
    size_t used = 0;
    bool open = true;
    while (open && used < size) {
        struct http_request request = http_parse(data + used, size - used);
        if (request.status == 0) break;
        struct http_text reply = http_reply(request);
        batch_add(&batch, client, reply.data, reply.size);
        used += request.size;
        open = request.keep_alive;
    }
    batch_flush(&batch, client);
    if (!open) finish(client);
    return used;
}

static void *run_thread(void *listener) {
    run_listener(*(int *)listener);
    return NULL;
}

void serve(const struct server_settings *settings) {
    target_port = settings->target_port;
    int listeners[2] = {listener_open(0), -1};
    if (settings->threads > 1) {
        listeners[1] = listener_open(port_of(listeners[0]));
        pthread_t thread;
        BENCH_CHECK(pthread_create(&thread, NULL, run_thread, &listeners[1]) == 0);
    }
    listener_announce(listeners[0]);
    run_listener(listeners[0]);
}

BENCH_WORKLOAD(http) {
    service = answer_http;
    load_http(serve, size);
}

BENCH_WORKLOAD(pipeline) {
    service = answer_lines_together;
    load_pipeline(serve, size);
}
