/* Runs the fragments of docs/processes.md. */
#include "support/manual.h"

#include <loop/process.h>
#include <loop/terminal.h>

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <termios.h>

static int64_t a_command_settles_with_its_output(loop_t *loop, void *arg) {
#include "processes/running-a-command.inc"
    struct utsname system;
    assert_ok(uname(&system));
    assert_int_equal(status, 0);
    assert_int_equal(io.output.size, strlen(system.machine) + 1);
    assert_memory_equal(machine, system.machine, io.output.size - 1);
    return 0;
}

static int64_t a_child_sorts_its_input(loop_t *loop, void *arg) {
    const struct pair output = open_pipe();
    const int saved = replace_standard(STDOUT_FILENO, output.writer);
#include "processes/talking-to-a-child.inc"
    restore_standard(STDOUT_FILENO, saved);
    expect_written(output.reader, "a\nb\n");
    return status;
}

static int64_t a_server_gets_its_user_and_its_socket(loop_t *loop, void *arg) {
    const bool is_root = geteuid() == 0;
    const uid_t uid = 70001;
    const gid_t gid = 70002;
    const struct pair pair = open_pipe();
    const int listening_socket = pair.writer;
    const char *argv[] = {"sh", "-c", "id -u >&3", NULL};
#include "processes/users-and-descriptors.inc"
    assert_awaits(loop, loop_process_wait(loop, server), is_root ? 0 : -EPERM);
    if (is_root) expect_written(pair.reader, "70001\n");
    return 0;
}

static int64_t a_child_sees_its_terminals_size(loop_t *loop, void *arg) {
#include "processes/a-terminal-for-a-child.inc"
    assert_string_equal(line, "40 120\r\n");
    return status;
}

#include "processes/supervising.inc"

/* Starts supervising a script, and returns the stream from which its log can be read. */
static loop_id supervise_script(loop_t *loop, const char *script, loop_future *supervisor) {
    static const char *argv[] = {"sh", "-c", NULL, NULL};
    static struct service service = {.argv = argv};
    loop_id log[2];
    assert_ok(loop_pipe(loop, log));
    argv[2] = script;
    service.log = log[1];
    *supervisor = loop_spawn(loop, supervise, &service);
    return log[0];
}

static int64_t a_service_is_restarted_and_its_odd_lines_are_relayed(loop_t *loop, void *arg) {
    loop_future supervisor;
    const loop_id log = supervise_script(
        loop, "test -e ran && exec printf '%04096d rest\\n' 0; : >ran; printf unended >&2; exit 1",
        &supervisor);
    char line[8192];
    expect_next(loop, log, "[sh] unended\n[sh] ");
    assert_awaits(loop, loop_read_line(loop, log, line, sizeof line), 4096 + 1);
    expect_next(loop, log, "[sh]  rest\n");
    return loop_await(loop, supervisor);
}

/* They come from a member of its group, well after the child itself has been reaped. */
static int64_t an_interrupted_service_has_its_last_words(loop_t *loop, void *arg) {
    const char *script =
        "(trap 'sleep 0.05; echo goodbye' TERM; (echo up; exec sleep 30) & wait) & wait";
    loop_future supervisor;
    const loop_id log = supervise_script(loop, script, &supervisor);
    expect_next(loop, log, "[sh] up\n");
    assert_ok(loop_interrupt(loop, supervisor));
    assert_awaits(loop, supervisor, -ECANCELED);
    expect_next(loop, log, "[sh] goodbye\n");
    return 0;
}

/* The two sides of a pseudo-terminal. */
static int typist, device;

static void open_terminal(void) {
    typist = close_later(posix_openpt(O_RDWR | O_NOCTTY));
    assert_ok(grantpt(typist));
    assert_ok(unlockpt(typist));
    device = close_later(open(ptsname(typist), O_RDWR | O_NOCTTY));
}

static bool echoes(void) {
    struct termios settings;
    assert_ok(tcgetattr(device, &settings));
    return settings.c_lflag & ECHO;
}

static void type_password(loop_t *loop, void *arg) {
    assert_false(echoes());
    assert_int_equal(write(typist, "secret\n", 7), 7);
}

static int64_t a_password_is_not_echoed(loop_t *loop, void *arg) {
    char password[64];
    open_terminal();
    assert_ok(loop_task(loop, type_password, NULL));
    const int saved = replace_standard(STDIN_FILENO, device);
#include "processes/terminals.inc"
    restore_standard(STDIN_FILENO, saved);
    assert_int_equal(size, 7);
    assert_string_equal(password, "secret\n");
    assert_true(echoes());
    return 0;
}

static void resize(unsigned short columns) {
    assert_ok(ioctl(typist, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = columns}));
}

static int drawn;

/* The window is resized during the first drawing, and the second stops the loop. */
static void draw(loop_window_size size) {
    assert_int_equal(size.columns, 80 + drawn++);
    if (drawn == 1) resize(81);
    if (drawn == 2) loop_stop(loop_current());
}

static int64_t each_size_is_drawn(loop_t *loop, void *arg) {
    open_terminal();
    resize(80);
    const loop_id keyboard = loop_stream_borrow(loop, device);
#include "processes/terminals-2.inc"
    assert_int_equal(drawn, 2);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_SCENE(a_command_settles_with_its_output),
        REAL_TIME_SCENE(a_child_sorts_its_input),
        REAL_TIME_SCENE(a_server_gets_its_user_and_its_socket),
        REAL_TIME_SCENE(a_child_sees_its_terminals_size),
        REAL_TIME_SCENE(a_service_is_restarted_and_its_odd_lines_are_relayed),
        REAL_TIME_SCENE(an_interrupted_service_has_its_last_words),
        REAL_TIME_SCENE(a_password_is_not_echoed),
        REAL_TIME_SCENE(each_size_is_drawn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
