/* c-ares: an adapter that runs a channel on a loop. The program links c-ares itself. */
#ifndef LIBLOOP_ADAPTERS_ARES_H
#define LIBLOOP_ADAPTERS_ARES_H

#include <loop.h>

#include <sys/select.h> /* before ares.h, which uses fd_set */

#include <ares.h>

/* A channel on a loop. The program may read `loop` and `channel`. */
typedef struct loop_ares {
    loop_t *loop;
    ares_channel channel;
    loop_id timer, hook;
} loop_ares;

/* Makes the channel as ares_init_options does, and returns a c-ares status. It sets the option
 * sock_state_cb for its own use. Do not move or free `ares` until loop_ares_destroy. The channel
 * keeps the loop alive while it has a query or an open socket. */
static inline int loop_ares_init(loop_ares *ares, loop_t *loop, struct ares_options options,
                                 int mask);

/* Destroys the channel, which ends its queries with ARES_EDESTRUCTION. Call it before the loop is
 * freed, and not from a callback of c-ares. */
static inline void loop_ares_destroy(loop_ares *ares);

/* ---- Implementation ---- */

static inline void loop__ares_ready(loop_t *loop, int fd, unsigned events, void *ares) {
    (void)loop;
    ares_process_fd(((const loop_ares *)ares)->channel, events & LOOP_READ ? fd : ARES_SOCKET_BAD,
                    events & LOOP_WRITE ? fd : ARES_SOCKET_BAD);
}

static inline void loop__ares_due(loop_t *loop, void *ares) {
    loop__ares_ready(loop, ARES_SOCKET_BAD, 0, ares);
}

/* If the watcher cannot be made, the queries on this socket time out. */
static inline void loop__ares_watch(void *ares, ares_socket_t fd, int reads, int writes) {
    const unsigned events = (reads ? LOOP_READ : 0) | (writes ? LOOP_WRITE : 0);
    loop_set_watch(((const loop_ares *)ares)->loop, fd, events, loop__ares_ready, ares);
}

/* c-ares has no callback for a change of its next deadline, so this asks before each wait. */
static inline void loop__ares_set_timer(loop_t *loop, void *arg) {
    loop_ares *ares = (loop_ares *)arg;
    struct timeval left;
    loop_cancel(loop, ares->timer);
    if (!ares_timeout(ares->channel, NULL, &left)) return;
    const loop_ns delay = left.tv_sec * LOOP_SEC + left.tv_usec * LOOP_US;
    ares->timer = loop_after(loop, delay, loop__ares_due, ares);
}

static inline int loop_ares_init(loop_ares *ares, loop_t *loop, struct ares_options options,
                                 int mask) {
    ares->loop = loop;
    ares->timer = 0;
    ares->hook = loop_before_wait(loop, loop__ares_set_timer, ares);
    if (ares->hook < 0) return ARES_ENOMEM;
    options.sock_state_cb = loop__ares_watch;
    options.sock_state_cb_data = ares;
    const int status = ares_init_options(&ares->channel, &options, mask | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS) loop_cancel(loop, ares->hook);
    return status;
}

static inline void loop_ares_destroy(loop_ares *ares) {
    ares_destroy(ares->channel);
    loop_cancel(ares->loop, ares->hook);
    loop_cancel(ares->loop, ares->timer);
}

#endif
