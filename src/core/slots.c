/* The pages that slots come in. */
#include "core/slots.h"

#include <stdatomic.h>

/* A slot's number has 32 bits. */
#define MOST_PAGES (UINT32_MAX / LOOP__PAGE_SLOTS)

/* Stands in for each page that was given back, so that finding an id needs no test for that. It is
 * never written, and is not const only so that it takes no room in the library's file. */
static _Alignas(LOOP__SLOT_SIZE) char no_page[LOOP__BLOCK_SIZE];

#define NO_PAGE ((struct loop__page *)(void *)no_page)

void loop__slots_init(struct loop__slots *slots) {
    /* Loops start far apart, so an id that is shown to the wrong loop is all but surely stale. */
    static atomic_uint loops;
    const uint32_t scattered = atomic_fetch_add(&loops, 1) * UINT32_C(2654435769);
    *slots = (struct loop__slots){.first_generation = 1 + (scattered >> 3)};
    loop__list_init(&slots->with_room);
}

static void give_page(struct loop__blocks *pool, struct loop__page *page) {
    loop__deallocate(pool->allocator, (void *)page->releases);
    loop__block_give(pool, page);
}

void loop__slots_free(struct loop__slots *slots, struct loop__blocks *pool) {
    for (size_t number = 0; number < slots->page_count; number++) {
        if (slots->directory[number].page != NO_PAGE)
            give_page(pool, slots->directory[number].page);
    }
    loop__deallocate(pool->allocator, slots->directory);
}

static bool add_vacancy(struct loop__slots *slots, const struct loop__allocator *allocator) {
    if (slots->page_count == MOST_PAGES) return false;
    struct loop__page_entry *directory = loop__grow(allocator, slots->directory, &slots->capacity,
                                                    slots->page_count + 1, sizeof *directory);
    if (!directory) return false;
    slots->directory = directory;
    directory[slots->page_count++] =
        (struct loop__page_entry){.page = NO_PAGE, .generation = slots->first_generation};
    slots->first_vacant = (uint32_t)slots->page_count;
    return true;
}

static struct loop__page *new_page(struct loop__slots *slots, struct loop__blocks *pool) {
    if (!slots->first_vacant && !add_vacancy(slots, pool->allocator)) return NULL;
    struct loop__page *page = loop__block_take(pool);
    if (!page) return NULL;

    *page = (struct loop__page){.number = slots->first_vacant - 1, .free = loop__slot_at(page, 1)};
    loop__list_init(&page->link);
    struct loop__page_entry *entry = &slots->directory[page->number];
    slots->first_vacant = entry->next_vacant;
    entry->page = page;

    const uint32_t generation = page->highest_generation = entry->generation;
    for (size_t index = 1; index < LOOP__PAGE_SLOTS; index++) {
        struct loop__object *object = loop__slot_at(page, index);
        object->generation = generation;
        object->index = (uint8_t)index;
        object->tag = 0;
        object->next_free = loop__slot_at(page, index + 1);
    }
    loop__slot_at(page, LOOP__PAGE_SLOTS - 1)->next_free = NULL;
    return page;
}

bool loop__slots_refill(struct loop__slots *slots, struct loop__blocks *pool) {
    struct loop__page *page =
        loop__list_empty(&slots->with_room)
            ? new_page(slots, pool)
            : LOOP__OWNER(loop__list_shift(&slots->with_room), struct loop__page, link);
    if (page) slots->current = page;
    return page != NULL;
}

void loop__slots_refile(struct loop__slots *slots, struct loop__blocks *pool,
                        struct loop__page *page) {
    if (page->used > 0) {
        loop__list_append(&slots->with_room, &page->link);
        return;
    }

    struct loop__page_entry *entry = &slots->directory[page->number];
    entry->generation = page->highest_generation;
    entry->page = NO_PAGE;
    entry->next_vacant = slots->first_vacant;
    slots->first_vacant = page->number + 1;
    loop__list_cut(&page->link);
    give_page(pool, page);
}

struct loop__object *loop__slots_next(const struct loop__slots *slots, size_t *number) {
    while (*number / LOOP__PAGE_SLOTS < slots->page_count) {
        struct loop__page *page = slots->directory[*number / LOOP__PAGE_SLOTS].page;
        const size_t index = *number % LOOP__PAGE_SLOTS;
        if (page->used == 0) {
            *number += LOOP__PAGE_SLOTS - index;
            continue;
        }
        ++*number;
        if (index > 0 && loop__slot_at(page, index)->tag) return loop__slot_at(page, index);
    }
    return NULL;
}
