/* Sends each datagram back. Try `udp_echo :7000` and `nc -u localhost 7000`. */
#include <loop/udp.h>

#include <signal.h>
#include <stdio.h>

/* An error costs one datagram, which UDP's users must be ready for, so none is handled here. */
static void echo(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                 void *arg) {
    (void)arg;
    if (!error) loop_udp_reply(loop, socket, datagram->data, datagram->size, datagram);
}

static int64_t serve(loop_t *loop, const char *address) {
    char name[LOOP_ADDRESS_SIZE];
    loop_id socket = loop_udp_bind(loop, address, NULL);
    int64_t result = loop_udp_receive_start(loop, socket, echo, NULL);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result >= 0) result = loop_local_address(loop, socket, name, sizeof name);
    if (result < 0) return result;

    printf("listening on %s\n", name);
    fflush(stdout);
    return loop_run(loop);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: udp_echo ADDRESS\n", stderr);
        return 2;
    }
    loop_t *loop = loop_new(NULL);
    if (!loop) {
        perror("udp_echo");
        return 1;
    }
    int64_t result = serve(loop, argv[1]);
    if (result < 0) fprintf(stderr, "udp_echo: %s: %s\n", argv[1], loop_strerror(result));
    loop_free(loop);
    return result < 0;
}
