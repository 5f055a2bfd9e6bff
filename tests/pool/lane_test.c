/* The pool as the layers use it: separate lanes, payloads, and jobs that are abandoned. */
#include "support/jobs.h"

#include "pool/pool.h"

#include <string.h>

struct gated_job {
    struct loop__job job;
    struct gate *gate;
    char text[];
};

static atomic_int abandoned;

static int64_t measure_text(struct loop__job *job) {
    const struct gated_job *self = (struct gated_job *)job;
    pass_gate(self->gate);
    return (int64_t)strlen(self->text);
}

static void note_finish(loop_t *loop, struct loop__job *job) {
    note("finish");
    loop__settle(loop, job->future, job->result);
}

static void count_abandoned(struct loop__job *job) {
    abandoned++;
}

#define JOB_TYPE(...)                                                                          \
    {                                                                                          \
        .operation = {.name = "test", .interrupt = loop__job_interrupt}, .work = measure_text, \
        .finish = note_finish, __VA_ARGS__                                                     \
    }

static const struct loop__job_type reading = JOB_TYPE(.lane = LOOP_LANE_FILES);
static const struct loop__job_type closing = JOB_TYPE(.lane = LOOP_LANE_FILES, .must_run = true);
static const struct loop__job_type lookup =
    JOB_TYPE(.lane = LOOP_LANE_LOOKUPS, .abandon = count_abandoned);

static struct gate no_gate = {.open = true};

static loop_future start(loop_t *loop, const struct loop__job_type *type, struct gate *gate,
                         size_t length) {
    struct loop__job *job = NULL;
    assert_ok(loop__job_new(loop, type, sizeof(struct gated_job) + length + 1, &job));
    struct gated_job *self = (struct gated_job *)job;
    self->gate = gate;
    memset(self->text, 'x', length);
    self->text[length] = '\0';
    return loop__job_start(loop, job);
}

static void full_lanes_do_not_hold_up_another(void **state) {
    struct gate lookups = {0}, jobs = {0};
    struct outcome file;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 2));
    for (int i = 0; i < 6; i++) {
        assert_ok(loop_detach(*state, start(*state, &lookup, &lookups, 0)));
        start_job(*state, pass_gate, &jobs);
    }
    wait_until(&lookups.entered, 4);
    observe(*state, start(*state, &reading, &no_gate, 5), &file);
    while (file.calls == 0) assert_int_equal(loop_run_once(*state, LOOP_FOREVER), 1);
    assert_outcome(file, 5);
    assert_int_equal(lookups.entered, 4);
    lookups.open = jobs.open = true;
    run_to_end(*state);
}

static void payloads_of_any_size_stay_apart(void **state) {
    const size_t lengths[] = {0, 7, 8, 9, 4096, 8100, 8135, 8136, 8137, 16384, 100000, 1};
    struct outcome outcomes[COUNT_OF(lengths)];
    struct gate gate = {0};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        observe(*state, start(*state, &reading, &gate, lengths[i]), &outcomes[i]);
    }
    gate.open = true;
    run_to_end(*state);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) assert_outcome(outcomes[i], lengths[i]);
}

static void only_a_job_that_must_run_outlasts_an_early_interrupt(void **state) {
    struct gate gate = {0};
    struct outcome ordinary;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_FILES, 1));
    assert_ok(loop_detach(*state, start(*state, &reading, &gate, 0)));
    interrupted(*state, observe(*state, start(*state, &reading, &no_gate, 1), &ordinary));
    const loop_future needed = interrupted(*state, start(*state, &closing, &no_gate, 2));
    assert_order("finish");
    gate.open = true;
    assert_settles_with(*state, needed, 2);
    assert_outcome(ordinary, -ECANCELED);
}

/* Leaves one job running, which its thread is to free. */
static void start_and_abandon(loop_t *loop, struct gate *gate) {
    abandoned = 0;
    const loop_future running = start(loop, &lookup, gate, 0);
    wait_until(&gate->entered, 1);
    assert_settles_with(loop, interrupted(loop, running), -ECANCELED);
    assert_order("");
}

static void an_abandoned_job_holds_up_neither_the_loop_nor_its_lane(void **state) {
    struct gate gate = {0};
    start_and_abandon(*state, &gate);
    assert_settles_at(*state, loop_sleep(*state, LOOP_SEC), 0, LOOP_SEC);
    assert_settles_with(*state, start(*state, &lookup, &no_gate, 3), 3);
    gate.open = true;
    wait_until(&abandoned, 1);
}

static void an_abandoned_job_counts_towards_its_lanes_size(void **state) {
    struct gate gate = {0}, next = {.open = true};
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_LOOKUPS, 1));
    start_and_abandon(*state, &gate);
    const loop_future waiting = start(*state, &lookup, &next, 3);
    stall(2 * LOOP_MS);
    assert_int_equal(next.entered, 0);
    gate.open = true;
    assert_settles_with(*state, waiting, 3);
}

static void loop_free_leaves_a_running_lookup_to_free_itself(void **state) {
    struct gate gate = {0};
    struct outcome outcome;
    abandoned = 0;
    observe(*state, start(*state, &lookup, &gate, 0), &outcome);
    wait_until(&gate.entered, 1);
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
    assert_int_equal(live_blocks(), 0);

    const size_t allocations = allocation_count();
    gate.open = true;
    wait_until(&abandoned, 1);
    assert_int_equal(allocation_count(), allocations);
    assert_order("");
}

/* Each job is let go of once, by the loop or by its thread. */
static void lookups_may_return_as_their_loop_is_freed(void **state) {
    enum { COUNT = 4 };
    for (int round = 0; round < scaled(200); round++) {
        abandoned = 0;
        *state = new_test_loop((loop_options){0});
        for (int i = 0; i < COUNT; i++) {
            assert_ok(loop_detach(*state, start(*state, &lookup, &no_gate, 0)));
        }
        if (round % 2) assert_ok(loop_run_once(*state, LOOP_FOREVER));
        free_test_loop(state);
        wait_until(&abandoned, COUNT - (int)((strlen(take_order()) + 1) / sizeof "finish"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(full_lanes_do_not_hold_up_another),
        ASYNC_TEST(payloads_of_any_size_stay_apart),
        ASYNC_TEST(only_a_job_that_must_run_outlasts_an_early_interrupt),
        ASYNC_TEST(an_abandoned_job_holds_up_neither_the_loop_nor_its_lane),
        ASYNC_TEST(an_abandoned_job_counts_towards_its_lanes_size),
        ASYNC_TEST(loop_free_leaves_a_running_lookup_to_free_itself),
        LOOPLESS_TEST(lookups_may_return_as_their_loop_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
