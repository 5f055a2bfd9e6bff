/* An echo server with a coroutine for each client. Try `echo_await :7000` and `nc localhost 7000`.
 *
 * A client that sends without reading is not read until it catches up, so memory stays bounded. */
#include <loop/coroutine.h>
#include <loop/net.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>

static int64_t echo(loop_t *loop, loop_id client, void *arg) {
    (void)arg;
    int64_t size = 0;
    while ((size = loop_await(loop, loop_wait_input(loop, client, 0))) > 0) {
        const char *data = NULL;
        size = loop_peek(loop, client, &data);
        if (size < 0) break;
        loop_write(loop, client, data, (size_t)size); /* a failure shows in the next wait */
        loop_consume(loop, client, (size_t)size);
    }
    return size;
}

static int64_t serve(loop_t *loop, void *address) {
    char name[LOOP_ADDRESS_SIZE];
    loop_id listener = loop_listen(loop, address, NULL);
    int64_t result = loop_local_address(loop, listener, name, sizeof name);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result < 0) return result;

    printf("listening on %s\n", name);
    fflush(stdout);
    return loop_await(loop, loop_serve(loop, listener, echo, NULL));
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: echo_await ADDRESS\n", stderr);
        return 2;
    }
    int64_t result = loop_main(NULL, serve, argv[1]);
    if (result == -ECANCELED) return 0; /* stopped by a signal */
    fprintf(stderr, "echo_await: %s: %s\n", argv[1], loop_strerror(result));
    return 1;
}
