/* Servers that send one large buffer many times, without copying it. */
#include "shared.h"

static const char *document;
static size_t document_size;

/* Each request is one byte. */
static size_t send_document(connection client, const char *data, size_t size) {
    (void)data;
    if (!document) document = make_message(document_size);
    put_shared(client, document, document_size);
    return size;
}

BENCH_WORKLOAD(download) {
    service = send_document;
    document_size = size;
    load_download(serve, size);
}

BENCH_WORKLOAD(stalled) {
    service = send_document;
    document_size = 4 << 20;
    load_stalled(serve, size);
}
