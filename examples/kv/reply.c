/* Writes replies in the Redis protocol. */
#include "reply.h"

#include <inttypes.h>
#include <string.h>

void reply(const struct client *client, const char *text) {
    loop_write(client->loop, client->stream, text, strlen(text));
}

void reply_error(const struct client *client, const char *message) {
    loop_printf(client->loop, client->stream, "-ERR %s\r\n", message);
}

void reply_integer(const struct client *client, int64_t integer) {
    loop_printf(client->loop, client->stream, ":%" PRId64 "\r\n", integer);
}

void reply_bytes(const struct client *client, struct bytes bytes) {
    loop_printf(client->loop, client->stream, "$%zu\r\n", bytes.size);
    loop_write(client->loop, client->stream, bytes.data, bytes.size);
    reply(client, "\r\n");
}

int reply_shared(const struct client *client, struct shared *shared) {
    if (shared) {
        loop_printf(client->loop, client->stream, "$%zu\r\n", shared->size);
        shared_write(client->loop, client->stream, shared);
    } else {
        reply(client, "$-1");
    }
    return loop_write(client->loop, client->stream, "\r\n", 2);
}
