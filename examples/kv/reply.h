/* Writes replies in the Redis protocol. The replies to pipelined requests leave in one system call
 * without any help from here. If a write fails, the client's data callback receives the error. */
#ifndef KV_REPLY_H
#define KV_REPLY_H

#include "bytes.h"

struct client {
    loop_t *loop;
    loop_id stream;
    void *subscriptions; /* a tsearch tree, which channels.c keeps */
    size_t subscription_count;
};

/* Writes text that is already in the protocol's form. */
void reply(const struct client *client, const char *text);

void reply_error(const struct client *client, const char *message);
void reply_integer(const struct client *client, int64_t integer);
void reply_bytes(const struct client *client, struct bytes bytes);

/* Writes a string without copying it, or the null string for NULL. Returns 0 or the stream's error.
 */
int reply_shared(const struct client *client, struct shared *shared);

#endif
