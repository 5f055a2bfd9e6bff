/* Records a trace. */
#include "inspect/trace.h"

enum { DEFAULT_CAPACITY = 100000 };

/* ---- Objects ---- */

void loop__trace_made(struct loop__trace *trace, const struct loop__object *object) {
    if (trace->new_count < trace->capacity) {
        trace->new_ids[trace->new_count] = loop__id_of(object);
    }
    if (trace->new_count <= trace->capacity) trace->new_count++;
}

struct awaited {
    loop_id id;
    size_t count;
};

static void note_awaited(void *context, const struct loop__object *object) {
    struct awaited *awaited = context;
    awaited->id = awaited->count++ == 0 ? loop__id_of(object) : 0;
}

/* Returns false, and leaves the event alone, for a future that has settled. */
static LOOP__ALWAYS_INLINE bool describe(const loop_t *loop, const struct loop__object *object,
                                         loop_ns time, struct loop__object_event *event) {
    struct loop__description description;
    struct awaited awaited = {0};
    loop__describe(loop, object, &description, note_awaited, &awaited);
    if (description.settled) return false;
    *event = (struct loop__object_event){.type = LOOP__BEGAN,
                                         .signo = (uint8_t)description.signo,
                                         .fd = description.fd,
                                         .subject = loop__subject_of(object, &description),
                                         .time = time,
                                         .deadline = description.deadline,
                                         .period = description.period,
                                         .awaited = awaited.id};
    return true;
}

static void record_beginning(const loop_t *loop, struct loop__trace *trace,
                             struct loop__object *object, loop_ns time) {
    if (!object || object->flags & (LOOP__TRACED | LOOP__INTERNAL)) return;
    if (!describe(loop, object, time, &trace->events[trace->next].change)) return;
    loop__trace_append(trace);
    object->flags |= LOOP__TRACED;
}

void loop__trace_new_objects(const loop_t *loop, struct loop__trace *trace, loop_ns time) {
    if (trace->new_count <= trace->capacity) {
        for (size_t i = 0; i < trace->new_count; i++) {
            record_beginning(loop, trace, loop__object_of(loop, trace->new_ids[i]), time);
        }
    } else {
        size_t number = 0;
        for (struct loop__object *object = NULL; (object = loop__next_object(loop, &number));) {
            record_beginning(loop, trace, object, time);
        }
    }
    trace->new_count = 0;
}

/* ---- Snapshots ---- */

struct function_list {
    loop_fn **functions; /* or NULL, if they are only counted */
    size_t count, limit;
};

static bool list_function(void *context, loop_fn *fn) {
    struct function_list *list = context;
    if (list->functions) list->functions[list->count] = fn;
    return ++list->count < list->limit;
}

/* An entry that is running was still in its queue after the latest step that has been recorded. */
static size_t list_queue(const loop_t *loop, const struct loop__inspector *inspector,
                         unsigned queue, loop_fn **functions) {
    struct function_list list = {.functions = functions, .limit = inspector->trace->capacity};
    const struct loop__step *step = &inspector->step;
    const bool is_running = inspector->phase == LOOP__CALLING && step->type == queue;
    if (is_running) list_function(&list, (loop_fn *)step->subject.fn);
    loop__queue_each(loop, queue, list_function, &list);
    return list.count;
}

/* Returns how many objects a snapshot needs. It describes them too, unless `events` is NULL. */
static size_t list_objects(const loop_t *loop, const struct loop__trace *trace,
                           struct loop__object_event *events) {
    if (loop__trace_oldest(trace) == 0) return 0;
    size_t count = 0, position = 0;
    for (struct loop__object *object = NULL; (object = loop__next_object(loop, &position));) {
        if (object->flags & LOOP__TRACED)
            count += !events || describe(loop, object, 0, &events[count]);
    }
    return count;
}

struct loop__snapshot *loop__snapshot_new(const loop_t *loop,
                                          const struct loop__inspector *inspector) {
    const struct loop__trace *trace = inspector->trace;
    const size_t objects = list_objects(loop, trace, NULL);
    const size_t entries = list_queue(loop, inspector, LOOP__FOR_TASK, NULL) +
                           list_queue(loop, inspector, LOOP__FOR_MICROTASK, NULL);
    struct loop__snapshot *snapshot = loop__memory_new(
        loop, sizeof *snapshot + objects * sizeof *snapshot->events + entries * sizeof(loop_fn *));
    if (!snapshot) return NULL;

    snapshot->count = list_objects(loop, trace, snapshot->events);
    loop_fn **functions = (loop_fn **)(void *)&snapshot->events[objects];
    for (unsigned queue = 0; queue < LOOP__QUEUES; queue++) {
        snapshot->functions[queue] = functions;
        snapshot->queued[queue] = list_queue(loop, inspector, queue, functions);
        functions += snapshot->queued[queue];
    }
    return snapshot;
}

/* ---- Starting and stopping ---- */

/* The memory is written now, so that recording waits for no page of it. */
static struct loop__trace *new_trace(const loop_t *loop, size_t capacity) {
    const size_t each = sizeof(union loop__event) + sizeof(loop_id);
    if (capacity > SIZE_MAX / 2 / each) return NULL;
    struct loop__trace *trace =
        loop__allocate_zeroed(loop__allocator_of(loop), sizeof *trace + capacity * each);
    if (!trace) return NULL;
    trace->capacity = capacity;
    trace->new_ids = (loop_id *)(void *)&trace->events[capacity];
    trace->new_count = capacity + 1; /* to the trace, every object is new */
    return trace;
}

void loop__trace_free(const loop_t *loop, struct loop__trace *trace) {
    if (trace) loop__memory_free(loop, trace->snapshot);
    loop__memory_free(loop, trace);
}

static void clear_traced_flags(const loop_t *loop) {
    size_t number = 0;
    for (struct loop__object *object = NULL; (object = loop__next_object(loop, &number));) {
        object->flags &= (uint8_t)~LOOP__TRACED;
    }
}

static void replace_trace(loop_t *loop, struct loop__inspector *inspector,
                          struct loop__trace *trace) {
    if (inspector->recording) clear_traced_flags(loop);
    loop__trace_free(loop, inspector->trace);
    inspector->trace = trace;
    inspector->recording = trace != NULL;
    loop__inspector_update(loop, inspector);
}

int loop_trace_start(loop_t *loop, const loop_trace_options *options) {
    struct loop__inspector *inspector = NULL;
    const int result = loop__inspector_open(
        loop, !options || loop__reserved_is_zero(options->reserved), &inspector);
    if (result < 0) return result;
    struct loop__trace *trace =
        new_trace(loop, options && options->capacity > 0 ? options->capacity : DEFAULT_CAPACITY);
    if (!trace) return -ENOMEM;
    replace_trace(loop, inspector, trace);
    return 0;
}

int loop__trace_find(loop_t *loop, struct loop__inspector **inspector) {
    const int result = loop__check(loop);
    if (result < 0) return result;
    *inspector = loop__inspector_of(loop);
    return *inspector && (*inspector)->trace ? 0 : -ENOENT;
}

int loop_trace_stop(loop_t *loop) {
    struct loop__inspector *inspector = NULL;
    const int result = loop__trace_find(loop, &inspector);
    if (result < 0 || !inspector->recording) return result;
    if (inspector->phase == LOOP__IDLE) loop__steps_idle(loop, inspector);
    inspector->trace->snapshot = loop__snapshot_new(loop, inspector);
    clear_traced_flags(loop);
    inspector->recording = false;
    loop__inspector_update(loop, inspector);
    return inspector->trace->snapshot ? 0 : -ENOMEM;
}

int loop_trace_discard(loop_t *loop) {
    struct loop__inspector *inspector = NULL;
    const int result = loop__trace_find(loop, &inspector);
    if (result == 0) replace_trace(loop, inspector, NULL);
    return result;
}
