/* Short connections to a server that spreads them over two threads. */
#ifndef BENCH_CONNECTIONS_H
#define BENCH_CONNECTIONS_H

#include <bench.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { THREADS = 2 };

/* The contender defines this. It serves the listening socket until the process ends: the thread
 * that gets a connection writes its own index as one byte, and closes once the client has. */
void serve(int listener);

#ifdef __cplusplus
}
#endif

#endif
