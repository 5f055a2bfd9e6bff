/* An echo server, written with callbacks. Try `echo :7000` and `nc localhost 7000`.
 *
 * A client that sends without reading is not read until it catches up, so memory stays bounded. */
#include <loop/net.h>

#include <signal.h>
#include <stdio.h>

static size_t echo(loop_t *loop, loop_id client, const char *data, size_t size, int status,
                   void *arg) {
    (void)arg;
    loop_write(loop, client, data, size); /* a failure comes back as the next call's status */
    if (status <= 0) loop_close(loop, client);
    return size;
}

static void welcome(loop_t *loop, loop_id client, void *arg) {
    int result = loop_read_start(loop, client, echo, arg);
    if (result < 0) {
        fprintf(stderr, "echo: cannot take a client: %s\n", loop_strerror(result));
        loop_cancel(loop, client);
    }
}

static int64_t serve(loop_t *loop, const char *address) {
    char name[LOOP_ADDRESS_SIZE];
    loop_id listener = loop_listen(loop, address, NULL);
    int64_t result = loop_accept_start(loop, listener, welcome, NULL);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result >= 0) result = loop_local_address(loop, listener, name, sizeof name);
    if (result < 0) return result;

    printf("listening on %s\n", name);
    fflush(stdout);
    return loop_run(loop);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: echo ADDRESS\n", stderr);
        return 2;
    }
    loop_t *loop = loop_new(NULL);
    if (!loop) {
        perror("echo");
        return 1;
    }
    int64_t result = serve(loop, argv[1]);
    if (result < 0) fprintf(stderr, "echo: %s: %s\n", argv[1], loop_strerror(result));
    loop_free(loop);
    return result < 0;
}
