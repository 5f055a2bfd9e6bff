/* The loop spins for a job only while that pays. The clock here counts its readings. */
/* wrap: clock_gettime */
#include "support/futures.h"

#include <loop/pool.h>
#include <time.h>

/* A spin that is in vain reads the clock at least this often. */
enum { READINGS_IN_A_SPIN = 20 };

static _Thread_local long readings;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    *time = (struct timespec){.tv_nsec = ++readings * (long)LOOP_US};
    return 0;
}

static int64_t wait_for_a_byte(void *fd) {
    await_readable(*(const int *)fd);
    take_byte(*(const int *)fd);
    return 0;
}

/* The job cannot end before the loop has given up on it. */
static bool spins_for_a_slow_job(loop_t *loop, struct pair pair) {
    const loop_future job = loop_job(loop, wait_for_a_byte, &pair.reader);
    const long before = readings;
    assert_ok(loop_run_once(loop, 0));
    const bool spun = readings - before >= READINGS_IN_A_SPIN;
    put_byte(pair.writer);
    assert_settles_with(loop, job, 0);
    return spun;
}

static void spinning_in_vain_stops_and_is_later_tried_again(void **state) {
    const struct pair pair = open_pipe();
    int early = 0, late = 0;
    for (int i = 0; i < 50; i++) early += spins_for_a_slow_job(*state, pair);
    assert_at_most(early, 4);
    for (int i = 0; i < 20000 && !late; i++) late += spins_for_a_slow_job(*state, pair);
    assert_int_equal(late, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(spinning_in_vain_stops_and_is_later_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
