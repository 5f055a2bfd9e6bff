/* The workloads of sending a file to a thread that discards it. */
#include "sending.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20 };

static void *discard(void *fd) {
    bench_use_other_cpu();
    static char scrap[MEGABYTE];
    while (read(*(int *)fd, scrap, sizeof scrap) > 0) continue;
    return NULL;
}

static int connect_to_sink(void) {
    const int listener = bound_socket(SOCK_STREAM);
    const struct sockaddr_in address = loopback(port_of(listener));
    const int near = socket(AF_INET, SOCK_STREAM, 0);
    BENCH_CHECK(connect(near, (const struct sockaddr *)&address, sizeof address) == 0);

    static int far;
    far = accept(listener, NULL, NULL);
    close(listener);
    pthread_t thread;
    BENCH_CHECK(far >= 0 && pthread_create(&thread, NULL, discard, &far) == 0);
    return near;
}

/* Each of a round's sends counts as that many operations. */
static void send_repeatedly(int file, size_t size, size_t sends, size_t operations) {
    static const char megabyte[MEGABYTE];
    for (size_t done = 0; done < size; done += MEGABYTE) {
        BENCH_CHECK(write(file, megabyte, MEGABYTE) == MEGABYTE);
    }
    take_socket(connect_to_sink());
    while (bench_round()) {
        bench_start();
        for (size_t i = 0; i < sends; i++) {
            BENCH_CHECK(send_whole(file, (int64_t)size) == (int64_t)size);
        }
        bench_stop(sends * operations);
    }
}

BENCH_WORKLOAD(send_file) {
    send_repeatedly(memfd_create("large", 0), size * MEGABYTE, 1, size);
}

BENCH_WORKLOAD(send_small_file) {
    send_repeatedly(open_on_disk(), size, 64, 1);
}
