/* Semaphores: a count of permits, and the futures that wait while it is 0. */
#include "future/waiter.h"

#include <loop/sync.h>

struct semaphore {
    struct loop__object object;
    struct loop__link waiters;
    size_t permits;
};

static void end(loop_t *loop, struct loop__object *object) {
    loop__waiters_settle(loop, &((struct semaphore *)object)->waiters, -ECANCELED);
}

loop_id loop_semaphore_new(loop_t *loop, size_t permits) {
    static const struct loop__kind kind = {
        .tag = LOOP__SEMAPHORE_TAG, .name = "semaphore", .end = end};
    const int result = loop__admit(loop, true);
    if (result < 0) return result;
    struct semaphore *semaphore = loop__object_new(loop, sizeof *semaphore);
    if (!semaphore) return -ENOMEM;
    loop__list_init(&semaphore->waiters);
    semaphore->permits = permits;
    return loop__object_publish(loop, &semaphore->object, &kind);
}

loop_future loop_semaphore_acquire(loop_t *loop, loop_id semaphore) {
    static const struct loop__operation operation = {.name = "acquiring a semaphore",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    struct semaphore *found = loop__find(loop, semaphore, LOOP__SEMAPHORE_TAG);
    if (!found) return loop__failed(loop__find_error(loop, semaphore));
    struct loop__future *future = NULL;
    const int result = loop__future_begin(loop, &operation, &future);
    if (result < 0) return loop__failed(result);
    loop__futures_of(loop)->return_permit = loop_semaphore_release;

    if (found->permits > 0) {
        found->permits--;
        loop__settle_holding(loop, future, semaphore, LOOP__HOLDS_PERMIT);
    } else {
        loop__waiter_add(&found->waiters, future, &found->object);
    }
    return loop__started(loop, future);
}

int loop_semaphore_release(loop_t *loop, loop_id semaphore) {
    struct semaphore *found = loop__find(loop, semaphore, LOOP__SEMAPHORE_TAG);
    if (!found) return loop__find_error(loop, semaphore);
    struct loop__waiter *waiter = loop__waiter_first(&found->waiters);
    if (waiter) {
        loop__settle_holding(loop, loop__waiter_leave(waiter), semaphore, LOOP__HOLDS_PERMIT);
        return 0;
    }
    if (found->permits == SIZE_MAX) return -EOVERFLOW;
    found->permits++;
    return 0;
}
