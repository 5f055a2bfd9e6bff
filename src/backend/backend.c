/* Chooses a backend by name. */
#include "backend/backend.h"

#include "backend/silent_pipes.h"

#include <errno.h>
#include <string.h>

/* The best comes first. */
static const struct loop__backend_ops *const backends[] = {
#ifdef LOOP_HAVE_EPOLL
    &loop__epoll,
#endif
#ifdef LOOP_HAVE_KQUEUE
    &loop__kqueue,
#endif
    &loop__poll,
    NULL,
};

int loop__backend_open(struct loop__backend **opened, const char *name,
                       const struct loop__allocator *allocator) {
    const struct loop__backend_ops *const *choice = backends;
    while (name && *choice && strcmp((*choice)->name, name) != 0) choice++;
    if (!*choice) return -ENOTSUP;

    struct loop__backend *backend = loop__allocate_zeroed(allocator, (*choice)->size);
    if (!backend) return -ENOMEM;
    backend->ops = *choice;
    backend->allocator = allocator;

    int result = backend->ops->open(backend);
    if (result < 0) {
        loop__deallocate(allocator, backend);
        return result;
    }
    result = loop__report_silent_pipes(backend);
    if (result < 0) {
        loop__backend_close(backend, false);
        return result;
    }
    *opened = backend;
    return 0;
}

void loop__backend_close(struct loop__backend *backend, bool inherited) {
    backend->ops->close(backend, inherited);
    loop__deallocate(backend->allocator, backend);
}
