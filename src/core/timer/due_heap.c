/* Sorts batches of timers into runs, and keeps the heap of runs. */
#include "core/timer/due_heap.h"

#include <string.h>

/* ---- Sorting ---- */

/* Spreads the batch over about as many bins as it has timers, which leaves it nearly sorted. */
static void distribute(struct loop__due_heap *due, struct loop__timer_node *const *batch,
                       size_t count) {
    loop_ns first = LOOP_FOREVER;
    loop_ns last = -LOOP_FOREVER;
    for (size_t i = 0; i < count; i++) {
        if (batch[i]->deadline < first) first = batch[i]->deadline;
        if (batch[i]->deadline > last) last = batch[i]->deadline;
    }

    uint64_t *keys = due->keys;
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = first == last ? batch[i]->order : (uint64_t)(batch[i]->deadline - first);
        if (keys[i] < lowest) lowest = keys[i];
        if (keys[i] > highest) highest = keys[i];
    }

    /* The range then has at most one bit more than `count`, and so fits in `starts`. */
    const int excess = __builtin_clzll(count) - __builtin_clzll((highest - lowest) | 1) - 1;
    const int shift = excess > 0 ? excess : 0;
    const size_t bins = (size_t)((highest - lowest) >> shift) + 1;
    uint16_t *starts = due->starts;
    memset(starts, 0, (bins + 1) * sizeof *starts);

    for (size_t i = 0; i < count; i++) {
        keys[i] = (keys[i] - lowest) >> shift;
        starts[keys[i] + 1]++;
    }
    for (size_t bin = 1; bin < bins; bin++) starts[bin] = (uint16_t)(starts[bin] + starts[bin - 1]);
    for (size_t i = 0; i < count; i++) due->spread[starts[keys[i]]++] = batch[i];
}

/* An insertion sort, which is quick for few timers or nearly sorted ones. */
static void insert_each(struct loop__link *run, struct loop__timer_node *const *batch,
                        size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct loop__link *place = run;
        while (place->previous != run &&
               loop__timer_node_before(batch[i], loop__timer_node_of(place->previous))) {
            place = place->previous;
        }
        loop__list_append(place, &batch[i]->link);
    }
}

static bool in_order(struct loop__timer_node *const *batch, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (loop__timer_node_before(batch[i], batch[i - 1])) return false;
    }
    return true;
}

static bool may_follow(const struct loop__link *run, const struct loop__timer_node *node) {
    return !loop__list_empty(run) &&
           loop__timer_node_before(loop__timer_node_of(run->previous), node);
}

/* Moves the older run into the newer, which is not empty. */
static void merge(struct loop__link *newer, struct loop__link *older) {
    struct loop__link *place = newer->next;
    if (may_follow(older, loop__timer_node_of(place))) loop__list_splice(place, older);
    while (!loop__list_empty(older) && place != newer) {
        if (loop__timer_node_before(loop__timer_node_of(older->next), loop__timer_node_of(place))) {
            loop__list_append(place, loop__list_shift(older));
        } else {
            place = place->next;
        }
    }
    loop__list_splice(newer, older);
}

/* ---- The heap ---- */

static bool key_before(const struct loop__run_key *a, const struct loop__run_key *b) {
    return a->deadline != b->deadline ? a->deadline < b->deadline : a->order < b->order;
}

static void sift_down(struct loop__due_heap *due, unsigned place, struct loop__run_key key) {
    for (unsigned child = 2 * place + 1; child < due->count; child = 2 * place + 1) {
        if (child + 1 < due->count && key_before(&due->heap[child + 1], &due->heap[child])) {
            child++;
        }
        if (!key_before(&due->heap[child], &key)) break;
        due->heap[place] = due->heap[child];
        place = child;
    }
    due->heap[place] = key;
}

/* Sets the key of every run to the earliest possible. Each key is corrected when it reaches the
 * top. */
static void reset_heap(struct loop__due_heap *due) {
    due->count = 0;
    for (uint64_t ranks = due->ranks; ranks; ranks &= ranks - 1) {
        due->heap[due->count++] =
            (struct loop__run_key){INT64_MIN, UINT64_MAX, (unsigned)__builtin_ctzll(ranks)};
    }
}

void loop__due_heap_add(struct loop__due_heap *due, struct loop__timer_node *const *batch,
                        size_t count) {
    enum { FEW = 4 };
    const bool sorted = in_order(batch, count);

    /* Timers with equal delays come in order, batch after batch, and so make one run. */
    struct loop__link *newest = due->ranks ? &due->runs[__builtin_ctzll(due->ranks)] : NULL;
    if (sorted && newest && may_follow(newest, batch[0])) {
        insert_each(newest, batch, count);
        return;
    }

    if (!sorted && count > FEW) {
        distribute(due, batch, count);
        batch = due->spread;
    }
    const int rank = __builtin_ctzll(++due->ranks);
    struct loop__link *run = &due->runs[rank];
    loop__list_init(run);
    insert_each(run, batch, count);
    for (int lower = 0; lower < rank; lower++) merge(run, &due->runs[lower]);
    reset_heap(due);
}

struct loop__timer_node *loop__due_heap_refresh(struct loop__due_heap *due) {
    while (due->count > 0) {
        const unsigned rank = due->heap[0].rank;
        if (loop__list_empty(&due->runs[rank])) {
            due->ranks &= ~(UINT64_C(1) << rank);
            due->count--;
            sift_down(due, 0, due->heap[due->count]);
            continue;
        }
        struct loop__timer_node *first = loop__timer_node_of(due->runs[rank].next);
        if (first->order == due->heap[0].order) return first;
        sift_down(due, 0, (struct loop__run_key){first->deadline, first->order, rank});
    }
    return NULL;
}
