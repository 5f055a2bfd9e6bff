/* The workloads of sending a file to a thread that discards it. A contender defines the two
 * calls that are declared here. */
#ifndef BENCH_FS_SENDING_H
#define BENCH_FS_SENDING_H

#include "loopback.h"
#include "scratch.h"

#include <netinet/in.h>

/* The socket is in blocking mode. */
void take_socket(int fd);

/* Returns how many bytes were sent. */
int64_t send_whole(int file, int64_t size);

#endif
