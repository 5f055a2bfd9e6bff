/* Addresses as values: making, comparing and writing them. */
#include "net/address.h"

#include "net/system.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>

/* ---- Values ---- */

void loop__address_make(loop_address *address, int family, const void *host, uint16_t port) {
    *address = (loop_address){0};
    address->any.sa_family = (sa_family_t)family;
    if (family == AF_INET) {
        if (host) memcpy(&address->ipv4.sin_addr, host, sizeof address->ipv4.sin_addr);
        loop__address_set_size(address, sizeof address->ipv4);
    } else {
        if (host) memcpy(&address->ipv6.sin6_addr, host, sizeof address->ipv6.sin6_addr);
        loop__address_set_size(address, sizeof address->ipv6);
    }
    loop__address_set_port(address, port);
}

void loop__address_set_port(loop_address *address, uint16_t port) {
    if (address->any.sa_family == AF_INET) address->ipv4.sin_port = htons(port);
    if (address->any.sa_family == AF_INET6) address->ipv6.sin6_port = htons(port);
}

void loop__address_unmap(loop_address *address) {
    if (address->any.sa_family != AF_INET6) return;
    const struct sockaddr_in6 ipv6 = address->ipv6;
    if (!IN6_IS_ADDR_V4MAPPED(&ipv6.sin6_addr)) return;
    loop__address_make(address, AF_INET, ipv6.sin6_addr.s6_addr + LOOP__MAPPED_OFFSET,
                       ntohs(ipv6.sin6_port));
}

bool loop__address_is_valid(const loop_address *address) {
    if (!address) return false;
    if (address->any.sa_family == AF_INET) return address->size == sizeof address->ipv4;
    if (address->any.sa_family == AF_INET6) return address->size == sizeof address->ipv6;
    return loop__is_local(address) && address->size >= LOOP__PATH_OFFSET &&
           address->size <= sizeof address->local;
}

int loop__addresses_check(const loop_address *addresses, size_t count) {
    if (!addresses || count == 0 || count > LOOP_MOST_ADDRESSES) return -EINVAL;
    for (const loop_address *next = addresses; next < addresses + count; next++) {
        if (!loop__address_is_valid(next) || (count > 1 && loop__is_local(next))) return -EINVAL;
    }
    return 0;
}

int loop__socket_address(int fd, bool peer, loop_address *address) {
    *address = (loop_address){.size = sizeof address->local};
    const int result = peer ? getpeername(fd, &address->any, &address->size)
                            : getsockname(fd, &address->any, &address->size);
    if (result < 0) return -errno;

    /* Systems disagree on the size of a Unix address that has no name, or fills its struct. */
    if (address->size == 0 || address->any.sa_family == AF_UNSPEC) {
        *address = (loop_address){.size = LOOP__PATH_OFFSET};
        address->any.sa_family = AF_UNIX;
    }
    if (address->size > sizeof address->local) address->size = sizeof address->local;
    return 0;
}

/* An abstract name begins with a NUL, and has no other at its end. */
static size_t path_length(const loop_address *address) {
    const size_t room = address->size - LOOP__PATH_OFFSET;
    const char *path = address->local.sun_path;
    return room > 0 && !path[0] && loop__has_abstract_names ? room : strnlen(path, room);
}

loop_address loop__address_terminated(const loop_address *address) {
    loop_address copy = *address;
    const size_t length = path_length(address);
    if (length < sizeof copy.local.sun_path) {
        copy.local.sun_path[length] = '\0';
    } else if (copy.local.sun_path[0]) {
        copy.size = 0;
    }
    return copy;
}

bool loop_address_equal(const loop_address *a, const loop_address *b) {
    if (!loop__address_is_valid(a) || !loop__address_is_valid(b)) return false;
    loop_address x = *a, y = *b;
    loop__address_unmap(&x);
    loop__address_unmap(&y);
    if (x.any.sa_family != y.any.sa_family) return false;
    if (loop__is_local(&x)) {
        return path_length(&x) == path_length(&y) &&
               memcmp(x.local.sun_path, y.local.sun_path, path_length(&x)) == 0;
    }
    if (x.any.sa_family == AF_INET) {
        return x.ipv4.sin_port == y.ipv4.sin_port &&
               x.ipv4.sin_addr.s_addr == y.ipv4.sin_addr.s_addr;
    }
    return x.ipv6.sin6_port == y.ipv6.sin6_port && x.ipv6.sin6_scope_id == y.ipv6.sin6_scope_id &&
           memcmp(x.ipv6.sin6_addr.s6_addr, y.ipv6.sin6_addr.s6_addr, sizeof x.ipv6.sin6_addr) == 0;
}

/* ---- Writing ---- */

int loop__copy_text(char *buffer, size_t size, const char *text) {
    const size_t length = strlen(text);
    if (length >= size) return -EMSGSIZE;
    memcpy(buffer, text, length + 1);
    return (int)length;
}

static void format_path(const loop_address *address, char text[LOOP_ADDRESS_SIZE]) {
    char *end = text + loop__copy_text(text, LOOP_ADDRESS_SIZE, LOOP__UNIX_PREFIX);
    const char *path = address->local.sun_path;
    for (size_t left = path_length(address); left > 0; left--, path++) {
        *end++ = (char)(*path ? *path : '@');
    }
    *end = '\0';
}

/* inet_ntop would only print a second time. */
static void format_ipv4(const struct sockaddr_in *address, char text[LOOP_ADDRESS_SIZE]) {
    const uint8_t *host = (const uint8_t *)&address->sin_addr;
    snprintf(text, LOOP_ADDRESS_SIZE, "%d.%d.%d.%d:%d", host[0], host[1], host[2], host[3],
             ntohs(address->sin_port));
}

static void format_ipv6(const struct sockaddr_in6 *address, char text[LOOP_ADDRESS_SIZE]) {
    text[0] = '[';
    inet_ntop(AF_INET6, &address->sin6_addr, text + 1, INET6_ADDRSTRLEN);
    char *end = text + strlen(text);
    const unsigned zone = address->sin6_scope_id;
    if (zone) {
        *end++ = '%';
        if (!if_indextoname(zone, end)) snprintf(end, IF_NAMESIZE, "%u", zone);
        end += strlen(end);
    }
    snprintf(end, sizeof "]:65535", "]:%d", ntohs(address->sin6_port));
}

int loop_address_format(const loop_address *address, char *buffer, size_t size) {
    if (!buffer) return -EINVAL;
    if (size > 0) buffer[0] = '\0';
    if (!loop__address_is_valid(address)) return -EINVAL;

    loop_address plain = *address;
    loop__address_unmap(&plain);
    char text[LOOP_ADDRESS_SIZE];
    if (loop__is_local(&plain)) {
        format_path(&plain, text);
    } else if (plain.any.sa_family == AF_INET) {
        format_ipv4(&plain.ipv4, text);
    } else {
        format_ipv6(&plain.ipv6, text);
    }
    return loop__copy_text(buffer, size, text);
}

_Static_assert(sizeof LOOP__UNIX_PREFIX + sizeof(struct sockaddr_un) - LOOP__PATH_OFFSET <=
                   LOOP_ADDRESS_SIZE,
               "every path can be written");
