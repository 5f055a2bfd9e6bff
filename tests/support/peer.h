/* Compares what a program did on libloop with what its translation prints in another language. */
#ifndef TEST_PEER_H
#define TEST_PEER_H

#include "support/support.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PEER_MISSING = 127 };

FILE *scratch_file(void);

/* Closes both files. Skips the test if there is no such interpreter. */
void assert_peer_agrees(const char *interpreter, FILE *script, FILE *ours);

#endif
