/* The calls that the other headers have in common.
 *
 * Each header here writes its workloads once, over static functions that the including contender
 * defines. The compiler inlines those, so no contender pays for the sharing. */
#ifndef WORKLOADS_LOOP_H
#define WORKLOADS_LOOP_H

#include "bench.h"

static void open_loop(void);
__attribute__((unused)) static void run_loop(void); /* until it has no work */
__attribute__((unused)) static void run_turn(void); /* once, without waiting */

/* Every callback counts itself here. */
static size_t calls;

#endif
