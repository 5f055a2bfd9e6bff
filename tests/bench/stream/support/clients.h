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
    size_t speakers;    /* if not 0, this many send the request, and all receive the reply */
    bool in_lockstep;   /* all send, and only then do they read */
    bool reconnects;    /* each exchange has a connection of its own */
    bool server_closes; /* and ends with the end of input */
    int far_listener;   /* if not 0, its connections are accepted, and reply to each request */
};

/* Connects, and has one exchange on each connection. */
void clients_open(const struct plan *plan, int port);

/* Opens this many connections that each send one byte, wait for a reply, and never read it. */
void clients_stall(size_t count, int port);

/* Runs rounds, and reports the figures. */
void clients_measure(const struct server *server);

#endif
