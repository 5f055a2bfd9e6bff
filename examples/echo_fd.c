/* An echo server on plain sockets and loop_watch. Usage: echo_fd PORT, where 0 picks a free one. */
#include <loop.h>

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* It reads only while its buffer is empty, so a client that does not read is not read from. */
struct connection {
    int fd;
    size_t sent, size;
    char buffer[16384];
};

static loop_id acceptor, retry_timer;

static void check(int64_t result, const char *what) {
    if (result >= 0) return;
    fprintf(stderr, "echo_fd: %s: %s\n", what, loop_strerror(result));
    exit(1);
}

static bool try_later(void) {
    return errno == EAGAIN || errno == EINTR;
}

/* Gives the event to wait for next, or 0 if the connection is over. */
static unsigned echo(struct connection *client) {
    if (client->sent == client->size) {
        ssize_t received = read(client->fd, client->buffer, sizeof client->buffer);
        if (received <= 0) return received < 0 && try_later() ? LOOP_READ : 0;
        client->sent = 0;
        client->size = (size_t)received;
    }
    ssize_t sent = write(client->fd, client->buffer + client->sent, client->size - client->sent);
    if (sent < 0) return try_later() ? LOOP_WRITE : 0;
    client->sent += (size_t)sent;
    return client->sent < client->size ? LOOP_WRITE : LOOP_READ;
}

static void on_client(loop_t *loop, int fd, unsigned events, void *client) {
    (void)fd, (void)events;
    unsigned next = echo(client);
    if (!next || loop_rewatch(loop, loop_self(loop), next) < 0) loop_cancel(loop, loop_self(loop));
}

static void release(void *client) {
    close(((struct connection *)client)->fd);
    free(client);
}

/* Takes over fd. The connection is released when its watcher ends, for whatever reason. */
static int64_t serve(loop_t *loop, int fd) {
    struct connection *client = calloc(1, sizeof *client);
    if (!client) {
        close(fd);
        return -ENOMEM;
    }
    client->fd = fd;
    fcntl(fd, F_SETFL, O_NONBLOCK); /* it cannot fail on an open socket */
    loop_id watcher = loop_watch(loop, fd, LOOP_READ, on_client, client);
    int64_t result = watcher < 0 ? watcher : loop_on_end(loop, watcher, release);
    if (result < 0) {
        loop_cancel(loop, watcher);
        release(client);
    }
    return result;
}

static void on_listener(loop_t *loop, int listener, unsigned events, void *arg) {
    (void)events, (void)arg;
    int fd = accept(listener, NULL, NULL);
    if (fd < 0 && (try_later() || errno == ECONNABORTED)) return;
    int64_t result = fd < 0 ? -errno : serve(loop, fd);
    if (result >= 0) return;

    /* With no descriptors or memory left the listener stays ready, so pause it rather than spin. */
    fprintf(stderr, "echo_fd: accept: %s\n", loop_strerror(result));
    loop_rewatch(loop, acceptor, 0);
    loop_reschedule(loop, retry_timer, 100 * LOOP_MS);
}

static void resume_accepting(loop_t *loop, void *arg) {
    (void)arg;
    bool resumed = loop_rewatch(loop, acceptor, LOOP_READ) == 0;
    loop_reschedule(loop, retry_timer, resumed ? LOOP_FOREVER : 100 * LOOP_MS);
}

/* Listens on loopback, and replaces *port with the one that was given. */
static int open_listener(uint16_t *port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        check(-errno, "listen");
    *port = ntohs(address.sin_port);
    return fd;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: echo_fd PORT\n", stderr);
        return 2;
    }
    char *end;
    long number = strtol(argv[1], &end, 10);
    if (end == argv[1] || *end || number < 0 || number > UINT16_MAX) {
        fprintf(stderr, "echo_fd: the port must be a number from 0 to 65535, not \"%s\"\n",
                argv[1]);
        return 2;
    }
    uint16_t port = (uint16_t)number;
    int listener = open_listener(&port);
    signal(SIGPIPE, SIG_IGN); /* a write to a client that has gone then fails with EPIPE */

    loop_t *loop = loop_new(NULL);
    check(loop ? 0 : -errno, "new loop");
    check(acceptor = loop_watch(loop, listener, LOOP_READ, on_listener, NULL), "watch");
    check(retry_timer = loop_after(loop, LOOP_FOREVER, resume_accepting, NULL), "timer");
    check(loop_stop_on_signal(loop, SIGINT), "SIGINT");
    check(loop_stop_on_signal(loop, SIGTERM), "SIGTERM");

    printf("listening on 127.0.0.1:%d\n", port);
    fflush(stdout);
    check(loop_run(loop), "run");
    loop_free(loop);
    close(listener);
    return 0;
}
