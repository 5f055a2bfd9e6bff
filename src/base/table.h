/* The intrusive hash table. It grows by one bucket at a time, so no call pauses to rehash, and it
 * needs no memory to take an entry: without any, its chains get longer. */
#ifndef LOOP_TABLE_H
#define LOOP_TABLE_H

#include "base/memory.h"

struct loop__entry {
    struct loop__entry *next; /* in its bucket */
    uint64_t key;
};

enum { LOOP__FIRST_BUCKETS = 16, LOOP__TABLE_SEGMENTS = 24 };

/* It starts zeroed. Each segment has as many buckets as all that come before it. */
struct loop__table {
    size_t count;
    size_t splits; /* each has added a bucket */
    struct loop__entry *first[LOOP__FIRST_BUCKETS];
    struct loop__entry **segments[LOOP__TABLE_SEGMENTS];
};

/* Gives the entry that has the key, or NULL. */
struct loop__entry *loop__table_find(const struct loop__table *table, uint64_t key);

/* No other entry may have its key. */
void loop__table_add(struct loop__table *table, const struct loop__allocator *allocator,
                     struct loop__entry *entry);

void loop__table_remove(struct loop__table *table, const struct loop__entry *entry);

/* Frees the buckets. The entries are their owners'. */
void loop__table_free(struct loop__table *table, const struct loop__allocator *allocator);

#endif
