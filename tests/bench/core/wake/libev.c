/* Wake-ups and the end of a turn on libev. */
#include "workloads/wakes.h"

#include <ev.h>

static struct ev_loop *loop;
static ev_async async;
static ev_check check;

static void on_async(struct ev_loop *caller, ev_async *watcher, int events) {
    (void)caller, (void)watcher, (void)events;
    calls++;
}

static void on_check(struct ev_loop *caller, ev_check *watcher, int events) {
    (void)caller, (void)watcher, (void)events;
    calls++;
}

void open_loop(void) {
    loop = ev_loop_new(EVBACKEND_EPOLL);
    BENCH_CHECK(loop);
    ev_async_init(&async, on_async);
    ev_async_start(loop, &async);
}

/* With the lowest priority it runs after the turn's other callbacks. */
void add_turn_hook(void) {
    ev_check_init(&check, on_check);
    ev_set_priority(&check, EV_MINPRI);
    ev_check_start(loop, &check);
}

void wake(void) {
    ev_async_send(loop, &async);
}

void run_turn(void) {
    ev_run(loop, EVRUN_NOWAIT);
}
