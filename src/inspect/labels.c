/* A hash table of labels, and the calls that set them. */
#include "inspect/trace.h"

#include <string.h>

enum { FEWEST_BUCKETS = 16, LOOKS_PER_LABEL = 16 };

/* An object's id, or a function's address. */
struct key {
    uint64_t number;
    bool is_function;
};

struct loop__label {
    struct loop__label *next; /* in its bucket */
    struct key key;
    bool needed; /* during a collection */
    char text[];
};

static struct key object_key(loop_id id) {
    return (struct key){(uint64_t)id, false};
}

static struct key function_key(void (*fn)(void)) {
    return (struct key){(uintptr_t)fn, true};
}

/* ---- The table ---- */

/* Gives the pointer that leads to the key's label, or the NULL at which that would be added. */
static struct loop__label **place_of(const struct loop__labels *labels, struct key key) {
    const uint64_t hash = (key.number ^ key.number >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    struct loop__label **place = &labels->buckets[hash & (labels->bucket_count - 1)];
    while (*place &&
           ((*place)->key.number != key.number || (*place)->key.is_function != key.is_function)) {
        place = &(*place)->next;
    }
    return place;
}

static struct loop__label *find(const struct loop__labels *labels, struct key key) {
    return labels->count > 0 ? *place_of(labels, key) : NULL;
}

static bool make_room(struct loop__labels *labels) {
    const size_t old_count = labels->bucket_count;
    if (labels->count < old_count) return true;
    const size_t count = old_count > 0 ? 2 * old_count : FEWEST_BUCKETS;
    struct loop__label **old = labels->buckets;
    struct loop__label **buckets =
        loop__allocate_zeroed(labels->allocator, count * sizeof(struct loop__label *));
    if (!buckets) return false;

    labels->buckets = buckets;
    labels->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct loop__label *label = old[i], *next = NULL; label; label = next) {
            next = label->next;
            label->next = NULL;
            *place_of(labels, label->key) = label;
        }
    }
    loop__deallocate(labels->allocator, old);
    return true;
}

/* Puts a label, or none, in place of the one that the key has. Gives false if there is no memory.
 */
static bool replace(struct loop__labels *labels, struct key key, struct loop__label *label) {
    if (labels->lock) pthread_mutex_lock(&labels->lock->mutex);
    struct loop__label *old = find(labels, key);
    if (old) {
        *place_of(labels, key) = old->next;
        labels->count--;
    }
    const bool fits = !label || make_room(labels);
    if (label && fits) {
        *place_of(labels, key) = label;
        labels->count++;
    }
    if (labels->lock) pthread_mutex_unlock(&labels->lock->mutex);
    loop__deallocate(labels->allocator, old);
    return fits;
}

void loop__labels_free(struct loop__labels *labels) {
    for (size_t i = 0; i < labels->bucket_count; i++) {
        while (labels->buckets[i]) replace(labels, labels->buckets[i]->key, NULL);
    }
    loop__deallocate(labels->allocator, labels->buckets);
}

const char *loop__label_of(const struct loop__labels *labels, const struct loop__subject *subject) {
    const struct loop__label *label = subject->id ? find(labels, object_key(subject->id)) : NULL;
    if (!label && subject->fn) label = find(labels, function_key(subject->fn));
    return label ? label->text : NULL;
}

/* ---- Collecting: so that an object's end needs no hook ---- */

static void mark(const struct loop__labels *labels, loop_id id) {
    struct loop__label *label = id ? find(labels, object_key(id)) : NULL;
    if (label) label->needed = true;
}

/* Frees the labels whose objects have ended and are named nowhere. The next collection is put off
 * for long enough that each new label pays for a bounded part of it. */
static void collect(const loop_t *loop, struct loop__inspector *inspector) {
    struct loop__labels *labels = &inspector->labels;
    const size_t events = inspector->trace ? loop__trace_length(inspector->trace) : 0;
    for (size_t i = 0; i < events; i++) {
        const union loop__event *event = &inspector->trace->events[i];
        mark(labels, loop__is_step(event) ? event->step.subject.id : event->milestone.subject.id);
    }
    mark(labels, inspector->step.subject.id);

    for (size_t i = 0; i < labels->bucket_count; i++) {
        for (struct loop__label *label = labels->buckets[i], *next = NULL; label; label = next) {
            const bool needed = label->needed || label->key.is_function ||
                                loop__slots_find(&loop->slots, (loop_id)label->key.number);
            next = label->next;
            label->needed = false;
            if (!needed) replace(labels, label->key, NULL);
        }
    }
    const size_t looked_at = events + labels->bucket_count;
    labels->next_collection = 2 * labels->count + looked_at / LOOKS_PER_LABEL + FEWEST_BUCKETS;
}

/* ---- Setting ---- */

static int set(loop_t *loop, struct key key, const char *text) {
    const size_t length = text ? strnlen(text, LOOP_LABEL_SIZE) : 0;
    if (length == LOOP_LABEL_SIZE) return -ENAMETOOLONG;
    struct loop__inspector *inspector = NULL;
    const int result = loop__inspector_open(loop, key.number != 0, &inspector);
    if (result < 0) return result;

    if (inspector->labels.count >= inspector->labels.next_collection) collect(loop, inspector);

    struct loop__label *label = NULL;
    if (text) {
        label = loop__allocate_zeroed(&loop->allocator, sizeof *label + length + 1);
        if (!label) return -ENOMEM;
        label->key = key;
        memcpy(label->text, text, length);
    }
    if (replace(&inspector->labels, key, label)) return 0;
    loop__deallocate(&loop->allocator, label);
    return -ENOMEM;
}

int loop_label(loop_t *loop, loop_id id, const char *text) {
    if (!loop) return -EINVAL;
    if (id < 0 && id >= INT32_MIN) return (int)id;
    return loop__slots_find(&loop->slots, id) ? set(loop, object_key(id), text) : -ENOENT;
}

int loop_label_function(loop_t *loop, void (*fn)(void), const char *text) {
    return set(loop, function_key(fn), text);
}
