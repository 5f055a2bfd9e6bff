/* Many connections that send one request and expect one reply. They spin instead of sleeping, so
 * that a server never pays for waking them. */
#ifndef CLIENTS_H
#define CLIENTS_H

#include "server.h"

struct plan {
    size_t connections;
    size_t at_once;    /* how many of them have a request out */
    size_t exchanges;  /* in a round */
    size_t operations; /* in an exchange */
    const char *request, *reply;
    size_t request_size, reply_size;
    bool one_speaker;   /* one request brings the reply to every connection */
    bool reconnects;    /* each exchange has a connection of its own */
    bool server_closes; /* and ends with the end of input */
    int echo_listener;  /* if not 0, its connections are accepted and echoed */
};

/* Connects, and has one exchange on each connection. */
void clients_open(const struct plan *plan, int port);

/* Runs rounds, and reports the figures. */
void clients_measure(const struct server *server);

#endif
