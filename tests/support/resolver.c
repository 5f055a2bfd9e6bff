/* The mock resolver. */
#include "resolver.h"

struct resolver resolver;

void answer_with(const char *hosts) {
    resolver.count = 0;
    resolver.code = resolver.error = 0;
    resolver.calls = 0;
    resolver.slow = false;
    while (*hosts) {
        char text[LOOP_ADDRESS_SIZE];
        const size_t length = strcspn(hosts, " ");
        snprintf(text, sizeof text, "%.*s:0", (int)length, hosts);
        resolver.answers[resolver.count++] = parsed(text);
        hosts += length + (hosts[length] != '\0');
    }
}

void slow_down_resolver(void) {
    resolver.slow = true;
    resolver.gate = open_pipe();
    resolver.entered = open_pipe();
    assert_ok(fcntl(resolver.gate.reader, F_SETFL, 0));
}

void await_resolver(void) {
    await_readable(resolver.entered.reader);
    take_byte(resolver.entered.reader);
}

void release_resolver(int calls) {
    for (int i = 0; i < calls; i++) put_byte(resolver.gate.writer);
    for (int i = 0; i < calls; i++) await_resolver();
}

static struct addrinfo *list_of(const loop_address *addresses, size_t count) {
    struct entry {
        struct addrinfo info;
        loop_address address;
    } *entries = calloc(count, sizeof *entries);
    if (!entries) abort();
    for (size_t i = 0; i < count; i++) {
        entries[i].address = addresses[i];
        entries[i].info = (struct addrinfo){.ai_family = addresses[i].any.sa_family,
                                            .ai_addr = &entries[i].address.any,
                                            .ai_addrlen = addresses[i].size,
                                            .ai_next = i + 1 < count ? &entries[i + 1].info : NULL};
    }
    resolver.lists++;
    return &entries->info;
}

int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **list) {
    char byte = 0;
    resolver.calls++;
    if (resolver.slow && (write(resolver.entered.writer, &byte, 1) != 1 ||
                          read(resolver.gate.reader, &byte, 1) != 1)) {
        abort();
    }
    if (!name) {
        if (strcmp(service, "svc") != 0) return EAI_SERVICE;
        loop_address any = {.size = sizeof any.ipv4};
        any.ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(resolver.port)};
        *list = list_of(&any, 1);
        return 0;
    }
    resolver.family = hints->ai_family;
    if (resolver.code == 0) *list = list_of(resolver.answers, resolver.count);
    errno = resolver.error;
    return resolver.code;
}

void __wrap_freeaddrinfo(struct addrinfo *list) {
    free(list);
    resolver.lists--;
    if (resolver.slow && write(resolver.entered.writer, "", 1) != 1) abort();
}
