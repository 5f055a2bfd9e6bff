/* The check of each message of a transfer. */
#include "receive.h"

void transfer_receive(struct transfer *transfer, const char *data, size_t size) {
    BENCH_CHECK(size == transfer->size && data[size - 1] == '\n');
    transfer->received++;
}
