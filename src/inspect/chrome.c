/* Writes a trace as Chrome's trace events: a slice for each step, a span for each object, a counter
 * of the queues' depths, and a flow from each cause to its callback. */
#include "inspect/trace.h"

#include <stdlib.h>
#include <unistd.h>

/* An object that the trace knows of. */
struct traced_object {
    loop_id id;
    size_t order; /* of `first` among the events, after which come those of the snapshot */
    const struct loop__object_event *first;
    const struct loop__step *first_call; /* or NULL */
    bool inherited;                      /* its beginning has been dropped */
};

/* A queue's entries are numbered in order, from the first that runs in the trace. */
struct queue_position {
    uint64_t inherited; /* were there before the trace's first step */
    uint64_t runs;      /* in the whole trace */
    uint64_t taken, depth;
};

struct writer {
    const loop_t *loop;
    const struct loop__inspector *inspector;
    struct loop__printer *out;
    const struct loop__snapshot *snapshot; /* or NULL */
    bool brief;
    pid_t process;

    size_t event_count;
    size_t step_begins_at; /* the first event after the latest step that has been written */
    loop_ns origin;
    struct traced_object *objects; /* by id */
    size_t object_count;
    struct queue_position queues[LOOP__QUEUES];
};

/* Counts from the oldest. */
static const union loop__event *event_at(const struct writer *writer, size_t index) {
    const struct loop__trace *trace = writer->inspector->trace;
    return &trace->events[(loop__trace_oldest(trace) + index) % trace->capacity];
}

/* ---- A first pass over the events ---- */

static int compare_ids(const void *a, const void *b) {
    const struct traced_object *first = a, *second = b;
    return (first->id > second->id) - (first->id < second->id);
}

static struct traced_object *find(const struct writer *writer, loop_id id) {
    const struct traced_object key = {.id = id};
    return id ? bsearch(&key, writer->objects, writer->object_count, sizeof key, compare_ids)
              : NULL;
}

static int compare_ids_and_orders(const void *a, const void *b) {
    const struct traced_object *first = a, *second = b;
    return first->id != second->id ? compare_ids(a, b) : first->order < second->order ? -1 : 1;
}

/* Each object is described by the first event that it has. */
static void list_objects(struct writer *writer) {
    const size_t total = writer->event_count + (writer->snapshot ? writer->snapshot->count : 0);
    const bool is_whole = loop__trace_oldest(writer->inspector->trace) == 0;
    size_t count = 0;
    for (size_t i = 0; i < total; i++) {
        const bool in_ring = i < writer->event_count;
        if (in_ring && loop__is_step(event_at(writer, i))) continue;
        const struct loop__object_event *event =
            in_ring ? &event_at(writer, i)->change
                    : &writer->snapshot->events[i - writer->event_count];
        const bool inherited = !in_ring || event->type != LOOP__BEGAN;
        if (inherited && is_whole) continue;
        writer->objects[count++] =
            (struct traced_object){event->subject.id, i, event, NULL, inherited};
    }
    qsort(writer->objects, count, sizeof *writer->objects, compare_ids_and_orders);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && writer->objects[i].id == writer->objects[i - 1].id) continue;
        writer->objects[writer->object_count++] = writer->objects[i];
    }
}

static void scan_steps(struct writer *writer) {
    bool first = true;
    for (size_t i = 0; i < writer->event_count; i++) {
        if (!loop__is_step(event_at(writer, i))) continue;
        const struct loop__step *step = &event_at(writer, i)->step;
        for (unsigned queue = 0; queue < LOOP__QUEUES; queue++) {
            const uint64_t had = (uint64_t)step->depth[queue] + (step->type == queue);
            if (first) writer->queues[queue].inherited = had - step->queued[queue];
            writer->queues[queue].runs += step->type == queue;
        }
        first = false;

        struct traced_object *object =
            step->type < LOOP__QUEUES ? NULL : find(writer, step->subject.id);
        if (object && !object->first_call && !object->inherited &&
            object->first->time < step->start) {
            object->first_call = step;
        }
    }
}

/* ---- Parts of an event ---- */

static LOOP__ALWAYS_INLINE void put_key(const struct writer *writer, const char *key) {
    loop__put(writer->out, ",\"");
    loop__put(writer->out, key);
    loop__put(writer->out, "\":");
}

static LOOP__ALWAYS_INLINE void put_text(const struct writer *writer, const char *key,
                                         const char *text) {
    put_key(writer, key);
    loop__put_json_string(writer->out, text);
}

static LOOP__ALWAYS_INLINE void put_number(const struct writer *writer, const char *key,
                                           int64_t number) {
    put_key(writer, key);
    loop__put_integer(writer->out, number);
}

/* The format's times are in microseconds. */
static LOOP__ALWAYS_INLINE void put_time(const struct writer *writer, const char *key,
                                         loop_ns time) {
    put_key(writer, key);
    loop__put_thousandths(writer->out, time);
}

/* An id has more bits than JavaScript's numbers. */
static void put_id(const struct writer *writer, const char *key, int64_t id) {
    put_key(writer, key);
    loop__put(writer->out, "\"");
    loop__put_integer(writer->out, id);
    loop__put(writer->out, "\"");
}

static void put_name(const struct writer *writer, const char *key,
                     const struct loop__subject *subject) {
    put_text(writer, key, loop__printer_name(writer->out, writer->inspector, subject));
}

/* A deadline is on the loop's clock, so under virtual time it is not measured from the origin. */
static void put_deadline(const struct writer *writer, loop_ns deadline) {
    if (deadline == LOOP__NO_TIME || deadline >= LOOP_FOREVER) return;
    const loop_ns origin = loop__has_virtual_time(writer->loop) ? 0 : writer->origin;
    put_time(writer, "due", loop__later(deadline, -LOOP_FOREVER) - origin);
}

static void put_awaited(const struct writer *writer, loop_id id) {
    if (!id) return;
    const struct traced_object *awaited = find(writer, id);
    put_id(writer, "awaitsId", id);
    if (awaited) put_name(writer, "awaits", &awaited->first->subject);
}

static void put_pair(const struct writer *writer, const char *key, const uint32_t *counts) {
    put_key(writer, key);
    loop__put(writer->out, "[");
    loop__put_integer(writer->out, counts[LOOP__FOR_TASK]);
    loop__put(writer->out, ",");
    loop__put_integer(writer->out, counts[LOOP__FOR_MICROTASK]);
    loop__put(writer->out, "]");
}

static void open_event(const struct writer *writer, const char *phase, const char *category,
                       loop_ns time) {
    loop__put(writer->out, ",\n{\"ph\":");
    loop__put_json_string(writer->out, phase);
    put_text(writer, "cat", category);
    put_number(writer, "pid", writer->process);
    put_number(writer, "tid", writer->process);
    put_time(writer, "ts", time - writer->origin);
}

static void open_arguments(const struct writer *writer, const struct loop__subject *subject) {
    put_name(writer, "name", subject);
    loop__put(writer->out, ",\"args\":{\"kind\":");
    loop__put_json_string(writer->out, subject->kind);
    if (subject->activity) put_text(writer, "activity", subject->activity);
}

/* ---- Flows ---- */

/* A flow leads to an entry of one of the queues, or to an object's first callback. */
enum { OBJECT_FLOWS = LOOP__QUEUES, FLOW_KINDS };

/* Perfetto reads a flow's id as hexadecimal if it is a string, so this one is a small number. It
 * attaches a flow to the slice that is open at its time, so that is the middle of the step. */
static void put_flow(const struct writer *writer, bool arrives, unsigned kind, uint64_t number,
                     const struct loop__step *step) {
    if (writer->brief) return;
    open_event(writer, arrives ? "f" : "s", "cause", step->start + step->duration / 2);
    put_text(writer, "name", "cause");
    put_number(writer, "id", (int64_t)(number * FLOW_KINDS + kind + 1));
    loop__put(writer->out, arrives ? ",\"bp\":\"e\"}" : "}");
}

/* The step is the event at `index`, and the objects that it made come just before it. */
static void put_object_flows(struct writer *writer, const struct loop__step *step, size_t index) {
    if (writer->brief) return;
    const struct traced_object *called = find(writer, step->subject.id);
    if (called && called->first_call == step)
        put_flow(writer, true, OBJECT_FLOWS, called->order, step);
    for (size_t i = writer->step_begins_at; i < index; i++) {
        const struct traced_object *made = find(writer, loop__event_id(event_at(writer, i)));
        if (made && made->order == i && made->first_call)
            put_flow(writer, false, OBJECT_FLOWS, i, step);
    }
    writer->step_begins_at = index + 1;
}

static void put_queue_flows(struct writer *writer, const struct loop__step *step, unsigned queue) {
    struct queue_position *position = &writer->queues[queue];
    const uint64_t running = position->taken;
    position->taken += step->type == queue;
    const uint64_t end = position->taken + step->depth[queue];
    for (uint64_t entry = end - step->queued[queue]; entry < end && entry < position->runs;
         entry++) {
        put_flow(writer, false, queue, entry, step);
    }
    if (step->type == queue && running >= position->inherited) {
        put_flow(writer, true, queue, running, step);
    }
}

/* ---- Events ---- */

static void put_depths(struct writer *writer, const struct loop__step *step) {
    struct queue_position *tasks = &writer->queues[LOOP__FOR_TASK];
    struct queue_position *microtasks = &writer->queues[LOOP__FOR_MICROTASK];
    if (writer->brief || (tasks->depth == step->depth[LOOP__FOR_TASK] &&
                          microtasks->depth == step->depth[LOOP__FOR_MICROTASK])) {
        return;
    }
    tasks->depth = step->depth[LOOP__FOR_TASK];
    microtasks->depth = step->depth[LOOP__FOR_MICROTASK];
    open_event(writer, "C", "queues", step->start + step->duration);
    loop__put(writer->out, ",\"name\":\"queues\",\"args\":{\"tasks\":");
    loop__put_integer(writer->out, step->depth[LOOP__FOR_TASK]);
    put_number(writer, "microtasks", step->depth[LOOP__FOR_MICROTASK]);
    loop__put(writer->out, "}}");
}

static void put_step(struct writer *writer, const struct loop__step *step, size_t index) {
    open_event(writer, "X", loop__step_type_name(step->type), step->start);
    put_time(writer, "dur", step->duration);
    open_arguments(writer, &step->subject);
    if (step->subject.id) put_id(writer, "id", step->subject.id);
    if (loop__has_deadline(step)) {
        put_time(writer, "late", step->lateness);
    } else {
        put_awaited(writer, step->awaited);
    }
    if (loop__has_virtual_time(writer->loop)) put_time(writer, "clock", step->virtual_now);
    put_pair(writer, "queued", step->queued);
    put_pair(writer, "depth", step->depth);
    loop__put(writer->out, "}}");

    put_object_flows(writer, step, index);
    put_queue_flows(writer, step, LOOP__FOR_TASK);
    put_queue_flows(writer, step, LOOP__FOR_MICROTASK);
    put_depths(writer, step);
}

static void put_beginning(const struct writer *writer, const struct traced_object *object) {
    const struct loop__object_event *event = object->first;
    open_event(writer, "b", "waiting", object->inherited ? writer->origin : event->time);
    put_id(writer, "id", object->id);
    open_arguments(writer, &event->subject);
    put_deadline(writer, event->deadline);
    if (event->period) put_time(writer, "period", event->period);
    if (event->fd >= 0) put_number(writer, "fd", event->fd);
    if (event->signo) put_number(writer, "signal", event->signo);
    if (event->type == LOOP__BEGAN) put_awaited(writer, event->awaited);
    loop__put(writer->out, object->inherited ? ",\"inherited\":true}}" : "}}");
}

/* Perfetto matches the events of a span by their name as well as their id. */
static void put_object_event(const struct writer *writer, const struct loop__object_event *event) {
    const struct traced_object *object = find(writer, event->subject.id);
    if (event->type == LOOP__BEGAN) {
        put_beginning(writer, object);
        return;
    }
    open_event(writer, event->type == LOOP__MOVED ? "n" : "e", "waiting", event->time);
    put_id(writer, "id", object->id);
    if (event->type == LOOP__MOVED) {
        open_arguments(writer, &object->first->subject);
        put_deadline(writer, event->new_deadline);
        loop__put(writer->out, "}");
    } else {
        put_name(writer, "name", &object->first->subject);
    }
    loop__put(writer->out, "}");
}

/* Names what the queues held at the end. */
static void put_queued(const struct writer *writer) {
    put_key(writer, "stillQueued");
    for (unsigned queue = 0; queue < LOOP__QUEUES; queue++) {
        loop__put(writer->out, queue == 0 ? "[[" : "],[");
        for (size_t i = 0; writer->snapshot && i < writer->snapshot->queued[queue]; i++) {
            const struct loop__subject entry = {
                .kind = loop__step_type_name(queue),
                .fn = (loop__any_fn *)writer->snapshot->functions[queue][i]};
            if (i > 0) loop__put(writer->out, ",");
            loop__put_json_string(writer->out,
                                  loop__printer_name(writer->out, writer->inspector, &entry));
        }
    }
    loop__put(writer->out, "]]");
}

static void put_head(const struct writer *writer) {
    const loop_ns threshold = writer->inspector->stalls.threshold;
    const uint64_t dropped = loop__trace_oldest(writer->inspector->trace);
    loop__put(writer->out, "{\"displayTimeUnit\":\"ms\",\"otherData\":{\"recorder\":\"libloop\"");
    put_number(writer, "dropped", (int64_t)dropped);
    put_time(writer, "framePeriod", loop__frame_period(writer->loop));
    put_time(writer, "stallThreshold", threshold > 0 ? threshold : LOOP__DEFAULT_STALL_THRESHOLD);
    put_queued(writer);
    loop__put(writer->out, "},\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"thread_name\"");
    put_number(writer, "pid", writer->process);
    put_number(writer, "tid", writer->process);
    loop__put(writer->out, ",\"args\":{\"name\":\"loop\"}}");
    if (dropped == 0) return;

    open_event(writer, "i", "trace", writer->origin);
    loop__put(writer->out, ",\"s\":\"g\",\"name\":\"");
    loop__put_integer(writer->out, (int64_t)dropped);
    loop__put(writer->out, " earlier events were dropped\"}");
}

static void put_trace(struct writer *writer) {
    const union loop__event *first = event_at(writer, 0);
    writer->origin = loop__is_step(first) ? first->step.start : first->change.time;
    list_objects(writer);
    scan_steps(writer);

    put_head(writer);
    for (size_t i = 0; i < writer->object_count; i++) {
        if (writer->objects[i].inherited) put_beginning(writer, &writer->objects[i]);
    }
    for (size_t i = 0; i < writer->event_count && !writer->out->error; i++) {
        const union loop__event *event = event_at(writer, i);
        if (loop__is_step(event)) {
            put_step(writer, &event->step, i);
        } else {
            put_object_event(writer, &event->change);
        }
    }
    loop__put(writer->out, "\n]}\n");
}

int loop__write_chrome(const loop_t *loop, const struct loop__inspector *inspector,
                       struct loop__printer *printer, bool brief) {
    const struct loop__trace *trace = inspector->trace;
    struct loop__snapshot *present =
        inspector->recording ? loop__snapshot_new(loop, inspector) : NULL;
    if (inspector->recording && !present) return -ENOMEM;
    struct writer writer = {.loop = loop,
                            .inspector = inspector,
                            .out = printer,
                            .snapshot = present ? present : trace->snapshot,
                            .brief = brief,
                            .process = getpid(),
                            .event_count = loop__trace_length(trace)};
    const size_t most_objects = writer.event_count + (writer.snapshot ? writer.snapshot->count : 0);
    writer.objects = loop__memory_new(loop, (most_objects + 1) * sizeof *writer.objects);
    const int result = writer.objects ? 0 : -ENOMEM;
    if (result == 0) put_trace(&writer);
    loop__memory_free(loop, writer.objects);
    loop__memory_free(loop, present);
    return result;
}
