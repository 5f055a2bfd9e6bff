/* What the workloads that move datagrams in bulk share. */
#include "sockets.h"

#include <sys/socket.h>

void (*on_packet)(const char *data, size_t size);
void (*on_timer)(void);

/* Without privilege, this needs net.core.rmem_max to be at least 512 KB. */
struct sockaddr_in prepare_receiver(int fd) {
    const int wanted = 512 << 10;
    int room = 0;
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &wanted, sizeof wanted) < 0) {
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &wanted, sizeof wanted);
    }
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &room, &(socklen_t){sizeof room});
    BENCH_CHECK(room >= 2 * wanted);

    struct sockaddr_in address;
    BENCH_CHECK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    return address;
}
