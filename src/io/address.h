/* Addresses: from text to what the kernel takes, by way of the resolver if need be. */
#ifndef LOOP_ADDRESS_H
#define LOOP_ADDRESS_H

#include <loop/net.h>

enum { LOOP__SERVICE_SIZE = 64, LOOP__MOST_ADDRESSES = 32 };

#define LOOP__UNIX_PREFIX "unix:"

enum { LOOP__PATH_OFFSET = offsetof(struct sockaddr_un, sun_path) };

enum loop__host { LOOP__LITERAL_HOST, LOOP__ANY_HOST, LOOP__LOCAL_HOST, LOOP__NAMED_HOST };

/* An address as it was written. */
struct loop__target {
    enum loop__host host;
    loop_address literal;             /* without its port, and of no family for any other host */
    char name[LOOP_NAME_SIZE];        /* of a named host */
    char service[LOOP__SERVICE_SIZE]; /* empty once the port is known */
    uint16_t port;
};

/* ---- address.c ---- */

/* Makes an address of either family from its bytes, or from zeros if they are NULL. */
void loop__address_make(loop_address *address, int family, const void *host, uint16_t port);

/* Of an address of either family. */
static inline uint16_t loop__address_port(const loop_address *address) {
    return ntohs(address->any.sa_family == AF_INET ? address->ipv4.sin_port
                                                   : address->ipv6.sin6_port);
}

void loop__address_set_port(loop_address *address, uint16_t port);

/* Turns an IPv4-mapped address into the plain one. */
void loop__address_unmap(loop_address *address);

/* Whether its size suits its family. */
bool loop__address_is_valid(const loop_address *address);

static inline bool loop__is_local(const loop_address *address) {
    return address->any.sa_family == AF_UNIX;
}

/* Copies text that must fit, and gives its length or -EMSGSIZE. */
int loop__copy_text(char *buffer, size_t size, const char *text);

/* ---- target.c ---- */

int loop__target_parse(struct loop__target *target, const char *text, bool needs_port);

static inline bool loop__needs_resolver(const struct loop__target *target) {
    return target->host == LOOP__NAMED_HOST || target->service[0];
}

/* Stores the addresses of a host that is not named, and gives how many: 1 or 2. */
size_t loop__target_expand(const struct loop__target *target, loop_address *addresses,
                           size_t capacity);

/* Gives an interface's index, from its name or its number, or -ENODEV. */
int loop__interface_index(const char *name);

/* ---- resolver.c: these may block, and any thread may call them ---- */

/* Turns the service, if there is one, into a port for this type of socket. */
int loop__resolve_service(struct loop__target *target, int type);

/* Stores at least one address, and gives how many. */
int loop__resolve_target(struct loop__target *target, int type, loop_address *addresses,
                         size_t capacity);

int loop__resolve_name(const loop_address *address, char name[LOOP_NAME_SIZE]);

/* Reads an address whose host is not named. It waits only for the list of services. */
int loop__parse_numeric(struct loop__target *target, const char *text, int type,
                        loop_address *address);

/* ---- lookup.c ---- */

/* loop__resolve_target on the pool. */
loop_future loop__lookup(loop_t *loop, const struct loop__target *target, int type,
                         loop_address *addresses, size_t capacity);

#endif
