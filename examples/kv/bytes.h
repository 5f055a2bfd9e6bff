/* Byte strings, which may hold any byte: borrowed ones, and ones that several owners share. */
#ifndef KV_BYTES_H
#define KV_BYTES_H

#include <loop/stream.h>

struct bytes {
    const char *data;
    size_t size;
};

/* Compares two `struct bytes`, or two structs that begin with one, for tsearch. */
int bytes_compare(const void *left, const void *right);

/* Whether the bytes are this word, in either case. */
bool bytes_are(struct bytes bytes, const char *word);

/* Returns false unless the bytes are a decimal integer that fits. */
bool bytes_to_integer(struct bytes bytes, int64_t *integer);

/* A value or a message. The store and any number of streams hold references to one copy. */
struct shared {
    size_t references;
    size_t size;
    char data[];
};

/* Returns a copy with one reference, or NULL if there is no memory. */
struct shared *shared_new(struct bytes bytes);

/* Drops a reference. NULL is allowed. */
void shared_release(void *arg);

/* Gives the stream a reference, which it drops once it has sent the bytes. */
int shared_write(loop_t *loop, loop_id stream, struct shared *shared);

#endif
