/* Byte strings, which may hold any byte: borrowed ones, and ones that several owners share. */
#include "bytes.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

int bytes_compare(const void *left, const void *right) {
    const struct bytes *a = left;
    const struct bytes *b = right;
    if (a->size != b->size) return a->size < b->size ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

bool bytes_are(struct bytes bytes, const char *word) {
    return bytes.size == strlen(word) && strncasecmp(bytes.data, word, bytes.size) == 0;
}

/* strtoll would need a NUL at the end, and would accept leading spaces. */
bool bytes_to_integer(struct bytes bytes, int64_t *integer) {
    const bool is_negative = bytes.size > 1 && bytes.data[0] == '-';
    int64_t negated = 0; /* the negative range is the larger one */
    for (size_t i = is_negative; i < bytes.size; i++) {
        const int digit = bytes.data[i] - '0';
        if (digit < 0 || digit > 9 || negated < (INT64_MIN + digit) / 10) return false;
        negated = negated * 10 - digit;
    }
    if (bytes.size == 0 || (!is_negative && negated == INT64_MIN)) return false;
    *integer = is_negative ? negated : -negated;
    return true;
}

struct shared *shared_new(struct bytes bytes) {
    struct shared *shared = malloc(sizeof *shared + bytes.size);
    if (!shared) return NULL;
    shared->references = 1;
    shared->size = bytes.size;
    memcpy(shared->data, bytes.data, bytes.size);
    return shared;
}

void shared_release(void *arg) {
    struct shared *shared = arg;
    if (shared && --shared->references == 0) free(shared);
}

int shared_write(loop_t *loop, loop_id stream, struct shared *shared) {
    shared->references++;
    return loop_write_ref(loop, stream, shared->data, shared->size, shared_release, shared);
}
