/* Replaces libc's `socket`, so that every contender's connections are set up alike. */
#include "pacing.h"

#include "bench.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool uses_reno;

void avoid_pacing(void) {
    uses_reno = true;
}

int socket(int domain, int type, int protocol) {
    const int fd = (int)syscall(SYS_socket, domain, type, protocol);
    if (fd >= 0 && uses_reno && domain == AF_INET)
        BENCH_CHECK(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno") == 0);
    return fd;
}
