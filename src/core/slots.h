/* The slots that objects live in, and the ids that name them.
 *
 * An id is a generation in the high 32 bits and a slot's number in the low 32. Slots come in pages,
 * which never move. When a page empties it is freed, and the directory remembers its highest
 * generation, so no id is ever used twice. */
#ifndef LOOP_SLOTS_H
#define LOOP_SLOTS_H

#include "base/compiler.h"
#include "base/list.h"
#include "core/blocks.h"

/* The first member of every object. */
struct loop__object {
    uint32_t generation;
    uint8_t index; /* its offset in its page, in units of LOOP__SMALL_SLOT */
    uint8_t tag;   /* its kind, or 0 if no id finds it */
    uint8_t flags;
};

struct loop__free_slot {
    struct loop__object object;
    struct loop__free_slot *next;
};

/* All the slots of a page have the same size. The first one holds the page's header. */
enum {
    LOOP__SMALL_SLOT = LOOP__CACHE_LINE,
    LOOP__LARGE_SLOT = 2 * LOOP__SMALL_SLOT,
    LOOP__PAGE_SLOTS = LOOP__BLOCK_SIZE / LOOP__SMALL_SLOT,
    LOOP__LAST_GENERATION = INT32_MAX,
};

typedef void loop__release_fn(void *arg);

struct loop__page {
    struct loop__object untagged; /* zero, so that no id finds the header as an object */
    struct loop__free_slot *free;
    uint32_t number;
    uint32_t used;
    uint32_t highest_generation;
    bool large;
    struct loop__link link;      /* among the pages with room, unless it is full or current */
    loop__release_fn **releases; /* from loop_on_end, by index; made when the first is set */
};

struct loop__page_entry {
    struct loop__page *page; /* while the number is unused, a page that is all zero */
    uint32_t generation;     /* where the next page with this number starts */
    union {
        uint32_t inner_bit;   /* if an id has it, the id points into the middle of a large slot */
        uint32_t next_unused; /* while the number is unused: the next such number, plus 1 */
    };
};

struct loop__slots {
    struct loop__page_entry *directory;
    size_t page_count, capacity;

    /* Both are indexed by `large`. Slots come from the current page, which stays when empty. */
    struct loop__page *current[2];
    struct loop__link with_room[2];

    uint32_t first_unused; /* a page number plus 1, or 0 */
    uint32_t first_generation;
};

void loop__slots_init(struct loop__slots *slots);
void loop__slots_free(struct loop__slots *slots, struct loop__blocks *pool);

/* Makes a page with room the current one. Returns false if there is no memory. */
bool loop__slots_refill(struct loop__slots *slots, struct loop__blocks *pool, bool large);

/* Lists a page that has just gained room, or frees one that has just emptied. */
void loop__slots_update_page(struct loop__slots *slots, struct loop__blocks *pool,
                             struct loop__page *page);

/* Returns the first tagged object from slot *number on, and moves *number past it. Objects may be
 * made and freed between calls. */
struct loop__object *loop__slots_next(const struct loop__slots *slots, size_t *number);

static inline struct loop__object *loop__slot_at(struct loop__page *page, size_t index) {
    return (void *)((char *)page + index * LOOP__SMALL_SLOT);
}

static inline struct loop__page *loop__page_of(const struct loop__object *object) {
    return (void *)((char *)object - (size_t)object->index * LOOP__SMALL_SLOT);
}

static inline loop_id loop__id_of(const struct loop__object *object) {
    return (loop_id)((uint64_t)object->generation << 32 |
                     (loop__page_of(object)->number * LOOP__PAGE_SLOTS + object->index));
}

/* Returns the slot if it has the id's generation, whatever its tag, and otherwise NULL. */
static inline struct loop__object *loop__slots_match(const struct loop__slots *slots, loop_id id) {
    const uint32_t number = (uint32_t)id / LOOP__PAGE_SLOTS;
    if (LOOP__UNLIKELY(number >= slots->page_count)) return NULL;
    const struct loop__page_entry *entry = &slots->directory[number];
    if (LOOP__UNLIKELY((uint32_t)id & entry->inner_bit)) return NULL;
    struct loop__object *object = loop__slot_at(entry->page, (uint32_t)id % LOOP__PAGE_SLOTS);
    return LOOP__LIKELY(object->generation == (uint32_t)((uint64_t)id >> 32)) ? object : NULL;
}

/* Returns an untagged slot, or NULL if there is no memory. */
static inline struct loop__object *loop__slot_take(struct loop__slots *slots,
                                                   struct loop__blocks *pool, bool large) {
    if (LOOP__UNLIKELY(!slots->current[large]->free) && !loop__slots_refill(slots, pool, large)) {
        return NULL;
    }
    struct loop__page *page = slots->current[large];
    struct loop__free_slot *slot = page->free;
    page->free = slot->next;
    page->used++;
    return &slot->object;
}

static inline void loop__slot_give(struct loop__slots *slots, struct loop__blocks *pool,
                                   struct loop__object *object) {
    object->tag = 0;
    /* A slot that has used up its generations is retired: it counts as used from now on. */
    if (LOOP__UNLIKELY(object->generation == LOOP__LAST_GENERATION)) return;
    const uint32_t generation = ++object->generation;

    struct loop__page *page = loop__page_of(object);
    struct loop__free_slot *slot = (struct loop__free_slot *)object;
    if (generation > page->highest_generation) page->highest_generation = generation;
    slot->next = page->free;
    page->free = slot;
    page->used--;
    if (LOOP__UNLIKELY(!slot->next || page->used == 0) && page != slots->current[page->large]) {
        loop__slots_update_page(slots, pool, page);
    }
}

#endif
