/* Finds an address within its file, as a distance from where that is loaded. */
#include "inspect/inspector.h"

uintptr_t loop__offset_in_file(uintptr_t address, uintptr_t base) {
    return address - base;
}
