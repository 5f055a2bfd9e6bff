/* Many connections that send one request and expect one reply. */
#include "clients.h"
#include "loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_SAMPLES = 1 << 20, MOST_EVENTS = 256 };

struct client {
    int fd;
    bool answers; /* it is the far end of a proxy's connection */
    size_t sent, received;
    int64_t began;
    struct client *next_resting;
};

static struct plan plan;
static struct sockaddr_in address;
static int set;
static struct client *clients, *first_resting, *last_resting;
static size_t to_begin, under_way;
static char input[256 << 10];

static double *latencies;
static size_t latency_count;

/* Edge-triggered, so that no request changes the set. */
static void watch(int fd, struct client *client) {
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET,
                                .data.ptr = client};
    BENCH_CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0);
}

/* One that lasts ends with a reset, which leaves no port waiting. */
static void dial(struct client *client) {
    const int on = 1;
    const struct linger linger = {.l_onoff = !plan.reconnects};
    int fd = client->fd = socket(AF_INET, SOCK_STREAM, 0);
    BENCH_CHECK(fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
    BENCH_CHECK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger) == 0);
    BENCH_CHECK(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    watch(fd, client);
}

static void transmit(struct client *client) {
    if (client->sent == plan.request_size) return;
    ssize_t count = send(client->fd, plan.request + client->sent, plan.request_size - client->sent,
                         MSG_DONTWAIT | MSG_NOSIGNAL);
    BENCH_CHECK(count > 0 || errno == EAGAIN);
    if (count > 0) client->sent += (size_t)count;
}

static void rest(struct client *client) {
    client->next_resting = NULL;
    *(first_resting ? &last_resting->next_resting : &first_resting) = client;
    last_resting = client;
}

/* The connection that has rested longest goes next. */
static struct client *enlist(void) {
    struct client *client = first_resting;
    first_resting = client->next_resting;
    client->began = bench_now();
    if (client->fd < 0) dial(client);
    client->received = 0;
    client->sent = plan.request_size;
    to_begin--;
    under_way++;
    return client;
}

static void speak(struct client *client) {
    client->sent = 0;
    transmit(client);
}

static void begin_exchanges(void) {
    if ((plan.speakers || plan.in_lockstep) && under_way > 0) return;
    while (to_begin > 0 && under_way < (plan.speakers ? plan.connections : plan.at_once)) {
        struct client *client = enlist();
        if (!plan.speakers || under_way + plan.speakers > plan.connections) speak(client);
    }
}

static void end_exchange(struct client *client) {
    BENCH_CHECK(client->received == plan.reply_size);
    if (latency_count < MOST_SAMPLES) {
        latencies[latency_count++] = (double)(bench_now() - client->began) / BENCH_US;
    }
    if (plan.reconnects) {
        close(client->fd);
        client->fd = -1;
    }
    under_way--;
    rest(client);
    begin_exchanges();
}

static void receive(struct client *client, bool ending) {
    const size_t before = client->received;
    ssize_t count = 0;
    do {
        count = recv(client->fd, input, sizeof input, MSG_DONTWAIT);
        if (count < 0 && errno == EAGAIN) break;
        BENCH_CHECK(count > 0 || (count == 0 && plan.server_closes));
        size_t size = (size_t)count;
        BENCH_CHECK(size <= plan.reply_size - client->received);
        BENCH_CHECK(memcmp(input, plan.reply + client->received, size) == 0);
        client->received += size;
    } while (count == sizeof input || (ending && count > 0));
    const bool complete = before < plan.reply_size && client->received == plan.reply_size;
    if (plan.server_closes ? count == 0 : complete) end_exchange(client);
}

/* The reply is short, so one call sends it. */
static void answer(struct client *client) {
    ssize_t count = 0;
    do {
        count = recv(client->fd, input, sizeof input, MSG_DONTWAIT);
        if (count < 0 && errno == EAGAIN) break;
        BENCH_CHECK(count > 0 && (size_t)count <= plan.request_size - client->received);
        BENCH_CHECK(memcmp(input, plan.request + client->received, (size_t)count) == 0);
        client->received += (size_t)count;
    } while (count == sizeof input);
    if (client->received < plan.request_size) return;
    client->received = 0;
    BENCH_CHECK(send(client->fd, plan.reply, plan.reply_size, MSG_NOSIGNAL) ==
                (ssize_t)plan.reply_size);
}

static void accept_far_ends(void) {
    for (int fd = 0; (fd = accept(plan.far_listener, NULL, NULL)) >= 0;) {
        reset_on_close(fd);
        struct client *client = bench_allocate(1, sizeof *client);
        *client = (struct client){.fd = fd, .answers = true};
        watch(fd, client);
    }
    BENCH_CHECK(errno == EAGAIN);
}

static void exchange(size_t count) {
    to_begin = count;
    begin_exchanges();
    while (under_way > 0) {
        struct epoll_event events[MOST_EVENTS];
        int ready = epoll_wait(set, events, MOST_EVENTS, 0);
        for (int i = 0; i < ready; i++) {
            struct client *client = events[i].data.ptr;
            if (!client) {
                accept_far_ends();
            } else if (client->answers) {
                answer(client);
            } else {
                transmit(client);
                if (events[i].events & EPOLLIN) receive(client, events[i].events & EPOLLRDHUP);
            }
        }
    }
}

void clients_open(const struct plan *wanted, int port) {
    plan = *wanted;
    address = loopback(port);
    set = epoll_create1(0);
    latencies = bench_allocate(MOST_SAMPLES, sizeof *latencies);
    clients = bench_allocate(plan.connections, sizeof *clients);
    for (size_t i = 0; i < plan.connections; i++) {
        clients[i].fd = -1;
        rest(&clients[i]);
    }
    if (plan.far_listener) watch(plan.far_listener, NULL);

    /* Only the last to connect speaks at first, since the server may not yet have the others. */
    if (plan.speakers) {
        plan.speakers = 1;
        plan.reply_size = plan.request_size;
    }
    exchange(plan.connections);
    plan = *wanted;
}

void clients_stall(size_t count, int port) {
    address = loopback(port);
    set = epoll_create1(0);
    clients = bench_allocate(count, sizeof *clients);
    for (size_t i = 0; i < count; i++) {
        dial(&clients[i]);
        char byte = 0;
        BENCH_CHECK(send(clients[i].fd, &byte, 1, 0) == 1);
        BENCH_CHECK(recv(clients[i].fd, &byte, 1, MSG_PEEK) == 1);
    }
}

void clients_measure(const struct server *server) {
    enum { MOST_ROUNDS = 8192 };
    static double costs[MOST_ROUNDS];
    size_t rounds = 0;
    const size_t operations = plan.exchanges * plan.operations;
    for (latency_count = 0; rounds < MOST_ROUNDS && bench_round(); rounds++) {
        if (rounds == 1) latency_count = 0; /* the first warms up */
        int64_t before = server_cpu_ns(server);
        bench_start();
        exchange(plan.exchanges);
        bench_stop(operations);
        costs[rounds] = (double)(server_cpu_ns(server) - before) / (double)operations;
    }
    bench_report("server_ns", bench_quantile(costs + 1, rounds - 1, 0.5));
    bench_report("p99_us", bench_quantile(latencies, latency_count, 0.99));
    bench_report("p999_us", bench_quantile(latencies, latency_count, 0.999));
}
