/* Runs an asynchronous hiredis connection on a loop. */
#ifndef HIREDIS_LOOP_H
#define HIREDIS_LOOP_H

#include <loop.h>

#include <hiredis/async.h>

struct hiredis_loop {
    loop_t *loop;
    redisAsyncContext *context; /* NULL once hiredis has freed it */
    loop_id watcher;
};

static inline void hiredis_loop_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)loop, (void)fd;
    const struct hiredis_loop *redis = arg;
    if (events & LOOP_WRITE) redisAsyncHandleWrite(redis->context);
    if (events & LOOP_READ && redis->context) redisAsyncHandleRead(redis->context);
}

/* These hooks cannot report a failure. The watcher always reads, so no change to it can fail. */
static inline void hiredis_loop_start_writing(void *arg) {
    const struct hiredis_loop *redis = arg;
    loop_rewatch(redis->loop, redis->watcher, LOOP_READ | LOOP_WRITE);
}

static inline void hiredis_loop_stop_writing(void *arg) {
    const struct hiredis_loop *redis = arg;
    loop_rewatch(redis->loop, redis->watcher, LOOP_READ);
}

static inline void hiredis_loop_end(void *arg) {
    struct hiredis_loop *redis = arg;
    loop_cancel(redis->loop, redis->watcher);
    redis->context = NULL;
}

/* Gives 0 or -errno. The connection is work until hiredis frees it, which must come before the loop
 * is gone. Keep `redis` in place for as long as the loop runs. */
static inline int hiredis_loop_attach(struct hiredis_loop *redis, loop_t *loop,
                                      redisAsyncContext *context) {
    loop_id watcher = loop_watch(loop, context->c.fd, LOOP_READ, hiredis_loop_ready, redis);
    if (watcher < 0) return (int)watcher;
    *redis = (struct hiredis_loop){loop, context, watcher};
    context->ev.data = redis;
    context->ev.addWrite = hiredis_loop_start_writing;
    context->ev.delWrite = hiredis_loop_stop_writing;
    context->ev.cleanup = hiredis_loop_end;
    return 0;
}

#endif
