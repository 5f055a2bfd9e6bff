/* Running a command, feeding it and collecting its output. */
#include "support/processes.h"

enum { LARGE = 3 << 20 };

static int64_t run(loop_t *loop, const char *script, loop_process_io *io) {
    return outcome_of(loop, loop_process_run(loop, SHELL(script), NULL, io)).result;
}

static void a_run_settles_with_the_status_and_both_outputs(void **state) {
    char output[16], errors[16];
    loop_process_io io = {.input = "a\0b",
                          .input_size = 3,
                          .output = {.data = output, .capacity = sizeof output},
                          .errors = {.data = errors, .capacity = sizeof errors}};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(run(*state, "cat; echo oops >&2; exit 4", &io), 4);
        assert_int_equal(io.output.size, 3);
        assert_memory_equal(output, "a\0b", 4);
        assert_string_equal(errors, "oops\n");
        assert_false(io.output.overflowed);
    }
}

static void large_input_and_output_pass_with_no_deadlock(void **state) {
    static char input[LARGE], output[LARGE + 1];
    for (size_t i = 0; i < LARGE; i++) input[i] = (char)(i % 251);
    loop_process_io io = {
        .input = input, .input_size = LARGE, .output = {.data = output, .capacity = sizeof output}};
    assert_int_equal(run(*state, "cat", &io), 0);
    assert_int_equal(io.output.size, LARGE);
    assert_true(memcmp(input, output, LARGE) == 0);
}

static void input_that_is_not_read_is_no_error_and_no_sigpipe(void **state) {
    static const char input[LARGE];
    char output[4];
    loop_process_io io = {
        .input = input, .input_size = LARGE, .output = {.data = output, .capacity = sizeof output}};
    assert_int_equal(run(*state, "exec <&-; echo a", &io), 0);
    assert_string_equal(output, "a\n");
}

static void input_goes_on_after_the_output_has_ended(void **state) {
    static const char input[200000];
    char output[4];
    loop_process_io io = {.input = input,
                          .input_size = sizeof input,
                          .output = {.data = output, .capacity = sizeof output}};
    assert_int_equal(run(*state, "exec >/dev/null; test $(wc -c) -eq 200000", &io), 0);
}

static void leave_own_input_unread(void *arg) {
    assert_ok(dup2(open_readable_pipe().reader, STDIN_FILENO));
    loop_t *loop = new_test_loop((loop_options){0});
    assert_string_equal(output_of(loop, ARGV("cat"), NULL), "");
    assert_int_equal(run(loop, "cat", &(loop_process_io){.input = ""}), 0);
    assert_true(is_readable(STDIN_FILENO));
    output_of(loop, ARGV("head", "-c1"), OPTIONS(.input.kind = LOOP_STDIO_INHERIT));
    assert_false(is_readable(STDIN_FILENO));
    loop_free(loop);
}

static void a_command_has_no_input_unless_it_is_given_some(void **state) {
    assert_passes_in_child(leave_own_input_unread, NULL);
}

static void too_much_output_ends_the_command_and_keeps_what_fits(void **state) {
    char output[5];
    loop_process_io io = {.output = {.data = output, .capacity = sizeof output}};
    assert_int_equal(run(*state, "printf abcd", &io), 0);
    assert_false(io.output.overflowed);
    const char *const scripts[] = {"printf abcde", "exec yes abcd",
                                   ("echo abcd; exec " LONG_SLEEP)};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        assert_int_equal(run(*state, scripts[i], &io), -EMSGSIZE);
        assert_string_equal(output, "abcd");
        assert_true(io.output.overflowed);
        assert_childless();
    }
}

static void truncating_lets_the_command_finish(void **state) {
    char errors[4];
    loop_process_io io = {.errors = {.data = errors, .capacity = sizeof errors, .truncate = true}};
    assert_int_equal(run(*state, "yes | head -n 200000 >&2 && exit 9", &io), 9);
    assert_string_equal(errors, "y\ny");
    assert_true(io.errors.overflowed);
}

/* What is left in the pipe at the end is more than one of the usual size holds. */
static void a_finished_command_keeps_its_status_with_a_wide_pipe_full(void **state) {
#ifndef LOOP_HAVE_EPOLL
    skip(); /* only Linux widens a pipe */
#endif
    static char output[600000 + 1];
    const struct pair input = open_pipe();
    assert_ok(fcntl(input.reader, F_SETFL, 0));
    loop_process_io io = {.output = {.data = output, .capacity = sizeof output, .truncate = true}};
    const char *script = "head -c 600000 /dev/zero; read go; head -c 200000 /dev/zero; exit 7";
    const loop_future running = loop_process_run(
        *state, SHELL(script), OPTIONS(.input = {LOOP_STDIO_FD, input.reader}), &io);
    while (io.output.size < 600000) assert_ok(loop_run_once(*state, LOOP_FOREVER));
    assert_int_equal(write(input.writer, "\n", 1), 1);
    assert_ok(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT));
    assert_settles_with(*state, interrupted(*state, running), 7);
}

/* A child may widen its own pipe, and with pages of 64 KB every pipe is this wide. */
static void a_finished_command_keeps_all_that_the_widest_pipe_holds(void **state) {
#ifdef F_SETPIPE_SZ
    enum { WIDEST = 1 << 20 };
    static char output[WIDEST + 1];
    const size_t capacities[] = {sizeof output, 100};
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        const struct pair input = open_pipe();
        assert_ok(fcntl(input.reader, F_SETFL, 0));
        loop_process_io io = {
            .output = {.data = output, .capacity = capacities[i], .truncate = true}};
        const loop_future running =
            loop_process_run(*state, SHELL("read go; head -c 1048576 /dev/zero; exit 7"),
                             OPTIONS(.input = {LOOP_STDIO_FD, input.reader}), &io);
        for (int fd = input.writer + 1; fd < DESCRIPTORS_SCANNED; fd++) {
            if (fcntl(fd, F_GETPIPE_SZ, 0) > 0) assert_ok(fcntl(fd, F_SETPIPE_SZ, WIDEST));
        }
        assert_int_equal(write(input.writer, "\n", 1), 1);
        assert_ok(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT));
        assert_settles_with(*state, interrupted(*state, running), 7);
        assert_int_equal(io.output.size, capacities[i] - 1);
    }
#else
    skip();
#endif
}

static void a_flood_does_not_starve_its_own_timeout(void **state) {
    char output[1];
    loop_process_io io = {.output = {.data = output, .capacity = sizeof output, .truncate = true}};
    const loop_future flood = loop_process_run(*state, ARGV("yes"), NULL, &io);
    assert_settles_with(*state, loop_timeout(*state, flood, 10 * LOOP_MS), -ETIMEDOUT);
}

static void output_that_comes_after_the_exit_is_collected(void **state) {
    const char *script = "echo first; (sleep 0.02; echo late) &";
    assert_string_equal(output_of(*state, SHELL(script), NULL), "first\nlate\n");
}

static void an_interrupted_command_keeps_its_last_words(void **state) {
    char output[32];
    loop_process_io io = {.output = {.data = output, .capacity = sizeof output}};
    const char *script = "trap 'echo last; exit' TERM; echo first; while :; do :; done";
    const loop_future running = loop_process_run(*state, SHELL(script), NULL, &io);
    while (io.output.size == 0) assert_ok(loop_run_once(*state, LOOP_FOREVER));
    assert_settles_with(*state, interrupted(*state, running), -ECANCELED);
    assert_string_equal(output, "first\nlast\n");
}

static int64_t interrupt_after_exit(loop_t *loop, const char *script, loop_process_io *io) {
    const loop_future running = loop_process_run(loop, SHELL(script), NULL, io);
    siginfo_t info;
    assert_ok(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT));
    return result_of(loop, interrupted(loop, running));
}

static void a_command_that_has_finished_keeps_its_status_when_interrupted(void **state) {
    char output[4];
    loop_process_io io = {.output = {.data = output, .capacity = sizeof output}};
    assert_int_equal(interrupt_after_exit(*state, "echo a; exit 3", &io), 3);
    assert_string_equal(output, "a\n");
    assert_int_equal(interrupt_after_exit(*state, "echo too long", &io), -ECANCELED);
    assert_true(io.output.overflowed);
}

/* The member writes more than a pipe holds, once the result is in, and then reports by `errors`.
 * The loop is not freed, since that would wait until init has reaped the member. */
static void leave_a_writer(void *loop) {
    const char *script =
        "(trap '' TERM; echo; read go <&2; head -c 200000 /dev/zero && echo ok >&2;"
        " echo end >&2) & wait";
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    char output[4];
    loop_process_io io = {.output = {.data = output, .capacity = sizeof output}};
    const loop_process_options options = {.errors = {LOOP_STDIO_FD, loop_stream_fd(loop, ends[0])},
                                          .grouping = LOOP_PROCESS_NEW_GROUP,
                                          .grace = LOOP_FOREVER};
    assert_ok(fcntl(options.errors.fd, F_SETFL, 0));
    const loop_future running = loop_process_run(loop, SHELL(script), &options, &io);
    while (io.output.size == 0) assert_ok(loop_run_once(loop, LOOP_FOREVER));
    assert_int_equal(result_of(loop, interrupted(loop, running)), -ECANCELED);

    assert_ok(loop_write(loop, ends[1], "\n", 1));
    assert_next_line(loop, ends[1], "ok\n");
    assert_string_equal(output, "\n");
}

static void the_rest_of_an_ended_group_can_still_write(void **state) {
    assert_passes_in_child(leave_a_writer, *state);
}

static int64_t run_missing_program(loop_t *loop, void *arg) {
    return loop_process_run(loop, ARGV("/missing"), NULL, NULL).id;
}

static void an_interrupted_coroutine_starts_no_command(void **state) {
    assert_settles_with(*state, interrupted(*state, loop_spawn(*state, run_missing_program, NULL)),
                        -ECANCELED);
}

static void buffers_and_options_that_are_at_odds_are_refused(void **state) {
    char text[4] = "old";
    loop_process_io bad[] = {{.input_size = 1},
                             {.output = {.data = text, .capacity = 0}},
                             {.errors = {.data = NULL, .capacity = 1}},
                             {.output.reserved[0] = text},
                             {.errors.reserved[3] = text},
                             {.reserved = {text}}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(run(*state, "true", &bad[i]), -EINVAL);

    loop_process_io io = {.output = {.data = text, .capacity = sizeof text}};
    const loop_process_options odd[] = {{.output.kind = LOOP_STDIO_NULL},
                                        {.errors.kind = LOOP_STDIO_PIPE}};
    for (size_t i = 0; i < COUNT_OF(odd); i++)
        assert_settles_with(*state, loop_process_run(*state, ARGV("true"), &odd[i], &io), -EINVAL);
    assert_string_equal(text, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(a_run_settles_with_the_status_and_both_outputs),
        PROCESS_TEST(large_input_and_output_pass_with_no_deadlock),
        PROCESS_TEST(input_that_is_not_read_is_no_error_and_no_sigpipe),
        PROCESS_TEST(input_goes_on_after_the_output_has_ended),
        PROCESS_TEST(a_command_has_no_input_unless_it_is_given_some),
        PROCESS_TEST(too_much_output_ends_the_command_and_keeps_what_fits),
        PROCESS_TEST(truncating_lets_the_command_finish),
        PROCESS_TEST(a_finished_command_keeps_its_status_with_a_wide_pipe_full),
        PROCESS_TEST(a_finished_command_keeps_all_that_the_widest_pipe_holds),
        PROCESS_TEST(a_flood_does_not_starve_its_own_timeout),
        PROCESS_TEST(output_that_comes_after_the_exit_is_collected),
        PROCESS_TEST(an_interrupted_command_keeps_its_last_words),
        PROCESS_TEST(a_command_that_has_finished_keeps_its_status_when_interrupted),
        PROCESS_TEST(the_rest_of_an_ended_group_can_still_write),
        PROCESS_TEST(an_interrupted_coroutine_starts_no_command),
        PROCESS_TEST(buffers_and_options_that_are_at_odds_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
