/* Descriptor watchers. */
#include "core/descriptors.h"

#include <fcntl.h>

LOOP__ASSERT_FITS(struct loop__watcher, LOOP__SMALL_SLOT);

static int admit_events(loop_t *loop, unsigned events) {
    int result = loop__admit(loop, !(events & ~(LOOP_READ | LOOP_WRITE | LOOP__RARE_EVENTS)));
    if (result < 0 || !(events & LOOP__RARE_EVENTS)) return result;
    result = loop__need_backend(loop);
    return result == 0 && events & LOOP__RARE_EVENTS & ~loop->backend->ops->rare_events ? -ENOTSUP
                                                                                        : result;
}

static void wind_down(loop_t *loop, struct loop__object *object) {
    loop__descriptor_change(loop, (struct loop__watcher *)object, 0);
    loop__set_active(loop, object, false);
}

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__watcher *watcher = (struct loop__watcher *)object;
    loop__descriptor_change(loop, watcher, 0);
    /* After its last run the loop closes the whole set, so removing each member would be wasted. */
    if (!loop->finished) loop__descriptor_drop(loop, watcher->fd);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__watcher *watcher = (const struct loop__watcher *)object;
    description->fn = (loop__any_fn *)watcher->fn;
    loop__watcher_describe(watcher, description);
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct loop__watcher *)object)->arg;
}

static const struct loop__kind watcher_kind = {.tag = LOOP__WATCHER_TAG,
                                               .name = "watcher",
                                               .wind_down = wind_down,
                                               .end = end,
                                               .callback_arg = callback_arg,
                                               .describe = describe};

int loop__watcher_new(loop_t *loop, int fd, loop_fd_fn *fn, void *arg,
                      struct loop__watcher **watcher) {
    const int result = loop__descriptor_reserve(loop, fd);
    if (result < 0) return result;
    struct loop__watcher *made = loop__object_new(loop, sizeof *made);
    if (!made) return -ENOMEM;
    made->fn = fn;
    made->arg = arg;
    made->fd = fd;
    made->events = made->ready = 0;
    loop__list_init(&made->sibling);
    loop__list_init(&made->ready_link);
    *watcher = made;
    return 0;
}

void loop__watcher_set(loop_t *loop, struct loop__watcher *watcher, unsigned events) {
    if (events != watcher->events) loop__descriptor_change(loop, watcher, events);
}

int loop__watcher_refusal(const loop_t *loop, const struct loop__watcher *watcher) {
    const int refusal = loop->descriptors.table[watcher->fd].refusal;
    return refusal == -EPERM ? 0 : refusal;
}

void loop__watcher_free(loop_t *loop, struct loop__watcher *watcher) {
    if (!watcher) return;
    end(loop, &watcher->object);
    loop__object_free(loop, &watcher->object);
}

/* With `at_once` the kernel is asked first, so that a refusal is this call's error. */
static LOOP__ALWAYS_INLINE int ask_for(loop_t *loop, struct loop__watcher *watcher, unsigned events,
                                       bool at_once) {
    const int result = at_once ? loop__descriptor_add(loop, watcher->fd, events) : 0;
    if (result < 0) return result;
    loop__watcher_set(loop, watcher, events);
    loop__set_active(loop, &watcher->object, events != 0);
    return 0;
}

loop_id loop_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg) {
    struct loop__watcher *watcher = NULL;
    int result = fn ? admit_events(loop, events) : -EINVAL;
    if (result == 0 && !events && fcntl(fd, F_GETFD) < 0) result = -EBADF;
    if (result == 0) result = loop__watcher_new(loop, fd, fn, arg, &watcher);
    if (!watcher) return result;

    result = ask_for(loop, watcher, events, events != 0);
    if (result < 0) {
        loop__object_free(loop, &watcher->object);
        return result;
    }
    return loop__object_publish(loop, &watcher->object, &watcher_kind);
}

int loop_rewatch(loop_t *loop, loop_id watcher, unsigned events) {
    struct loop__watcher *found = loop__find(loop, watcher, LOOP__WATCHER_TAG);
    if (!found) return loop__find_error(loop, watcher);
    int result = admit_events(loop, events);
    if (result < 0) return result;

    /* Most changes reach the kernel before the next wait, since many cancel out by then. Two cannot
     * wait: adding a descriptor, which the kernel may refuse, and a change while a host is waiting.
     */
    const bool absent = !loop->descriptors.table[found->fd].in_kernel;
    const bool awaited = loop->hosted && !loop->running;
    result = ask_for(loop, found, events, events & ~(unsigned)found->events && (absent || awaited));
    if (awaited && loop__need_backend(loop) == 0) loop__descriptors_submit(loop);
    return result;
}

loop_id loop_set_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg) {
    const int error = fn ? loop__check(loop) : -EINVAL;
    if (error < 0) return error;
    const struct loop__watcher *watcher = loop__descriptor_find(loop, fd, fn, arg);
    if (!watcher) return events ? loop_watch(loop, fd, events, fn, arg) : 0;

    const loop_id id = loop__id_of(&watcher->object);
    if (!events) return loop_cancel(loop, id);
    const int result = loop_rewatch(loop, id, events);
    return result < 0 ? result : id;
}

bool loop__watchers_run(loop_t *loop) {
    struct loop__link *ready = &loop->descriptors.ready;
    while (!loop__list_empty(ready)) {
        struct loop__watcher *watcher =
            LOOP__CONTAINER_OF(loop__list_shift(ready), struct loop__watcher, ready_link);
        const unsigned events = watcher->ready & (watcher->events | LOOP_HANGUP | LOOP_ERROR);
        watcher->ready = 0;
        if (!(events & watcher->events)) continue;

        const bool is_public = watcher->object.tag != LOOP__PRIVATE;
        loop__observe(loop, LOOP__FOR_WATCHER, &watcher->object);
        if (is_public) loop->self = &watcher->object;
        watcher->fn(loop, watcher->fd, events, watcher->arg);
        if (is_public) loop__leave(loop);
        if (!loop__checkpoint(loop)) return false;
    }
    return true;
}
