/* Files on which a lease is held, as a file server holds one for its clients. */
#include "support/scratch.h"

#include <signal.h>

static int lease;

static void let_go(loop_t *loop, int signo, void *arg) {
    assert_ok(fcntl(lease, F_SETLEASE, F_UNLCK));
}

static void take_lease(loop_t *loop, loop_signal_fn *when_wanted, void *arg) {
    put_file("f", "text");
    assert_ok(loop_keep_alive(loop, loop_signal(loop, SIGIO, when_wanted, arg), false));
    lease = close_later(open("f", O_RDWR));
    if (fcntl(lease, F_SETLEASE, F_WRLCK) < 0) skip();
}

static void opening_waits_for_the_holder(void **state) {
    take_lease(*state, let_go, NULL);
    close_later((int)result_of(*state, loop_file_open(*state, "f", O_RDONLY, 0)));
}

static void reading_a_whole_file_waits_for_the_holder(void **state) {
    take_lease(*state, let_go, NULL);
    char *text = NULL;
    assert_settles_with(*state, loop_path_read(*state, "f", &text, 10), 4);
    free(text);
}

static void interrupt_instead(loop_t *loop, int signo, void *future) {
    interrupt_target(loop, future);
}

static void the_wait_can_be_interrupted_or_declined(void **state) {
    loop_future opening;
    take_lease(*state, interrupt_instead, &opening);
    opening = loop_file_open(*state, "f", O_RDONLY, 0);
    assert_settles_with(*state, opening, -ECANCELED);
    assert_settles_with(*state, loop_file_open(*state, "f", O_RDONLY | O_NONBLOCK, 0), -EAGAIN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(opening_waits_for_the_holder),
        SCRATCH_TEST(reading_a_whole_file_waits_for_the_holder),
        SCRATCH_TEST(the_wait_can_be_interrupted_or_declined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
