/* Runs a contender's server in a process of its own, and reads what it costs from outside. */
#ifndef SERVER_H
#define SERVER_H

#include "bench.h"

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct server_settings {
    int threads;
    int target_port;     /* a proxy's */
    size_t message_size; /* a relay's; only `bare` looks at it */
    size_t timers;
};

/* Prints `listening on 127.0.0.1:PORT`, as the examples do, and serves until it is killed. */
typedef void server_fn(const struct server_settings *settings);

struct server {
    pid_t pid;
    int port;
    clockid_t clock;
};

/* The server keeps the processors that this process has. */
struct server server_start(server_fn *serve, struct server_settings settings);

/* Reports "peak_kb", and kills it. */
void server_stop(const struct server *server);

/* The processor time of all its threads, once they have run out of work. */
int64_t server_cpu_ns(const struct server *server);

/* Its heap, stacks and data, as far as they are in memory. */
double server_private_bytes(const struct server *server);

/* For the peers: opens a non-blocking listener, whose connections have TCP_NODELAY. Several can
 * share a port. */
int listener_open(int port);
void listener_announce(int listener);

#ifdef __cplusplus
}
#endif

#endif
