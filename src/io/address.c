/* Addresses as text: reading, writing and comparing them. */
#include "io/address.h"

#include "io/system.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define UNIX_PREFIX "unix:"

enum { PATH_OFFSET = offsetof(struct sockaddr_un, sun_path) };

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
    return loop__is_local(address) && address->size >= PATH_OFFSET &&
           address->size <= sizeof address->local;
}

/* An abstract name begins with a NUL, and has no other at its end. */
static size_t path_length(const loop_address *address) {
    const size_t room = address->size - PATH_OFFSET;
    const char *path = address->local.sun_path;
    return room > 0 && !path[0] && loop__has_abstract_names ? room : strnlen(path, room);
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

size_t loop__target_expand(const struct loop__target *target, loop_address *addresses,
                           size_t capacity) {
    if (target->host == LOOP__LITERAL_HOST) {
        addresses[0] = target->literal;
        loop__address_set_port(&addresses[0], target->port);
        return 1;
    }
    /* IPv4 is first, since that is what a listener on localhost takes. */
    const uint32_t loopback = htonl(INADDR_LOOPBACK);
    loop__address_make(&addresses[0], AF_INET, &loopback, target->port);
    if (capacity == 1) return 1;
    loop__address_make(&addresses[1], AF_INET6, &in6addr_loopback, target->port);
    return 2;
}

/* ---- Reading ---- */

static bool consists_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

/* Gives -1 unless the text is a decimal number within the limit. */
static int parse_number(const char *text, int limit) {
    if (!*text || !consists_of(text, DIGITS)) return -1;
    int64_t number = 0;
    for (; *text && number <= limit; text++) number = number * 10 + (*text - '0');
    return number <= limit ? (int)number : -1;
}

int loop__interface_index(const char *name) {
    const int number = parse_number(name, INT_MAX);
    if (number >= 0) return number;
    errno = 0;
    const unsigned index = strlen(name) < IF_NAMESIZE ? if_nametoindex(name) : 0;
    if (index > 0) return (int)index;
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS ? -errno
                                                                                     : -ENODEV;
}

static int parse_path(loop_address *address, const char *path) {
    const size_t length = strlen(path);
    const bool abstract = path[0] == '@';
    if (length == (size_t)abstract) return -LOOP_EADDRESS;
    if (abstract && !loop__has_abstract_names) return -ENOTSUP;
    if (length + !abstract > sizeof address->local.sun_path) return -ENAMETOOLONG;

    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path + abstract, path + abstract, length - abstract);
    loop__address_set_size(address, PATH_OFFSET + length + !abstract);
    return 0;
}

static int parse_ipv6(loop_address *address, char *text) {
    char *zone = strchr(text, '%');
    if (zone) *zone++ = '\0';
    struct in6_addr host;
    if (inet_pton(AF_INET6, text, &host) != 1 || (zone && !*zone)) return -LOOP_EADDRESS;
    const int index = zone ? loop__interface_index(zone) : 0;
    if (index < 0) return index;
    loop__address_make(address, AF_INET6, &host, 0);
    address->ipv6.sin6_scope_id = (uint32_t)index;
    loop__address_unmap(address);
    return 0;
}

static int parse_name(struct loop__target *target) {
    const char *name = target->name;
    if (!consists_of(name, LETTERS DIGITS "-_.") || name[0] == '.' || strstr(name, "..")) {
        return -LOOP_EADDRESS;
    }
    size_t end = strlen(name);
    if (name[end - 1] == '.') end--;
    size_t start = end;
    while (start > 0 && name[start - 1] != '.') start--;
    const char *last_label = name + start;

    /* A resolver would read 127.1, 010.0.0.1 or 0x7f000001 as some address that was not meant. */
    const bool is_hex = strncasecmp(last_label, "0x", 2) == 0;
    if (is_hex ? consists_of(last_label + 2, DIGITS "abcdefABCDEF.")
               : consists_of(last_label, DIGITS ".")) {
        return -LOOP_EADDRESS;
    }
    /* RFC 6761 keeps localhost, and every name under it, for this host. */
    const bool is_local = end - start == strlen("localhost") &&
                          strncasecmp(last_label, "localhost", end - start) == 0;
    target->host = is_local ? LOOP__LOCAL_HOST : LOOP__NAMED_HOST;
    return 0;
}

static int parse_host(struct loop__target *target, const char *text, size_t length, bool is_ipv6) {
    if (length >= sizeof target->name) return -ENAMETOOLONG;
    memcpy(target->name, text, length);
    if (is_ipv6) return parse_ipv6(&target->literal, target->name);

    struct in_addr host;
    if (length == 0 || strcmp(target->name, "*") == 0) {
        target->host = LOOP__ANY_HOST;
    } else if (inet_pton(AF_INET, target->name, &host) == 1) {
        loop__address_make(&target->literal, AF_INET, &host, 0);
    } else {
        return parse_name(target);
    }
    return 0;
}

static int parse_port(struct loop__target *target, const char *text) {
    if (!*text) return -LOOP_ENOPORT;
    const int number = parse_number(text, UINT16_MAX);
    if (number >= 0) {
        target->port = (uint16_t)number;
        return 0;
    }
    const bool is_service = consists_of(text, LETTERS DIGITS "-_") && strpbrk(text, LETTERS);
    return is_service && loop__copy_text(target->service, sizeof target->service, text) > 0
               ? 0
               : -LOOP_EPORT;
}

int loop__target_parse(struct loop__target *target, const char *text, bool needs_port) {
    *target = (struct loop__target){.host = LOOP__LITERAL_HOST};
    if (!text) return -EINVAL;
    if (strncmp(text, UNIX_PREFIX, strlen(UNIX_PREFIX)) == 0) {
        return parse_path(&target->literal, text + strlen(UNIX_PREFIX));
    }
    if (!*text || strchr(text, '/')) return -LOOP_EADDRESS;

    const bool bracketed = text[0] == '[';
    const bool bare_ipv6 = !bracketed && strchr(text, ':') != strrchr(text, ':');
    if (bare_ipv6 && needs_port) return -LOOP_EADDRESS;
    const char *host = text + bracketed;
    const size_t length = strcspn(host, bracketed ? "]" : bare_ipv6 ? "" : ":");
    if (bracketed && !host[length]) return -LOOP_EADDRESS;
    const char *rest = host + length + bracketed;
    if (*rest && *rest != ':') return -LOOP_EADDRESS;

    const int result = parse_host(target, host, length, bracketed || bare_ipv6);
    if (result < 0) return result;
    if (*rest) return parse_port(target, rest + 1);
    return needs_port ? -LOOP_ENOPORT : 0;
}

/* ---- Writing ---- */

int loop__copy_text(char *buffer, size_t size, const char *text) {
    const size_t length = strlen(text);
    if (length >= size) return -EMSGSIZE;
    memcpy(buffer, text, length + 1);
    return (int)length;
}

static void format_path(const loop_address *address, char text[LOOP_ADDRESS_SIZE]) {
    char *end = text + loop__copy_text(text, LOOP_ADDRESS_SIZE, UNIX_PREFIX);
    const char *path = address->local.sun_path;
    for (size_t left = path_length(address); left > 0; left--, path++) {
        *end++ = (char)(*path ? *path : '@');
    }
    *end = '\0';
}

static void format_ipv4(const struct sockaddr_in *address, char text[LOOP_ADDRESS_SIZE]) {
    char host[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &address->sin_addr, host, sizeof host);
    snprintf(text, LOOP_ADDRESS_SIZE, "%s:%d", host, ntohs(address->sin_port));
}

static void format_ipv6(const struct sockaddr_in6 *address, char text[LOOP_ADDRESS_SIZE]) {
    char host[INET6_ADDRSTRLEN], zone[IF_NAMESIZE] = "";
    inet_ntop(AF_INET6, &address->sin6_addr, host, sizeof host);
    const unsigned index = address->sin6_scope_id;
    if (index && !if_indextoname(index, zone)) snprintf(zone, sizeof zone, "%u", index);
    snprintf(text, LOOP_ADDRESS_SIZE, "[%s%s%s]:%d", host, index ? "%" : "", zone,
             ntohs(address->sin6_port));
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

_Static_assert(sizeof UNIX_PREFIX + sizeof(struct sockaddr_un) - PATH_OFFSET <= LOOP_ADDRESS_SIZE,
               "every path can be written");
