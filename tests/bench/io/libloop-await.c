/* The servers on libloop, with a coroutine for each connection. */
#include "libloop.h"
#include "workloads.h"

#include <loop/coroutine.h>

/* It is for the services that consume all that they are shown. */
static int64_t read_all(loop_t *loop, loop_id client, void *arg) {
    (void)arg;
    char buffer[READ_SIZE];
    greet(client);
    for (;;) {
        int64_t size = loop_await(loop, loop_read(loop, client, buffer, sizeof buffer));
        if (size <= 0) return size;
        service(client, buffer, (size_t)size);
        if (service == echo_once) return 0;
    }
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

static void serve(const struct server_settings *settings) {
    (void)settings;
    loop_id listener = open_listener(NULL);
    BENCH_CHECK(loop_set_stack_size(server_loop, 2 * READ_SIZE) == 0);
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
