/* A TLS server and client on OpenSSL. The server stands in front of a plain one, and the client
 * joins a server to its standard input and output. With `echo :7000` running, try
 *
 *     tls serve :7443 cert.pem key.pem localhost:7000
 *     tls connect localhost:7443 localhost cert.pem
 *
 * The client accepts only a certificate for NAME, from AUTHORITIES or else from those that the
 * system trusts. Each direction runs no faster than its receiver, and ends on its own. */
#include <loop/adapters/openssl.h>
#include <loop/coroutine.h>
#include <loop/net.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CONNECT_TIMEOUT (10 * LOOP_SEC)

struct settings {
    SSL_CTX *context;
    const char *address;
    const char *target; /* the server's */
    const char *name;   /* the client's */
};

static void complain(loop_t *loop, loop_id secure, const char *culprit, int64_t error) {
    if (error >= 0 || error == -ECANCELED) return;
    fprintf(stderr, "tls: %s: %s\n", culprit, loop_tls_strerror(loop, secure, error));
}

static loop_id connect_to(loop_t *loop, const char *address) {
    return loop_await(loop, loop_timeout(loop, loop_connect(loop, address), CONNECT_TIMEOUT));
}

/* Joins a TLS stream to its plain side, which is one socket or two other streams. */
static int64_t relay(loop_t *loop, loop_id secure, loop_id input, loop_id output) {
    loop_future ways[] = {loop_pump(loop, input, secure), loop_pump(loop, secure, output)};
    int64_t outcomes[2]; /* both may fail, and one left unreceived would be logged */
    return loop_await(loop, loop_all(loop, ways, 2, outcomes));
}

/* ---- The server ---- */

static int64_t welcome(loop_t *loop, loop_id client, void *arg) {
    const struct settings *settings = arg;
    int64_t result = loop_await(loop, loop_tls_accept(loop, client, settings->context, NULL));
    loop_id target = result < 0 ? 0 : connect_to(loop, settings->target);
    if (result >= 0) result = target < 0 ? target : relay(loop, client, target, target);
    complain(loop, client, target < 0 ? settings->target : "a client", result);

    /* After a failure both sides are reset, so that neither takes a part for the whole. */
    (result < 0 ? loop_cancel : loop_close)(loop, target);
    (result < 0 ? loop_cancel : loop_close)(loop, client);
    return 0;
}

static int64_t serve(loop_t *loop, void *arg) {
    struct settings *settings = arg;
    char name[LOOP_ADDRESS_SIZE];
    loop_listen_options options = {.limits.idle_timeout = 300 * LOOP_SEC};
    loop_id listener = loop_listen(loop, settings->address, &options);
    int64_t result = loop_local_address(loop, listener, name, sizeof name);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result < 0) return result;

    printf("listening on %s\n", name);
    fflush(stdout);
    result = loop_await(loop, loop_serve(loop, listener, welcome, settings));
    return result == -ECANCELED ? 0 : result; /* which is how a signal ends it */
}

/* ---- The client ---- */

/* Returns 1 for a failure that it has explained. */
static int64_t converse(loop_t *loop, void *arg) {
    const struct settings *settings = arg;
    loop_id server = connect_to(loop, settings->address);
    int64_t result =
        loop_await(loop, loop_tls_connect(loop, server, settings->context, settings->name, NULL));
    if (result >= 0) {
        result = relay(loop, server, loop_stream_borrow(loop, STDIN_FILENO),
                       loop_stream_borrow(loop, STDOUT_FILENO));
    }
    complain(loop, server, settings->address, result);
    (result < 0 ? loop_cancel : loop_close)(loop, server);
    return result < 0;
}

int main(int argc, char **argv) {
    bool serves = argc == 6 && strcmp(argv[1], "serve") == 0;
    if (!serves && !((argc == 4 || argc == 5) && strcmp(argv[1], "connect") == 0)) {
        fputs("usage: tls serve ADDRESS CERTIFICATE KEY TARGET\n"
              "       tls connect ADDRESS NAME [AUTHORITIES]\n",
              stderr);
        return 2;
    }
    const char *problem = NULL;
    SSL_CTX *context = serves ? loop_tls_server_context(argv[3], argv[4], &problem)
                              : loop_tls_client_context(argv[4], &problem);
    if (!context) {
        fprintf(stderr, "tls: cannot load the certificates or the key: %s\n", problem);
        return 1;
    }
    struct settings settings = {context, argv[2], serves ? argv[5] : NULL, argv[3]};
    int64_t result = loop_main(NULL, serves ? serve : converse, &settings);
    if (result < 0) fprintf(stderr, "tls: %s: %s\n", settings.address, loop_strerror(result));
    SSL_CTX_free(context);
    return result != 0;
}
