/* One future for many: all, all_settled, race and any.
 *
 * The members stay, with their results, until the last has ended. They are listed in order through
 * their args. A member's context is the join while it is pending, and afterwards only if its result
 * is the one that decided the outcome. */
#include "async/future.h"

struct mode {
    struct loop__operation operation;
    bool failure_decides, success_decides;
};

/* Bits of a join's object.state. */
enum { DECIDED = 1, STARVED = 2 };

/* Its object's arg is the first member. */
struct join {
    struct loop__object object;
    struct loop__future *future;
    int64_t *results;
    size_t pending;
    struct loop__fan fan;
};

_Static_assert(sizeof(struct join) <= LOOP__SLOT_SIZE, "a join fits a slot");

static const struct mode *mode_of(const struct join *join) {
    return (const struct mode *)join->future->operation;
}

static void interrupt_members(loop_t *loop, struct loop__fan *fan) {
    const struct join *join = LOOP__OWNER(fan, struct join, fan);
    for (struct loop__future *member = join->object.arg; member; member = member->object.arg) {
        loop__interrupt(loop, member);
    }
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    loop__fan_out(loop, &((struct join *)future->data)->fan);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    if (!description->on_awaited) return;
    const struct join *join = future->data;
    for (const struct loop__future *each = join->object.arg; each; each = each->object.arg) {
        if (!loop__is_settled(each)) loop__describe_awaited(description, &each->object);
    }
}

/* ---- The end ---- */

/* Gives the member whose result is the outcome, or else NULL and the outcome. */
static struct loop__future *judge(const struct join *join, int64_t *outcome) {
    const struct mode *mode = mode_of(join);
    int64_t successes = 0;
    bool cancelled = false;
    for (struct loop__future *member = join->object.arg; member; member = member->object.arg) {
        if (member->context) return member;
        successes += member->result >= 0;
        cancelled |= member->result == -ECANCELED;
    }

    if (join->object.state & STARVED) {
        *outcome = -ENOMEM;
    } else if (cancelled && join->future->object.state & LOOP__INTERRUPTED) {
        *outcome = -ECANCELED;
    } else if (mode->success_decides) {
        return join->object.arg;
    } else {
        *outcome = mode->failure_decides ? 0 : successes;
    }
    return NULL;
}

static void finish(loop_t *loop, struct join *join) {
    const struct mode *mode = mode_of(join);
    struct loop__future *future = join->future;
    struct loop__future *member = join->object.arg;
    int64_t *results = loop__futures_of(loop)->giving_up ? NULL : join->results;
    const bool has_gaps = join->object.state & STARVED;
    int64_t outcome = 0;
    const struct loop__future *decider = judge(join, &outcome);
    loop__object_free(loop, &join->object);

    if (decider) {
        outcome = decider->result;
        if (!results) future->object.state |= decider->object.state & LOOP__HOLDINGS;
    }
    for (const struct loop__future *each = member; each; each = each->object.arg) {
        future->object.state |= each->object.state & LOOP__LATE;
    }
    loop__settle(loop, future, outcome);

    /* When all were asked for and the outcome is a success, the caller counts on its permits. */
    const bool keeps_permits = outcome >= 0 && !mode->success_decides;
    const bool expects_failures = mode->success_decides && !mode->failure_decides;
    for (struct loop__future *next = NULL; member; member = next) {
        next = member->object.arg;
        if (results) {
            while (has_gaps && *results != -EINPROGRESS) results++; /* an entry that is no member */
            *results++ = member->result;
        }
        const bool is_permit = (member->object.state & LOOP__HOLDINGS) == LOOP__HOLDS_PERMIT;
        if (results || member == decider || (is_permit && keeps_permits) ||
            (member->result < 0 && (expects_failures || member->result == outcome))) {
            loop__future_free(loop, member);
        } else {
            loop__future_discard(loop, member, "a member of a combinator");
        }
    }
}

static void member_ended(loop_t *loop, struct loop__node *node) {
    struct loop__future *member = loop__future_of(node);
    struct join *join = member->context;
    const struct mode *mode = mode_of(join);
    const bool decides = member->result < 0 ? mode->failure_decides : mode->success_decides;
    if (decides && !(join->object.state & DECIDED)) {
        join->object.state |= DECIDED;
        interrupt_members(loop, &join->fan);
    } else {
        member->context = NULL;
    }
    if (--join->pending == 0) finish(loop, join);
}

/* ---- The start ---- */

/* An entry that cannot be taken becomes a member that has failed, if there is memory. */
static struct loop__future *member_for(loop_t *loop, loop_future entry, int64_t *error) {
    struct loop__future *member = NULL;
    *error = loop__future_find(loop, entry, &member);
    if (*error == 0) return member;

    struct loop__object *slot = loop__object_new(loop, 0, NULL);
    if (!slot) return NULL;
    member = loop__future_init(loop__futures_in_use(loop)->tag, slot, &loop__no_operation, NULL);
    loop__settle(loop, member, *error);
    return member;
}

static void enlist(loop_t *loop, struct join *join, const loop_future *futures, size_t count) {
    struct loop__object *last = &join->object;
    for (size_t i = 0; i < count; i++) {
        int64_t error = 0;
        struct loop__future *member = member_for(loop, futures[i], &error);
        if (join->results) join->results[i] = member ? -EINPROGRESS : error;
        if (!member) {
            join->object.state = DECIDED | STARVED;
            continue;
        }
        member->context = join;
        last->arg = member;
        last = &member->object;
        join->pending++;
        loop__take(loop, member, member_ended);
    }
    last->arg = NULL;
}

/* With nowhere to keep count, all that can be done is to end each operation. */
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
    if (!loop || (count ? !futures : mode->success_decides)) return loop__failed(-EINVAL);
    struct join *join = loop__reserved_slot(loop, NULL);
    struct loop__future *future = join ? loop__reserved_future(loop, &mode->operation, join) : NULL;
    if (!future) {
        if (join) loop__object_free(loop, &join->object);
        return abandon(loop, futures, count, results);
    }

    join->future = future;
    join->results = results;
    join->pending = 0;
    join->fan.spread = interrupt_members;
    enlist(loop, join, futures, count);
    if (join->object.state & STARVED) interrupt_members(loop, &join->fan);
    if (join->pending == 0) finish(loop, join);
    return loop__handle_of(future);
}

loop_future loop_all(loop_t *loop, const loop_future *futures, size_t count, int64_t *results) {
    static const struct mode mode = {
        {.name = "loop_all", .interrupt = interrupt, .describe = describe}, true, false};
    return combine(loop, &mode, futures, count, results);
}

loop_future loop_all_settled(loop_t *loop, const loop_future *futures, size_t count,
                             int64_t *results) {
    static const struct mode mode = {
        {.name = "loop_all_settled", .interrupt = interrupt, .describe = describe}, false, false};
    return combine(loop, &mode, futures, count, results);
}

loop_future loop_race(loop_t *loop, const loop_future *futures, size_t count, int64_t *results) {
    static const struct mode mode = {
        {.name = "loop_race", .interrupt = interrupt, .describe = describe}, true, true};
    return combine(loop, &mode, futures, count, results);
}

loop_future loop_any(loop_t *loop, const loop_future *futures, size_t count, int64_t *results) {
    static const struct mode mode = {
        {.name = "loop_any", .interrupt = interrupt, .describe = describe}, false, true};
    return combine(loop, &mode, futures, count, results);
}
