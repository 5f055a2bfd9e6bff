/* Guards on Linux: marks in the page table since 6.13, and mprotect before that. */
#include "coroutine/stack_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Advice that older headers lack. */
enum { POPULATE_READ = 22, GUARD_INSTALL = 102 };

enum { USUAL_MAPPING_LIMIT = 65530 };

static atomic_bool marks_proven;
static atomic_size_t splits, most_splits;

/* An emulator may accept advice and ignore it, so a mark must first be seen to stop a read. */
static bool mark(void *start, size_t size) {
    if (madvise(start, size, GUARD_INSTALL) < 0) return false;
    if (!marks_proven && madvise(start, size, POPULATE_READ) < 0 && errno == EFAULT) {
        marks_proven = true;
    }
    return marks_proven;
}

static size_t mapping_limit(void) {
    char text[24] = "";
    const int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return USUAL_MAPPING_LIMIT;
    const bool known = read(fd, text, sizeof text - 1) > 0;
    close(fd);
    return known ? strtoul(text, NULL, 10) : USUAL_MAPPING_LIMIT;
}

/* Each split costs two mappings. A process with none left can neither allocate nor start a thread,
 * so an eighth of them are left for the rest of the program. */
int loop__guard_install(void *start, size_t size) {
    if (mark(start, size)) return 0;
    if (!most_splits) most_splits = mapping_limit() / 16 * 7;
    if (splits++ < most_splits && mprotect(start, size, PROT_NONE) == 0) return 1;
    splits--;
    return -ENOMEM;
}

void loop__guards_unmapped(size_t count) {
    splits -= count;
}

void loop__pages_discard(void *start, size_t size) {
    madvise(start, size, MADV_DONTNEED);
}
