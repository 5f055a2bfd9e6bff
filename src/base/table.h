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

/* Returns the entry that has the key, or NULL. */
struct loop__entry *loop__table_find(const struct loop__table *table, uint64_t key);

/* If entries share a key, loop__table_find returns one, and the rest follow it by `next`.
 * That chain also holds entries with other keys, which the caller must skip. */
void loop__table_add(struct loop__table *table, const struct loop__allocator *allocator,
                     struct loop__entry *entry);

void loop__table_remove(struct loop__table *table, const struct loop__entry *entry);

/* Makes a key from a string, with FNV-1a. */
static inline uint64_t loop__hash_bytes(uint64_t seed, const char *bytes, size_t size) {
    const uint64_t prime = UINT64_C(0x100000001B3);
    uint64_t hash = (seed ^ UINT64_C(0xCBF29CE484222325)) * prime;
    for (size_t i = 0; i < size; i++) hash = (hash ^ (unsigned char)bytes[i]) * prime;
    return hash;
}

/* Frees the buckets. The entries are their owners'. */
void loop__table_free(struct loop__table *table, const struct loop__allocator *allocator);

#endif
