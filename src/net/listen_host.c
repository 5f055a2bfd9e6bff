/* Listens on the addresses of a host name, once the resolver has found them. */
#include "net/dial.h"
#include "net/listener.h"

#include <stdio.h>

struct request {
    struct loop__dial dial;
    loop_listen_options options;
    loop__listen_fn *open;
    char address[2 * LOOP_NAME_SIZE];
};

loop_id loop__listen_as_requested(loop_t *loop, const struct loop__listen_request *request) {
    return request->addresses
               ? loop_listen_addresses(loop, request->addresses, request->count, request->options)
               : loop_listen(loop, request->address, request->options);
}

static void proceed(loop_t *loop, struct loop__dial *dial) {
    const struct request *request = (struct request *)dial;
    const struct loop__listen_request found = {request->address, dial->addresses, dial->count,
                                               &request->options};
    loop__dial_end(loop, dial, request->open(loop, &found));
}

static const struct loop__dial_type type = {
    .operation = {.name = "listening on a host", .interrupt = loop__dial_interrupt},
    .socket_type = SOCK_STREAM,
    .size = sizeof(struct request),
    .proceed = proceed,
};

loop_future loop__listen_on_host(loop_t *loop, const char *address,
                                 const loop_listen_options *options, loop__listen_fn *open) {
    struct loop__future *future = NULL;
    int result = address ? loop__listen_admit(loop, &options) : -EINVAL;
    if (result == 0) result = loop__future_begin(loop, &type.operation, &future);
    if (result != 0) return loop__failed(result);

    const loop_id listener =
        open(loop, &(struct loop__listen_request){.address = address, .options = options});
    if (listener != -LOOP_ENOTNUMERIC) {
        loop__settle_holding(loop, future, listener, LOOP__HOLDS_OBJECT);
        return loop__started(loop, future);
    }
    loop__future_free(loop, future);
    struct request request = {.dial.family = options->ipv6_only ? AF_INET6 : AF_UNSPEC,
                              .options = *options,
                              .open = open};
    snprintf(request.address, sizeof request.address, "%s", address);
    return loop__dial(loop, &type, address, &request);
}

loop_future loop_listen_host(loop_t *loop, const char *address,
                             const loop_listen_options *options) {
    return loop__listen_on_host(loop, address, options, loop__listen_as_requested);
}
