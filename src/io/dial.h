/* The first half of connecting, for TCP and UDP alike: a future, and the addresses to try. */
#ifndef LOOP_DIAL_H
#define LOOP_DIAL_H

#include "async/future.h"
#include "io/address.h"

/* It is its future's data, and the start of a larger struct. */
struct loop__dial {
    const struct loop__dial_type *type;
    struct loop__future *future;
    struct loop__future *lookup; /* until that has been consumed */
    loop_address *addresses;
    size_t count;
    int error; /* the most telling so far */
};

struct loop__dial_type {
    struct loop__operation operation; /* its interrupt is loop__dial_interrupt */
    int socket_type;
    size_t size;

    /* The addresses are known. It must not call the program. */
    void (*proceed)(loop_t *loop, struct loop__dial *dial);

    /* Lets go of what `proceed` has made. It may be NULL. */
    void (*clear)(loop_t *loop, struct loop__dial *dial);
};

/* `model` is the larger struct's first value, apart from its dial. */
loop_future loop__dial(loop_t *loop, const struct loop__dial_type *type, const char *address,
                       const void *model);

/* On a host without one of the families, half of the addresses fail like this. */
bool loop__is_out_of_reach(int error);

/* If nobody has a local port, the kernel may pick it as the source, and so connect a socket to
 * itself. */
bool loop__meets_itself(int fd, const loop_address *asked);

/* Records why an address failed. */
void loop__dial_note(struct loop__dial *dial, int error);

/* Settles the future with an object or an error, and frees the dial. */
void loop__dial_end(loop_t *loop, struct loop__dial *dial, loop_id result);

struct loop__future *loop__dial_interrupt(loop_t *loop, struct loop__future *future);

#endif
