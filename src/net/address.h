/* Addresses: from text to what the kernel takes, by way of the resolver if need be. */
#ifndef LOOP_ADDRESS_H
#define LOOP_ADDRESS_H

#include <loop/net.h>

#include <errno.h>

enum { LOOP__SERVICE_SIZE = 64 };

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
    int family; /* the only one that is wanted, or AF_UNSPEC */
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

/* For an address of either family. */
static inline bool loop__is_wildcard(const loop_address *address) {
    return address->any.sa_family == AF_INET ? address->ipv4.sin_addr.s_addr == htonl(INADDR_ANY)
                                             : IN6_IS_ADDR_UNSPECIFIED(&address->ipv6.sin6_addr);
}

/* Returns 0 for one Unix address, or for 1 to LOOP_MOST_ADDRESSES that are all IPv4 or IPv6. */
int loop__addresses_check(const loop_address *addresses, size_t count);

/* Returns a Unix address whose path ends with a NUL, or one of size 0 if there is no room. */
loop_address loop__address_terminated(const loop_address *address);

/* Stores a socket's own address, or its peer's. */
int loop__socket_address(int fd, bool peer, loop_address *address);

/* Whether an error says only that this host has no such family, address or route. */
static inline bool loop__is_out_of_reach(int error) {
    return error == -ENETUNREACH || error == -EHOSTUNREACH || error == -EADDRNOTAVAIL ||
           error == -EAFNOSUPPORT || error == -EPROTONOSUPPORT;
}

/* Copies text that must fit, and returns its length or -EMSGSIZE. */
int loop__copy_text(char *buffer, size_t size, const char *text);

/* ---- address_parse.c ---- */

int loop__target_parse(struct loop__target *target, const char *text, bool needs_port);

/* Limits it to one family, unless that is AF_UNSPEC. A host of another is -EAFNOSUPPORT. */
int loop__target_restrict(struct loop__target *target, int family);

/* Reads "fd:3" or "fd:3,4", and returns how many descriptors that is. Returns 0 for other text. */
int loop__parse_descriptors(const char *text, int *fds, size_t capacity);

static inline bool loop__needs_resolver(const struct loop__target *target) {
    return target->host == LOOP__NAMED_HOST || target->service[0];
}

/* Stores the addresses of a host that is not named, and returns how many: 1 or 2. */
size_t loop__target_expand(const struct loop__target *target, loop_address *addresses,
                           size_t capacity);

/* Returns an interface's index, from its name or its number, or -ENODEV. */
int loop__interface_index(const char *name);

/* ---- resolver.c: these may block, and any thread may call them ---- */

/* Turns the service, if there is one, into a port for this type of socket. */
int loop__resolve_service(struct loop__target *target, int type);

/* Stores at least one address, and returns how many. */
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
