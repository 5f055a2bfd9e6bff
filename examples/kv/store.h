/* The keys and their values. Each key that expires has a timer of its own. */
#ifndef KV_STORE_H
#define KV_STORE_H

#include "bytes.h"

struct record {
    struct bytes key;
    struct shared *value;
    loop_ns deadline; /* LOOP_FOREVER if it does not expire */
    loop_id timer;    /* or 0 */
    char key_data[];
};

/* Returns NULL if the key does not exist. */
struct record *store_find(loop_t *loop, struct bytes key);

/* These two return false if there is no memory, and then change nothing. */
bool store_set(loop_t *loop, struct bytes key, struct bytes value, loop_ns deadline);
bool store_set_deadline(loop_t *loop, struct record *record, loop_ns deadline);

void store_remove(loop_t *loop, struct record *record);
void store_clear(loop_t *loop);

#endif
