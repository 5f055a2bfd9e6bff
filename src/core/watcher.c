/* Descriptor watchers. */
#include "core/descriptors.h"

#include <fcntl.h>

_Static_assert(sizeof(struct loop__watcher) <= LOOP__SLOT_SIZE, "a watcher fits a slot");

static bool can_ask_for(unsigned events) {
    return !(events & ~(LOOP_READ | LOOP_WRITE));
}

static void wind_down(loop_t *loop, struct loop__object *object) {
    loop__descriptor_change(loop, (struct loop__watcher *)object, 0);
    loop__set_active(loop, object, false);
}

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__watcher *watcher = (struct loop__watcher *)object;
    loop__descriptor_change(loop, watcher, 0);
    /* Once its last run is over, a loop's whole set is about to be closed. */
    if (!loop->closing || loop->running)
        loop__descriptor_drop(loop, watcher->fd, object == loop->self);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    description->fn = object->layer_fn;
    loop__watcher_describe((const struct loop__watcher *)object, description);
}

const struct loop__kind loop__watcher_kind = {
    .name = "watcher", .wind_down = wind_down, .end = end, .describe = describe};

int loop__watcher_new(loop_t *loop, int fd, loop_fd_fn *fn, void *arg,
                      struct loop__watcher **watcher) {
    const int result = loop__descriptor_reserve(loop, fd);
    if (result < 0) return result;
    struct loop__watcher *made = loop__object_new(loop, 0, arg);
    if (!made) return -ENOMEM;
    made->object.fd_fn = fn;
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
static LOOP__FAST int ask_for(loop_t *loop, struct loop__watcher *watcher, unsigned events,
                              bool at_once) {
    const int result =
        at_once ? loop__descriptor_add(loop, watcher->fd, events | watcher->object.state) : 0;
    if (result < 0) return result;
    loop__watcher_set(loop, watcher, events);
    loop__set_active(loop, &watcher->object, events != 0);
    return 0;
}

loop_id loop__watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg, bool once) {
    struct loop__watcher *watcher = NULL;
    int result = loop__admit(loop, fn && can_ask_for(events));
    if (result == 0 && !events && fcntl(fd, F_GETFD) < 0) result = -EBADF;
    if (result == 0) result = loop__watcher_new(loop, fd, fn, arg, &watcher);
    if (result < 0) return result;

    watcher->object.state = once ? LOOP__ONCE : 0;
    result = ask_for(loop, watcher, events, events != 0);
    if (result < 0) {
        loop__object_free(loop, &watcher->object);
        return result;
    }
    watcher->object.tag = LOOP__WATCHER_TAG;
    return loop__id_of(&watcher->object);
}

loop_id loop_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg) {
    return loop__watch(loop, fd, events, fn, arg, false);
}

int loop_rewatch(loop_t *loop, loop_id watcher, unsigned events) {
    struct loop__object *object = NULL;
    int result = loop__find(loop, watcher, &loop__watcher_kind, &object);
    if (result == 0) result = loop__admit(loop, can_ask_for(events));
    if (result < 0) return result;

    /* Changes wait for the end of the turn, by when many have undone themselves. But a descriptor
     * that comes back into the set may be refused, and a host may be waiting already. */
    struct loop__watcher *found = (struct loop__watcher *)object;
    const bool absent = !loop->descriptors.table[found->fd].in_kernel;
    const bool awaited = loop->hosted && !loop->running;
    result = ask_for(loop, found, events, events & ~(unsigned)found->events && (absent || awaited));
    if (awaited && loop__own_backend(loop) == 0) loop__descriptors_submit(loop);
    return result;
}

loop_id loop_set_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg) {
    if (!loop || !fn) return -EINVAL;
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
            LOOP__OWNER(loop__list_shift(ready), struct loop__watcher, ready_link);
        const unsigned events = watcher->ready & (watcher->events | LOOP_HANGUP | LOOP_ERROR);
        watcher->ready = 0;
        if (!(events & watcher->events)) continue;

        loop__observe(loop, LOOP__FOR_WATCHER, &watcher->object);
        const bool is_public = watcher->object.tag != 0;
        if (is_public) loop->self = &watcher->object;
        watcher->object.fd_fn(loop, watcher->fd, events, watcher->object.arg);
        if (is_public) loop__leave(loop);
        if (!loop__checkpoint(loop)) return false;
    }
    return true;
}
