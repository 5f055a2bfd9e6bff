/* The number of processors that are online. */
#include "base/processors.h"

#include <unistd.h>

long loop__processors(void) {
    return sysconf(_SC_NPROCESSORS_ONLN);
}
