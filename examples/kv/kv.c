/* A key-value server that speaks the Redis protocol, with expiry and publish/subscribe. Try
 * `kv localhost:7000` and `redis-cli -p 7000`. commands.c lists the commands. It has no passwords,
 * and keeps everything in memory.
 *
 * A client that does not read its replies is not read until it catches up. A subscriber that falls
 * 32 MB behind is disconnected. On SIGINT or SIGTERM the server finishes the requests that it has
 * begun to receive, sends its replies, and exits. */
#include "channels.h"
#include "commands.h"
#include "request.h"
#include "store.h"

#include <loop/net.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define SHUTDOWN_TIME (5 * LOOP_SEC)

/* The parser refuses a request that is too large as soon as it sees the length. */
static const loop_listen_options options = {
    .limits = {.most_unread = LARGEST_REQUEST + LONGEST_LINE, .most_unsent = 32 << 20},
};

/* It takes one request, and is called again for the next one. */
static size_t on_input(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                       void *client) {
    if (status <= 0) {
        loop_close(loop, stream);
        return size;
    }
    struct request request;
    const size_t used = request_parse(&request, (struct bytes){data, size});
    if (request.error) {
        loop_printf(loop, stream, "-ERR Protocol error: %s\r\n", request.error);
        loop_close(loop, stream);
    } else if (used > 0 && request.count > 0) {
        command_run(client, request.words, request.count);
    }
    return used;
}

static void leave(void *client) {
    channels_forget(client);
    free(client);
}

static void welcome(loop_t *loop, loop_id stream, void *arg) {
    (void)arg;
    struct client *client = malloc(sizeof *client);
    if (client) *client = (struct client){.loop = loop, .stream = stream};
    int result = client ? loop_read_start(loop, stream, on_input, client) : -ENOMEM;
    if (result == 0) result = loop_on_end(loop, stream, leave);
    if (result < 0) {
        fprintf(stderr, "kv: cannot take a client: %s\n", loop_strerror(result));
        loop_cancel(loop, stream);
        free(client);
    }
}

static int64_t serve(loop_t *loop, const char *address) {
    char name[LOOP_ADDRESS_SIZE];
    loop_id listener = loop_listen(loop, address, &options);
    int64_t result = loop_accept_start(loop, listener, welcome, NULL);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result >= 0) result = loop_local_address(loop, listener, name, sizeof name);
    if (result < 0) return result;

    printf("listening on %s\n", name);
    fflush(stdout);
    result = loop_run(loop);
    if (result < 0) return result;
    result = loop_detach(loop, loop_listener_shutdown(loop, listener, SHUTDOWN_TIME));
    return result < 0 ? result : loop_run(loop);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: kv ADDRESS\n", stderr);
        return 2;
    }
    loop_t *loop = loop_new(NULL);
    if (!loop) {
        perror("kv");
        return 1;
    }
    int64_t result = serve(loop, argv[1]);
    if (result < 0) fprintf(stderr, "kv: %s: %s\n", argv[1], loop_strerror(result));
    store_clear(loop);
    loop_free(loop);
    return result < 0;
}
