/* Modes, hangups and window sizes, on a real pseudo-terminal. */
#include "support/processes.h"

#include <loop/terminal.h>

#include <sys/ioctl.h>
#include <termios.h>

static int master, slave;
static struct termios original;

static struct termios settings(void) {
    struct termios now;
    assert_ok(tcgetattr(slave, &now));
    return now;
}

static void open_terminal(void) {
    master = close_later(posix_openpt(O_RDWR | O_NOCTTY));
    assert_ok(grantpt(master));
    assert_ok(unlockpt(master));
    slave = close_later(open(ptsname(master), O_RDWR | O_NOCTTY));
    original = settings();
    original.c_cc[VTIME] = 3;
    assert_ok(tcsetattr(slave, TCSANOW, &original));
}

static int set_up(void **state) {
    set_up_real_time(state);
    open_terminal();
    return 0;
}

static void assert_settings(struct termios expected) {
    const struct termios now = settings();
    assert_int_equal(now.c_iflag, expected.c_iflag);
    assert_int_equal(now.c_oflag, expected.c_oflag);
    assert_int_equal(now.c_lflag, expected.c_lflag);
    assert_int_equal(now.c_cc[VMIN], expected.c_cc[VMIN]);
    assert_int_equal(now.c_cc[VTIME], expected.c_cc[VTIME]);
}

static loop_id borrow_raw(loop_t *loop) {
    const loop_id stream = loop_stream_borrow(loop, slave);
    assert_ok(loop_terminal_set_mode(loop, stream, LOOP_TERMINAL_RAW));
    assert_false(settings().c_lflag & ICANON);
    return stream;
}

static void assert_shows(const char *expected) {
    for (char byte; *expected; expected++) {
        await_readable(master);
        assert_int_equal(read(master, &byte, 1), 1);
        assert_int_equal(byte, *expected);
    }
}

/* ---- Modes ---- */

static void each_mode_replaces_the_one_before(void **state) {
    const loop_id stream = loop_stream_borrow(*state, slave);
    for (int mode = LOOP_TERMINAL_BINARY; mode >= LOOP_TERMINAL_NORMAL; mode--) {
        assert_ok(loop_terminal_set_mode(*state, stream, (loop_terminal_mode)mode));
        const struct termios now = settings();
        assert_int_equal(!(now.c_lflag & ECHO), mode >= LOOP_TERMINAL_NO_ECHO);
        assert_int_equal(!(now.c_lflag & ICANON), mode >= LOOP_TERMINAL_KEYS);
        assert_int_equal(!(now.c_lflag & ISIG), mode >= LOOP_TERMINAL_RAW);
        assert_int_equal(!(now.c_oflag & OPOST), mode >= LOOP_TERMINAL_BINARY);
    }
    assert_settings(original);
}

static void raw_mode_gives_every_byte_as_it_is_with_no_echo(void **state) {
    const loop_id stream = borrow_raw(*state);
    unsigned char typed[256], heard[sizeof typed];
    for (size_t i = 0; i < sizeof typed; i++) typed[i] = (unsigned char)i;
    assert_int_equal(write(master, typed, sizeof typed), sizeof typed);
    assert_settles_with(*state, loop_read_exact(*state, stream, heard, sizeof heard), sizeof heard);
    assert_memory_equal(heard, typed, sizeof typed);
    assert_false(is_readable(master));
}

static void output_leaves_in_the_mode_in_which_it_was_written(void **state) {
    const loop_id stream = borrow_raw(*state);
    assert_ok(loop_write(*state, stream, "a\n", 2));
    assert_ok(loop_terminal_set_mode(*state, stream, LOOP_TERMINAL_BINARY));
    assert_ok(loop_write(*state, stream, "b\n", 2));
    assert_ok(loop_close(*state, stream));
    assert_shows("a\r\nb\n");
}

static void every_end_of_the_stream_puts_the_mode_back(void **state) {
    assert_ok(loop_close(*state, borrow_raw(*state)));
    assert_settings(original);
    assert_ok(loop_cancel(*state, borrow_raw(*state)));
    assert_settings(original);
    close_later(loop_stream_disown(*state, borrow_raw(*state)));
    assert_settings(original);
    borrow_raw(*state);
    free_test_loop(state);
    assert_settings(original);
}

static void what_others_have_changed_is_left(void **state) {
    const loop_id stream = borrow_raw(*state);
    struct termios theirs = settings(), expected = original;
    theirs.c_lflag ^= TOSTOP;
    theirs.c_cc[VTIME] = 9;
    assert_ok(tcsetattr(slave, TCSANOW, &theirs));
    assert_ok(loop_close(*state, stream));
    expected.c_lflag ^= TOSTOP;
    expected.c_cc[VTIME] = 9;
    assert_settings(expected);
}

static void a_stream_that_has_changed_nothing_puts_nothing_back(void **state) {
    const loop_id stream = borrow_raw(*state);
    assert_ok(loop_terminal_set_mode(*state, stream, LOOP_TERMINAL_NORMAL));
    struct termios theirs = original;
    theirs.c_lflag &= ~(tcflag_t)ECHO;
    assert_ok(tcsetattr(slave, TCSANOW, &theirs));
    assert_ok(loop_close(*state, stream));
    assert_ok(loop_close(*state, borrow_raw(*state)));
    assert_settings(theirs);
}

static void two_streams_on_one_terminal_can_close_in_either_order(void **state) {
    for (int first = 0; first < 2; first++) {
        const loop_id streams[] = {borrow_raw(*state), borrow_raw(*state)};
        assert_ok(loop_close(*state, streams[first]));
        assert_ok(loop_close(*state, streams[!first]));
        assert_settings(original);
    }
}

static void free_loop(void *loop) {
    assert_ok(loop_free(loop));
}

static void a_forked_child_leaves_its_parents_mode(void **state) {
    borrow_raw(*state);
    const struct termios raw = settings();
    assert_passes_in_child(free_loop, *state);
    assert_settings(raw);
}

static void take_control(void) {
    assert_ok(setsid());
    assert_ok(ioctl(slave, TIOCSCTTY, 0));
}

static void close_in_background(void *arg) {
    const pid_t foreground = getpgrp();
    loop_t *loop = new_test_loop((loop_options){0});
    borrow_raw(loop);
    assert_ok(setpgid(0, 0));
    assert_int_equal(tcgetpgrp(slave), foreground);
    assert_ok(loop_free(loop));
    assert_settings(original);
}

static void lead_session(void *arg) {
    take_control();
    assert_passes_in_child(close_in_background, NULL);
}

static void a_process_in_the_background_puts_the_mode_back_without_being_stopped(void **state) {
    assert_passes_in_child(lead_session, NULL);
}

/* ---- Hangups and misuse ---- */

static void a_terminal_that_has_hung_up_gives_an_error_and_still_closes(void **state) {
    skip_under_gvisor();
    const loop_id stream = borrow_raw(*state);
    close_now(master);
    assert_true(loop_terminal_set_mode(*state, stream, LOOP_TERMINAL_KEYS) < 0);
    assert_ok(loop_close(*state, stream));
}

/* Returns a stream on the master, whose slave has shown "bye" and reads nothing. */
static loop_id borrow_master(loop_t *loop) {
    const loop_id stream = loop_stream_borrow(loop, master);
    assert_ok(loop_terminal_set_mode(loop, stream, LOOP_TERMINAL_RAW));
    assert_int_equal(write(slave, "bye", 3), 3);
    return stream;
}

static const char much_typing[1 << 20];

static void unsent_output_fails_when_the_slave_closes(void **state) {
    skip_under_gvisor();
    const loop_id stream = borrow_master(*state);
    assert_ok(loop_write(*state, stream, much_typing, sizeof much_typing));
    const loop_future flushed = loop_flush(*state, stream);
    close_now(slave);
    assert_settles_with(*state, flushed, -EPIPE);

    char shown[3];
    assert_settles_with(*state, loop_read_exact(*state, stream, shown, sizeof shown), sizeof shown);
    assert_memory_equal(shown, "bye", sizeof shown);
    assert_ok(loop_close(*state, stream));
}

static void a_write_fails_and_does_not_block_once_the_slave_has_closed(void **state) {
    skip_under_gvisor();
    const loop_id stream = borrow_master(*state);
    close_now(slave);
    assert_int_equal(loop_write(*state, stream, much_typing, sizeof much_typing), -EPIPE);
    assert_ok(loop_close(*state, stream));
}

static void misuse_is_refused(void **state) {
    loop_id ends[2];
    loop_window_size size = {0};
    assert_ok(loop_pipe(*state, ends));
    assert_ok(loop_shutdown(*state, ends[1]));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(loop_terminal_set_mode(*state, ends[i], LOOP_TERMINAL_RAW), -ENOTTY);
        assert_int_equal(loop_terminal_size(*state, ends[i], &size), -ENOTTY);
        assert_settles_with(*state, loop_terminal_wait_resize(*state, ends[i], &size), -ENOTTY);
    }
    const loop_id stream = loop_stream_borrow(*state, slave);
    assert_int_equal(loop_terminal_set_mode(*state, stream, (loop_terminal_mode)5), -EINVAL);
    assert_int_equal(loop_terminal_set_size(*state, ends[0], size), -ENOTTY);
    assert_int_equal(loop_terminal_set_size(*state, stream, (loop_window_size){1 << 16, 1}),
                     -EINVAL);
    assert_int_equal(loop_terminal_set_size(*state, stream, (loop_window_size){1, -1}), -EINVAL);
    assert_int_equal(loop_terminal_size(*state, stream, NULL), -EINVAL);
    assert_settles_with(*state, loop_terminal_wait_resize(*state, stream, NULL), -EINVAL);
    assert_int_equal(loop_terminal_size(*state, -EMFILE, &size), -EMFILE);
}

/* ---- Sizes ---- */

static void resize(unsigned short columns, unsigned short rows) {
    assert_ok(ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_col = columns, .ws_row = rows}));
}

static void assert_size(loop_window_size size, int columns, int rows) {
    assert_int_equal(size.columns, columns);
    assert_int_equal(size.rows, rows);
}

static bool is_catching_resizes(void) {
    struct sigaction action;
    assert_ok(sigaction(SIGWINCH, NULL, &action));
    return action.sa_handler != SIG_DFL;
}

static void hear_resizes(void *loop) {
    take_control();
    const loop_id stream = loop_stream_borrow(loop, slave);
    loop_window_size sizes[2] = {{0}};
    struct outcome outcomes[2];
    for (int i = 0; i < 2; i++)
        observe(loop, loop_terminal_wait_resize(loop, stream, &sizes[i]), &outcomes[i]);
    assert_ok(raise(SIGWINCH));
    run_ready(loop);
    assert_int_equal(outcomes[0].calls, 0);

    resize(100, 30);
    run_to_end(loop);
    for (int i = 0; i < 2; i++) {
        assert_outcome(outcomes[i], 0);
        assert_size(sizes[i], 100, 30);
    }
    assert_false(is_catching_resizes());
}

static void every_waiter_hears_of_a_resize_and_only_of_a_true_one(void **state) {
    skip_under_gvisor();
    assert_passes_in_child(hear_resizes, *state);
}

static void a_resize_between_two_waits_is_not_missed(void **state) {
    skip_under_gvisor();
    const loop_id stream = loop_stream_borrow(*state, slave);
    loop_window_size size;
    resize(80, 24);
    assert_ok(loop_terminal_size(*state, stream, &size));
    assert_size(size, 80, 24);
    resize(80, 25);
    assert_settles_with(*state, loop_terminal_wait_resize(*state, stream, &size), 0);
    assert_size(size, 80, 25);
}

static void a_wait_ends_with_an_interrupt_its_stream_or_the_loop(void **state) {
    const loop_id stream = loop_stream_borrow(*state, slave);
    loop_window_size size = {0};
    assert_settles_with(
        *state, interrupted(*state, loop_terminal_wait_resize(*state, stream, &size)), -ECANCELED);
    const loop_future wait = loop_terminal_wait_resize(*state, stream, &size);
    assert_true(is_catching_resizes());
    assert_ok(loop_close(*state, stream));
    assert_settles_with(*state, wait, -ECANCELED);
    assert_false(is_catching_resizes());

    struct outcome outcome;
    observe(*state, loop_terminal_wait_resize(*state, borrow_raw(*state), &size), &outcome);
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
}

static int64_t use_terminal(loop_t *loop, void *arg) {
    open_terminal();
    const loop_id stream = loop_stream_borrow(loop, slave);
    int64_t result = loop_terminal_set_mode(loop, stream, LOOP_TERMINAL_RAW);
    if (result < 0) assert_settings(original);
    const loop_future wait = loop_terminal_wait_resize(loop, stream, &(loop_window_size){1, 1});
    const int64_t waited = wait.id < 0 ? wait.id : result_of(loop, wait);
    loop_cancel(loop, stream);
    assert_settings(original);
    return result < 0 ? result : waited;
}

static void any_allocation_can_fail(void **state) {
    sweep_allocation_failures((loop_options){0}, use_terminal, NULL);
}

#define TERMINAL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TERMINAL_TEST(each_mode_replaces_the_one_before),
        TERMINAL_TEST(raw_mode_gives_every_byte_as_it_is_with_no_echo),
        TERMINAL_TEST(output_leaves_in_the_mode_in_which_it_was_written),
        TERMINAL_TEST(every_end_of_the_stream_puts_the_mode_back),
        TERMINAL_TEST(what_others_have_changed_is_left),
        TERMINAL_TEST(a_stream_that_has_changed_nothing_puts_nothing_back),
        TERMINAL_TEST(two_streams_on_one_terminal_can_close_in_either_order),
        TERMINAL_TEST(a_forked_child_leaves_its_parents_mode),
        TERMINAL_TEST(a_process_in_the_background_puts_the_mode_back_without_being_stopped),
        TERMINAL_TEST(a_terminal_that_has_hung_up_gives_an_error_and_still_closes),
        TERMINAL_TEST(unsent_output_fails_when_the_slave_closes),
        TERMINAL_TEST(a_write_fails_and_does_not_block_once_the_slave_has_closed),
        TERMINAL_TEST(misuse_is_refused),
        TERMINAL_TEST(every_waiter_hears_of_a_resize_and_only_of_a_true_one),
        TERMINAL_TEST(a_resize_between_two_waits_is_not_missed),
        TERMINAL_TEST(a_wait_ends_with_an_interrupt_its_stream_or_the_loop),
        TERMINAL_TEST(any_allocation_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
