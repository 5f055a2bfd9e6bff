/* A TLS server and client on OpenSSL. The server stands in front of a plain one, and the client
 * joins a server to its standard input and output. With `echo :7000` running, try
 *
 *     tls serve :7443 cert.pem key.pem localhost:7000
 *     tls connect localhost:7443 localhost cert.pem
 *
 * The client accepts only a certificate for NAME, from AUTHORITIES or else from those that the
 * system trusts. Each direction runs no faster than its receiver, and ends on its own. */
#include "openssl_loop.h"

#include <loop/net.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE (10 * LOOP_SEC) /* to connect, and again to shake hands */

struct settings {
    SSL_CTX *context;
    const char *address;
    const char *target; /* the server's */
    const char *name;   /* the client's */
};

/* A TLS connection and its plain side, which is one socket or two other streams. */
struct tunnel {
    struct tls tls;
    loop_id input, output;
};

static void complain(const char *culprit, int64_t error, const char *problem) {
    if (error >= 0 || error == -ECANCELED) return;
    fprintf(stderr, "tls: %s: %s\n", culprit, problem ? problem : loop_strerror(error));
}

static int64_t encrypt_input(loop_t *loop, void *arg) {
    struct tunnel *tunnel = arg;
    char data[TLS_RECORD_SIZE];
    for (;;) {
        int64_t size = loop_await(loop, loop_read(loop, tunnel->input, data, sizeof data));
        if (size <= 0) return size < 0 ? size : tls_shutdown(&tunnel->tls);
        int result = tls_write(&tunnel->tls, data, (int)size);
        if (result < 0) return result;
    }
}

static int64_t decrypt_output(loop_t *loop, void *arg) {
    struct tunnel *tunnel = arg;
    char data[TLS_RECORD_SIZE];
    int64_t result = 0;
    while ((result = tls_read(&tunnel->tls, data, sizeof data)) > 0) {
        loop_write(loop, tunnel->output, data, (size_t)result); /* a failure shows in the drain */
        result = loop_await(loop, loop_drain(loop, tunnel->output));
        if (result < 0) break;
    }
    if (result < 0) return result;
    if (tunnel->output == tunnel->input) return loop_shutdown(loop, tunnel->output);
    return loop_await(loop, loop_close_wait(loop, tunnel->output));
}

static int64_t relay(loop_t *loop, struct tunnel *tunnel) {
    loop_future ways[] = {loop_spawn(loop, encrypt_input, tunnel),
                          loop_spawn(loop, decrypt_output, tunnel)};
    int64_t outcomes[2]; /* both may fail, and one left unreceived would be logged */
    return loop_await(loop, loop_all(loop, ways, 2, outcomes));
}

static int64_t shake_hands(loop_t *loop, void *tls) {
    (void)loop;
    return tls_handshake(tls);
}

static int64_t await_briefly(loop_t *loop, loop_future future) {
    return loop_await(loop, loop_timeout(loop, future, PATIENCE));
}

/* ---- The server ---- */

static int64_t welcome(loop_t *loop, loop_id client, void *arg) {
    const struct settings *settings = arg;
    const char *culprit = "a client";
    struct tunnel tunnel = {0};
    int64_t result = tls_init(&tunnel.tls, loop, client, settings->context);
    if (result == 0) {
        SSL_set_accept_state(tunnel.tls.ssl);
        result = await_briefly(loop, loop_spawn(loop, shake_hands, &tunnel.tls));
    }
    if (result == 0) {
        tunnel.input = tunnel.output = await_briefly(loop, loop_connect(loop, settings->target));
        if (tunnel.input < 0) culprit = settings->target;
        result = tunnel.input < 0 ? tunnel.input : relay(loop, &tunnel);
    }
    complain(culprit, result, tunnel.tls.problem);
    SSL_free(tunnel.tls.ssl);

    /* Neither side takes a part for the whole: the target is reset, and the client has not been
     * told that there is no more. */
    (result < 0 ? loop_cancel : loop_close)(loop, tunnel.input);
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

/* An empty name would turn the check off. Only a host name is told to the server. */
static bool expect_name(SSL *ssl, const char *name) {
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name)) return true;
    return *name && SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name);
}

/* It gives 1 for a failure that it has explained. */
static int64_t converse(loop_t *loop, void *arg) {
    const struct settings *settings = arg;
    struct tunnel tunnel = {.input = loop_stream_borrow(loop, STDIN_FILENO),
                            .output = loop_stream_borrow(loop, STDOUT_FILENO)};
    loop_id server = await_briefly(loop, loop_connect(loop, settings->address));
    if (server < 0) return server;

    int64_t result = tls_init(&tunnel.tls, loop, server, settings->context);
    if (result == 0 && !expect_name(tunnel.tls.ssl, settings->name)) {
        tunnel.tls.problem = "the expected name is not a host name or an address";
        result = -EINVAL;
    }
    if (result == 0) {
        SSL_set_verify(tunnel.tls.ssl, SSL_VERIFY_PEER, NULL);
        SSL_set_connect_state(tunnel.tls.ssl);
        result = await_briefly(loop, loop_spawn(loop, shake_hands, &tunnel.tls));
    }
    if (result == 0) result = relay(loop, &tunnel);
    complain(settings->address, result, tunnel.tls.problem);
    SSL_free(tunnel.tls.ssl);
    loop_close(loop, server);
    return result < 0;
}

/* ---- Both ---- */

static bool load_identity(SSL_CTX *context, const char *certificate, const char *key) {
    return SSL_CTX_use_certificate_chain_file(context, certificate) &&
           SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) &&
           SSL_CTX_check_private_key(context);
}

static bool load_authorities(SSL_CTX *context, const char *file) {
    return file ? SSL_CTX_load_verify_locations(context, file, NULL)
                : SSL_CTX_set_default_verify_paths(context);
}

int main(int argc, char **argv) {
    bool serves = argc == 6 && strcmp(argv[1], "serve") == 0;
    if (!serves && !((argc == 4 || argc == 5) && strcmp(argv[1], "connect") == 0)) {
        fputs("usage: tls serve ADDRESS CERTIFICATE KEY TARGET\n"
              "       tls connect ADDRESS NAME [AUTHORITIES]\n",
              stderr);
        return 2;
    }
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    int64_t result = 1;
    if (context && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
        (serves ? load_identity(context, argv[3], argv[4]) : load_authorities(context, argv[4]))) {
        struct settings settings = {context, argv[2], serves ? argv[5] : NULL, argv[3]};
        result = loop_main(NULL, serves ? serve : converse, &settings);
        complain(settings.address, result, NULL);
    } else {
        fputs("tls: cannot load the certificates or the key\n", stderr);
        ERR_print_errors_fp(stderr);
    }
    SSL_CTX_free(context);
    return result != 0;
}
