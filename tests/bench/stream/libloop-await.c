/* The servers on libloop, with a coroutine for each connection. */
#include "libloop/setup.h"
#include "workloads/servers.h"

#include <loop/coroutine.h>

#include <stdlib.h>

/* It is for the services that consume all that they receive. The buffer is not on the stack, where
 * the compiler's probes would touch each of its pages. */
static int64_t read_all(loop_t *loop, loop_id client, void *arg) {
    (void)arg;
    char *buffer = malloc(READ_SIZE);
    BENCH_CHECK(buffer);
    if (has_many_publishers) loop_stream_batch_writes(loop, client, true);
    subscribe(client);
    int64_t size = 0;
    while ((size = loop_await(loop, loop_read(loop, client, buffer, READ_SIZE))) > 0) {
        service(client, buffer, (size_t)size);
        if (service == echo_once) break;
    }
    free(buffer);
    return size;
}

static int64_t read_lines(loop_t *loop, loop_id client, void *arg) {
    (void)arg;
    char line[256];
    for (;;) {
        int64_t size = loop_await(loop, loop_read_line(loop, client, line, sizeof line));
        if (size <= 0) return size;
        loop_write(loop, client, RECEIPT, strlen(RECEIPT));
    }
}

void serve(const struct server_settings *settings) {
    (void)settings;
    loop_id listener = open_listener(NULL);
    loop_detach(server_loop,
                loop_serve(server_loop, listener, service ? read_all : read_lines, NULL));
    loop_run(server_loop);
}

BENCH_WORKLOAD(pipeline) {
    load_pipeline(serve, size);
}

BENCH_WORKLOAD(pipeline_plain) {
    load_pipeline(serve, size);
}
