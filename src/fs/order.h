/* Keeps the jobs on one file in call order. A job takes a ticket in the queue of each descriptor or
 * path that it uses, and starts when all of its tickets have started. The tickets in a queue start
 * in order, and two run together only if neither can change the other's result. */
#ifndef LOOP_FS_ORDER_H
#define LOOP_FS_ORDER_H

#include "pool/pool.h"

enum loop__file_access {
    LOOP__UNORDERED,
    LOOP__READS,
    LOOP__SYNCS, /* it waits for every earlier job, but later reads need not wait for it */
    LOOP__WRITES,
    LOOP__CLOSES,
};

/* What a job does to the file that has this key, from byte `start` on. Only a write stops at `end`:
 * a read also depends on the bytes beyond its own, since a write there may extend the file. */
struct loop__file_claim {
    enum loop__file_access access;
    uint64_t key;
    int64_t start, end;
};

/* A job has at most two claims, as a rename does. One that is LOOP__UNORDERED takes no ticket. */
enum { LOOP__MOST_CLAIMS = 2 };

static inline uint64_t loop__key_of_fd(int fd) {
    return (uint64_t)fd;
}

/* Only the last component counts, so "state", "./state" and "state/" have the same key. */
uint64_t loop__key_of_path(const char *path);

/* These take the place of loop__job_new, loop__job_start and loop__job_interrupt. */
int loop__order_job_new(loop_t *loop, const struct loop__job_type *type, size_t size,
                        const struct loop__file_claim claims[LOOP__MOST_CLAIMS],
                        struct loop__job **job);
loop_future loop__order_start(loop_t *loop, struct loop__job *job);
struct loop__future *loop__order_interrupt(loop_t *loop, struct loop__future *future);

/* The job's `finish` must begin with this. */
void loop__order_leave(loop_t *loop, struct loop__job *job);

/* Takes a ticket for sending a file from `start` on, after earlier writes. Of the later calls, only
 * a close waits for it, since a slow peer can make it last. Returns 0 if it may start now, or an
 * error, or a future to wait for. In each case the caller must pass *holder, which starts as NULL,
 * to loop__ticket_end. */
struct loop__ticket;
loop_future loop__order_send(loop_t *loop, int fd, int64_t start, struct loop__ticket **holder);

/* NULL is fine. */
void loop__ticket_end(loop_t *loop, struct loop__ticket *ticket);

/* Whether a job that writes to the descriptor is running or waiting. */
bool loop__order_has_writer(const loop_t *loop, int fd);

/* If the descriptor has jobs, arranges to close it after them, and returns true. */
bool loop__order_close_later(const loop_t *loop, int fd);

/* The queue of waiters that a forked child interrupts. It exists once an ordered job does. */
struct loop__link *loop__file_waiters(const loop_t *loop);

#endif
