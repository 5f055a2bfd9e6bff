/* The labels of objects and functions, and the names that are made from them. */
#ifndef LOOP_LABELS_H
#define LOOP_LABELS_H

#include "base/table.h"
#include "core/layer.h"

#include <loop/inspect.h>

/* Whatever ran or waits. It holds no label, so it is cheap to record and outlives its object. */
struct loop__subject {
    const char *kind;
    const char *activity; /* or NULL */
    void (*fn)(void);     /* or NULL */
    loop_id id;           /* or 0 */
};

enum { LOOP__NAMES_KEPT = 8 };

/* Room for the names of functions, which remembers the latest, since a search of the symbols is
 * slow. It starts zeroed. */
struct loop__names {
    void (*functions[LOOP__NAMES_KEPT])(void);
    char texts[LOOP__NAMES_KEPT][LOOP_LABEL_SIZE];
    unsigned made;
};

/* A label outlasts its object, since a report or a trace may still name that. */
struct loop__labels {
    const struct loop__allocator *allocator;
    struct loop__table objects, functions;

    /* Each label is in one of these lists. An object's goes round the last two. */
    struct loop__link of_functions, swept, unswept;
    size_t respite;    /* new labels before the next collection: one for each that was in use */
    size_t next_event; /* in the collection's pass over the trace */

    /* If another thread reads the tables, the lock that it holds meanwhile. */
    struct loop__lock *lock;
};

/* ---- labels.c ---- */

/* They must be zeroed. As they are then, they can be read but not set. */
void loop__labels_init(struct loop__labels *labels, const struct loop__allocator *allocator);
void loop__labels_free(struct loop__labels *labels);

/* Gives the label of a subject's object or else of its function, or NULL. */
const char *loop__label_of(const struct loop__labels *labels, const struct loop__subject *subject);

/* ---- names.c ---- */

/* Gives the subject's label, or if it has none, what loop__plain_name does. */
const char *loop__name_of(const struct loop__labels *labels, const struct loop__subject *subject,
                          struct loop__names *room);

/* Gives the best name that can be had without labels. Any thread may call it. */
const char *loop__plain_name(const struct loop__subject *subject, struct loop__names *room);

/* ---- offset_linux.c and offset_posix.c ---- */

/* Gives the address that code has within its file, which is loaded at `base`. */
uintptr_t loop__offset_in_file(uintptr_t address, uintptr_t base);

#endif
