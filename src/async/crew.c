/* Spreads an interrupt over a crew, a slice at a time. */
#include "async/crew.h"

/* Its object's fn is `swept`, and its arg is the crew, or NULL once that is disbanded. */
struct sweep {
    struct loop__object object;
    struct loop__link members;
    struct loop__node node;
};

_Static_assert(sizeof(struct sweep) <= LOOP__SLOT_SIZE, "a sweep fits a slot");
_Static_assert(sizeof(struct loop__member) <= LOOP__SLOT_SIZE, "a member fits a slot");

static struct loop__member *member_of(struct loop__link *link) {
    return LOOP__OWNER(link, struct loop__member, link);
}

static struct sweep *sweep_of(const struct loop__crew *crew) {
    return (struct sweep *)crew->object.companion;
}

/* Interrupts the first members in a line, and moves them to the crew if there is one. */
static void interrupt_some(loop_t *loop, struct loop__link *line, size_t most,
                           struct loop__crew *crew) {
    for (; most > 0 && !loop__list_empty(line); most--) {
        struct loop__member *member = member_of(loop__list_shift(line));
        if (crew) loop__list_append(&crew->members, &member->link);
        loop__interrupt(loop, member->future);
    }
}

static void go_on_interrupting(loop_t *loop, struct loop__node *node) {
    struct sweep *sweep = LOOP__OWNER(node, struct sweep, node);
    struct loop__crew *crew = sweep->object.arg;
    interrupt_some(loop, &sweep->members, LOOP__SLICE, crew);
    if (!loop__list_empty(&sweep->members)) {
        loop__queue_task(loop, node);
        return;
    }
    loop__crew_fn *swept = (loop__crew_fn *)sweep->object.layer_fn;
    loop__object_free(loop, &sweep->object);
    if (!crew) return;
    crew->object.companion = NULL;
    swept(loop, crew);
}

void loop__crew_interrupt(loop_t *loop, struct loop__crew *crew, loop__crew_fn *swept) {
    struct loop__link line;
    loop__list_init(&line);
    loop__list_splice(&line, &crew->members);
    interrupt_some(loop, &line, LOOP__SLICE, crew);
    const bool leaves_some = !loop__list_empty(&line) && !loop->closing;
    struct sweep *sweep = leaves_some ? loop__object_new(loop, 0, crew) : NULL;
    if (!sweep) {
        interrupt_some(loop, &line, SIZE_MAX, crew);
        return;
    }
    crew->object.companion = &sweep->object;
    sweep->object.layer_fn = (void (*)(void))swept;
    loop__list_init(&sweep->members);
    loop__list_splice(&sweep->members, &line);
    sweep->node.run = go_on_interrupting;
    loop__queue_task(loop, &sweep->node);
}

void loop__crew_disband(struct loop__crew *crew) {
    loop__list_cut(&crew->members);
    if (sweep_of(crew)) sweep_of(crew)->object.arg = NULL;
}

static void describe_each(const struct loop__link *members,
                          const struct loop__description *description) {
    for (struct loop__link *link = members->next; link != members; link = link->next) {
        loop__describe_awaited(description, &member_of(link)->future->object);
    }
}

void loop__crew_describe(const struct loop__crew *crew,
                         const struct loop__description *description) {
    if (!description->on_awaited) return;
    describe_each(&crew->members, description);
    if (sweep_of(crew)) describe_each(&sweep_of(crew)->members, description);
}
