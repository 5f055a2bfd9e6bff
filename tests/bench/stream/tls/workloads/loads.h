/* The loads on a TLS server. Each starts the server, drives it from the other processor with TLS
 * 1.3, and checks every reply. The contender defines `serve`. */
#ifndef LOADS_H
#define LOADS_H

#include "../../support/server.h"

#include <openssl/ssl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The reply to each line of a pipeline. */
#define RECEIPT "+OK\r\n"

/* Whether the server answers each line with RECEIPT. Otherwise it echoes. */
extern bool answers_lines;

/* Whether connections will be idle. Only then do the peers have OpenSSL release its buffers, which
 * saves memory and costs time. */
extern bool saves_memory;

extern SSL_CTX *server_context;

server_fn serve;

/* For the peers: returns the reply to some input, which lasts until the next call, and its size. */
const char *reply_to(const char *data, size_t *size);

#ifdef __cplusplus
}
#endif

#endif
