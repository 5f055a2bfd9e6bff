/* What the contenders and their loads do alike with sockets on loopback. */
#include "loopback.h"

#include <sys/socket.h>

struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

in_port_t port_of(int fd) {
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    BENCH_CHECK(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    return ntohs(address.sin_port);
}

int bound_socket(int type) {
    const struct sockaddr_in address = loopback(0);
    const int fd = socket(AF_INET, type, 0);
    BENCH_CHECK(bind(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    BENCH_CHECK(type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0);
    return fd;
}

void set_flag(int fd, int level, int name) {
    BENCH_CHECK(setsockopt(fd, level, name, &(int){1}, sizeof(int)) == 0);
}

void reset_on_close(int fd) {
    const struct linger at_once = {.l_onoff = 1};
    BENCH_CHECK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0);
}
