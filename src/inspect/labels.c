/* The labels of objects and functions.
 *
 * A label outlives its object, since a stall report or the trace may still name that. When enough
 * objects have ended, one pass over the trace finds which of their labels can be freed. */
#include "inspect/trace.h"

#include <string.h>

/* The next pass waits for this many ends, and for one more for every few events that it reads. */
enum { FEWEST_ENDS_PER_PASS = 16, EVENTS_PER_END = 4 };

struct label {
    struct loop__entry entry; /* its key is an object's id, or a function_key */
    struct loop__link link;   /* in no list while its object lives */
    bool in_trace;
    char text[];
};

/* Ids are positive, so the two kinds of key cannot clash. */
static uint64_t function_key(loop__any_fn *fn) {
    return ~(uint64_t)(uintptr_t)fn;
}

static struct label *find(const struct loop__inspector *inspector, uint64_t key) {
    if (!inspector || inspector->labels.count == 0) return NULL;
    return (struct label *)loop__table_find(&inspector->labels, key);
}

const char *loop__label_of(const struct loop__inspector *inspector,
                           const struct loop__subject *subject) {
    const struct label *label = find(inspector, (uint64_t)subject->id);
    if (!label) label = find(inspector, function_key(subject->fn));
    return label ? label->text : NULL;
}

/* Either label may be NULL. */
static void replace(const loop_t *loop, struct loop__inspector *inspector, struct label *old,
                    struct label *label) {
    if (inspector->watchdog) pthread_mutex_lock(loop__watchdog_mutex(inspector->watchdog));
    if (old) loop__table_remove(&inspector->labels, &old->entry);
    if (label) loop__table_add(&inspector->labels, loop__allocator_of(loop), &label->entry);
    if (inspector->watchdog) pthread_mutex_unlock(loop__watchdog_mutex(inspector->watchdog));
    if (old) loop__list_cut(&old->link);
    loop__memory_free(loop, old);
}

/* Frees the labels in a list. If `all` is false, those that are marked stay, and lose the mark. */
static void sweep(const loop_t *loop, struct loop__inspector *inspector, struct loop__link *list,
                  bool all) {
    for (struct loop__link *link = list->next; link != list;) {
        struct label *label = LOOP__CONTAINER_OF(link, struct label, link);
        const bool keep = label->in_trace && !all;
        link = link->next;
        label->in_trace = false;
        if (!keep) replace(loop, inspector, label, NULL);
    }
}

static void mark(const struct loop__inspector *inspector, loop_id id) {
    struct label *label = find(inspector, (uint64_t)id);
    if (label) label->in_trace = true;
}

void loop__label_retire(const loop_t *loop, struct loop__inspector *inspector, loop_id id) {
    struct label *label = find(inspector, (uint64_t)id);
    if (!label) return;
    loop__list_append(&inspector->retired_labels, &label->link);
    const struct loop__trace *trace = inspector->trace;
    const size_t events = trace ? loop__trace_length(trace) : 0;
    const size_t kept = trace && trace->snapshot ? trace->snapshot->count : 0;
    if (++inspector->ends_since_pass < FEWEST_ENDS_PER_PASS + (events + kept) / EVENTS_PER_END)
        return;

    inspector->ends_since_pass = 0;
    for (size_t i = 0; i < events; i++) mark(inspector, loop__event_id(&trace->events[i]));
    for (size_t i = 0; i < kept; i++) mark(inspector, trace->snapshot->events[i].subject.id);
    /* These two may have yet to be recorded or reported. */
    mark(inspector, inspector->step.subject.id);
    label->in_trace = true;
    sweep(loop, inspector, &inspector->retired_labels, false);
}

void loop__labels_free(const loop_t *loop, struct loop__inspector *inspector) {
    sweep(loop, inspector, &inspector->retired_labels, true);
    sweep(loop, inspector, &inspector->function_labels, true);
    loop__table_free(&inspector->labels, loop__allocator_of(loop));
}

static int set(loop_t *loop, uint64_t key, bool is_function, const char *text) {
    struct loop__inspector *inspector = NULL;
    const int result = loop__inspector_open(loop, key != function_key(NULL), &inspector);
    if (result < 0) return result;

    struct label *label = NULL;
    if (text) {
        const size_t length = strnlen(text, LOOP_LABEL_SIZE);
        if (length == LOOP_LABEL_SIZE) return -ENAMETOOLONG;
        label = loop__memory_new(loop, sizeof *label + length + 1);
        if (!label) return -ENOMEM;
        *label = (struct label){.entry.key = key, .link = {&label->link, &label->link}};
        memcpy(label->text, text, length + 1);
        if (is_function) loop__list_append(&inspector->function_labels, &label->link);
    }
    replace(loop, inspector, find(inspector, key), label);
    return 0;
}

int loop_label(loop_t *loop, loop_id id, const char *text) {
    struct loop__object *object = loop__find_any(loop, id);
    const int result = object ? set(loop, (uint64_t)id, false, text) : loop__find_error(loop, id);
    if (object && result == 0) object->flags |= LOOP__LABELLED;
    return result;
}

int loop_label_function(loop_t *loop, void (*fn)(void), const char *text) {
    return set(loop, function_key(fn), true, text);
}
