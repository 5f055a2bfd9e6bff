/* Asserts that the core's structures are consistent, and asks each object and layer to do so. */
#include "core/descriptors.h"
#include "core/timer/timer_queue.h"

static void check_page(const struct loop__slots *slots, size_t number) {
    const struct loop__page *page = slots->directory[number].page;
    size_t free_count = 0;
    for (const struct loop__free_slot *slot = page->free; slot; slot = slot->next, free_count++) {
        LOOP__ASSERT(loop__page_of(&slot->object) == page && slot->object.tag == LOOP__PRIVATE);
        LOOP__ASSERT(slot->object.generation <= page->highest_generation);
    }
    if (page->used + free_count == 0) return; /* the number is unused */
    LOOP__ASSERT(page->number == number && slots->directory[number].inner_bit == page->large);
    LOOP__ASSERT(page->used + free_count == (page->large ? 127 : 255));
    const bool is_listed = page->free && page != slots->current[page->large];
    LOOP__ASSERT(is_listed == !loop__list_empty(&page->link));
}

static void check_objects(const loop_t *loop) {
    size_t position = 0, holds = 0;
    for (const struct loop__object *object = NULL; (object = loop__next_object(loop, &position));) {
        const struct loop__kind *kind = loop__kind_of(loop, object);
        LOOP__ASSERT(kind);
        LOOP__ASSERT(loop__object_of(loop, loop__id_of(object)) == object);
        holds += loop__keeps_alive(object);
        if (kind->check) kind->check(loop, object);
    }
    LOOP__ASSERT(holds + loop->layer_holds == loop->holds);
}

static void check_descriptor(const struct loop__descriptor *entry, int fd) {
    uint32_t readers = 0, writers = 0;
    for (const struct loop__watcher *watcher = entry->first; watcher;) {
        LOOP__ASSERT(watcher->fd == fd && watcher->events != 0);
        LOOP__ASSERT(!watcher->ready == loop__list_empty(&watcher->ready_link));
        readers += (watcher->events & LOOP_READ) != 0;
        writers += (watcher->events & LOOP_WRITE) != 0;
        watcher = loop__next_sibling(watcher);
        if (watcher == entry->first) break;
    }
    LOOP__ASSERT(readers == entry->readers && writers == entry->writers);
    LOOP__ASSERT(entry->dirty || entry->in_kernel == loop__wanted_events(entry));
}

static void check_descriptors(const struct loop__descriptors *all) {
    size_t in_kernel = 0;
    for (size_t fd = 0; fd < all->capacity; fd++) {
        check_descriptor(&all->table[fd], (int)fd);
        in_kernel += all->table[fd].in_kernel != 0;
    }
    LOOP__ASSERT(in_kernel == all->in_kernel);
}

/* Every timer in the list is due no earlier than `earliest`, and follows its predecessor. */
static void check_timer_list(const struct loop__link *list, loop_ns earliest, bool sorted) {
    for (struct loop__link *link = list->next; link != list; link = link->next) {
        const struct loop__timer_node *node = loop__timer_node_of(link);
        LOOP__ASSERT(link->next->previous == link && node->deadline >= earliest);
        LOOP__ASSERT(!sorted || link->next == list ||
                     loop__timer_node_before(node, loop__timer_node_of(link->next)));
    }
}

static void check_timers(const struct loop__timer_queue *queue) {
    const struct loop__wheel *wheel = &queue->wheel;
    LOOP__ASSERT(queue->horizon >= wheel->cursor);
    for (unsigned i = 0; i < LOOP__LEVELS * LOOP__BUCKETS; i++) {
        if (!(wheel->occupied[i / LOOP__BUCKETS] >> i % LOOP__BUCKETS & 1)) continue;
        LOOP__ASSERT(wheel->buckets[i].earliest > wheel->cursor);
        for (int lane = 0; lane < LOOP__LANES; lane++) {
            check_timer_list(&wheel->buckets[i].lanes[lane], wheel->buckets[i].earliest, false);
        }
    }
    for (unsigned i = 0; i < queue->due.count; i++) {
        const struct loop__run_key *key = &queue->due.heap[i];
        LOOP__ASSERT(i == 0 || queue->due.heap[(i - 1) / 2].deadline <= key->deadline);
        check_timer_list(&queue->due.runs[key->rank], key->deadline, true);
    }
}

void loop__check_invariants(loop_t *loop) {
    /* A check visits everything, so a large loop is checked less often, at a constant cost a turn.
     */
    enum { FREE_VISITS = 1024, VISITS_A_TURN = 16 };
    const size_t visits = loop->slots.page_count * LOOP__PAGE_SLOTS + loop->descriptors.capacity;
    if (visits > FREE_VISITS && ++loop->unchecked_turns < visits / VISITS_A_TURN) return;
    loop->unchecked_turns = 0;

    for (size_t number = 0; number < loop->slots.page_count; number++) {
        check_page(&loop->slots, number);
    }
    check_objects(loop);
    check_descriptors(&loop->descriptors);
    if (loop->timers) loop__timers_tidy(loop);
    if (loop->timers) check_timers(loop->timers);
    if (loop->real_timers) check_timers(loop->real_timers);
    loop__layers_call(loop, LOOP__LAYER_OP(check));
}
