/* One future for many: all, all_settled, race and any.
 *
 * The members stay, with their results, until the last has ended. They are listed in order through
 * their args, and their context is the join. */
#include "async/future.h"

struct mode {
    struct loop__operation operation;
    bool failure_decides, success_decides;
};

/* Bits of a join's object.state. */
enum { DECIDED = 1, STARVED = 2, HAS_CANCELLED = 4, CONCLUDED = 8 };

/* Its object's arg is the first member, and its companion is the one whose result decided. */
struct join {
    struct loop__object object;
    struct loop__future *future;
    int64_t *results;
    union {
        size_t pending;  /* members and sweeps */
        int64_t outcome; /* once concluded */
    };
    struct loop__fan fan;
};

/* An interrupt on its way down a long list. Its object's arg is the join, and its companion is the
 * next member. */
struct sweep {
    struct loop__object object;
    struct loop__node node;
};

_Static_assert(sizeof(struct join) <= LOOP__SLOT_SIZE, "a join fits a slot");

static const struct mode *mode_of(const struct join *join) {
    return (const struct mode *)join->future->operation;
}

/* ---- The end ---- */

/* Gives out a member's result, or sees to what nobody receives. */
static void dismiss(loop_t *loop, struct join *join, struct loop__future *member) {
    const struct mode *mode = mode_of(join);
    const int64_t result = member->result;
    join->future->object.state |= member->object.state & LOOP__LATE;
    if (!mode->success_decides && !mode->failure_decides && join->outcome >= 0) {
        join->outcome += result >= 0;
    }
    if (join->results) {
        /* An entry that is no member has its result already. */
        while (join->object.state & STARVED && *join->results != -EINPROGRESS) join->results++;
        *join->results++ = result;
    }

    /* When all were asked for and the outcome is a success, the caller counts on its permits. */
    const bool keeps_permit = join->outcome >= 0 && !mode->success_decides &&
                              (member->object.state & LOOP__HOLDINGS) == LOOP__HOLDS_PERMIT;
    const bool expects_failures = mode->success_decides && !mode->failure_decides;
    if (join->results || &member->object == join->object.companion || keeps_permit ||
        (result < 0 && (expects_failures || result == join->outcome))) {
        loop__future_free(loop, member);
    } else {
        loop__future_discard(loop, member, "a member of a combinator");
    }
}

static loop__consumer_fn go_on_dismissing;

static void dismiss_members(loop_t *loop, struct join *join) {
    struct loop__future *member = join->object.arg;
    for (size_t count = 0; member && count < LOOP__SLICE; count++) {
        join->object.arg = member->object.arg;
        dismiss(loop, join, member);
        member = join->object.arg;
    }
    if (member) {
        member->node.run = go_on_dismissing;
        loop__queue_task(loop, &member->node);
        return;
    }
    loop__settle(loop, join->future, join->outcome);
    loop__object_free(loop, &join->object);
}

static void go_on_dismissing(loop_t *loop, struct loop__node *node) {
    dismiss_members(loop, loop__future_of(node)->context);
}

/* Gives the outcome. For all_settled, dismissing the members then counts up from 0. */
static int64_t judge(struct join *join) {
    if (!join->object.companion) {
        if (join->object.state & STARVED) return -ENOMEM;
        if (join->object.state & HAS_CANCELLED && join->future->object.state & LOOP__INTERRUPTED) {
            return -ECANCELED;
        }
        if (!mode_of(join)->success_decides) return 0;
        join->object.companion = join->object.arg;
    }
    const struct loop__future *decider = (struct loop__future *)join->object.companion;
    if (!join->results) join->future->object.state |= decider->object.state & LOOP__HOLDINGS;
    return decider->result;
}

static void conclude(loop_t *loop, struct join *join) {
    if (loop__futures_in_use(loop)->giving_up) join->results = NULL;
    join->outcome = judge(join);
    join->object.state |= CONCLUDED;
    dismiss_members(loop, join);
}

/* ---- Waiting ---- */

static void go_on_interrupting(loop_t *loop, struct loop__node *node);

/* Gives false if there is no memory. */
static LOOP__SLOW bool leave_to_sweep(loop_t *loop, struct join *join,
                                      struct loop__future *member) {
    struct sweep *sweep = loop__object_new(loop, 0, join);
    if (!sweep) return false;
    sweep->object.companion = &member->object;
    sweep->node.run = go_on_interrupting;
    loop__queue_task(loop, &sweep->node);
    join->pending++;
    return true;
}

static void interrupt_from(loop_t *loop, struct join *join, struct loop__future *member) {
    for (size_t count = 0; member; member = member->object.arg) {
        if (count++ == LOOP__SLICE && leave_to_sweep(loop, join, member)) return;
        loop__interrupt(loop, member);
    }
}

static void go_on_interrupting(loop_t *loop, struct loop__node *node) {
    struct sweep *sweep = LOOP__OWNER(node, struct sweep, node);
    struct join *join = sweep->object.arg;
    interrupt_from(loop, join, (struct loop__future *)sweep->object.companion);
    loop__object_free(loop, &sweep->object);
    if (--join->pending == 0) conclude(loop, join);
}

static void interrupt_members(loop_t *loop, struct loop__fan *fan) {
    struct join *join = LOOP__OWNER(fan, struct join, fan);
    interrupt_from(loop, join, join->object.arg);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct join *join = future->data;
    if (!(join->object.state & (DECIDED | CONCLUDED))) loop__fan_out(loop, &join->fan);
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

static void member_ended(loop_t *loop, struct loop__node *node) {
    struct loop__future *member = loop__future_of(node);
    struct join *join = member->context;
    const struct mode *mode = mode_of(join);
    const bool decides = member->result < 0 ? mode->failure_decides : mode->success_decides;
    if (member->result == -ECANCELED) join->object.state |= HAS_CANCELLED;
    if (decides && !(join->object.state & DECIDED)) {
        join->object.state |= DECIDED;
        join->object.companion = &member->object;
        interrupt_members(loop, &join->fan);
    }
    if (--join->pending == 0) conclude(loop, join);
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
    struct join *join = loop__reserved_slot(loop);
    struct loop__future *future = join ? loop__reserved_future(loop, &mode->operation, join) : NULL;
    if (!future) {
        if (join) loop__object_free(loop, &join->object);
        return abandon(loop, futures, count, results);
    }

    join->object.companion = NULL;
    join->future = future;
    join->results = results;
    join->pending = 0;
    join->fan.spread = interrupt_members;
    enlist(loop, join, futures, count);
    if (join->object.state & STARVED) interrupt_members(loop, &join->fan);
    if (join->pending == 0) conclude(loop, join);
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
