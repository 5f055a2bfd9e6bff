/* Writes a trace as Chrome's trace events: a slice for each step, a span for each object, a counter
 * of the queues' depths, and a flow from each cause to its callback. */
#include "inspect/trace.h"

#include <stdlib.h>
#include <unistd.h>

/* An object whose beginning is in the trace. */
struct acquaintance {
    loop_id id;
    const struct loop__milestone *beginning;
    const struct loop__step *first_call; /* or NULL */
};

/* A queue's entries are numbered in order, from the first that runs in the trace. */
struct tally {
    uint64_t inherited; /* were there before the trace's first step */
    uint64_t runs;      /* in the whole trace */
    uint64_t taken, depth;
};

struct writer {
    const loop_t *loop;
    const struct loop__inspector *inspector;
    struct loop__output *out;
    struct loop__names *names;
    bool brief;
    pid_t process;

    size_t event_count;
    loop_ns origin;
    struct acquaintance *objects; /* by id */
    size_t object_count;
    struct tally queues[LOOP__QUEUES];
};

/* Counts from the oldest. */
static const union loop__event *event_at(const struct writer *writer, size_t index) {
    const struct loop__trace *trace = writer->inspector->trace;
    return &trace->events[(loop__trace_oldest(trace) + index) % trace->capacity];
}

/* ---- A first look at the events ---- */

static int compare_ids(const void *a, const void *b) {
    const struct acquaintance *first = a, *second = b;
    return (first->id > second->id) - (first->id < second->id);
}

static struct acquaintance *find(const struct writer *writer, loop_id id) {
    const struct acquaintance key = {.id = id};
    return id ? bsearch(&key, writer->objects, writer->object_count, sizeof key, compare_ids)
              : NULL;
}

static void list_objects(struct writer *writer) {
    for (size_t i = 0; i < writer->event_count; i++) {
        const struct loop__milestone *milestone = &event_at(writer, i)->milestone;
        if (milestone->type != LOOP__BEGAN) continue;
        writer->objects[writer->object_count++] =
            (struct acquaintance){.id = milestone->subject.id, .beginning = milestone};
    }
    qsort(writer->objects, writer->object_count, sizeof *writer->objects, compare_ids);
}

static void survey_steps(struct writer *writer) {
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

        struct acquaintance *object =
            step->type < LOOP__QUEUES ? NULL : find(writer, step->subject.id);
        if (object && !object->first_call && object->beginning->time < step->start) {
            object->first_call = step;
        }
    }
}

/* ---- Parts of an event ---- */

static LOOP__FAST void put_key(const struct writer *writer, const char *key) {
    loop__put(writer->out, ",\"");
    loop__put(writer->out, key);
    loop__put(writer->out, "\":");
}

static LOOP__FAST void put_text(const struct writer *writer, const char *key, const char *text) {
    put_key(writer, key);
    loop__put_json_string(writer->out, text);
}

static LOOP__FAST void put_number(const struct writer *writer, const char *key, int64_t number) {
    put_key(writer, key);
    loop__put_integer(writer->out, number);
}

/* The format's times are in microseconds. */
static LOOP__FAST void put_time(const struct writer *writer, const char *key, loop_ns time) {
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
    put_text(writer, key, loop__name_of(&writer->inspector->labels, subject, writer->names));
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

/* ---- Flows: an object's has its id, and an entry's has a number below any id's ---- */

static void put_flow(const struct writer *writer, bool arrives, int64_t id, loop_ns time) {
    if (writer->brief) return;
    open_event(writer, arrives ? "f" : "s", "cause", time);
    put_text(writer, "name", "cause");
    put_id(writer, "id", id);
    loop__put(writer->out, arrives ? ",\"bp\":\"e\"}" : "}");
}

static void put_queue_flows(struct writer *writer, const struct loop__step *step, unsigned queue) {
    struct tally *tally = &writer->queues[queue];
    const uint64_t running = tally->taken;
    tally->taken += step->type == queue;
    const uint64_t end = tally->taken + step->depth[queue];
    for (uint64_t entry = end - step->queued[queue]; entry < end && entry < tally->runs; entry++) {
        put_flow(writer, false, (int64_t)(entry * LOOP__QUEUES + queue + 1), step->start);
    }
    if (step->type == queue && running >= tally->inherited) {
        put_flow(writer, true, (int64_t)(running * LOOP__QUEUES + queue + 1), step->start);
    }
}

/* ---- Events ---- */

static void put_depths(struct writer *writer, const struct loop__step *step) {
    struct tally *tasks = &writer->queues[LOOP__FOR_TASK];
    struct tally *microtasks = &writer->queues[LOOP__FOR_MICROTASK];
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

static void put_step(struct writer *writer, const struct loop__step *step) {
    open_event(writer, "X", loop__step_type_name(step->type), step->start);
    put_time(writer, "dur", step->duration);
    open_arguments(writer, &step->subject);
    if (step->subject.id) put_id(writer, "id", step->subject.id);
    if (loop__has_deadline(step)) {
        put_time(writer, "late", step->lateness);
    } else if (step->awaited) {
        const struct acquaintance *awaited = find(writer, step->awaited);
        put_id(writer, "awaitsId", step->awaited);
        if (awaited) put_name(writer, "awaits", &awaited->beginning->subject);
    }
    put_pair(writer, "queued", step->queued);
    put_pair(writer, "depth", step->depth);
    loop__put(writer->out, "}}");

    const struct acquaintance *object = find(writer, step->subject.id);
    if (object && object->first_call == step) put_flow(writer, true, object->id, step->start);
    put_queue_flows(writer, step, LOOP__FOR_TASK);
    put_queue_flows(writer, step, LOOP__FOR_MICROTASK);
    put_depths(writer, step);
}

/* `inherited` says that the true beginning has been dropped. */
static void put_beginning(const struct writer *writer, const struct loop__milestone *milestone,
                          bool inherited) {
    open_event(writer, "b", "waiting", inherited ? writer->origin : milestone->time);
    put_id(writer, "id", milestone->subject.id);
    open_arguments(writer, &milestone->subject);
    if (milestone->deadline != LOOP__NO_TIME) {
        put_time(writer, "due", milestone->deadline - writer->origin);
    }
    if (milestone->period) put_time(writer, "period", milestone->period);
    if (milestone->fd >= 0) put_number(writer, "fd", milestone->fd);
    if (milestone->signo) put_number(writer, "signal", milestone->signo);
    loop__put(writer->out, inherited ? ",\"inherited\":true}}" : "}}");
}

static void put_milestone(const struct writer *writer, const struct loop__milestone *milestone) {
    const struct acquaintance *object = find(writer, milestone->subject.id);
    if (milestone->type == LOOP__BEGAN) {
        put_beginning(writer, milestone, false);
        if (object->first_call) put_flow(writer, false, object->id, milestone->time);
        return;
    }
    open_event(writer, "e", "waiting", milestone->time);
    put_id(writer, "id", milestone->subject.id);
    put_name(writer, "name", object ? &object->beginning->subject : &milestone->subject);
    loop__put(writer->out, "}");
}

/* Objects that began before the oldest event, and have ended since or wait still. */
static void put_inherited(const struct writer *writer) {
    for (size_t i = 0; i < writer->event_count; i++) {
        const struct loop__milestone *end = &event_at(writer, i)->milestone;
        if (end->type == LOOP__ENDED && !find(writer, end->subject.id)) {
            put_beginning(writer, end, true);
        }
    }

    const loop_t *loop = writer->loop;
    size_t number = 0;
    for (struct loop__object *object = NULL; (object = loop__slots_next(&loop->slots, &number));) {
        if (!(object->flags & LOOP__FOLLOWED) || find(writer, loop__id_of(object))) continue;
        struct loop__description description;
        loop__describe(loop, object, &description);
        const struct loop__milestone beginning = loop__beginning_of(loop, object, &description, 0);
        put_beginning(writer, &beginning, true);
    }
}

static void put_head(const struct writer *writer) {
    const uint64_t dropped = loop__trace_oldest(writer->inspector->trace);
    loop__put(writer->out, "{\"displayTimeUnit\":\"ms\",\"otherData\":{\"recorder\":\"libloop\"");
    put_number(writer, "dropped", (int64_t)dropped);
    put_time(writer, "framePeriod", writer->loop->frame_period);
    put_time(writer, "stallThreshold", loop__stall_threshold(writer->inspector));
    loop__put(writer->out, "},\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"thread_name\"");
    put_number(writer, "pid", writer->process);
    put_number(writer, "tid", writer->process);
    loop__put(writer->out, ",\"args\":{\"name\":\"loop\"}}");
    if (dropped == 0) return;

    open_event(writer, "i", "trace", writer->origin);
    loop__put(writer->out, ",\"s\":\"t\",\"name\":\"");
    loop__put_integer(writer->out, (int64_t)dropped);
    loop__put(writer->out, " earlier events were dropped\"}");
}

int loop__write_chrome(const loop_t *loop, const struct loop__inspector *inspector,
                       struct loop__output *output, bool brief) {
    const struct loop__trace *trace = inspector->trace;
    struct loop__names names = {0};
    struct writer writer = {.loop = loop,
                            .inspector = inspector,
                            .out = output,
                            .names = &names,
                            .brief = brief,
                            .process = getpid(),
                            .event_count = loop__trace_length(trace)};
    writer.objects =
        loop__allocate(&loop->allocator, (writer.event_count + 1) * sizeof *writer.objects);
    if (!writer.objects) return -ENOMEM;
    const union loop__event *first = event_at(&writer, 0);
    writer.origin = loop__is_step(first) ? first->step.start : first->milestone.time;
    list_objects(&writer);
    survey_steps(&writer);

    put_head(&writer);
    put_inherited(&writer);
    for (size_t i = 0; i < writer.event_count && !output->error; i++) {
        const union loop__event *event = event_at(&writer, i);
        if (loop__is_step(event)) {
            put_step(&writer, &event->step);
        } else {
            put_milestone(&writer, &event->milestone);
        }
    }
    loop__put(output, "\n]}\n");
    loop__deallocate(&loop->allocator, writer.objects);
    return 0;
}
