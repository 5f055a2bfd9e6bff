/* A resolver that knows only what a test tells it. It needs getaddrinfo and freeaddrinfo wrapped.
 */
#ifndef TEST_RESOLVER_H
#define TEST_RESOLVER_H

#include "net.h"

#include <netdb.h>
#include <stdatomic.h>

enum { MOST_ANSWERS = 48 };

struct resolver {
    loop_address answers[MOST_ANSWERS];
    size_t count;
    int code, error; /* with which a name fails */
    uint16_t port;   /* of the service "svc" */
    atomic_int calls, lists;
    atomic_int family; /* that the last look-up of a name asked for; the answers ignore it */

    /* While it is slow, each call takes a byte from the gate first. */
    bool slow;
    struct pair gate, entered;
};
extern struct resolver resolver;

/* Every name will have these hosts, which have spaces between them. */
void answer_with(const char *hosts);

void slow_down_resolver(void);

void await_resolver(void);

/* Lets that many calls go on, and waits until they are done with what they were given. */
void release_resolver(int calls);

#endif
