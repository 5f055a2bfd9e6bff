/* Self-signed certificates, for the tests and benchmarks of TLS. */
#ifndef TEST_IDENTITY_H
#define TEST_IDENTITY_H

#include <openssl/x509.h>

struct identity {
    X509 *certificate;
    EVP_PKEY *key;
};

/* `names` is a subjectAltName, such as "DNS:localhost,IP:::1". A failure ends the process. */
struct identity make_identity(const char *names);

void free_identity(struct identity identity);

/* Makes an identity, and writes its certificate and its key to one PEM file. */
void save_identity(const char *path, const char *names);

#endif
