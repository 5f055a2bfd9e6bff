/* Opens a socket on a local address. */
#ifndef LOOP_BIND_H
#define LOOP_BIND_H

#include "net/address.h"

/* The program's chance to set options. `fn` may be NULL. */
struct loop__socket_hook {
    loop_configure_fn *fn;
    void *arg;
};

/* Returns 0 or the hook's error. */
int loop__socket_hook_call(struct loop__socket_hook hook, int fd, const loop_address *address);

struct loop__binding {
    int type; /* of socket */
    bool reuse_address, reuse_port, ipv6_only;
    struct loop__socket_hook hook;
};

/* Returns a socket that is bound to the address. */
int loop__bind_address(const loop_address *address, struct loop__binding binding);

/* The same, for the first address of a target that needs no resolver, which it stores in *address.
 * For any host, the socket is of both families where that is possible. */
int loop__bind(struct loop__target *target, struct loop__binding binding, loop_address *address);

#endif
