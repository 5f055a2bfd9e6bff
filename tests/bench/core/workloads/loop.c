/* The calls that the core's workloads have in common. */
#include "loop.h"

size_t calls;
