/* An HTTP server with keep-alive and pipelining, and a loop for each thread. Try `http :8080` and
 * `curl localhost:8080`. The replies to pipelined requests leave in one system call. */
#include "http.h"

#include <loop/net.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS = 256 };

struct worker {
    loop_t *loop;
    pthread_t thread;
    int result;
};

/* Answers one request, and is called again if there are more. */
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

static void welcome(loop_t *loop, loop_id client, void *arg) {
    int result = loop_read_start(loop, client, answer, arg);
    if (result < 0) {
        fprintf(stderr, "http: cannot take a client: %s\n", loop_strerror(result));
        loop_cancel(loop, client);
    }
}

/* Makes a loop that listens, and writes the address that it was given in `name`. Every loop hears
 * a signal, so one stops them all. */
static int64_t prepare(struct worker *worker, const char *address, bool shared,
                       char name[LOOP_ADDRESS_SIZE]) {
    loop_t *loop = worker->loop = loop_new(NULL);
    if (!loop) return -errno;
    loop_listen_options options = {.reuse_port = shared, .limits.idle_timeout = 60 * LOOP_SEC};
    loop_id listener = loop_listen(loop, address, &options);
    int64_t result = loop_accept_start(loop, listener, welcome, NULL);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    return result < 0 ? result : loop_local_address(loop, listener, name, LOOP_ADDRESS_SIZE);
}

static void *work(void *arg) {
    struct worker *worker = arg;
    worker->result = loop_run(worker->loop);
    if (worker->result < 0) kill(getpid(), SIGTERM);
    return NULL;
}

/* The first worker runs on this thread. The rest listen where it does, even if it asked for port 0.
 */
static int64_t serve(struct worker *workers, long count, const char *address) {
    char name[LOOP_ADDRESS_SIZE];
    int64_t result = prepare(&workers[0], address, count > 1, name);
    for (long i = 1; i < count && result >= 0; i++) result = prepare(&workers[i], name, true, name);
    if (result < 0) return result;

    long started = 1;
    while (started < count && result >= 0) {
        result = -pthread_create(&workers[started].thread, NULL, work, &workers[started]);
        if (result == 0) started++;
    }
    if (result >= 0) {
        printf("listening on %s\n", name);
        fflush(stdout);
        work(&workers[0]);
    } else {
        kill(getpid(), SIGTERM);
    }
    for (long i = 0; i < started; i++) {
        if (i > 0) pthread_join(workers[i].thread, NULL);
        if (workers[i].result < 0) result = workers[i].result;
    }
    return result;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        fputs("usage: http ADDRESS [THREADS]\n", stderr);
        return 2;
    }
    char *end = NULL;
    long count = strtol(argc == 3 ? argv[2] : "1", &end, 10);
    if (*end || count < 1 || count > MOST_THREADS) {
        fprintf(stderr, "http: THREADS is from 1 to %d, not \"%s\"\n", MOST_THREADS, argv[2]);
        return 2;
    }
    if (count > 1 && strncmp(argv[1], "unix:", strlen("unix:")) == 0) {
        fprintf(stderr, "http: %s: threads can share only a TCP port\n", argv[1]);
        return 2;
    }
    struct worker workers[MOST_THREADS] = {0};
    int64_t result = serve(workers, count, argv[1]);
    if (result < 0) fprintf(stderr, "http: %s: %s\n", argv[1], loop_strerror(result));
    for (long i = 0; i < count; i++) loop_free(workers[i].loop);
    return result < 0;
}
