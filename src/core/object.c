/* The calls that work on an object of any kind, and the release functions of loop_on_end. */
#include "core/core.h"

/* A release function may call the loop, so it must not run while a layer is half-way through a
 * change. Until it runs, it stays in the slot of the object that ended. */
struct loop__release {
    struct loop__object object;
    loop__release_fn *fn;
    void *arg;
    struct loop__link link;
};

struct loop__release *loop__release_new(loop_t *loop, loop__release_fn *fn, void *arg) {
    struct loop__release *release = loop__object_new(loop, sizeof *release);
    if (!release) return NULL;
    release->fn = fn;
    release->arg = arg;
    return release;
}

void loop__release_queue(loop_t *loop, struct loop__release *release) {
    loop__due_now(loop);
    loop__list_append(&loop->releases, &release->link);
    loop->attention |= LOOP__HAS_RELEASES;
}

bool loop__object_announce_end(loop_t *loop, struct loop__object *object) {
    if (object->flags & (LOOP__TRACED | LOOP__LABELLED)) loop->observer->ended(loop, object);
    const bool is_self = object == loop->self;
    if (is_self) {
        loop->self = NULL;
        loop->ended_self = loop__id_of(object);
    }
    if (!(object->flags & LOOP__HAS_RELEASE)) return false;

    const struct loop__kind *kind = loop__kind_of(loop, object);
    void *arg = kind->callback_arg ? kind->callback_arg(object) : NULL;
    struct loop__release *release = (struct loop__release *)object;
    object->tag = LOOP__PRIVATE;
    release->fn = loop__page_of(object)->releases[object->index];
    release->arg = arg;
    if (is_self) {
        loop->self_release = release;
    } else {
        loop__release_queue(loop, release);
    }
    return true;
}

bool loop__leave_slowly(loop_t *loop) {
    loop__check(loop);
    const bool alive = loop->self != NULL;
    if (loop->self_release) loop__release_queue(loop, loop->self_release);
    loop->self = NULL;
    loop->self_release = NULL;
    loop->ended_self = 0;
    return alive;
}

/* A release function that ends another object only adds to the list, so chains do not recurse. */
void loop__run_releases(loop_t *loop) {
    if (loop->releasing) return;
    loop->releasing = true;
    while (!loop__list_empty(&loop->releases)) {
        struct loop__release *release =
            LOOP__CONTAINER_OF(loop__list_shift(&loop->releases), struct loop__release, link);
        const struct loop__release call = *release;
        loop__slot_give(&loop->slots, &loop->blocks, &release->object);
        call.fn(call.arg);
    }
    loop->releasing = false;
    loop->attention &= ~(unsigned)LOOP__HAS_RELEASES;
}

int loop__find_error(loop_t *loop, loop_id id) {
    const int result = loop__check(loop);
    if (result < 0) return result;
    if (id < 0 && id >= INT32_MIN) return (int)id;
    return loop__object_of(loop, id) ? -LOOP_EKIND : -LOOP_EBADID;
}

static LOOP__NOINLINE void end(loop_t *loop, struct loop__object *object) {
    loop__kind_of(loop, object)->end(loop, object);
    loop__object_free(loop, object);
}

static LOOP__ALWAYS_INLINE int cancel(loop_t *loop, loop_id id) {
    struct loop__object *object = loop__find_any(loop, id);
    if (!object) return loop__find_error(loop, id);
    /* The index has this value already. Taking it from the id lets the processor find the page
     * without waiting for the object, which is often not in the cache. */
    object->index = (uint8_t)id;
    if (object->tag == LOOP__TIMER_TAG) {
        loop__timer_free(loop, (struct loop__timer *)object);
    } else if (loop__kind_of(loop, object)->refuses_cancel) {
        return -LOOP_EKIND;
    } else {
        end(loop, object);
    }
    return 0;
}

int loop__cancel(loop_t *loop, loop_id id) {
    return cancel(loop, id);
}

int loop_cancel(loop_t *loop, loop_id id) {
    const int result = cancel(loop, id);
    if (result == 0 && LOOP__UNLIKELY(loop->attention & LOOP__HAS_RELEASES))
        loop__run_releases(loop);
    return result;
}

int loop_keep_alive(loop_t *loop, loop_id id, bool keep) {
    struct loop__object *object = loop__find_any(loop, id);
    if (!object) return loop__find_error(loop, id);
    if (!loop->closing) loop__set_flag(loop, object, LOOP__UNREFERENCED, !keep);
    return 0;
}

int loop_on_end(loop_t *loop, loop_id id, void (*release)(void *arg)) {
    if (!release) return -EINVAL;
    struct loop__object *object = loop__find_any(loop, id);
    if (!object || loop__kind_of(loop, object)->refuses_cancel) return loop__find_error(loop, id);

    struct loop__page *page = loop__page_of(object);
    if (!page->releases) {
        page->releases =
            (loop__release_fn **)loop__memory_new(loop, LOOP__PAGE_SLOTS * sizeof *page->releases);
    }
    if (!page->releases) return -ENOMEM;
    page->releases[object->index] = release;
    object->flags |= LOOP__HAS_RELEASE;
    return 0;
}

loop_id loop_self(const loop_t *loop) {
    const int result = loop__check((loop_t *)loop);
    if (result < 0) return result;
    return loop->self ? loop__id_of(loop->self) : loop->ended_self;
}

LOOP__COLD void loop__each_object(loop_t *loop, enum loop__tag tag,
                                  void (*visit)(loop_t *loop, struct loop__object *object)) {
    size_t position = 0;
    for (struct loop__object *object = NULL; (object = loop__next_object(loop, &position));) {
        if (object->tag == tag) visit(loop, object);
    }
}

/* loop_free waits for whatever is still active afterwards, even an object that did not keep the
 * loop alive, since its operation may be using the program's memory. */
LOOP__COLD void loop__objects_wind_down(loop_t *loop) {
    size_t position = 0;
    for (struct loop__object *object = NULL; (object = loop__next_object(loop, &position));) {
        loop__set_flag(loop, object, LOOP__UNREFERENCED, false);
        const struct loop__kind *kind = loop__kind_of(loop, object);
        if (kind->wind_down) kind->wind_down(loop, object);
    }
}

LOOP__COLD void loop__objects_end(loop_t *loop) {
    size_t position = 0;
    for (struct loop__object *object = NULL; (object = loop__next_object(loop, &position));) {
        end(loop, object);
    }
    loop__run_releases(loop);
}
