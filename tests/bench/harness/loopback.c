/* What the contenders and their loads do alike with sockets on loopback. */
#include "loopback.h"

#include <sys/socket.h>

struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

void set_flag(int fd, int level, int name) {
    BENCH_CHECK(setsockopt(fd, level, name, &(int){1}, sizeof(int)) == 0);
}

void reset_on_close(int fd) {
    const struct linger at_once = {.l_onoff = 1};
    BENCH_CHECK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0);
}
