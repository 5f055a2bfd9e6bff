/* Reads an address as it was written, with no look-up. */
#include "net/address.h"
#include "net/system.h"

#include <arpa/inet.h>
#include <limits.h>
#include <net/if.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool consists_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

/* Returns -1 unless the text begins with a decimal number within the limit. */
static int read_number(const char *text, int limit, const char **end) {
    int64_t number = 0;
    const char *next = text;
    for (; *next >= '0' && *next <= '9' && number <= limit; next++) {
        number = number * 10 + (*next - '0');
    }
    *end = next;
    return next > text && number <= limit ? (int)number : -1;
}

/* The same, where nothing may follow the number. */
static int parse_number(const char *text, int limit) {
    const int number = read_number(text, limit, &text);
    return *text ? -1 : number;
}

int loop__interface_index(const char *name) {
    char known[IF_NAMESIZE];
    const int number = parse_number(name, INT_MAX);
    errno = 0;
    if (number == 0 || (number > 0 && if_indextoname((unsigned)number, known))) return number;
    const unsigned index = number < 0 && strlen(name) < IF_NAMESIZE ? if_nametoindex(name) : 0;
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

    *address = (loop_address){.local.sun_family = AF_UNIX};
    memcpy(address->local.sun_path + abstract, path + abstract, length - abstract);
    loop__address_set_size(address, LOOP__PATH_OFFSET + length + !abstract);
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
    target->name[length] = '\0';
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
    target->host = LOOP__LITERAL_HOST;
    target->literal.any.sa_family = AF_UNSPEC;
    target->service[0] = '\0';
    target->port = 0;
    target->family = AF_UNSPEC;
    if (!text) return -EINVAL;
    if (strncmp(text, LOOP__UNIX_PREFIX, strlen(LOOP__UNIX_PREFIX)) == 0) {
        return parse_path(&target->literal, text + strlen(LOOP__UNIX_PREFIX));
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

int loop__target_restrict(struct loop__target *target, int family) {
    target->family = family;
    if (family == AF_UNSPEC) return 0;
    if (family != AF_INET && family != AF_INET6) return -EAFNOSUPPORT;
    const bool is_literal = target->host == LOOP__LITERAL_HOST;
    return is_literal && target->literal.any.sa_family != family ? -EAFNOSUPPORT : 0;
}

size_t loop__target_expand(const struct loop__target *target, loop_address *addresses,
                           size_t capacity) {
    if (target->host == LOOP__LITERAL_HOST) {
        addresses[0] = target->literal;
        loop__address_set_port(&addresses[0], target->port);
        return 1;
    }
    const uint32_t loopback = htonl(INADDR_LOOPBACK);
    size_t count = 0;
    if (target->family != AF_INET6) {
        loop__address_make(&addresses[count++], AF_INET, &loopback, target->port);
    }
    if (target->family != AF_INET && count < capacity) {
        loop__address_make(&addresses[count++], AF_INET6, &in6addr_loopback, target->port);
    }
    return count;
}

int loop__parse_descriptors(const char *text, int *fds, size_t capacity) {
    if (!text || strncmp(text, "fd:", strlen("fd:")) != 0) return 0;
    text += strlen("fd");
    size_t count = 0;
    do {
        const int fd = read_number(text + 1, INT_MAX, &text);
        if (fd < 0 || count == capacity || (*text && *text != ',')) return -LOOP_EADDRESS;
        fds[count++] = fd;
    } while (*text);
    return (int)count;
}
