/* The waker's side of wakeup.h. It is safe in a signal handler. */
#include "core/wakeup.h"

int loop__wake(loop_t *loop) {
    if (!(atomic_exchange(&loop->wakeup, LOOP__WOKEN) & LOOP__ASLEEP)) return 0;
    const int result = loop->backend->ops->wake(loop->backend);
    if (result < 0) atomic_fetch_or(&loop->wakeup, LOOP__ASLEEP); /* the next waker tries again */
    return result;
}

bool loop__wake_is_pending(const loop_t *loop) {
    return atomic_load_explicit(&loop->wakeup, memory_order_relaxed) & LOOP__WOKEN;
}
