/* The keys and their values. Each key that expires has a timer of its own. */
#include "store.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *records; /* a tsearch tree */

void store_remove(loop_t *loop, struct record *record) {
    tdelete(record, &records, bytes_compare);
    if (record->timer) loop_cancel(loop, record->timer);
    shared_release(record->value);
    free(record);
}

void store_clear(loop_t *loop) {
    while (records) store_remove(loop, *(struct record **)records);
}

/* A key is gone at its deadline, even if its timer has yet to run in this turn. */
struct record *store_find(loop_t *loop, struct bytes key) {
    struct record *const *node = tfind(&key, &records, bytes_compare);
    if (!node) return NULL;
    if ((*node)->deadline > loop_now(loop)) return *node;
    store_remove(loop, *node);
    return NULL;
}

static void expire(loop_t *loop, void *record) {
    store_remove(loop, record);
}

bool store_set_deadline(loop_t *loop, struct record *record, loop_ns deadline) {
    const loop_id timer = deadline == LOOP_FOREVER ? 0 : loop_at(loop, deadline, expire, record);
    if (timer < 0) return false;
    if (timer) loop_keep_alive(loop, timer, false); /* the server does not wait for it to exit */
    if (record->timer) loop_cancel(loop, record->timer);
    record->timer = timer;
    record->deadline = deadline;
    return true;
}

static struct record *add(struct bytes key) {
    struct record *record = calloc(1, sizeof *record + key.size);
    if (!record) return NULL;
    record->key = (struct bytes){memcpy(record->key_data, key.data, key.size), key.size};
    if (tsearch(record, &records, bytes_compare)) return record;
    free(record);
    return NULL;
}

/* A stream that is still sending the old value has its own reference to it. */
bool store_set(loop_t *loop, struct bytes key, struct bytes value, loop_ns deadline) {
    struct shared *copy = shared_new(value);
    if (!copy) return false;
    struct record *record = store_find(loop, key);
    if (!record) record = add(key);
    if (record && store_set_deadline(loop, record, deadline)) {
        shared_release(record->value);
        record->value = copy;
        return true;
    }
    if (record && !record->value) store_remove(loop, record);
    shared_release(copy);
    return false;
}
