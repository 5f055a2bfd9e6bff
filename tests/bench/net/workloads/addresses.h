/* Reading and writing addresses with their ports. The size is the version of IP. */
#ifndef BENCH_NET_ADDRESSES_H
#define BENCH_NET_ADDRESSES_H

#include "rounds.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TEXT_SIZE = 128, PORT = 8443 };

/* Keeps the address, and returns its port. */
int parse(const char *text);

/* Writes the address that is kept. */
void format(char text[TEXT_SIZE]);

#ifdef __cplusplus
}
#endif

#endif
