/* Stands in for the system's resolver, so that no query is made and only a contender's own cost is
 * timed. Every name is 127.0.0.1, and every address is "bench.test". */
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **list) {
    (void)name, (void)service, (void)hints;
    static _Thread_local struct sockaddr_in address;
    static _Thread_local struct addrinfo entry;
    if (!entry.ai_addr) {
        address.sin_family = AF_INET;
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        entry = (struct addrinfo){.ai_family = AF_INET,
                                  .ai_socktype = SOCK_STREAM,
                                  .ai_addr = (struct sockaddr *)&address,
                                  .ai_addrlen = sizeof address};
    }
    *list = &entry;
    return 0;
}

void freeaddrinfo(struct addrinfo *list) {
    (void)list;
}

int getnameinfo(const struct sockaddr *address, socklen_t size, char *name, socklen_t name_size,
                char *service, socklen_t service_size, int flags) {
    (void)address, (void)size, (void)flags;
    if (service && service_size > 0) *service = '\0';
    snprintf(name, name_size, "bench.test");
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
