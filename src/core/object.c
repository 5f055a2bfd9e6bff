/* What can be done to an object of any kind. */
#include "core/core.h"

uint8_t loop__tag_of(loop_t *loop, const struct loop__kind *kind) {
    uint8_t tag = 1;
    while (loop->kinds[tag] && loop->kinds[tag] != kind) tag++;
    loop->kinds[tag] = kind;
    return tag;
}

struct loop__page *loop__page_with_room(loop_t *loop) {
    struct loop__slots *slots = &loop->slots;
    const bool has_room = slots->current && slots->current->free;
    if (!has_room && !loop__slots_refill(slots, &loop->blocks)) return NULL;
    if (loop__is_observed(loop)) {
        loop->observer->made(loop, slots->current->free);
    } else {
        loop->page_at_hand = slots->current;
    }
    return slots->current;
}

void loop__object_release(loop_t *loop, struct loop__object *object) {
    if (object->flags & LOOP__FOLLOWED) loop->observer->ended(loop, object);
    loop__release_fn *release =
        object->flags & LOOP__HAS_RELEASE ? loop__page_of(object)->releases[object->index] : NULL;
    if (object == loop->self) {
        loop->self = NULL;
        loop->ended.id = loop__id_of(object);
        loop->ended.release = release;
        loop->ended.arg = object->arg;
    } else if (release) {
        release(object->arg);
    }
}

void loop__leave_ended(loop_t *loop) {
    loop->ended.id = 0;
    if (loop->ended.release) loop->ended.release(loop->ended.arg);
}

static inline void end(loop_t *loop, struct loop__object *object) {
    loop->kinds[object->tag]->end(loop, object);
    loop__object_free(loop, object);
}

static int find_cancellable(const loop_t *loop, loop_id id, struct loop__object **found) {
    if (!loop) return -EINVAL;
    *found = loop__slots_find(&loop->slots, id);
    if (!*found) return -ENOENT;
    return loop->kinds[(*found)->tag]->refuses_cancel ? -EINVAL : 0;
}

static LOOP__SLOW int cancel_any(loop_t *loop, loop_id id) {
    struct loop__object *object = NULL;
    const int result = find_cancellable(loop, id, &object);
    if (result == 0) end(loop, object);
    return result;
}

/* Most of what is cancelled is a timer that has no `release` and is not running. */
static inline bool is_plain_timer(const loop_t *loop, const struct loop__object *object) {
    return object->tag == LOOP__TIMER_TAG && (object->flags & ~LOOP__EXEMPT) == LOOP__ACTIVE &&
           object != loop->self;
}

int loop_cancel(loop_t *loop, loop_id id) {
    struct loop__object *object = loop ? loop__slots_match(&loop->slots, id) : NULL;
    if (LOOP__UNLIKELY(!object || !is_plain_timer(loop, object))) return cancel_any(loop, id);

    /* No change, but the page's address now comes from the id, and waits for no cache miss. */
    object->index = (uint8_t)((uint32_t)id % LOOP__PAGE_SLOTS);
    loop->holds -= loop__is_work(object);
    loop__list_cut(&((struct loop__timer *)object)->alarm.link);
    loop__slot_give(&loop->slots, &loop->blocks, object);
    return 0;
}

int loop_keep_alive(loop_t *loop, loop_id id, bool keep) {
    if (!loop) return -EINVAL;
    struct loop__object *object = loop__slots_find(&loop->slots, id);
    if (!object) return -ENOENT;
    if (!loop->closing) loop__set_flag(loop, object, LOOP__EXEMPT, !keep);
    return 0;
}

int loop_on_end(loop_t *loop, loop_id id, void (*release)(void *arg)) {
    struct loop__object *object = NULL;
    const int result = release ? find_cancellable(loop, id, &object) : -EINVAL;
    if (result < 0) return result;

    struct loop__page *page = loop__page_of(object);
    if (!page->releases) {
        page->releases = (loop__release_fn **)loop__allocate(
            &loop->allocator, LOOP__PAGE_SLOTS * sizeof *page->releases);
    }
    if (!page->releases) return -ENOMEM;
    page->releases[object->index] = release;
    object->flags |= LOOP__HAS_RELEASE;
    return 0;
}

loop_id loop_self(const loop_t *loop) {
    if (!loop) return -EINVAL;
    return loop->self ? loop__id_of(loop->self) : loop->ended.id;
}

static void each_object(loop_t *loop, void (*visit)(loop_t *loop, struct loop__object *object)) {
    size_t number = 0;
    for (struct loop__object *object = NULL; (object = loop__slots_next(&loop->slots, &number));) {
        visit(loop, object);
    }
}

/* What is still active afterwards is waited for, exempt or not, since it may use memory. */
static void wind_down(loop_t *loop, struct loop__object *object) {
    loop__set_flag(loop, object, LOOP__EXEMPT, false);
    const struct loop__kind *kind = loop->kinds[object->tag];
    if (kind->wind_down) kind->wind_down(loop, object);
}

void loop__objects_wind_down(loop_t *loop) {
    each_object(loop, wind_down);
}

void loop__objects_end(loop_t *loop) {
    each_object(loop, end);
}
