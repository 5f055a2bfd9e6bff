/* Guards by mprotect. */
#include "coroutine/stack_guard.h"

#include <errno.h>
#include <sys/mman.h>

int loop__guard_install(void *start, size_t size) {
    return mprotect(start, size, PROT_NONE) == 0 ? 1 : -ENOMEM;
}

void loop__guards_unmapped(size_t count) {
    (void)count;
}

/* Here MADV_DONTNEED only makes pages the first to be swapped out. */
void loop__pages_discard(void *start, size_t size) {
#ifdef MADV_FREE
    madvise(start, size, MADV_FREE);
#else
    posix_madvise(start, size, POSIX_MADV_DONTNEED);
#endif
}
