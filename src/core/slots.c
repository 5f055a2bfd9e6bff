/* The pages that slots come in. */
#include "core/slots.h"

#include <stdatomic.h>

/* A slot's number has 32 bits. */
#define MOST_PAGES (UINT32_MAX / LOOP__PAGE_SLOTS)

/* Stands in for every missing page, so that finding an id or a free slot needs no test for one. It
 * is never written. It is not const only so that it takes no room in the library's file. */
static _Alignas(LOOP__SMALL_SLOT) char no_page[LOOP__BLOCK_SIZE];

#define NO_PAGE ((struct loop__page *)(void *)no_page)

LOOP__COLD void loop__slots_init(struct loop__slots *slots) {
    /* Each loop's generations start far from the others', so another loop's id is not found. */
    static atomic_uint loops;
    const uint32_t scattered = atomic_fetch_add(&loops, 1) * UINT32_C(2654435769);
    *slots = (struct loop__slots){.current = {NO_PAGE, NO_PAGE},
                                  .first_generation = 1 + (scattered >> 3)};
    loop__list_init(&slots->with_room[false]);
    loop__list_init(&slots->with_room[true]);
}

static void free_page(struct loop__blocks *pool, struct loop__page *page) {
    loop__deallocate(pool->allocator, (void *)page->releases);
    loop__block_give(pool, page);
}

LOOP__COLD void loop__slots_free(struct loop__slots *slots, struct loop__blocks *pool) {
    for (size_t number = 0; number < slots->page_count; number++) {
        struct loop__page *page = slots->directory[number].page;
        if (page != NO_PAGE) free_page(pool, page);
    }
    loop__deallocate(pool->allocator, slots->directory);
}

static bool extend_directory(struct loop__slots *slots, const struct loop__allocator *allocator) {
    if (slots->page_count == MOST_PAGES) return false;
    struct loop__page_entry *directory = loop__grow(allocator, slots->directory, &slots->capacity,
                                                    slots->page_count + 1, sizeof *directory);
    if (!directory) return false;
    slots->directory = directory;
    directory[slots->page_count++] =
        (struct loop__page_entry){.page = NO_PAGE, .generation = slots->first_generation};
    slots->first_unused = (uint32_t)slots->page_count;
    return true;
}

static struct loop__page *new_page(struct loop__slots *slots, struct loop__blocks *pool,
                                   bool large) {
    if (!slots->first_unused && !extend_directory(slots, pool->allocator)) return NULL;
    struct loop__page *page = loop__block_take(pool);
    if (!page) return NULL;

    struct loop__page_entry *entry = &slots->directory[slots->first_unused - 1];
    const uint32_t generation = entry->generation;
    *page = (struct loop__page){
        .number = slots->first_unused - 1, .highest_generation = generation, .large = large};
    loop__list_init(&page->link);
    slots->first_unused = entry->next_unused;
    entry->page = page;
    entry->inner_bit = large;

    const size_t step = large ? 2 : 1;
    struct loop__free_slot **last = &page->free;
    for (size_t index = step; index < LOOP__PAGE_SLOTS; index += step) {
        struct loop__free_slot *slot = (struct loop__free_slot *)loop__slot_at(page, index);
        slot->object = (struct loop__object){.generation = generation, .index = (uint8_t)index};
        *last = slot;
        last = &slot->next;
    }
    *last = NULL;
    return page;
}

bool loop__slots_refill(struct loop__slots *slots, struct loop__blocks *pool, bool large) {
    struct loop__link *with_room = &slots->with_room[large];
    struct loop__page *page =
        loop__list_empty(with_room)
            ? new_page(slots, pool, large)
            : LOOP__CONTAINER_OF(loop__list_shift(with_room), struct loop__page, link);
    if (page) slots->current[large] = page;
    return page != NULL;
}

void loop__slots_update_page(struct loop__slots *slots, struct loop__blocks *pool,
                             struct loop__page *page) {
    if (page->used > 0) {
        loop__list_append(&slots->with_room[page->large], &page->link);
        return;
    }
    slots->directory[page->number] =
        (struct loop__page_entry){.page = NO_PAGE,
                                  .generation = page->highest_generation,
                                  .next_unused = slots->first_unused};
    slots->first_unused = page->number + 1;
    loop__list_cut(&page->link);
    free_page(pool, page);
}

struct loop__object *loop__slots_next(const struct loop__slots *slots, size_t *number) {
    while (*number / LOOP__PAGE_SLOTS < slots->page_count) {
        struct loop__page *page = slots->directory[*number / LOOP__PAGE_SLOTS].page;
        const size_t index = *number % LOOP__PAGE_SLOTS;
        *number += page->used > 0 ? 1 : LOOP__PAGE_SLOTS - index;
        struct loop__object *object = loop__slot_at(page, index);
        if (!(index & page->large) && object->tag) return object;
    }
    return NULL;
}
