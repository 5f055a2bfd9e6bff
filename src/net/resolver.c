/* The system's resolver, whose calls block. */
#include "net/address.h"
#include "net/system.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

/* errno must have been cleared before the call that returned the code. */
static int error_from(int code, int not_found) {
    /* A resolver that could not open its files says that it found nothing in them. */
    if (errno == EMFILE || errno == ENFILE) return -errno;
    if (code == EAI_NONAME || code == EAI_SERVICE || loop__means_no_address(code)) return not_found;
    if (code == EAI_AGAIN) return -LOOP_ELOOKUPAGAIN;
    if (code == EAI_MEMORY) return -ENOMEM;
    return code == EAI_SYSTEM && errno ? -errno : -LOOP_ELOOKUPFAILED;
}

int loop__resolve_service(struct loop__target *target, int type) {
    if (!target->service[0]) return 0;
    const struct addrinfo hints = {
        .ai_flags = AI_PASSIVE, .ai_family = AF_INET, .ai_socktype = type};
    struct addrinfo *list = NULL;
    errno = 0;
    const int code = getaddrinfo(NULL, target->service, &hints, &list);
    if (code != 0) return error_from(code, -LOOP_EPORT);

    struct sockaddr_in found;
    memcpy(&found, list->ai_addr, sizeof found);
    freeaddrinfo(list);
    target->port = ntohs(found.sin_port);
    target->service[0] = '\0';
    return 0;
}

static const struct addrinfo *next_of(const struct addrinfo *entry, int family) {
    while (entry && entry->ai_family != family) entry = entry->ai_next;
    return entry;
}

/* Returns the new count. */
static size_t add_if_new(loop_address *addresses, size_t count, const struct addrinfo *entry,
                         const struct loop__target *target) {
    loop_address *address = &addresses[count];
    loop__address_make(address, entry->ai_family, NULL, 0);
    memcpy(&address->ipv6, entry->ai_addr, address->size);
    loop__address_set_port(address, target->port);
    loop__address_unmap(address);
    if (target->family != AF_UNSPEC && address->any.sa_family != target->family) return count;
    for (size_t i = 0; i < count; i++) {
        if (loop_address_equal(&addresses[i], address)) return count;
    }
    return count + 1;
}

/* Keeps the resolver's order within each family, and starts with the family that it put first. */
static size_t interleave(const struct addrinfo *list, const struct loop__target *target,
                         loop_address *addresses, size_t capacity) {
    const struct addrinfo *next[2] = {next_of(list, AF_INET6), next_of(list, AF_INET)};
    size_t count = 0;
    for (bool side = next[1] == list; count < capacity && (next[0] || next[1]); side = !side) {
        const struct addrinfo *entry = next[side];
        if (!entry) continue;
        count = add_if_new(addresses, count, entry, target);
        next[side] = next_of(entry->ai_next, entry->ai_family);
    }
    return count;
}

int loop__resolve_target(struct loop__target *target, int type, loop_address *addresses,
                         size_t capacity) {
    const int result = loop__resolve_service(target, type);
    if (result < 0) return result;
    if (target->host != LOOP__NAMED_HOST) {
        return (int)loop__target_expand(target, addresses, capacity);
    }

    /* No AI_ADDRCONFIG: it hides every address from a host that has only loopback. */
    const struct addrinfo hints = {.ai_family = target->family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *list = NULL;
    errno = 0;
    const int code = getaddrinfo(target->name, NULL, &hints, &list);
    if (code != 0) return error_from(code, -LOOP_ENONAME);
    const size_t count = interleave(list, target, addresses, capacity);
    freeaddrinfo(list);
    return count > 0 ? (int)count : -LOOP_ENONAME;
}

int loop__resolve_name(const loop_address *address, char name[LOOP_NAME_SIZE]) {
    errno = 0;
    const int code =
        getnameinfo(&address->any, address->size, name, LOOP_NAME_SIZE, NULL, 0, NI_NAMEREQD);
    return code == 0 ? 0 : error_from(code, -LOOP_ENONAME);
}

int loop__parse_numeric(struct loop__target *target, const char *text, int type,
                        loop_address *address) {
    int result = loop__target_parse(target, text, true);
    if (result == 0 && target->host == LOOP__NAMED_HOST) result = -LOOP_ENOTNUMERIC;
    if (result == 0) result = loop__resolve_service(target, type);
    if (result == 0) loop__target_expand(target, address, 1);
    return result;
}

int loop_address_parse(loop_address *address, const char *text) {
    struct loop__target target;
    return address ? loop__parse_numeric(&target, text, 0, address) : -EINVAL;
}
