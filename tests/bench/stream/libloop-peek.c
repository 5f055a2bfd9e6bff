/* The servers on libloop, with a coroutine for each connection that reads its input in place. */
#include "libloop/setup.h"

#include <loop/coroutine.h>

static int64_t read_in_place(loop_t *loop, loop_id client, void *arg) {
    (void)arg;
    int64_t size = 0;
    for (size_t left = 0; (size = loop_await(loop, loop_wait_input(loop, client, left))) > 0;) {
        const char *data = NULL;
        const size_t held = (size_t)loop_peek(loop, client, &data);
        const size_t used = service(client, data, held);
        BENCH_CHECK(loop_consume(loop, client, used) == 0);
        left = held - used;
    }
    return size;
}

void serve(const struct server_settings *settings) {
    (void)settings;
    loop_id listener = open_listener(NULL);
    loop_detach(server_loop, loop_serve(server_loop, listener, read_in_place, NULL));
    loop_run(server_loop);
}

BENCH_WORKLOAD(pipeline) {
    service = answer_each_line;
    load_pipeline(serve, size);
}
