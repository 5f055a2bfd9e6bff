/* Batching by hand, for the contenders that have no queue of their own. */
#include "blocks.h"

#include <stdio.h>
#include <string.h>

static bool prints; /* whether messages are formatted, or copied */

struct iovec next_block(struct transfer *transfer, size_t *left) {
    const size_t size = transfer->size;
    if (*left > 0 && size >= BLOCK_SIZE) {
        --*left;
        return (struct iovec){(void *)transfer->message, size};
    }
    char *end = transfer->buffer;
    for (; *left > 0 && end + size <= transfer->buffer + BLOCK_SIZE; --*left, end += size) {
        if (prints) {
            snprintf(end, size + 1, "%.*s\r\n", (int)size - 2, transfer->message);
        } else {
            memcpy(end, transfer->message, size);
        }
    }
    return (struct iovec){transfer->buffer, (size_t)(end - transfer->buffer)};
}

BENCH_WORKLOAD(drain) {
    measure_writing(produce, size);
}

BENCH_WORKLOAD(print) {
    prints = true;
    measure_writing(produce, size);
}
