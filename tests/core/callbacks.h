/* Watcher callbacks that several of the core's tests share. */
#ifndef TEST_CORE_CALLBACKS_H
#define TEST_CORE_CALLBACKS_H

#include "support/support.h"

/* Stores the events in an unsigned, which must be 0. */
static inline void record_events(loop_t *loop, int fd, unsigned events, void *heard) {
    (void)loop, (void)fd;
    assert_int_equal(*(unsigned *)heard, 0);
    *(unsigned *)heard = events;
}

static inline void count_ready(loop_t *loop, int fd, unsigned events, void *calls) {
    (void)fd, (void)events;
    count_call(loop, calls);
}

static inline void stop_when_ready(loop_t *loop, int fd, unsigned events, void *word) {
    note_ready_once(loop, fd, events, word);
    loop_stop(loop);
}

static inline void cancel_timeout(loop_t *loop, int fd, unsigned events, void *timeout) {
    note_ready_once(loop, fd, events, "reply");
    cancel_target(loop, timeout);
}

#endif
