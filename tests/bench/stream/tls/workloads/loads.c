/* The loads on a TLS server. */
#include "loads.h"
#include "loopback.h"

#include "../../../../clients/identity.c" /* NOLINT(bugprone-suspicious-include) */

#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { CONNECTIONS = 100, LARGEST = 64 << 10, MESSAGE_SIZE = 64, MOST_ROUNDS = 4096 };

bool answers_lines, saves_memory;
SSL_CTX *server_context;

static SSL_CTX *client_context;
static struct server server;
static char request[LARGEST], reply[LARGEST];
static size_t request_size, reply_size;

const char *reply_to(const char *data, size_t *size) {
    static char replies[LARGEST];
    if (!answers_lines) return data;
    const char *end = data + *size;
    for (*size = 0; (data = memchr(data, '\n', (size_t)(end - data))); data++) {
        memcpy(replies + *size, RECEIPT, sizeof RECEIPT);
        *size += strlen(RECEIPT);
    }
    return replies;
}

static void start(void) {
    const struct identity identity = make_identity("DNS:localhost");
    server_context = SSL_CTX_new(TLS_server_method());
    BENCH_CHECK(
        SSL_CTX_use_cert_and_key(server_context, identity.certificate, identity.key, NULL, 1));
    if (saves_memory) SSL_CTX_set_mode(server_context, SSL_MODE_RELEASE_BUFFERS);
    BENCH_CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    server = server_start(serve, (struct server_settings){.threads = 1});
    bench_use_other_cpu();
    client_context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_read_ahead(client_context, true);
}

static void plan_echo(size_t size) {
    BENCH_CHECK(size <= LARGEST);
    for (size_t i = 0; i < size; i++) request[i] = reply[i] = (char)(i % 251);
    request_size = reply_size = size;
}

static void ask(SSL *client) {
    BENCH_CHECK(SSL_write(client, request, (int)request_size) == (int)request_size);
}

static void check_reply(SSL *client) {
    static char got[LARGEST];
    for (size_t done = 0, count = 0; done < reply_size; done += count) {
        BENCH_CHECK(SSL_read_ex(client, got + done, reply_size - done, &count));
    }
    BENCH_CHECK(memcmp(got, reply, reply_size) == 0);
}

/* Returns a client that has had one exchange. */
static SSL *open_client(void) {
    const struct sockaddr_in address = loopback(server.port);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    set_flag(fd, IPPROTO_TCP, TCP_NODELAY);
    reset_on_close(fd);
    BENCH_CHECK(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    SSL *client = SSL_new(client_context);
    BENCH_CHECK(SSL_set_fd(client, fd) && SSL_connect(client) == 1);
    ask(client);
    check_reply(client);
    return client;
}

static SSL *clients[CONNECTIONS];

static size_t exchange_on_all(void) {
    for (size_t i = 0; i < CONNECTIONS; i++) ask(clients[i]);
    for (size_t i = 0; i < CONNECTIONS; i++) check_reply(clients[i]);
    return CONNECTIONS;
}

static size_t connect_a_few(void) {
    enum { FEW = 10 };
    for (size_t i = 0; i < FEW; i++) {
        SSL *client = open_client();
        BENCH_CHECK(SSL_shutdown(client) == 0);
        BENCH_CHECK(SSL_shutdown(client) == 1); /* the server's close_notify has come */
        close(SSL_get_fd(client));
        SSL_free(client);
    }
    return FEW;
}

/* Reports the server's processor time an operation, in the median round. */
static void measure(size_t (*run_round)(void), size_t operations_in_each) {
    static double times[MOST_ROUNDS];
    size_t rounds = 0;
    while (bench_round()) {
        const int64_t before = server_cpu_ns(&server);
        bench_start();
        const size_t operations = run_round() * operations_in_each;
        bench_stop(operations);
        times[rounds++ % MOST_ROUNDS] =
            (double)(server_cpu_ns(&server) - before) / (double)operations;
    }
    bench_report("server_ns",
                 bench_quantile(times, rounds < MOST_ROUNDS ? rounds : MOST_ROUNDS, 0.5));
    server_stop(&server);
}

static void measure_exchanges(size_t operations_in_each) {
    start();
    for (size_t i = 0; i < CONNECTIONS; i++) clients[i] = open_client();
    measure(exchange_on_all, operations_in_each);
}

BENCH_WORKLOAD(echo) {
    plan_echo(size);
    measure_exchanges(1);
}

BENCH_WORKLOAD(pipeline) {
    answers_lines = true;
    for (size_t i = 0; i < size; i++) {
        request_size =
            (size_t)(stpcpy(request + request_size, "SET session:12345 present\r\n") - request);
        reply_size = (size_t)(stpcpy(reply + reply_size, RECEIPT) - reply);
    }
    measure_exchanges(size);
}

BENCH_WORKLOAD(handshake) {
    plan_echo(MESSAGE_SIZE);
    start();
    measure(connect_a_few, 1);
}

/* The first connection makes what all of them share. */
BENCH_WORKLOAD(idle) {
    saves_memory = true;
    plan_echo(MESSAGE_SIZE);
    start();
    open_client();
    const double before = server_private_bytes(&server);
    for (size_t i = 0; i < size; i++) open_client();
    bench_report("bytes", (server_private_bytes(&server) - before) / (double)size);
    server_stop(&server);
}
