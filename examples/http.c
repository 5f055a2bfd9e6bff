/* An HTTP server with keep-alive, pipelining, TLS and a loop on each processor. Try `http :8080`
 * and `curl localhost:8080`, or `http fd:3` on an inherited socket. On SIGTERM it finishes the
 * requests in flight and exits. For --tls, define HTTP_TLS and link OpenSSL. */
#include "http.h"

#include <loop/thread.h>
#ifdef HTTP_TLS
#include <loop/adapters/openssl.h>
#endif

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define SHUTDOWN_TIMEOUT (8 * LOOP_SEC)
enum { MOST_THREADS = 256 };

struct settings {
    const char *address;
    loop_accept_fn *welcome;
    void *context; /* for TLS */
};

/* Answers one request, and is called again if there are more. The replies leave together. */
static size_t answer(loop_t *loop, loop_id client, const char *data, size_t size, int status,
                     void *arg) {
    (void)arg;
    if (status <= 0) {
        loop_close(loop, client);
        return size;
    }
    struct http_request request = http_parse(data, size);
    if (request.awaits_go_ahead) loop_write(loop, client, HTTP_CONTINUE, strlen(HTTP_CONTINUE));
    if (request.status == 0) return 0;

    struct http_text reply = http_reply(request);
    loop_write(loop, client, reply.data, reply.size);
    if (!request.keep_alive) loop_close(loop, client);
    return request.size;
}

/* A failed handshake arrives as a negative id, which both calls pass on. */
static void welcome(loop_t *loop, loop_id client, void *arg) {
    if (loop_read_start(loop, client, answer, arg) < 0) loop_cancel(loop, client);
}

#ifdef HTTP_TLS
static void shake_hands(loop_t *loop, loop_id client, void *context) {
    const loop_tls_options options = {.close_on_failure = true};
    loop_then(loop, loop_tls_accept(loop, client, context, &options), welcome, NULL);
}
#endif

/* Each thread runs this, and a signal stops them all. */
static int64_t serve(loop_t *loop, void *arg) {
    const struct settings *settings = arg;
    const loop_listen_options options = {.limits.idle_timeout = 60 * LOOP_SEC};
    char name[LOOP_ADDRESS_SIZE];
    loop_id listener = loop_await(loop, loop_listen_shared(loop, settings->address, &options));
    int64_t result = loop_accept_start(loop, listener, settings->welcome, settings->context);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result >= 0) result = loop_local_address(loop, listener, name, sizeof name);
    if (result >= 0 && loop_thread_index(loop) == 0) printf("listening on %s\n", name);
    fflush(stdout);
    if (result >= 0) result = loop_await(loop, loop_wait_stop(loop));
    if (result < 0) return result == -ECANCELED ? 0 : result; /* stopped before it was ready */
    return loop_await(loop, loop_listener_shutdown(loop, listener, SHUTDOWN_TIMEOUT));
}

int main(int argc, char **argv) {
    const int first = argc > 1 && strcmp(argv[1], "--tls") == 0 ? 4 : 1;
    if (argc != first + 1 && argc != first + 2) {
        fputs("usage: http [--tls CERT KEY] ADDRESS [THREADS]\n", stderr);
        return 2;
    }
    char *end = NULL, *threads = argv[first + 1];
    const long count = threads ? strtol(threads, &end, 10) : 0; /* 0 is one for each processor */
    if (threads && (*end || count < 1 || count > MOST_THREADS)) {
        fprintf(stderr, "http: THREADS is from 1 to %d, not \"%s\"\n", MOST_THREADS, threads);
        return 2;
    }
    struct settings settings = {argv[first], welcome, NULL};
    const char *problem = "this program was built without OpenSSL";
#ifdef HTTP_TLS
    if (first > 1) settings.context = loop_tls_server_context(argv[2], argv[3], &problem);
    if (first > 1) settings.welcome = shake_hands;
#endif
    if (first > 1 && !settings.context) {
        fprintf(stderr, "http: --tls %s %s: %s\n", argv[2], argv[3], problem);
        return 1;
    }
    const int64_t result = loop_main_threads(NULL, (unsigned)count, serve, &settings);
    if (result < 0) fprintf(stderr, "http: %s: %s\n", settings.address, loop_strerror(result));
#ifdef HTTP_TLS
    SSL_CTX_free(settings.context);
#endif
    return result < 0;
}
