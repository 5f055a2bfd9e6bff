/* A crowd of timers is moved down the wheel ahead of time, in real time, while the program goes on
 * cancelling, moving and adding timers. None may be lost, early or out of order. */
#include "support/support.h"

#include <stdlib.h>

enum { CROWD = 70000 };

static struct entry {
    loop_id id;
    loop_ns deadline;
} entries[CROWD];

static struct rng rng;
static loop_ns last_deadline, first_deadline;
static int pending;

static void fire(loop_t *loop, void *arg) {
    struct entry *entry = arg;
    assert_int_equal(loop_self(loop), entry->id);
    assert_between(entry->deadline, last_deadline, loop_now(loop));
    last_deadline = entry->deadline;
    entry->id = 0;
    pending--;
}

static loop_ns some_time_after(loop_ns time) {
    return time + 1 + (loop_ns)rng_below(&rng, 5 * LOOP_MS);
}

static void arm(loop_t *loop, struct entry *entry, loop_ns deadline) {
    *entry = (struct entry){assert_ok(loop_at(loop, deadline, fire, entry)), deadline};
    pending++;
}

/* The first in each of the wheel's lists are the ones that a pause in the moving leaves exposed, so
 * many are touched in each turn. */
static void meddle(loop_t *loop, void *arg) {
    const loop_ns now = loop_clock(loop);
    if (now < first_deadline - 4 * LOOP_MS || now > first_deadline) return;
    for (int i = 0; i < 1000; i++) {
        struct entry *entry = &entries[rng_below(&rng, CROWD)];
        if (!entry->id) {
            arm(loop, entry, some_time_after(now));
        } else if (rng_one_in(&rng, 2)) {
            assert_ok(loop_cancel(loop, entry->id));
            entry->id = 0;
            pending--;
        } else {
            entry->deadline = some_time_after(rng_one_in(&rng, 2) ? now : first_deadline);
            assert_ok(loop_reschedule_at(loop, entry->id, entry->deadline));
        }
    }
}

static void arm_crowd(loop_t *loop) {
    rng = rng_for_test();
    last_deadline = 0;
    first_deadline = loop_clock(loop) + 150 * LOOP_MS;
    for (size_t i = 0; i < CROWD; i++) arm(loop, &entries[i], some_time_after(first_deadline));
}

static void a_crowd_fires_in_order_on_an_idle_loop(void **state) {
    arm_crowd(*state);
    assert_int_equal(loop_run(*state), 0);
    assert_int_equal(pending, 0);
}

static void a_crowd_fires_in_order_while_it_is_meddled_with(void **state) {
    arm_crowd(*state);
    assert_ok(loop_after_wait(*state, meddle, NULL));
    while (assert_ok(loop_run_once(*state, 0)) > 0) continue;
    assert_int_equal(pending, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(a_crowd_fires_in_order_on_an_idle_loop),
        REAL_TIME_TEST(a_crowd_fires_in_order_while_it_is_meddled_with),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
