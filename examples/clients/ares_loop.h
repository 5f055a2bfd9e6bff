/* Runs a c-ares channel on a loop. */
#ifndef ARES_LOOP_H
#define ARES_LOOP_H

#include <loop.h>

#include <sys/select.h> /* before ares.h, which uses fd_set */

#include <ares.h>

struct ares_loop {
    loop_t *loop;
    ares_channel channel;
    loop_id timer, hook;
};

static inline void ares_loop_ready(loop_t *loop, int fd, unsigned events, void *channel) {
    (void)loop;
    ares_process_fd(channel, events & LOOP_READ ? fd : ARES_SOCKET_BAD,
                    events & LOOP_WRITE ? fd : ARES_SOCKET_BAD);
}

static inline void ares_loop_due(loop_t *loop, void *channel) {
    ares_loop_ready(loop, ARES_SOCKET_BAD, 0, channel);
}

/* If a watcher cannot be had, its queries time out. */
static inline void ares_loop_watch(void *arg, ares_socket_t fd, int reads, int writes) {
    const struct ares_loop *ares = arg;
    unsigned events = (reads ? LOOP_READ : 0) | (writes ? LOOP_WRITE : 0);
    loop_set_watch(ares->loop, fd, events, ares_loop_ready, ares->channel);
}

/* c-ares does not say when its next deadline moves, so it is asked before each wait. */
static inline void ares_loop_arm(loop_t *loop, void *arg) {
    struct ares_loop *ares = arg;
    struct timeval left;
    loop_cancel(loop, ares->timer);
    if (!ares_timeout(ares->channel, NULL, &left)) return;
    loop_ns delay = left.tv_sec * LOOP_SEC + left.tv_usec * LOOP_US;
    ares->timer = loop_after(loop, delay, ares_loop_due, ares->channel);
}

/* Makes the channel as ares_init_options does. Keep `ares` in place until ares_loop_destroy. */
static inline int ares_loop_init(struct ares_loop *ares, loop_t *loop, struct ares_options options,
                                 int mask) {
    *ares = (struct ares_loop){loop, .hook = loop_before_wait(loop, ares_loop_arm, ares)};
    if (ares->hook < 0) return ARES_ENOMEM;
    options.sock_state_cb = ares_loop_watch;
    options.sock_state_cb_data = ares;
    int status = ares_init_options(&ares->channel, &options, mask | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS) loop_cancel(loop, ares->hook);
    return status;
}

/* It must come before the loop is gone. */
static inline void ares_loop_destroy(struct ares_loop *ares) {
    ares_destroy(ares->channel);
    loop_cancel(ares->loop, ares->hook);
    loop_cancel(ares->loop, ares->timer);
}

#endif
