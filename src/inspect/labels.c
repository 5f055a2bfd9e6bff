/* The tables of labels, and the calls that set them. */
#include "inspect/trace.h"

#include <string.h>

/* How much of a collection each new label pays for. */
enum { EVENTS_A_STEP = 32, LABELS_A_STEP = 8 };

struct label {
    struct loop__entry entry; /* its key is an object's id, or a function's address */
    struct loop__link link;
    bool needed; /* its object was seen, or named in the trace, since the last sweep began */
    char text[];
};

/* ---- The tables ---- */

static struct label *find(const struct loop__table *table, uint64_t key) {
    return key && table->count > 0 ? (struct label *)loop__table_find(table, key) : NULL;
}

static struct label *first_in(const struct loop__link *list) {
    return loop__list_empty(list) ? NULL : LOOP__OWNER(list->next, struct label, link);
}

/* Either label may be NULL. */
static void replace(const struct loop__labels *labels, struct loop__table *table, struct label *old,
                    struct label *label) {
    if (labels->lock) pthread_mutex_lock(&labels->lock->mutex);
    if (old) loop__table_remove(table, &old->entry);
    if (label) loop__table_add(table, labels->allocator, &label->entry);
    if (labels->lock) pthread_mutex_unlock(&labels->lock->mutex);
    if (old) loop__list_cut(&old->link);
    loop__deallocate(labels->allocator, old);
}

void loop__labels_init(struct loop__labels *labels, const struct loop__allocator *allocator) {
    labels->allocator = allocator;
    loop__list_init(&labels->of_functions);
    loop__list_init(&labels->swept);
    loop__list_init(&labels->unswept);
}

void loop__labels_free(struct loop__labels *labels) {
    loop__list_splice(&labels->swept, &labels->unswept);
    loop__list_splice(&labels->swept, &labels->of_functions);
    while (!loop__list_empty(&labels->swept)) {
        loop__deallocate(labels->allocator,
                         LOOP__OWNER(loop__list_shift(&labels->swept), struct label, link));
    }
    loop__table_free(&labels->objects, labels->allocator);
    loop__table_free(&labels->functions, labels->allocator);
}

const char *loop__label_of(const struct loop__labels *labels, const struct loop__subject *subject) {
    const struct label *label = find(&labels->objects, (uint64_t)subject->id);
    if (!label) label = find(&labels->functions, (uintptr_t)subject->fn);
    return label ? label->text : NULL;
}

/* ---- Collecting: so that an object's end needs no hook ----
 *
 * A pass over the trace and a sweep of the labels take turns, a step at a time. A label goes if one
 * sweep finds that its object has ended, and the whole of the next pass meets no event for that. */

static void mark_some(struct loop__labels *labels, const struct loop__trace *trace) {
    const size_t events = trace ? loop__trace_length(trace) : 0;
    for (int i = 0; i < EVENTS_A_STEP && labels->next_event < events; i++) {
        const union loop__event *event = &trace->events[labels->next_event++];
        const loop_id id =
            loop__is_step(event) ? event->step.subject.id : event->milestone.subject.id;
        struct label *label = find(&labels->objects, (uint64_t)id);
        if (label) label->needed = true;
    }
    if (labels->next_event < events) return;
    labels->next_event = 0;
    loop__list_splice(&labels->unswept, &labels->swept);
}

/* The latest step may have yet to be recorded or reported. */
static void sweep_some(const loop_t *loop, struct loop__inspector *inspector) {
    struct loop__labels *labels = &inspector->labels;
    struct label *label = NULL;
    for (int i = 0; i < LABELS_A_STEP && (label = first_in(&labels->unswept)); i++) {
        const loop_id id = (loop_id)label->entry.key;
        const bool in_use = id == inspector->step.subject.id || loop__slots_find(&loop->slots, id);
        if (in_use || label->needed) {
            label->needed = in_use;
            labels->respite += in_use;
            loop__list_append(&labels->swept, loop__list_shift(&labels->unswept));
        } else {
            replace(labels, &labels->objects, label, NULL);
        }
    }
}

static void collect_some(const loop_t *loop, struct loop__inspector *inspector) {
    struct loop__labels *labels = &inspector->labels;
    if (!loop__list_empty(&labels->unswept)) {
        sweep_some(loop, inspector);
    } else if (labels->respite > 0) {
        labels->respite--;
    } else {
        mark_some(labels, inspector->trace);
    }
}

/* ---- Setting ---- */

static int set(loop_t *loop, uint64_t key, bool is_function, const char *text) {
    const size_t length = text ? strnlen(text, LOOP_LABEL_SIZE) : 0;
    if (length == LOOP_LABEL_SIZE) return -ENAMETOOLONG;
    struct loop__inspector *inspector = NULL;
    const int result = loop__inspector_open(loop, key != 0, &inspector);
    if (result < 0) return result;
    collect_some(loop, inspector);

    struct loop__labels *labels = &inspector->labels;
    struct label *label = NULL;
    if (text) {
        label = loop__allocate(&loop->allocator, sizeof *label + length + 1);
        if (!label) return -ENOMEM;
        *label = (struct label){.entry.key = key, .needed = true};
        memcpy(label->text, text, length + 1);
        loop__list_append(is_function ? &labels->of_functions : &labels->swept, &label->link);
    }
    struct loop__table *table = is_function ? &labels->functions : &labels->objects;
    replace(labels, table, find(table, key), label);
    return 0;
}

int loop_label(loop_t *loop, loop_id id, const char *text) {
    if (!loop) return -EINVAL;
    if (id < 0 && id >= INT32_MIN) return (int)id;
    return loop__slots_find(&loop->slots, id) ? set(loop, (uint64_t)id, false, text) : -ENOENT;
}

int loop_label_function(loop_t *loop, void (*fn)(void), const char *text) {
    return set(loop, (uintptr_t)fn, true, text);
}
