/* The labels of objects and functions, and the names that are made from them. */
#ifndef LOOP_LABELS_H
#define LOOP_LABELS_H

#include "core/layer.h"

#include <loop/inspect.h>

/* Whatever ran or waits. It holds no label, so it is cheap to record and outlives its object. */
struct loop__subject {
    const char *kind;
    const char *activity; /* or NULL */
    void (*fn)(void);     /* or NULL */
    loop_id id;           /* or 0 */
};

struct loop__name {
    char text[LOOP_LABEL_SIZE];
};

/* A label outlasts its object, since a report or a trace may still name that. It starts zeroed but
 * for the allocator. */
struct loop__labels {
    const struct loop__allocator *allocator;
    struct loop__label **buckets;
    size_t count, bucket_count;
    size_t next_collection; /* the count at which to look for labels that nothing needs */

    /* If another thread reads the table, the lock that it holds meanwhile. */
    struct loop__lock *lock;
};

/* ---- labels.c ---- */

void loop__labels_free(struct loop__labels *labels);

/* Gives the label of a subject's object or else of its function, or NULL. */
const char *loop__label_of(const struct loop__labels *labels, const struct loop__subject *subject);

/* ---- names.c ---- */

/* Gives the subject's label, or if it has none, what loop__plain_name does. */
const char *loop__name_of(const struct loop__labels *labels, const struct loop__subject *subject,
                          struct loop__name *room);

/* Gives the best name that can be had without labels. Any thread may call it. */
const char *loop__plain_name(const struct loop__subject *subject, struct loop__name *room);

/* ---- offset_linux.c and offset_posix.c ---- */

/* Gives the address that code has within its file, which is loaded at `base`. */
uintptr_t loop__offset_in_file(uintptr_t address, uintptr_t base);

#endif
