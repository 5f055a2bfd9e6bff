/* A loop's pool of stacks.
 *
 * After a single burst the stacks are freed at once. If the pool has to allocate again soon after,
 * it keeps that many more, until a review finds that they have been unused for a second.
 *
 * A stack that is reused would come to hold every page that any of its coroutines has touched. So
 * it is trimmed between two of them, at most once a second. */
#include "coroutine/stack_pool.h"

#include "core/layer.h"

#include <loop/coroutine.h>

enum { SMALLEST_SIZE = 16 << 10, DEFAULT_SIZE = 256 << 10, LARGEST_SIZE = 1 << 30 };
enum { ALWAYS_KEPT = 64, RELEASED_AT_ONCE = 64 };

#define REVIEW_PERIOD LOOP_SEC

struct stacks {
    struct loop__layer layer;
    size_t size;
    struct loop__stack *retired;
    struct loop__stack *abandoned; /* kept as they are until the loop is freed */
    struct loop__stack *spare;     /* all of that size, with the warmest first */
    size_t spare_count;
    size_t most_spare;
    size_t unused;   /* the fewest spare stacks since the last review */
    size_t released; /* since then, because there were too many spares */
    struct loop__timer *review;
    struct loop__slabs slabs;
};

static struct loop__stack *pop_spare(struct stacks *stacks) {
    struct loop__stack *stack = stacks->spare;
    stacks->spare = stack->next;
    if (--stacks->spare_count < stacks->unused) stacks->unused = stacks->spare_count;
    return stack;
}

static void release_spares(struct stacks *stacks) {
    while (stacks->spare) loop__stack_release(&stacks->slabs, pop_spare(stacks));
}

/* Releases the unused stacks a few at a time, so as not to stall the loop. */
static void review(loop_t *loop, void *arg) {
    struct stacks *stacks = arg;
    for (int count = 0; stacks->unused > 0 && stacks->most_spare > ALWAYS_KEPT; count++) {
        if (count == RELEASED_AT_ONCE) {
            loop__real_timer_set(loop, stacks->review, 0);
            return;
        }
        stacks->unused--;
        stacks->most_spare--;
        loop__stack_release(&stacks->slabs, pop_spare(stacks));
    }
    stacks->unused = stacks->spare_count;
    stacks->released = 0;
    if (stacks->most_spare > ALWAYS_KEPT) {
        loop__real_timer_set(loop, stacks->review, REVIEW_PERIOD);
    } else {
        loop__timer_free(loop, stacks->review);
        stacks->review = NULL;
    }
}

static bool plan_review(loop_t *loop, struct stacks *stacks) {
    if (stacks->review) return true;
    if (loop__is_closing(loop)) return false;
    stacks->review = loop__real_timer_new(loop, review, stacks);
    if (stacks->review) loop__real_timer_set(loop, stacks->review, REVIEW_PERIOD);
    return stacks->review != NULL;
}

static LOOP__NOINLINE void free_stack(loop_t *loop, struct stacks *stacks,
                                      struct loop__stack *stack) {
    if (stack->abandoned) {
        stack->next = stacks->abandoned;
        stacks->abandoned = stack;
        return;
    }
    if (stack->size == stacks->size && plan_review(loop, stacks)) stacks->released++;
    loop__stack_release(&stacks->slabs, stack);
}

static LOOP__NOINLINE void trim(loop_t *loop, struct loop__stack *stack) {
    loop__stack_trim(stack);
    stack->trim_at = loop_now(loop) + REVIEW_PERIOD;
}

static LOOP__ALWAYS_INLINE void take_back(loop_t *loop, struct stacks *stacks) {
    struct loop__stack *stack = stacks->retired;
    if (!stack) return;
    stacks->retired = NULL;
    if (loop__is_sanitized()) loop__checked_end(&stack->checked);
    if (LOOP__UNLIKELY(stacks->spare_count >= stacks->most_spare || stack->size != stacks->size ||
                       stack->abandoned)) {
        free_stack(loop, stacks, stack);
        return;
    }
    if (LOOP__UNLIKELY(loop_now(loop) >= stack->trim_at)) trim(loop, stack);
    stack->next = stacks->spare;
    stacks->spare = stack;
    stacks->spare_count++;
}

static void flush(loop_t *loop, struct loop__layer *layer) {
    take_back(loop, (struct stacks *)layer);
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct stacks *stacks = (struct stacks *)layer;
    take_back(loop, stacks);
    release_spares(stacks);
    while (stacks->abandoned) {
        struct loop__stack *stack = stacks->abandoned;
        stacks->abandoned = stack->next;
        loop__stack_release(&stacks->slabs, stack);
    }
    loop__timer_free(loop, stacks->review);
}

static const struct loop__layer_ops stacks_layer = {
    .key = LOOP__STACK_LAYER, .size = sizeof(struct stacks), .flush = flush, .destroy = destroy};

static struct stacks *stacks_of(loop_t *loop) {
    struct stacks *stacks = loop__layer_find(loop, LOOP__STACK_LAYER);
    if (stacks || !(stacks = loop__layer_add(loop, &stacks_layer))) return stacks;
    stacks->size = DEFAULT_SIZE;
    stacks->most_spare = ALWAYS_KEPT;
    stacks->slabs.allocator = loop__allocator_of(loop);
    loop__list_init(&stacks->slabs.open);
    return stacks;
}

static LOOP__NOINLINE struct loop__stack *take_new(loop_t *loop) {
    struct stacks *stacks = stacks_of(loop);
    struct loop__stack *stack = stacks ? loop__stack_cut(&stacks->slabs, stacks->size) : NULL;
    if (!stack) return NULL;
    stack->trim_at = loop_now(loop) + REVIEW_PERIOD;
    if (stacks->released > 0) {
        stacks->released--;
        stacks->most_spare++;
    }
    return stack;
}

struct loop__stack *loop__stack_take(loop_t *loop) {
    struct stacks *stacks = loop__layer_find(loop, LOOP__STACK_LAYER);
    if (LOOP__LIKELY(stacks)) take_back(loop, stacks);
    return LOOP__LIKELY(stacks && stacks->spare) ? pop_spare(stacks) : take_new(loop);
}

void loop__stack_retire(loop_t *loop, struct loop__stack *stack) {
    struct stacks *stacks = loop__layer_find(loop, LOOP__STACK_LAYER);
    take_back(loop, stacks);
    stacks->retired = stack;
}

int loop_set_stack_size(loop_t *loop, size_t size) {
    if (size == 0) size = DEFAULT_SIZE;
    const int result = loop__admit(loop, size >= SMALLEST_SIZE && size <= LARGEST_SIZE);
    if (result < 0) return result;
    struct stacks *stacks = stacks_of(loop);
    if (!stacks) return -ENOMEM;

    const size_t page = loop__page_size();
    size = (size + page - 1) / page * page;
    if (size == stacks->size) return 0;
    release_spares(stacks);
    stacks->size = size;
    stacks->most_spare = ALWAYS_KEPT;
    stacks->released = 0;
    return 0;
}
