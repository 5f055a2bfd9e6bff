/* Decides which calls fail, and keeps count of what the library takes from the system. Its atomics
 * are relaxed, so that they hide no race from a sanitizer, and signal handlers may use it. */
#ifndef TEST_INJECTOR_H
#define TEST_INJECTOR_H

#include "support/support.h"

#include <stdatomic.h>
#include <unistd.h>

#define GET(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define SET(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
#define ADD(variable, amount) atomic_fetch_add_explicit(&(variable), amount, memory_order_relaxed)

/* A fault is an errno, which the library may pass on, or has one of these bits too. */
enum {
    ERRNO_BITS = 0xffff,
    PASSING = 1 << 16,  /* it never lasts, and the program must not notice it */
    HARMLESS = 1 << 17, /* the program must not notice it, even if it lasts */
    SHORT = HARMLESS,   /* with no errno: only some of the bytes are moved */
};

/* One function, or one use of it. It joins `calls` when it is first made. */
struct call {
    const char *name;
    int faults[6];
    atomic_bool listed;
    atomic_int count; /* in this run */
};

extern _Atomic(struct call *) calls[128];
extern atomic_int call_count;

/* The calls of `call` that are numbered from first to last fail. With no `call`, all calls are
 * numbered together, and each fails with its first fault if that is a plain errno. */
struct plan {
    struct call *call;
    int fault, first, last;
    int room; /* for the sweep of ids: how many objects can be made first */
};
extern struct plan plan;

extern pid_t sweeping_process;
extern atomic_bool armed;
extern atomic_int total_count, strikes;

/* Above 0 while the test or libc is the caller, whose calls neither fail nor count. */
extern _Thread_local int shelter;
#define SHELTERED(statement) \
    do {                     \
        shelter++;           \
        statement;           \
        shelter--;           \
    } while (0)

bool is_watched(void);

/* Returns the fault with which this call must fail, or 0. It sets errno to match. */
int strike(struct call *call);

/* Each short transfer is allowed more than the last, so that a large one still ends soon. */
size_t shorten(size_t size);

/* ---- What the library holds ---- */

extern atomic_int unjoined_threads, running_threads, mappings, bad_closes;

bool replace_block(void *old, void *block);

void *remember_block(void *block);

int count_heap_blocks(void);

#endif
