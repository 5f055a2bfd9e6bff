/* A TLS server on libloop's adapter, with a data callback and a write for each reply. */
#include "workloads/loads.h"

#include <loop/adapters/openssl.h>
#include <loop/net.h>

static size_t answer(loop_t *loop, loop_id client, const char *data, size_t size, int status,
                     void *arg) {
    (void)arg;
    if (status <= 0) loop_close(loop, client);
    if (status > 0 && !answers_lines) loop_write(loop, client, data, size);
    const char *end = data + size;
    for (; answers_lines && (data = memchr(data, '\n', (size_t)(end - data))); data++) {
        loop_write(loop, client, RECEIPT, strlen(RECEIPT));
    }
    return size;
}

static void start_reading(loop_t *loop, int64_t client, void *arg) {
    BENCH_CHECK(loop_read_start(loop, client, answer, arg) == 0);
}

static void welcome(loop_t *loop, loop_id client, void *arg) {
    loop_then(loop, loop_tls_accept(loop, client, server_context, NULL), start_reading, arg);
}

void serve(const struct server_settings *settings) {
    (void)settings;
    loop_t *loop = loop_new(NULL);
    const int fd = listener_open(0);
    BENCH_CHECK(loop_accept_start(loop, loop_listener_adopt(loop, &fd, 1, NULL), welcome, NULL) ==
                0);
    listener_announce(fd);
    loop_run(loop);
}
