/* The servers on level-triggered epoll alone. They have no timeouts, and close without lingering.
 */
#include "bare/splice.h"
#include "workloads/peer.h"
#include "workloads/shared.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_EVENTS = 1024 };

struct client {
    int fd;
    bool finished;
    bool shares_output; /* the output's bytes are not its own */
    struct queue input, output;
};

static _Thread_local int set;

static void watch(int operation, int fd, uint32_t events, struct client *client) {
    struct epoll_event event = {.events = events, .data.ptr = client};
    BENCH_CHECK(epoll_ctl(set, operation, fd, &event) == 0);
}

/* After an error the data counts as sent, and the next read ends the connection. */
static size_t transmit(const struct client *client, const char *data, size_t size) {
    const int more = service == echo_once ? MSG_MORE : 0; /* to share the close's segment */
    ssize_t count = send(client->fd, data, size, MSG_NOSIGNAL | more);
    if (count >= 0) return (size_t)count;
    return errno == EAGAIN ? 0 : size;
}

void put(connection handle, const char *data, size_t size) {
    struct client *client = (struct client *)handle;
    size_t sent = client->output.bytes ? 0 : transmit(client, data, size);
    if (sent == size) return;
    if (!client->output.bytes) watch(EPOLL_CTL_MOD, client->fd, EPOLLOUT, client);
    queue_append(&client->output, data + sent, size - sent);
}

void put_shared(connection handle, const char *data, size_t size) {
    struct client *client = (struct client *)handle;
    const size_t sent = transmit(client, data, size);
    if (sent == size) return;
    watch(EPOLL_CTL_MOD, client->fd, EPOLLOUT, client);
    client->output = (struct queue){(char *)data, sent, size};
    client->shares_output = true;
}

void finish(connection handle) {
    struct client *client = (struct client *)handle;
    client->finished = true;
}

static void attend(struct client *client, char *buffer) {
    struct queue *output = &client->output;
    if (output->bytes) {
        const size_t unsent = output->end - output->start;
        const size_t sent = transmit(client, output->bytes + output->start, unsent);
        if (client->shares_output && sent == unsent) output->bytes = NULL;
        queue_consume(output, sent);
        if (!output->bytes) watch(EPOLL_CTL_MOD, client->fd, EPOLLIN, client);
    } else {
        ssize_t size = recv(client->fd, buffer, READ_SIZE, 0);
        if (size > 0) {
            feed((connection)client, &client->input, buffer, (size_t)size);
        } else if (size == 0 || errno != EAGAIN) {
            finish((connection)client);
        }
    }
    if (!client->finished || output->bytes) return;
    close(client->fd);
    free(client->input.bytes);
    free(client);
}

static void accept_all(int listener) {
    for (int fd = 0; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        struct client *client = bench_allocate(1, sizeof *client);
        client->fd = fd;
        watch(EPOLL_CTL_ADD, fd, EPOLLIN, client);
        subscribe((connection)client);
    }
}

void run_listener(int listener) {
    char buffer[READ_SIZE];
    set = epoll_create1(EPOLL_CLOEXEC);
    watch(EPOLL_CTL_ADD, listener, EPOLLIN, NULL);
    for (;;) {
        struct epoll_event events[MOST_EVENTS];
        int count = epoll_wait(set, events, MOST_EVENTS, -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr) {
                attend(events[i].data.ptr, buffer);
            } else {
                accept_all(listener);
            }
        }
    }
}
