/* hiredis: an adapter that runs an asynchronous connection on a loop. The program links hiredis
 * itself. */
#ifndef LIBLOOP_ADAPTERS_HIREDIS_H
#define LIBLOOP_ADAPTERS_HIREDIS_H

#include <loop.h>

#include <hiredis/async.h>
#include <sys/time.h>

/* A connection on a loop. The program may read `loop` and `context`. */
typedef struct loop_hiredis {
    loop_t *loop;
    redisAsyncContext *context; /* NULL once hiredis has freed it */
    loop_id watcher, timer;
} loop_hiredis;

/* Makes the loop drive the connection. With hiredis 1.0 or later, it also runs the connect and
 * command timeouts. Call it before you set the connect callback or send a command. Returns 0, or
 * fails as loop_watch does.
 *
 * The connection keeps the loop alive until hiredis frees it, which must happen before the loop is
 * freed. Do not move or free `redis` while the loop runs. It can be used for another connection
 * once its `context` is NULL, which is not yet so in the callback of a failed connect. */
static inline int loop_hiredis_attach(loop_hiredis *redis, loop_t *loop,
                                      redisAsyncContext *context);

/* ---- Implementation ----
 *
 * The hooks of hiredis cannot report a failure. So the watcher always reads and the timer always
 * exists, and changing either of them then cannot fail. */

static inline void loop__hiredis_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)loop, (void)fd;
    const loop_hiredis *redis = (const loop_hiredis *)arg;
    if (events & LOOP_WRITE) redisAsyncHandleWrite(redis->context);
    if (events & LOOP_READ && redis->context) redisAsyncHandleRead(redis->context);
}

static inline void loop__hiredis_start_writing(void *arg) {
    const loop_hiredis *redis = (const loop_hiredis *)arg;
    loop_rewatch(redis->loop, redis->watcher, LOOP_READ | LOOP_WRITE);
}

static inline void loop__hiredis_stop_writing(void *arg) {
    const loop_hiredis *redis = (const loop_hiredis *)arg;
    loop_rewatch(redis->loop, redis->watcher, LOOP_READ);
}

static inline void loop__hiredis_end(void *arg) {
    loop_hiredis *redis = (loop_hiredis *)arg;
    loop_cancel(redis->loop, redis->watcher);
    loop_cancel(redis->loop, redis->timer);
    redis->context = NULL;
}

#if HIREDIS_MAJOR >= 1
static inline void loop__hiredis_due(loop_t *loop, void *arg) {
    const loop_hiredis *redis = (const loop_hiredis *)arg;
    loop_reschedule(loop, redis->timer, LOOP_FOREVER);
    redisAsyncHandleTimeout(redis->context);
}

static inline void loop__hiredis_set_timer(void *arg, struct timeval delay) {
    const loop_hiredis *redis = (const loop_hiredis *)arg;
    const int64_t seconds = delay.tv_sec;
    const bool never = seconds >= LOOP_FOREVER / LOOP_SEC;
    loop_reschedule(redis->loop, redis->timer,
                    never ? LOOP_FOREVER : seconds * LOOP_SEC + delay.tv_usec * LOOP_US);
}
#endif

static inline int loop_hiredis_attach(loop_hiredis *redis, loop_t *loop,
                                      redisAsyncContext *context) {
    redis->loop = loop;
    redis->context = context;
    redis->timer = 0;
    redis->watcher = loop_watch(loop, context->c.fd, LOOP_READ, loop__hiredis_ready, redis);
    if (redis->watcher < 0) return (int)redis->watcher;
#if HIREDIS_MAJOR >= 1
    redis->timer = loop_after(loop, LOOP_FOREVER, loop__hiredis_due, redis);
    if (redis->timer < 0) {
        loop_cancel(loop, redis->watcher);
        return (int)redis->timer;
    }
    context->ev.scheduleTimer = loop__hiredis_set_timer;
#endif
    context->ev.data = redis;
    context->ev.addWrite = loop__hiredis_start_writing;
    context->ev.delWrite = loop__hiredis_stop_writing;
    context->ev.cleanup = loop__hiredis_end;
    return 0;
}

#endif
