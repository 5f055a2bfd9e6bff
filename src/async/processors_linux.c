/* The number of processors on Linux, where a container or taskset may allow only some. */
#include "async/processors.h"

#include <sched.h>
#include <unistd.h>

long loop__processors(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return sysconf(_SC_NPROCESSORS_ONLN);
}
