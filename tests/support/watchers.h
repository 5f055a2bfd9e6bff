/* Watcher callbacks that several of the core's tests share. */
#ifndef TEST_WATCHERS_H
#define TEST_WATCHERS_H

#include "support/support.h"

/* Stores the events in an unsigned, which must be 0. */
void record_events(loop_t *loop, int fd, unsigned events, void *received);

void count_ready(loop_t *loop, int fd, unsigned events, void *calls);

void stop_when_ready(loop_t *loop, int fd, unsigned events, void *word);

void cancel_timeout(loop_t *loop, int fd, unsigned events, void *timeout);

#endif
