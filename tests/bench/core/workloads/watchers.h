/* The workloads on descriptor watchers. */
#ifndef BENCH_CORE_WATCHERS_H
#define BENCH_CORE_WATCHERS_H

#include "loop.h"

void open_watchers(size_t count);
void watch_reading(size_t index, int fd); /* its callback counts itself */
void watch_writing_too(size_t index, int fd);
void cancel_watcher(size_t index, int fd);

/* An eventfd that is never read stays ready, and adds the least of the kernel's own time. */
void add_eventfds(size_t ready, size_t idle);

void watch_eventfds(size_t ready, size_t idle);

/* Times turns in which `ready` callbacks must run. An operation is a callback, or else a turn. */
void measure_turns(size_t ready, bool count_callbacks);

typedef void watcher_step(size_t index, int fd);

/* Takes new descriptors through a watcher's life, and times one step of it. A turn follows each
 * step, since some loops tell the kernel only then. An empty pipe's read end is never ready. */
void measure_watcher_step(size_t size, watcher_step *timed);

#endif
