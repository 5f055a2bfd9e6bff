/* The memory that a loop keeps for bursts that repeat. The clock here moves only when told to. */
/* wrap: clock_gettime */
#include "support/support.h"

#include <time.h>

enum { BURST = 100000, RESTING_SIZE = 640 * 1024 };

static time_t seconds = 1;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    *time = (struct timespec){.tv_sec = seconds};
    return 0;
}

static void run_burst(loop_t *loop) {
    for (int i = 0; i < BURST; i++) assert_ok(loop_task(loop, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);
}

static void idle_for_three_seconds(loop_t *loop) {
    for (int i = 0; i < 3; i++) {
        seconds++;
        for (int turn = 0; turn < 3; turn++) assert_int_equal(loop_run_once(loop, 0), 0);
    }
}

static void
bursts_that_repeat_soon_need_no_allocation_and_their_memory_returns_when_they_end(void **state) {
    loop_t *loop = *state;
    for (int i = 0; i < 2; i++) run_burst(loop);
    size_t before = allocation_count();
    for (int i = 0; i < 4; i++) {
        seconds++;
        run_burst(loop);
    }
    assert_at_most(allocation_count() - before, 1); /* a burst may straddle one more block */
    idle_for_three_seconds(loop);
    assert_at_most(live_bytes(), RESTING_SIZE);
}

static void bursts_that_are_far_apart_keep_nothing(void **state) {
    loop_t *loop = *state;
    for (int i = 0; i < 3; i++) {
        run_burst(loop);
        assert_at_most(live_bytes(), RESTING_SIZE);
        idle_for_three_seconds(loop);
    }
}

/* The host's own timer runs on the kernel's clock, so this waits for about two seconds. */
static void a_hosted_loop_wakes_its_host_to_return_that_memory(void **state) {
    loop_t *loop = *state;
    if (backend_is("poll")) skip();
    const int fd = (int)assert_ok(loop_fd(loop));
    for (int i = 0; i < 2; i++) run_burst(loop);
    assert_at_least(live_bytes(), RESTING_SIZE + 1);
    for (int wakeups = 0; live_bytes() > RESTING_SIZE; wakeups++) {
        assert_at_most(wakeups, 10);
        await_readable(fd);
        seconds++;
        assert_int_equal(loop_run_once(loop, 0), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(
            bursts_that_repeat_soon_need_no_allocation_and_their_memory_returns_when_they_end),
        REAL_TIME_TEST(bursts_that_are_far_apart_keep_nothing),
        REAL_TIME_TEST(a_hosted_loop_wakes_its_host_to_return_that_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
