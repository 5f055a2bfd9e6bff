/* One future for many: loop_all, loop_all_settled, loop_race and loop_any.
 *
 * The members stay in the set, with their results, until the last one has ended. */
#include "future/future_set.h"
#include "future/race.h"

/* Which results decide a combinator, and so interrupt the other members. */
struct mode {
    struct loop__operation operation;
    bool failure_decides, success_decides;
};

struct combinator {
    struct loop__future future;
    struct loop__future_set members;
    struct loop__future *decider; /* the member whose result decided, or NULL */
    int64_t *results;             /* the caller's, or NULL */
    uint32_t pending;             /* members that have not ended */
    bool decided;
    bool out_of_memory; /* an entry that had failed could not be made a member */
    bool has_cancelled_member;
};

LOOP__ASSERT_FITS(struct combinator, LOOP__LARGE_SLOT);

static const struct mode *mode_of(const struct combinator *self) {
    return (const struct mode *)self->future.operation;
}

/* ---- The end ---- */

static int64_t count_successes(const struct loop__link *members) {
    int64_t count = 0;
    for (struct loop__link *link = members->next; link != members; link = link->next) {
        count += loop__member_of(link)->result >= 0;
    }
    return count;
}

static struct loop__future *first_that_took(const struct loop__link *members) {
    struct loop__link *link = members->next;
    while (!loop__member_of(link)->state.took) link = link->next;
    return loop__member_of(link);
}

static int64_t find_outcome(struct combinator *self) {
    const struct mode *mode = mode_of(self);
    /* A member that took something wins, even if another settled just before it. */
    if (self->future.state.took) self->decider = first_that_took(&self->members.members);
    if (!self->decider) {
        if (self->out_of_memory) return -ENOMEM;
        if (self->has_cancelled_member && self->future.state.interrupted) return -ECANCELED;
        if (mode->failure_decides) return 0;
        if (!mode->success_decides) return count_successes(&self->members.members);
        self->decider = loop__member_of(self->members.members.next); /* all of loop_any's failed */
    }
    if (!self->results) self->future.state.holding = self->decider->state.holding;
    return self->decider->result;
}

/* Whether a member that did not win a race has taken something that cannot be released. */
static bool is_lost(const struct loop__future *loser) {
    return loser->state.racing && loser->state.took && loser->state.holding == LOOP__HOLDS_NOTHING;
}

/* Whether a member's result needs no report or clean-up, although there is no `results` array. */
static bool is_accounted_for(const struct combinator *self, const struct loop__future *member,
                             int64_t outcome) {
    const struct mode *mode = mode_of(self);
    if (member == self->decider) return true;
    if (member->result < 0) {
        const bool expects_failures = mode->success_decides && !mode->failure_decides;
        return expects_failures || member->result == outcome;
    }
    if (member->state.holding == LOOP__HOLDS_NOTHING) return !is_lost(member);
    /* A caller that asked for all, and got a success, counts on holding the permits. */
    return member->state.holding == LOOP__HOLDS_PERMIT && outcome >= 0 && !mode->success_decides;
}

static void store_result(struct combinator *self, int64_t result) {
    /* An entry that is not a member has its result already. */
    while (self->out_of_memory && *self->results != -EINPROGRESS) self->results++;
    *self->results++ = result;
}

static void conclude(loop_t *loop, struct combinator *self) {
    if (loop__futures_of(loop)->giving_up) self->results = NULL;
    const int64_t outcome = find_outcome(self);
    self->decided = true;
    while (!loop__future_set_is_empty(&self->members)) {
        struct loop__future *member = loop__member_of(loop__list_shift(&self->members.members));
        if (member->state.must_yield) self->future.state.must_yield = true;
        if (self->results) store_result(self, member->result);
        if (self->results || is_accounted_for(self, member, outcome)) {
            loop__future_free(loop, member);
        } else {
            if (is_lost(member)) member->result = -LOOP_ELOST;
            loop__future_discard(loop, member, "a member of a combinator");
        }
    }
    loop__settle(loop, &self->future, outcome);
}

/* ---- Waiting ---- */

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct combinator *self = (struct combinator *)future;
    if (!self->decided) loop__future_set_interrupt(loop, &self->members);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    loop__future_set_describe(&((const struct combinator *)future)->members, description);
}

static bool decides(const struct combinator *self, const struct loop__future *member) {
    return member->result < 0 ? mode_of(self)->failure_decides : mode_of(self)->success_decides;
}

static void decide(loop_t *loop, struct combinator *self, struct loop__future *decider) {
    self->decided = true;
    self->decider = decider;
    loop__future_set_interrupt(loop, &self->members);
}

static void member_ended(loop_t *loop, struct loop__node *node) {
    struct loop__future *member = loop__future_of(node);
    struct combinator *self = member->context;
    if (member->result == -ECANCELED) self->has_cancelled_member = true;
    if (decides(self, member) && !self->decided) decide(loop, self, member);
    if (--self->pending == 0) conclude(loop, self);
}

/* ---- The start ---- */

/* An entry that cannot be taken becomes a member that has failed, if there is memory. */
static void add(loop_t *loop, struct combinator *self, loop_future entry, int64_t *result) {
    struct loop__future *member = loop__future_find(loop, entry);
    const int64_t error = member ? 0 : loop__future_error(loop, entry);
    if (!member) member = loop__settled_future(loop, error);
    if (result) *result = member ? -EINPROGRESS : error;
    if (!member) {
        self->out_of_memory = true;
        return;
    }
    self->pending++;
    loop__future_set_add(loop, &self->members, member, member_ended, self);
    if (self->results || !mode_of(self)->success_decides) return;
    loop__enter_race(loop, member);
    /* A yield has settled too, but the tasks that go before it may let another member win. */
    if (loop__is_settled(member) && !member->state.by_task && decides(self, member))
        self->future.state.has_winner = true;
}

/* With no memory to wait for the operations, all that can be done is to end them. */
static loop_future abandon(loop_t *loop, const loop_future *futures, size_t count,
                           int64_t *results) {
    for (size_t i = 0; i < count; i++) {
        loop_interrupt(loop, futures[i]);
        if (futures[i].id > 0) loop_detach(loop, futures[i]);
        if (results) results[i] = -ENOMEM;
    }
    return loop__failed(-ENOMEM);
}

static loop_future combine(loop_t *loop, const struct mode *mode, const loop_future *futures,
                           size_t count, int64_t *results) {
    const bool valid = count > 0 ? futures != NULL : !mode->success_decides;
    const int error = valid ? loop__check(loop) : -EINVAL;
    if (error < 0) return loop__failed(error);
    struct combinator *self = loop__reserved_future(loop, &mode->operation);
    if (!self) return abandon(loop, futures, count, results);

    loop__future_set_init(&self->members);
    self->decider = NULL;
    self->results = results;
    self->pending = 0;
    self->decided = self->out_of_memory = self->has_cancelled_member = false;
    for (size_t i = 0; i < count; i++) add(loop, self, futures[i], results ? &results[i] : NULL);
    if (self->out_of_memory) decide(loop, self, NULL);
    if (self->pending == 0) conclude(loop, self);
    return loop__handle_of(&self->future);
}

loop_future loop_all(loop_t *loop, const loop_future *futures, size_t count, int64_t *results) {
    static const struct mode mode = {
        .operation = {.name = "loop_all", .interrupt = interrupt, .describe = describe},
        .failure_decides = true};
    return combine(loop, &mode, futures, count, results);
}

loop_future loop_all_settled(loop_t *loop, const loop_future *futures, size_t count,
                             int64_t *results) {
    static const struct mode mode = {
        .operation = {.name = "loop_all_settled", .interrupt = interrupt, .describe = describe},
        .failure_decides = false};
    return combine(loop, &mode, futures, count, results);
}

loop_future loop_race(loop_t *loop, const loop_future *futures, size_t count, int64_t *results) {
    static const struct mode mode = {
        .operation = {.name = "loop_race", .interrupt = interrupt, .describe = describe},
        .failure_decides = true,
        .success_decides = true};
    return combine(loop, &mode, futures, count, results);
}

loop_future loop_any(loop_t *loop, const loop_future *futures, size_t count, int64_t *results) {
    static const struct mode mode = {
        .operation = {.name = "loop_any", .interrupt = interrupt, .describe = describe},
        .success_decides = true};
    return combine(loop, &mode, futures, count, results);
}
