/* The slots that objects live in, and the ids that name them.
 *
 * An id is a generation above a slot's number. Slots come in pages, which never move. A page that
 * empties is given back, and the directory remembers its highest generation, so no id recurs. */
#ifndef LOOP_SLOTS_H
#define LOOP_SLOTS_H

#include "base/compiler.h"
#include "base/list.h"
#include "core/blocks.h"

/* What every object begins with. */
struct loop__object {
    uint32_t generation;
    uint8_t index; /* in its page */
    uint8_t tag;   /* its kind, or 0 if no id finds it */
    uint8_t flags;
    uint8_t state; /* for its kind to use */
    union {
        loop_fn *fn;
        loop_fd_fn *fd_fn;
        loop_signal_fn *signal_fn;
        void (*layer_fn)(void);         /* of a type that its layer knows */
        struct loop__object *companion; /* a private object that serves it */
        struct loop__object *next_free;
    };
    void *arg;
};

enum {
    LOOP__SLOT_SIZE = LOOP__CACHE_LINE,
    LOOP__PAGE_SLOTS = LOOP__BLOCK_SIZE / LOOP__SLOT_SIZE, /* the first holds the page's header */
    LOOP__LAST_GENERATION = INT32_MAX,
};

typedef void loop__release_fn(void *arg);

struct loop__page {
    uint64_t untagged; /* zero, so that no id finds the header as an object */
    struct loop__object *free;
    uint32_t number;
    uint32_t used;
    uint32_t highest_generation;
    struct loop__link link;      /* among the pages with room, unless it is full or current */
    loop__release_fn **releases; /* by index; made when the first is set */
};

struct loop__page_entry {
    struct loop__page *page; /* while the number is vacant, one that is all zero */
    uint32_t generation;     /* that the next page of this number starts from */
    uint32_t next_vacant;    /* counted from 1 */
};

struct loop__slots {
    struct loop__page_entry *directory;
    size_t page_count, capacity;
    struct loop__page *current; /* slots are taken from here; it stays even when empty */
    struct loop__link with_room;
    uint32_t first_vacant;
    uint32_t first_generation;
};

void loop__slots_init(struct loop__slots *slots);
void loop__slots_free(struct loop__slots *slots, struct loop__blocks *pool);

/* Makes a page with room the current one. Gives false if there is no memory. */
bool loop__slots_refill(struct loop__slots *slots, struct loop__blocks *pool);

/* Files a page that has just gained room or emptied. */
void loop__slots_refile(struct loop__slots *slots, struct loop__blocks *pool,
                        struct loop__page *page);

/* Gives the first tagged object from slot *number on, and moves *number past it. Objects may come
 * and go between calls. */
struct loop__object *loop__slots_next(const struct loop__slots *slots, size_t *number);

static inline struct loop__object *loop__slot_at(struct loop__page *page, size_t index) {
    return (void *)((char *)page + index * LOOP__SLOT_SIZE);
}

static inline struct loop__page *loop__page_of(const struct loop__object *object) {
    return (void *)((char *)object - (size_t)object->index * LOOP__SLOT_SIZE);
}

static inline loop_id loop__id_of(const struct loop__object *object) {
    return (loop_id)((uint64_t)object->generation << 32 |
                     (loop__page_of(object)->number * LOOP__PAGE_SLOTS + object->index));
}

/* Gives the slot if its generation is the id's, whatever its tag, and otherwise NULL. */
static inline struct loop__object *loop__slots_match(const struct loop__slots *slots, loop_id id) {
    const uint32_t number = (uint32_t)id / LOOP__PAGE_SLOTS;
    if (LOOP__UNLIKELY(number >= slots->page_count)) return NULL;
    struct loop__object *object =
        loop__slot_at(slots->directory[number].page, (uint32_t)id % LOOP__PAGE_SLOTS);
    return LOOP__LIKELY(object->generation == (uint32_t)((uint64_t)id >> 32)) ? object : NULL;
}

/* Gives NULL for any id that does not name a live object. */
static inline struct loop__object *loop__slots_find(const struct loop__slots *slots, loop_id id) {
    struct loop__object *object = loop__slots_match(slots, id);
    return object && object->tag ? object : NULL;
}

/* Gives an untagged slot from a page that has room. */
static inline struct loop__object *loop__slot_take(struct loop__page *page) {
    struct loop__object *object = page->free;
    page->free = object->next_free;
    page->used++;
    return object;
}

static inline void loop__slot_give(struct loop__slots *slots, struct loop__blocks *pool,
                                   struct loop__object *object) {
    object->tag = 0;
    /* A slot whose generations are spent is retired: it counts as used for good. */
    if (LOOP__UNLIKELY(object->generation == LOOP__LAST_GENERATION)) return;
    const uint32_t generation = ++object->generation;

    struct loop__page *page = loop__page_of(object);
    if (generation > page->highest_generation) page->highest_generation = generation;
    object->next_free = page->free;
    page->free = object;
    page->used--;
    if (LOOP__UNLIKELY(!object->next_free || page->used == 0) && page != slots->current) {
        loop__slots_refile(slots, pool, page);
    }
}

#endif
