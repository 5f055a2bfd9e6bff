/* The first half of connecting, or of listening on a name: a future, and the addresses to use. */
#ifndef LOOP_DIAL_H
#define LOOP_DIAL_H

#include "future/future.h"
#include "net/address.h"

/* The first member of a larger struct. */
struct loop__dial {
    struct loop__link link; /* among the loop's dials */
    const struct loop__dial_type *type;
    struct loop__future *future;
    struct loop__future *lookup; /* until that has been consumed */
    loop_address *addresses;
    size_t count;
    int family; /* the only one to look up, or AF_UNSPEC */
    int error;  /* the most informative so far */
};

struct loop__dial_type {
    struct loop__operation operation; /* its interrupt is loop__dial_interrupt */
    int socket_type;
    size_t size;

    /* The addresses are known. It must not call the program. */
    void (*proceed)(loop_t *loop, struct loop__dial *dial);

    /* Frees what `proceed` has made. It may be NULL. */
    void (*clear)(loop_t *loop, struct loop__dial *dial);
};

/* `model` is the larger struct's first value, in whose dial only `family` is read. */
loop_future loop__dial(loop_t *loop, const struct loop__dial_type *type, const char *address,
                       const void *model);

/* The same, for addresses that are known. */
loop_future loop__dial_addresses(loop_t *loop, const struct loop__dial_type *type,
                                 const loop_address *addresses, size_t count, const void *model);

/* If nobody has a local port, the kernel may pick it as the source, and so connect a socket to
 * itself. */
bool loop__meets_itself(int fd, const loop_address *asked);

/* Records why an address failed. */
void loop__dial_note(struct loop__dial *dial, int error);

/* Settles the future with an object or an error, and frees the dial. */
void loop__dial_end(loop_t *loop, struct loop__dial *dial, loop_id result);

struct loop__future *loop__dial_interrupt(loop_t *loop, struct loop__future *future);

#endif
