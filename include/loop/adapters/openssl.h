/* TLS: an adapter for OpenSSL 1.1.1 or later. The program links libssl and libcrypto itself.
 *
 * One call turns a stream into a TLS client or server. It keeps its id, and every stream call then
 * works on the plaintext: see <loop/filter.h> and docs/tls.md. loop_shutdown and loop_close send
 * close_notify, and input that ends without one fails with -LOOP_ETRUNCATED.
 *
 * Loops on many threads can share a context. OpenSSL's own callbacks must not call the loop.
 * Renegotiation is refused. */
#ifndef LIBLOOP_ADAPTERS_OPENSSL_H
#define LIBLOOP_ADAPTERS_OPENSSL_H

#include <loop/filter.h>

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

/* ---- Contexts ----
 *
 * A program may also make its own contexts with OpenSSL. */

/* Returns a client's context for TLS 1.2 and later, to be freed with SSL_CTX_free. It trusts the
 * certificates in the PEM file `authorities`, or the system's if that is NULL. On failure it
 * returns NULL, and stores OpenSSL's reason in *problem unless `problem` is NULL. */
static inline SSL_CTX *loop_tls_client_context(const char *authorities, const char **problem);

/* Like loop_tls_client_context, for a server. It presents the PEM file `certificates`, which has
 * the server's own certificate first. `key` is the PEM file of its private key. */
static inline SSL_CTX *loop_tls_server_context(const char *certificates, const char *key,
                                               const char **problem);

/* Sets the application protocols (ALPN) that a client offers or a server accepts, best first, such
 * as "h2,http/1.1". The text must outlast the context. A server refuses a client that offers only
 * other protocols. Returns 0, -ENOMEM, or -EINVAL for an empty name or a list over 255 bytes. */
static inline int loop_tls_set_protocols(SSL_CTX *context, const char *protocols);

/* ---- Handshakes ---- */

/* The options of a handshake. Zero means the default. */
typedef struct loop_tls_options {
    /* How long the whole handshake may take. The default is 30 s. */
    loop_ns handshake_timeout;

    /* Closes the stream if the future fails, for a callback that has only the result. */
    bool close_on_failure;

    /* A client accepts any certificate, and so lets anyone in between read and change the data. */
    bool skip_verification;

    /* Called last before the handshake, to set anything else, such as a session to resume. It
     * returns 0, or an error for the future to fail with. */
    int (*configure)(SSL *ssl, void *arg);
    void *configure_arg;
} loop_tls_options;

/* Makes the stream a TLS client. It checks that the server's certificate is trusted and is for
 * `host`, and sends that name to the server (SNI). `host` is a name or a numeric address, with or
 * without a port, so the text that was passed to loop_connect will do. `options` may be NULL.
 *
 * Settles with the stream's id. Fails with -LOOP_ECERTIFICATE, -LOOP_ETLS, -EINVAL for an unusable
 * host, or as loop_stream_push_filter does. The stream has then failed too, and must be closed. */
static inline loop_future loop_tls_connect(loop_t *loop, loop_id stream, SSL_CTX *context,
                                           const char *host, const loop_tls_options *options);

/* Like loop_tls_connect, but makes the stream a TLS server. It asks for a client's certificate only
 * if the context says so. */
static inline loop_future loop_tls_accept(loop_t *loop, loop_id stream, SSL_CTX *context,
                                          const loop_tls_options *options);

/* ---- A TLS stream ----
 *
 * Make these calls before closing the stream. */

/* Describes an error from a call on the stream: in OpenSSL's words if TLS is the cause, and
 * otherwise as loop_strerror does. The text outlasts the stream, and is valid as long as that of
 * loop_strerror. */
static inline const char *loop_tls_strerror(loop_t *loop, loop_id stream, int64_t error);

/* Returns the protocol that ALPN chose, or "" if there is none. It lasts as long as the stream. */
static inline const char *loop_tls_protocol(loop_t *loop, loop_id stream);

/* Returns the connection, to ask for the peer's certificate and the like, or NULL if the stream has
 * none. Do not read, write, shut down or free it. */
static inline SSL *loop_tls_ssl(loop_t *loop, loop_id stream);

/* ---- Implementation ---- */

#define LOOP__TLS_NAME "openssl"
enum { LOOP__TLS_LONGEST_NAME = 255 };

struct loop__tls {
    SSL *ssl;
    BIO_METHOD *method; /* a header has nowhere to keep one for all connections */
    loop_filter_link *link;
    const char *problem; /* OpenSSL's reason for the failure */
    char *protocol;
    int error; /* of the setup, or of sending */
    bool at_end;
};

/* Returns the reason for an entry in the thread's error queue, and empties the queue. */
static inline const char *loop__tls_take_reason(unsigned long error) {
    const char *reason = ERR_GET_LIB(error) == ERR_LIB_SYS ? loop_strerror(-ERR_GET_REASON(error))
                                                           : ERR_reason_error_string(error);
    ERR_clear_error();
    return error && reason ? reason : loop_strerror(-LOOP_ETLS);
}

/* -- OpenSSL's way to the stream -- */

static inline int loop__tls_bio_read(BIO *bio, char *buffer, int size) {
    struct loop__tls *tls = (struct loop__tls *)BIO_get_data(bio);
    const int64_t count = loop_filter_receive(tls->link, buffer, (size_t)size);
    BIO_clear_retry_flags(bio);
    if (count == -EAGAIN) BIO_set_retry_read(bio);
    if (count == 0) tls->at_end = true;
    return count < 0 ? -1 : (int)count;
}

static inline int loop__tls_bio_write(BIO *bio, const char *data, int size) {
    struct loop__tls *tls = (struct loop__tls *)BIO_get_data(bio);
    const int result = loop_filter_send(tls->link, data, (size_t)size);
    BIO_clear_retry_flags(bio);
    if (result < 0) tls->error = result;
    return result < 0 ? -1 : size;
}

static inline long loop__tls_bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)number, (void)pointer;
    if (command == BIO_CTRL_EOF) return ((const struct loop__tls *)BIO_get_data(bio))->at_end;
    return command == BIO_CTRL_FLUSH;
}

/* -- The filter -- */

/* Goes before each call. OpenSSL takes any entry in the thread's error queue for a failure of that
 * call, even one that other code left there. */
static inline struct loop__tls *loop__tls_enter(loop_filter_link *link, void *state) {
    struct loop__tls *tls = (struct loop__tls *)state;
    tls->link = link;
    if (ERR_peek_error()) ERR_clear_error();
    return tls;
}

/* Explains a call that did not succeed. Returns -EAGAIN, 0 for close_notify, or an error. */
static inline int loop__tls_explain(struct loop__tls *tls, int returned) {
    const int cause = SSL_get_error(tls->ssl, returned);
    if (cause == SSL_ERROR_WANT_READ) return -EAGAIN;
    if (cause == SSL_ERROR_ZERO_RETURN) return 0;

    const unsigned long last = ERR_peek_last_error();
    const bool is_ours = ERR_GET_LIB(last) == ERR_LIB_SSL;
    const bool is_untrusted = is_ours && ERR_GET_REASON(last) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    const bool lacks_memory = ERR_GET_REASON(last) == ERR_GET_REASON(ERR_R_MALLOC_FAILURE);
    tls->problem = loop__tls_take_reason(last);
    if (tls->error || lacks_memory) return tls->error ? tls->error : -ENOMEM;
    if (is_untrusted) {
        tls->problem = X509_verify_cert_error_string(SSL_get_verify_result(tls->ssl));
        return -LOOP_ECERTIFICATE;
    }
    return tls->at_end ? -LOOP_ETRUNCATED : -LOOP_ETLS;
}

/* The same, for a call that cannot wait or meet the end. */
static inline int loop__tls_failure(struct loop__tls *tls, int returned) {
    const int result = loop__tls_explain(tls, returned);
    return result == 0 || result == -EAGAIN ? -LOOP_ETLS : result;
}

static inline int loop__tls_handshake(loop_filter_link *link, void *state) {
    if (!state) return -ENOMEM;
    struct loop__tls *tls = loop__tls_enter(link, state);
    if (tls->error) return tls->error;
    const int returned = SSL_do_handshake(tls->ssl);
    if (returned <= 0) {
        const int result = loop__tls_explain(tls, returned);
        return result == 0 ? -LOOP_ETRUNCATED : result;
    }
    const unsigned char *name = NULL;
    unsigned size = 0;
    SSL_get0_alpn_selected(tls->ssl, &name, &size);
    if (size > 0) tls->protocol = OPENSSL_strndup((const char *)name, size);
    return size > 0 && !tls->protocol ? -ENOMEM : 0;
}

static inline int64_t loop__tls_read(loop_filter_link *link, void *state, void *buffer,
                                     size_t size) {
    struct loop__tls *tls = loop__tls_enter(link, state);
    size_t count = 0;
    return SSL_read_ex(tls->ssl, buffer, size, &count) ? (int64_t)count : loop__tls_explain(tls, 0);
}

static inline int loop__tls_write(loop_filter_link *link, void *state, const void *data,
                                  size_t size) {
    struct loop__tls *tls = loop__tls_enter(link, state);
    size_t count = 0;
    return SSL_write_ex(tls->ssl, data, size, &count) ? 0 : loop__tls_failure(tls, 0);
}

static inline int loop__tls_end(loop_filter_link *link, void *state) {
    struct loop__tls *tls = loop__tls_enter(link, state);
    return SSL_shutdown(tls->ssl) < 0 ? loop__tls_failure(tls, -1) : 0;
}

static inline bool loop__tls_holds_input(void *state) {
    const struct loop__tls *tls = (const struct loop__tls *)state;
    return tls && tls->ssl && SSL_has_pending(tls->ssl);
}

/* The program may hold a reference to the connection, which must then not lead back here. */
static inline void loop__tls_release(void *state) {
    struct loop__tls *tls = (struct loop__tls *)state;
    if (!tls) return;
    if (tls->ssl) SSL_set_bio(tls->ssl, NULL, NULL);
    SSL_free(tls->ssl);
    BIO_meth_free(tls->method);
    OPENSSL_free(tls->protocol);
    OPENSSL_free(tls);
}

/* -- Starting -- */

static inline int loop__tls_set_up(struct loop__tls *tls, SSL_CTX *context) {
    if (!context) return -EINVAL;
    tls->ssl = SSL_new(context);
    tls->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "libloop");
    if (!tls->ssl || !tls->method) return -ENOMEM;
    BIO_meth_set_read(tls->method, loop__tls_bio_read);
    BIO_meth_set_write(tls->method, loop__tls_bio_write);
    BIO_meth_set_ctrl(tls->method, loop__tls_bio_control);
    BIO *bio = BIO_new(tls->method);
    if (!bio) return -ENOMEM;
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);

    /* With these settings a write takes all of its bytes and never has to read, and an idle stream
     * holds no buffers. */
    SSL_set_options(tls->ssl, SSL_OP_NO_RENEGOTIATION);
    SSL_clear_mode(tls->ssl, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_set_mode(tls->ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_AUTO_RETRY);
    return 0;
}

/* Copies the host without its brackets, zone, port or last dot. Returns false if there is none. */
static inline bool loop__tls_copy_host(char name[LOOP__TLS_LONGEST_NAME + 1], const char *host) {
    const bool is_bracketed = *host == '[';
    const char *colon = strchr(host, ':');
    const bool is_ipv6 = is_bracketed || (colon && strchr(colon + 1, ':'));
    if (is_bracketed) host++;
    size_t size = strcspn(host, is_ipv6 ? "]%" : ":");
    if (size > 0 && host[size - 1] == '.') size--;

    /* To OpenSSL an empty name means no check, and one that begins with a dot any name below it. */
    if (size == 0 || size > LOOP__TLS_LONGEST_NAME || *host == '.') return false;
    memcpy(name, host, size);
    name[size] = '\0';
    return true;
}

static inline int loop__tls_expect_host(struct loop__tls *tls, const char *host, bool verifies) {
    SSL *ssl = tls->ssl;
    const int mode = verifies ? SSL_get_verify_mode(ssl) | SSL_VERIFY_PEER : SSL_VERIFY_NONE;
    SSL_set_verify(ssl, mode, SSL_get_verify_callback(ssl));
    if (!host && !verifies) return 0;

    char name[LOOP__TLS_LONGEST_NAME + 1];
    if (!host || !loop__tls_copy_host(name, host)) {
        tls->problem = "the expected name is not a host name or an address";
        return -EINVAL;
    }
    /* SNI may not carry an address. libc decides what is one, since it allows no trailing text. */
    unsigned char address[sizeof(struct in6_addr)];
    const bool is_ipv4 = inet_pton(AF_INET, name, address) == 1;
    if (is_ipv4 || inet_pton(AF_INET6, name, address) == 1) {
        const size_t size = is_ipv4 ? sizeof(struct in_addr) : sizeof address;
        return X509_VERIFY_PARAM_set1_ip(SSL_get0_param(ssl), address, size) ? 0 : -ENOMEM;
    }
    SSL_set_hostflags(ssl, X509_VERIFY_PARAM_get_hostflags(SSL_get0_param(ssl)) |
                               X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name) ? 0 : -ENOMEM;
}

/* A failure here is left for the handshake to return, so that it fails the stream too. */
static inline loop_future loop__tls_start(loop_t *loop, loop_id stream, SSL_CTX *context,
                                          bool is_client, const char *host,
                                          const loop_tls_options *options) {
    static const loop_filter filter = {
        LOOP__TLS_NAME, loop__tls_handshake,   loop__tls_read,    loop__tls_write,
        loop__tls_end,  loop__tls_holds_input, loop__tls_release, {NULL}};
    static const loop_tls_options defaults = {0, false, false, NULL, NULL};
    if (!options) options = &defaults;

    struct loop__tls *tls = (struct loop__tls *)OPENSSL_zalloc(sizeof *tls);
    int result = tls ? loop__tls_set_up(tls, context) : -ENOMEM;
    if (result == 0) (is_client ? SSL_set_connect_state : SSL_set_accept_state)(tls->ssl);
    if (result == 0 && is_client) {
        result = loop__tls_expect_host(tls, host, !options->skip_verification);
    }
    if (result == 0 && options->configure) {
        result = options->configure(tls->ssl, options->configure_arg);
    }
    if (result < 0) ERR_clear_error();
    if (result < 0 && tls) tls->error = result == -EAGAIN ? -LOOP_ETLS : result;

    const loop_filter_options pushing = {
        options->handshake_timeout, options->close_on_failure, {NULL}};
    return loop_stream_push_filter(loop, stream, &filter, tls, &pushing);
}

static inline loop_future loop_tls_connect(loop_t *loop, loop_id stream, SSL_CTX *context,
                                           const char *host, const loop_tls_options *options) {
    return loop__tls_start(loop, stream, context, true, host, options);
}

static inline loop_future loop_tls_accept(loop_t *loop, loop_id stream, SSL_CTX *context,
                                          const loop_tls_options *options) {
    return loop__tls_start(loop, stream, context, false, NULL, options);
}

/* -- Asking -- */

static inline const struct loop__tls *loop__tls_of(loop_t *loop, loop_id stream) {
    return (const struct loop__tls *)loop_stream_filter(loop, stream, LOOP__TLS_NAME);
}

static inline const char *loop_tls_strerror(loop_t *loop, loop_id stream, int64_t error) {
    const struct loop__tls *tls = loop__tls_of(loop, stream);
    if (tls && tls->at_end && error == -LOOP_ETRUNCATED && tls->problem) {
        return "the connection was cut short, with no close_notify";
    }
    const bool is_ours = error == -LOOP_ETLS || error == -LOOP_ECERTIFICATE ||
                         (tls && error == -EINVAL && tls->error == -EINVAL);
    return is_ours && tls && tls->problem ? tls->problem : loop_strerror(error);
}

static inline const char *loop_tls_protocol(loop_t *loop, loop_id stream) {
    const struct loop__tls *tls = loop__tls_of(loop, stream);
    return tls && tls->protocol ? tls->protocol : "";
}

static inline SSL *loop_tls_ssl(loop_t *loop, loop_id stream) {
    const struct loop__tls *tls = loop__tls_of(loop, stream);
    return tls ? tls->ssl : NULL;
}

/* -- Contexts -- */

static inline SSL_CTX *loop__tls_new_context(const SSL_METHOD *method) {
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(method);

    /* The system's configuration may ask for a later version still. */
    if (context && SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    }
    return context;
}

static inline SSL_CTX *loop__tls_keep_if(bool is_good, SSL_CTX *context, const char **problem) {
    if (is_good) return context;
    const char *reason = loop__tls_take_reason(ERR_peek_error());
    if (problem) *problem = reason;
    SSL_CTX_free(context);
    return NULL;
}

static inline SSL_CTX *loop_tls_client_context(const char *authorities, const char **problem) {
    SSL_CTX *context = loop__tls_new_context(TLS_client_method());
    const bool is_good =
        context && (authorities ? SSL_CTX_load_verify_locations(context, authorities, NULL)
                                : SSL_CTX_set_default_verify_paths(context));
    return loop__tls_keep_if(is_good, context, problem);
}

static inline SSL_CTX *loop_tls_server_context(const char *certificates, const char *key,
                                               const char **problem) {
    /* Without a name for its sessions, a server that asks for certificates cannot resume one. */
    static const unsigned char name[] = "libloop";
    SSL_CTX *context = loop__tls_new_context(TLS_server_method());
    const bool is_good = context && certificates && key &&
                         SSL_CTX_set_session_id_context(context, name, sizeof name - 1) &&
                         SSL_CTX_use_certificate_chain_file(context, certificates) &&
                         SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) &&
                         SSL_CTX_check_private_key(context);
    return loop__tls_keep_if(is_good, context, problem);
}

/* Writes the list as TLS sends it, with each name after its length. Returns its size, or 0. */
static inline unsigned loop__tls_encode_protocols(unsigned char list[LOOP__TLS_LONGEST_NAME + 1],
                                                  const char *protocols) {
    if (strlen(protocols) > LOOP__TLS_LONGEST_NAME) return 0;
    for (size_t used = 0;;) {
        protocols += strspn(protocols, " ");
        const size_t size = strcspn(protocols, ", ");
        if (size == 0) return 0;
        list[used++] = (unsigned char)size;
        memcpy(list + used, protocols, size);
        used += size;
        protocols += size + strspn(protocols + size, " ");
        if (*protocols == '\0') return (unsigned)used;
        if (*protocols++ != ',') return 0;
    }
}

/* The choice must point into memory that outlasts this call, which the client's list does. */
static inline int loop__tls_choose_protocol(SSL *ssl, const unsigned char **choice,
                                            unsigned char *choice_size,
                                            const unsigned char *offered, unsigned offered_size,
                                            void *protocols) {
    (void)ssl;
    unsigned char ours[LOOP__TLS_LONGEST_NAME + 1];
    const unsigned size = loop__tls_encode_protocols(ours, (const char *)protocols);
    for (unsigned i = 0; i < size; i += 1U + ours[i]) {
        for (unsigned j = 0; j + 1U + ours[i] <= offered_size; j += 1U + offered[j]) {
            if (memcmp(ours + i, offered + j, 1U + ours[i]) != 0) continue;
            *choice = offered + j + 1;
            *choice_size = ours[i];
            return SSL_TLSEXT_ERR_OK;
        }
    }
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static inline int loop_tls_set_protocols(SSL_CTX *context, const char *protocols) {
    unsigned char list[LOOP__TLS_LONGEST_NAME + 1];
    const unsigned size = context && protocols ? loop__tls_encode_protocols(list, protocols) : 0;
    if (size == 0) return -EINVAL;
    if (SSL_CTX_set_alpn_protos(context, list, size) != 0) return -ENOMEM;
    SSL_CTX_set_alpn_select_cb(context, loop__tls_choose_protocol, (void *)protocols);
    return 0;
}

#endif
