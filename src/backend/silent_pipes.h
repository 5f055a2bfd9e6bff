/* Wraps a backend so that it also reports the ends of pipes that the kernel is silent about. */
#ifndef LOOP_SILENT_PIPES_H
#define LOOP_SILENT_PIPES_H

#include "backend/backend.h"
#include "base/pipe_end.h"

#ifdef LOOP__PIPES_END_SILENTLY

/* Replaces the functions of an open backend. Returns 0, or -ENOMEM. */
int loop__report_silent_pipes(struct loop__backend *backend);

#else

static inline int loop__report_silent_pipes(struct loop__backend *backend) {
    (void)backend;
    return 0;
}

#endif
#endif
