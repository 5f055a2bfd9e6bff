/* Linear hashing. With n buckets, of which `half` is the largest power of two, the next one is made
 * by splitting bucket n - half according to one more bit of the hash. */
#include "base/table.h"

/* Keys that are near each other, as ids and descriptors are, share a cache line of buckets. */
static size_t hash_of(uint64_t key) {
    const uint64_t far = (key ^ key >> 32) >> 3;
    return (size_t)((far * UINT64_C(0x9E3779B97F4A7C15) >> 32) + key);
}

static int top_bit(size_t number) {
    return 63 - __builtin_clzll(number);
}

static int segment_of(size_t index) {
    return top_bit(index / LOOP__FIRST_BUCKETS);
}

static struct loop__entry **bucket_at(const struct loop__table *table, size_t index) {
    if (index < LOOP__FIRST_BUCKETS) return (struct loop__entry **)&table->first[index];
    return &table->segments[segment_of(index)][index - ((size_t)1 << top_bit(index))];
}

static inline struct loop__entry **bucket_for(const struct loop__table *table, uint64_t key) {
    const size_t buckets = LOOP__FIRST_BUCKETS + table->splits;
    const size_t half = (size_t)1 << top_bit(buckets);
    const size_t index = hash_of(key) & (2 * half - 1);
    return bucket_at(table, index < buckets ? index : index - half);
}

static void push(struct loop__table *table, struct loop__entry *entry) {
    struct loop__entry **bucket = bucket_for(table, entry->key);
    entry->next = *bucket;
    *bucket = entry;
}

/* A new segment is left untouched until its buckets come into use. */
static bool split(struct loop__table *table, const struct loop__allocator *allocator) {
    const size_t added = LOOP__FIRST_BUCKETS + table->splits;
    const size_t half = (size_t)1 << top_bit(added);
    if (added == half) {
        if (segment_of(added) == LOOP__TABLE_SEGMENTS) return false;
        struct loop__entry **segment =
            loop__allocate(allocator, half * sizeof(struct loop__entry *));
        if (!segment) return false;
        table->segments[segment_of(added)] = segment;
    }

    struct loop__entry **old = bucket_at(table, added - half);
    struct loop__entry *entry = *old;
    *old = *bucket_at(table, added) = NULL;
    table->splits++;
    for (struct loop__entry *next = NULL; entry; entry = next) {
        next = entry->next;
        push(table, entry);
    }
    return true;
}

struct loop__entry *loop__table_find(const struct loop__table *table, uint64_t key) {
    struct loop__entry *entry = *bucket_for(table, key);
    while (entry && entry->key != key) entry = entry->next;
    return entry;
}

/* Two splits let it catch up after a time without memory. */
void loop__table_add(struct loop__table *table, const struct loop__allocator *allocator,
                     struct loop__entry *entry) {
    table->count++;
    for (int i = 0; i < 2 && table->count > LOOP__FIRST_BUCKETS + table->splits; i++) {
        if (!split(table, allocator)) break;
    }
    push(table, entry);
}

void loop__table_remove(struct loop__table *table, const struct loop__entry *entry) {
    struct loop__entry **place = bucket_for(table, entry->key);
    while (*place != entry) place = &(*place)->next;
    *place = entry->next;
    table->count--;
}

void loop__table_free(struct loop__table *table, const struct loop__allocator *allocator) {
    for (int i = 0; i < LOOP__TABLE_SEGMENTS; i++) loop__deallocate(allocator, table->segments[i]);
}
