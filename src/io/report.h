/* Tells the error handler of a failure, from where the program must not be called. */
#ifndef LOOP_REPORT_H
#define LOOP_REPORT_H

#include "async/future.h"

static inline void loop__report_later(loop_t *loop, int error,
                                      const struct loop__operation *operation) {
    struct loop__future *future = loop__reserved_future(loop, operation, NULL);
    if (!future) return;
    loop__settle(loop, future, error);
    loop__take(loop, future, loop__consume_detached);
}

#endif
