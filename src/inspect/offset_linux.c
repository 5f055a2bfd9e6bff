/* Finds an address within its ELF file. The base will not do for that: a program that is not
 * position-independent has one and was not moved, and a static one has none. */
#include "inspect/inspector.h"

#include <link.h>

static int subtract_bias(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    uintptr_t *address = context;
    const uintptr_t offset = *address - file->dlpi_addr;
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
            *address = offset;
            return 1;
        }
    }
    return 0;
}

uintptr_t loop__offset_in_file(uintptr_t address, uintptr_t base) {
    (void)base;
    dl_iterate_phdr(subtract_bias, &address);
    return address;
}
