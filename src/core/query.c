/* Questions about the library, a loop and its objects. */
#include "core/core.h"

unsigned loop_version(void) {
    return LOOP_VERSION;
}

int loop_is_alive(loop_t *loop) {
    const int result = loop__check(loop);
    return result < 0 ? result : loop__is_alive(loop);
}

static struct loop__description describe(const loop_t *loop, const struct loop__object *object) {
    const struct loop__kind *kind = loop__kind_of(loop, object);
    struct loop__description description = {.kind = kind->name, .deadline = LOOP__NO_TIME};
    if (kind->describe) kind->describe(loop, object, &description);
    return description;
}

loop_ns loop_deadline(loop_t *loop, loop_id id) {
    const struct loop__object *object = loop__find_any(loop, id);
    const loop_ns deadline = object ? describe(loop, object).deadline : LOOP__NO_TIME;
    return deadline == LOOP__NO_TIME ? loop__find_error(loop, id) : loop__duration(deadline);
}

int64_t loop_list(loop_t *loop, loop_object_info *objects, size_t capacity) {
    const int result = objects || capacity == 0 ? loop__check(loop) : -EINVAL;
    if (result < 0) return result;
    size_t position = 0, count = 0;
    for (const struct loop__object *object = NULL; (object = loop__next_object(loop, &position));) {
        if (object->flags & LOOP__INTERNAL || count++ >= capacity) continue;
        objects[count - 1] = (loop_object_info){.id = loop__id_of(object),
                                                .kind = describe(loop, object).kind,
                                                .keeps_alive = loop__keeps_alive(object)};
    }
    return (int64_t)count;
}
