/* TLS over a stream, with OpenSSL, for coroutines. One may read while another writes.
 *
 * OpenSSL sees only memory, so the stream does all of the I/O and its limits and timeouts hold.
 * Each call gives the stream's error, or -EPROTO with the reason in `problem`. */
#ifndef OPENSSL_LOOP_H
#define OPENSSL_LOOP_H

#include <loop/coroutine.h>
#include <loop/stream.h>

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

enum { TLS_RECORD_SIZE = 16384 };

struct tls {
    loop_t *loop;
    loop_id stream;
    SSL *ssl;
    const char *problem;
};

/* Afterwards, whatever the result, SSL_free(tls->ssl) and close the stream. */
static inline int tls_init(struct tls *tls, loop_t *loop, loop_id stream, SSL_CTX *context) {
    *tls = (struct tls){.loop = loop, .stream = stream, .ssl = SSL_new(context)};
    if (!tls->ssl) return -ENOMEM;
    SSL_set_options(tls->ssl, SSL_OP_NO_RENEGOTIATION); /* so a write never has to read */
    SSL_set_bio(tls->ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return SSL_get_rbio(tls->ssl) && SSL_get_wbio(tls->ssl) ? 0 : -ENOMEM;
}

/* Follows each OpenSSL call, before any await, because coroutines share the thread's error queue.
 * Sends what the call wrote, and gives its result, or -EAGAIN if it needs input. */
static inline int tls_conclude(struct tls *tls, int returned) {
    int error = SSL_get_error(tls->ssl, returned);
    int result = error == SSL_ERROR_NONE          ? returned
                 : error == SSL_ERROR_ZERO_RETURN ? 0
                 : error == SSL_ERROR_WANT_READ   ? -EAGAIN
                                                  : -EPROTO;
    if (result == -EPROTO && !tls->problem) {
        long verdict = SSL_get_verify_result(tls->ssl);
        tls->problem = verdict == X509_V_OK ? ERR_reason_error_string(ERR_peek_error())
                                            : X509_verify_cert_error_string(verdict);
    }
    ERR_clear_error();

    char *data = NULL;
    long size = BIO_get_mem_data(SSL_get_wbio(tls->ssl), &data);
    if (size > 0) loop_write(tls->loop, tls->stream, data, (size_t)size); /* errors stick */
    (void)BIO_reset(SSL_get_wbio(tls->ssl));
    return result;
}

/* Passes some input to OpenSSL, and gives -EAGAIN for the call to be tried again. */
static inline int tls_feed(struct tls *tls) {
    char data[TLS_RECORD_SIZE];
    int size = (int)loop_await(tls->loop, loop_read(tls->loop, tls->stream, data, sizeof data));
    if (size < 0) return size;
    if (size > 0) return BIO_write(SSL_get_rbio(tls->ssl), data, size) == size ? -EAGAIN : -ENOMEM;
    tls->problem = "the connection was cut short";
    return -EPROTO;
}

/* Call SSL_set_connect_state or SSL_set_accept_state first. Gives 0. */
static inline int tls_handshake(struct tls *tls) {
    int result = -EAGAIN;
    while (result == -EAGAIN) {
        result = tls_conclude(tls, SSL_do_handshake(tls->ssl));
        if (result == -EAGAIN) result = tls_feed(tls);
    }
    return result > 0 ? 0 : result < 0 ? result : -ECONNABORTED;
}

/* Gives the number of bytes read, or 0 once the peer has said that there are no more. */
static inline int tls_read(struct tls *tls, void *buffer, int size) {
    int result = -EAGAIN;
    while (result == -EAGAIN) {
        result = tls_conclude(tls, SSL_read(tls->ssl, buffer, size));
        if (result == -EAGAIN) result = tls_feed(tls);
    }
    return result;
}

/* Takes all of the bytes, of which there must be some, and gives 0 once the peer is keeping up. */
static inline int tls_write(struct tls *tls, const void *data, int size) {
    int result = tls_conclude(tls, SSL_write(tls->ssl, data, size));
    if (result <= 0) return result == -EPROTO ? result : -EPIPE;
    return (int)loop_await(tls->loop, loop_drain(tls->loop, tls->stream));
}

/* Tells the peer that there is no more, and gives 0 once that is sent. Reading goes on. */
static inline int tls_shutdown(struct tls *tls) {
    int result = tls_conclude(tls, SSL_shutdown(tls->ssl) < 0 ? -1 : 1);
    return result < 0 ? result : (int)loop_await(tls->loop, loop_flush(tls->loop, tls->stream));
}

#endif
