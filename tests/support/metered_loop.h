/* A loop whose memory is metered and capped. */
#ifndef TEST_METERED_LOOP_H
#define TEST_METERED_LOOP_H

#include "support/scratch.h"

#include <stdatomic.h>

extern atomic_size_t peak_bytes;

/* Replaces the loop in *state. It is in virtual time, and logs its reports. */
loop_t *use_metered_loop(void **state, size_t cap);

#endif
