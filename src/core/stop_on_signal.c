/* The usual way for a signal to end a run. */
#include <loop.h>

static void stop(loop_t *loop, int signo, void *arg) {
    (void)signo;
    (void)arg;
    loop_cancel(loop, loop_self(loop));
    loop_stop(loop);
}

loop_id loop_stop_on_signal(loop_t *loop, int signo) {
    const loop_id watcher = loop_signal(loop, signo, stop, NULL);
    if (watcher > 0) loop_keep_alive(loop, watcher, false);
    return watcher;
}
