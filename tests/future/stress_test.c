/* Seeded random programs, freed at a random point. Every callback runs exactly once, no item or
 * permit is lost or doubled, no buffer is touched late, and nothing leaks.
 *
 * LOOP_TEST_SEED is the first program's seed, and LOOP_TEST_PROGRAMS their number. */
#include "support/futures.h"

#include <inttypes.h>

enum { BUDGET = 150, ROOM = 16 * BUDGET, CHANNELS = 2, PERMITS = 2, RETURNED = -2 };

/* The argument of one callback or coroutine, which is also an item or room for one. */
struct call {
    int runs;
    int item;
    int sent, received;
};

static struct program {
    uint64_t seed;
    struct rng rng;
    int budget;
    loop_id channels[CHANNELS], semaphore, event, group;
    struct call calls[ROOM];
    loop_future made[ROOM], untaken[ROOM];
    size_t call_count, made_count, untaken_count;
} program;

#define require(condition) ((condition) ? (void)0 : broken(#condition))

static void broken(const char *condition) {
    fail_msg("with LOOP_TEST_SEED=%" PRIu64 ": %s", program.seed, condition);
}

static size_t below(size_t bound) {
    return (size_t)rng_below(&program.rng, bound);
}

static struct call *new_call(void) {
    require(program.call_count < ROOM);
    struct call *call = &program.calls[program.call_count];
    *call = (struct call){.item = (int)program.call_count++};
    return call;
}

/* A call that the library refused is owed no run. */
static loop_future owed_if_made(loop_future future, struct call *call) {
    call->runs += future.id < 0;
    return future;
}

static void act(loop_t *loop);
static loop_future some_future(loop_t *loop);

static void receive_result(loop_t *loop, int64_t result) {
    if (result == program.semaphore) require(loop_semaphore_release(loop, result) == 0);
}

static void on_result(loop_t *loop, int64_t result, void *arg) {
    ((struct call *)arg)->runs++;
    receive_result(loop, result);
    act(loop);
}

static loop_future on_step(loop_t *loop, int64_t result, void *call) {
    on_result(loop, result, call);
    return some_future(loop);
}

static loop_future on_sent(loop_t *loop, int64_t result, void *arg) {
    struct call *call = arg;
    call->runs++;
    call->sent = result == 0;
    return loop_settled(loop, result);
}

static loop_future on_received(loop_t *loop, int64_t result, void *arg) {
    struct call *call = arg;
    call->runs++;
    if (result == 1)
        program.calls[call->item].received++;
    else
        require(call == &program.calls[call->item]);
    call->item = RETURNED;
    return loop_settled(loop, result);
}

static int64_t await_some(loop_t *loop, void *arg) {
    for (size_t awaits = below(4); awaits > 0; awaits--) {
        act(loop);
        loop_future future = some_future(loop);
        int64_t result = loop_await(loop, future);
        if (result == -EDEADLK) loop_detach(loop, future);
        receive_result(loop, result);
    }
    return below(4) ? 0 : -EIO;
}

static int64_t coroutine(loop_t *loop, void *arg) {
    int64_t result = below(4) ? await_some(loop, NULL) : loop_shield(loop, await_some, NULL);
    ((struct call *)arg)->runs++;
    return result;
}

static loop_future any_made(void) {
    return program.made_count ? program.made[below(program.made_count)] : (loop_future){0};
}

static loop_future chain(loop_t *loop, loop_future future, loop_chain_fn *fn, struct call *call) {
    return owed_if_made(loop_chain(loop, future, fn, call), call);
}

static loop_future transfer(loop_t *loop) {
    struct call *call = new_call();
    loop_id channel = program.channels[below(CHANNELS)];
    if (below(2)) return chain(loop, loop_channel_send(loop, channel, &call->item), on_sent, call);
    return chain(loop, loop_channel_receive(loop, channel, &call->item), on_received, call);
}

/* all and all_settled would keep it, unseen. */
static loop_future give_permit_back(loop_t *loop, int64_t result, void *call) {
    ((struct call *)call)->runs++;
    receive_result(loop, result);
    return loop_settled(loop, result < 0 ? result : 0);
}

static loop_future combine(loop_t *loop) {
    loop_future futures[3];
    size_t count = 1 + below(3);
    const size_t way = below(COMBINATORS);
    for (size_t i = 0; i < count; i++) {
        futures[i] = some_future(loop);
        if (way < RACE) futures[i] = chain(loop, futures[i], give_permit_back, new_call());
    }
    return nth_combinator(way)(loop, futures, count, NULL);
}

static loop_future spawn(loop_t *loop) {
    struct call *call = new_call();
    return owed_if_made(loop_spawn(loop, coroutine, call), call);
}

static loop_future new_future(loop_t *loop) {
    const loop_ns delay = (loop_ns)below(4);
    switch (below(16)) {
    case 0:
        return loop_sleep(loop, delay);
    case 1:
        return loop_yield(loop);
    case 2:
        return loop_promise(loop, below(2) ? do_nothing : NULL, NULL);
    case 3:
        return loop_semaphore_acquire(loop, program.semaphore);
    case 4:
        return loop_event_wait(loop, program.event);
    case 5:
        return loop_timeout(loop, some_future(loop), delay);
    case 6:
        return loop_chain(loop, loop_share(loop, any_made()), replace_success, NULL);
    case 7:
        return below(4) ? loop_settled(loop, 0) : loop_group_join(loop, program.group);
    case 8: {
        loop_future first = some_future(loop);
        return chain(loop, first, on_step, new_call());
    }
    case 9:
    case 10:
        return combine(loop);
    case 11:
    case 12:
        return spawn(loop);
    default:
        return transfer(loop);
    }
}

/* Returns a future that is free to take: a new one, or one that was put by, which can form a cycle.
 */
static loop_future some_future(loop_t *loop) {
    if (program.untaken_count > 0 && below(3) == 0) {
        loop_future *chosen = &program.untaken[below(program.untaken_count)], future = *chosen;
        *chosen = program.untaken[--program.untaken_count];
        return future;
    }
    if (program.budget-- <= 0) return (loop_future){-ENOSPC};
    loop_future future = new_future(loop);
    return program.made[program.made_count++] = future;
}

static void act_once(loop_t *loop) {
    const size_t choice = below(12);
    if (choice < 2) {
        loop_interrupt(loop, any_made());
    } else if (choice == 2) {
        loop_settle(loop, any_made(), 0);
    } else if (choice == 3) {
        require((below(2) ? loop_event_set : loop_event_clear)(loop, program.event) == 0);
    } else if (choice == 4 && below(8) == 0) {
        loop_cancel(loop, program.group);
        program.group = loop_group_new(loop);
    } else if (choice < 6) {
        loop_future future = some_future(loop);
        if (loop_group_add(loop, program.group, future) < 0) loop_detach(loop, future);
    } else if (choice < 9) {
        loop_future future = some_future(loop);
        program.untaken[program.untaken_count++] = future;
    } else {
        loop_future future = some_future(loop);
        struct call *call = new_call();
        call->runs += loop_then(loop, future, on_result, call) < 0;
    }
}

static void act(loop_t *loop) {
    for (size_t count = below(4); count > 0 && program.budget > 0; count--) act_once(loop);
}

/* Ends all that can be ended. Returns false if a cycle, or a promise that it cannot find, is left.
 */
static bool wind_down(loop_t *loop) {
    program.budget = 0;
    while (program.untaken_count > 0) loop_detach(loop, program.untaken[--program.untaken_count]);
    size_t left = 0;
    for (int pass = 0; pass < 3; pass++) {
        left = 0;
        for (size_t i = 0; i < program.made_count; i++) {
            left += loop_interrupt(loop, program.made[i]) == 0;
            loop_settle(loop, program.made[i], 0);
        }
        run_to_end(loop);
    }
    return left == 0;
}

static void empty_the_channels(loop_t *loop) {
    for (size_t i = 0; i < CHANNELS; i++) {
        assert_ok(loop_channel_close(loop, program.channels[i]));
        int item;
        while (outcome_of(loop, loop_channel_receive(loop, program.channels[i], &item)).result == 1)
            program.calls[item].received++;
    }
}

static void run_program(uint64_t seed) {
    enum { CAPACITY = 2 };
    loop_t *loop = new_test_loop((loop_options){.virtual_time = true});
    assert_ok(loop_on_error(loop, log_report, &reports));
    program = (struct program){.seed = seed, .rng = {seed}, .budget = BUDGET};
    for (size_t i = 0; i < CHANNELS; i++)
        program.channels[i] = loop_channel_new(loop, i * CAPACITY, sizeof(int));
    program.semaphore = loop_semaphore_new(loop, PERMITS);
    program.event = loop_event_new(loop);
    program.group = loop_group_new(loop);

    for (int i = 0; i < 10; i++) act_once(loop);
    const bool abrupt = below(2);
    if (abrupt) {
        for (size_t callbacks = below(200); callbacks > 0; callbacks--) loop_run_for(loop, 0);
    } else {
        run_to_end(loop);
        if (wind_down(loop)) require(take_free_permits(loop, program.semaphore) == PERMITS);
        empty_the_channels(loop);
    }
    require(loop_free(loop) == 0);

    int held = 0;
    for (const struct call *call = program.calls; call < program.calls + program.call_count;
         call++) {
        require(call->runs == 1);
        require(call->received <= call->sent);
        require(call->item == RETURNED || call == &program.calls[call->item]);
        held += call->sent - call->received;
    }
    require(held <= (abrupt ? CAPACITY : 0));
}

static void random_programs_keep_the_invariants(void **state) {
    const uint64_t first = number_from_environment("LOOP_TEST_SEED", 1);
    const uint64_t count = number_from_environment("LOOP_TEST_PROGRAMS", (uint64_t)scaled(1000));
    for (uint64_t seed = first; seed < first + count; seed++) {
        run_program(seed);
        require(live_blocks() == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(random_programs_keep_the_invariants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
