/* Records a trace. */
#include "inspect/trace.h"

enum { DEFAULT_CAPACITY = 100000 };

/* ---- Objects ---- */

void loop__trace_made(struct loop__trace *trace, const struct loop__object *slot) {
    if (trace->newborn_count < trace->capacity) {
        trace->newborn[trace->newborn_count] = loop__id_of(slot);
    }
    if (trace->newborn_count <= trace->capacity) trace->newborn_count++;
}

/* An exempt object is left out: a future that waits through one would show twice. */
static void greet(const loop_t *loop, struct loop__trace *trace, struct loop__object *object,
                  loop_ns time) {
    if (!object || object->flags & (LOOP__FOLLOWED | LOOP__EXEMPT)) return;
    struct loop__description description;
    loop__describe(loop, object, &description);
    if (description.settled) return;
    object->flags |= LOOP__FOLLOWED;
    loop__trace_append(trace)->milestone = loop__beginning_of(loop, object, &description, time);
}

void loop__trace_greet(const loop_t *loop, struct loop__trace *trace, loop_ns time) {
    if (trace->newborn_count <= trace->capacity) {
        for (size_t i = 0; i < trace->newborn_count; i++) {
            greet(loop, trace, loop__slots_find(&loop->slots, trace->newborn[i]), time);
        }
    } else {
        size_t number = 0;
        for (struct loop__object *object = NULL;
             (object = loop__slots_next(&loop->slots, &number));) {
            greet(loop, trace, object, time);
        }
    }
    trace->newborn_count = 0;
}

/* ---- Starting and stopping ---- */

/* The memory is written now, so that recording waits for no page of it. */
static struct loop__trace *new_trace(const loop_t *loop, size_t capacity) {
    const size_t each = sizeof(union loop__event) + sizeof(loop_id);
    if (capacity > SIZE_MAX / 2 / each) return NULL;
    struct loop__trace *trace =
        loop__allocate_zeroed(&loop->allocator, sizeof *trace + capacity * each);
    if (!trace) return NULL;
    trace->capacity = capacity;
    trace->newborn = (loop_id *)(void *)&trace->events[capacity];
    trace->newborn_count = capacity + 1; /* to the trace, every object is new */
    return trace;
}

static void follow_none(const loop_t *loop) {
    size_t number = 0;
    for (struct loop__object *object = NULL; (object = loop__slots_next(&loop->slots, &number));) {
        object->flags &= (uint8_t)~LOOP__FOLLOWED;
    }
}

static void replace_trace(loop_t *loop, struct loop__inspector *inspector,
                          struct loop__trace *trace) {
    if (inspector->trace) follow_none(loop);
    loop__deallocate(&loop->allocator, inspector->trace);
    inspector->trace = trace;
    inspector->recording = trace != NULL;
    loop__inspector_review(loop, inspector);
}

int loop_trace_start(loop_t *loop, const loop_trace_options *options) {
    struct loop__inspector *inspector = NULL;
    const int result = loop__inspector_open(
        loop, !options || loop__is_zeroed(options->reserved, sizeof options->reserved), &inspector);
    if (result < 0) return result;
    struct loop__trace *trace =
        new_trace(loop, options && options->capacity > 0 ? options->capacity : DEFAULT_CAPACITY);
    if (!trace) return -ENOMEM;
    replace_trace(loop, inspector, trace);
    return 0;
}

int loop__trace_find(const loop_t *loop, struct loop__inspector **inspector) {
    if (!loop) return -EINVAL;
    *inspector = loop__inspector_find(loop);
    return *inspector && (*inspector)->trace ? 0 : -ENOENT;
}

int loop_trace_stop(loop_t *loop) {
    struct loop__inspector *inspector = NULL;
    const int result = loop__trace_find(loop, &inspector);
    if (result < 0 || !inspector->recording) return result;
    if (inspector->phase == LOOP__RESTING) loop__steps_rest(loop, inspector);
    inspector->recording = false;
    loop__inspector_review(loop, inspector);
    return 0;
}

int loop_trace_discard(loop_t *loop) {
    struct loop__inspector *inspector = NULL;
    const int result = loop__trace_find(loop, &inspector);
    if (result == 0) replace_trace(loop, inspector, NULL);
    return result;
}
