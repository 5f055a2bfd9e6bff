/* Self-signed certificates, for the tests and benchmarks of TLS. */
#include "identity.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <stdlib.h>

static void require(long succeeded) {
    if (succeeded > 0) return;
    ERR_print_errors_fp(stderr);
    abort();
}

static EVP_PKEY *make_key(void) {
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    require(EVP_PKEY_keygen_init(maker));
    require(EVP_PKEY_CTX_set_ec_paramgen_curve_nid(maker, NID_X9_62_prime256v1));
    require(EVP_PKEY_keygen(maker, &key));
    EVP_PKEY_CTX_free(maker);
    return key;
}

struct identity make_identity(const char *names) {
    enum { HOUR = 3600, VERSION_3 = 2 };
    const struct identity identity = {X509_new(), make_key()};
    X509 *certificate = identity.certificate;
    X509_NAME *subject = X509_get_subject_name(certificate);
    require(X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC, (const unsigned char *)names, -1,
                                       -1, 0));
    require(X509_set_issuer_name(certificate, subject));
    require(X509_set_version(certificate, VERSION_3));
    X509_gmtime_adj(X509_getm_notBefore(certificate), -HOUR);
    X509_gmtime_adj(X509_getm_notAfter(certificate), HOUR);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, names);
    require(X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
    require(X509_set_pubkey(certificate, identity.key));
    require(X509_sign(certificate, identity.key, EVP_sha256()));
    return identity;
}

void free_identity(struct identity identity) {
    X509_free(identity.certificate);
    EVP_PKEY_free(identity.key);
}

void save_identity(const char *path, const char *names) {
    const struct identity identity = make_identity(names);
    FILE *file = fopen(path, "w");
    require(file && PEM_write_X509(file, identity.certificate));
    require(PEM_write_PrivateKey(file, identity.key, NULL, NULL, 0, NULL, NULL) && !fclose(file));
    free_identity(identity);
}
