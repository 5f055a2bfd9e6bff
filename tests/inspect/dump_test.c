/* The dump of what keeps a loop alive. */
#include "support/futures.h"
#include "support/inspect_output.h"
#include "support/net.h"

#include <loop/coroutine.h>
#include <loop/net.h>
#include <loop/path_watch.h>
#include <loop/pool.h>
#include <loop/process.h>
#include <loop/sync.h>

#include <signal.h>
#include <stdlib.h>

static void what_does_not_keep_the_loop_alive_is_listed_apart(void **state) {
    loop_t *loop = *state;
    assert_string_equal(dump_of(loop, 0), "Nothing keeps the loop alive.\n");
    assert_ok(LOOP_LABEL_FUNCTION(loop, never_called));
    assert_ok(loop_before_wait(loop, never_called, NULL));
    assert_ok(loop_keep_alive(loop, loop_after(loop, 1, never_called, NULL), false));
    assert_ok(loop_before_wait(loop, never_called, NULL));
    assert_string_equal(dump_of(loop, 0), "Nothing keeps the loop alive.\n"
                                          "3 other objects exist:\n"
                                          "  hook \"never_called\"\n"
                                          "  hook \"never_called\"\n"
                                          "  timer \"never_called\", due in 1 ns\n"
                                          "In all: 2 hooks, 1 timer.\n");
}

static void keep_result(loop_t *loop, int64_t result, void *place) {
    *(int64_t *)place = assert_ok(result);
}

static void a_connection_that_nobody_reads_shows_its_peer(void **state) {
    loop_t *loop = *state;
    const loop_id listener = assert_ok(loop_listen(loop, "127.0.0.1:0", NULL));
    char address[LOOP_ADDRESS_SIZE], part[2 * LOOP_ADDRESS_SIZE];
    assert_ok(loop_local_address(loop, listener, address, sizeof address));
    loop_id client = 0, server = 0;
    assert_ok(loop_then(loop, loop_connect(loop, address), keep_result, &client));
    assert_ok(loop_then(loop, loop_accept(loop, listener), keep_result, &server));
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_label(loop, client, "leaked"));

    const char *dump = dump_of(loop, 0);
    snprintf(part, sizeof part, ", peer %s\n", address);
    assert_contains(dump, part);
    snprintf(part, sizeof part, ", bound to %s\n", address);
    assert_contains(dump, part);
    assert_contains(dump, "  stream \"leaked\", fd ");
    assert_contains(dump, "2 streams");
    free_test_loop(state);
}

static void a_stream_shows_the_bytes_that_it_holds_and_who_waits_to_send_them(void **state) {
    loop_t *loop = *state;
    const struct pair pair = open_socket_pair();
    const loop_id stream = assert_ok(loop_stream_adopt(loop, dup(pair.reader)));
    char line[16];
    assert_int_equal(write(pair.writer, "one\ntwo", 7), 7);
    assert_settles_with(loop, loop_read_line(loop, stream, line, sizeof line), 4);
    fill_descriptor(pair.reader);
    assert_ok(loop_write(loop, stream, "12345", 5));
    assert_ok(loop_detach(loop, loop_flush(loop, stream)));

    const char *dump = dump_of(loop, 1);
    assert_contains(dump, ", 5 bytes unsent, 3 bytes unread\n");
    assert_contains(dump, "  future \"writing\"\n    awaits stream, fd ");
    assert_ok(loop_cancel(loop, stream));
}

static void each_object_has_its_kind_label_and_particulars(void **state) {
    loop_t *loop = *state;
    const int fd = open_socket_pair().reader;
    assert_ok(loop_label(loop, loop_every(loop, 1500 * LOOP_MS, never_called, NULL), "tick"));
    assert_ok(loop_label(loop, loop_after(loop, LOOP_FOREVER, never_called, NULL), "parked"));
    assert_ok(loop_label(loop, loop_at(loop, -1, never_called, NULL), "late"));
    assert_ok(
        loop_label(loop, loop_watch(loop, fd, LOOP_READ | LOOP_WRITE, never_ready, NULL), "peer"));
    assert_ok(loop_label(loop, loop_signal(loop, SIGHUP, note_signal, NULL), "reload"));
    assert_ok(loop_label(loop, loop_frame(loop, never_called, NULL), "draw"));

    char expected[512];
    snprintf(expected, sizeof expected,
             "6 things keep the loop alive:\n"
             "  timer \"tick\", due in 1.5 s, every 1.5 s\n"
             "  timer \"parked\", never due\n"
             "  timer \"late\", due now\n"
             "  watcher \"peer\", fd %d for reading and writing\n"
             "  signal \"reload\", signal 1\n"
             "  frame \"draw\", due in 16.6 ms\n"
             "In all: 3 timers, 1 watcher, 1 signal, 1 frame.\n",
             fd);
    assert_string_equal(dump_of(loop, 6), expected);
}

static void queues_posts_and_senders_are_counted(void **state) {
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, true);
    for (int i = 0; i < 1000; i++) assert_ok(loop_task(loop, do_nothing, NULL));
    assert_ok(loop_microtask(loop, do_nothing, NULL));
    for (int i = 0; i < 2; i++) assert_ok(loop_post(sender, do_nothing, NULL));
    assert_string_equal(dump_of(loop, 1004), "1004 things keep the loop alive:\n"
                                             "  1000 tasks\n"
                                             "  1 microtask\n"
                                             "  2 posts\n"
                                             "  1 sender with keep_alive\n");
    loop_sender_free(sender);
    assert_int_equal(loop_run(loop), 0);
    assert_contains(dump_of(loop, 0), "Nothing");
}

static void ignore_result(loop_t *loop, int64_t result, void *arg) {}

static void a_deadlock_shows_who_waits_for_what(void **state) {
    loop_t *loop = *state;
    loop_future reply = loop_promise(loop, NULL, NULL);
    loop_future inner = loop_spawn(loop, await_target, &reply);
    const loop_future outer = loop_spawn(loop, await_target, &inner);
    assert_ok(loop_label(loop, reply.id, "reply"));
    assert_ok(loop_label(loop, inner.id, "inner"));
    assert_ok(loop_label(loop, outer.id, "outer"));
    assert_ok(LOOP_LABEL_FUNCTION(loop, ignore_result));
    assert_ok(loop_then(loop, outer, ignore_result, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_string_equal(dump_of(loop, 0), "Nothing keeps the loop alive.\n"
                                          "3 wait without keeping it alive:\n"
                                          "  future \"reply\", a promise\n"
                                          "  coroutine \"inner\"\n"
                                          "    awaits future \"reply\", a promise\n"
                                          "  coroutine \"outer\", then \"ignore_result\"\n"
                                          "    awaits coroutine \"inner\"\n"
                                          "In all: 1 future, 2 coroutines.\n");
}

static void combinators_and_groups_list_their_pending_members(void **state) {
    loop_t *loop = *state;
    const loop_future members[] = {
        loop_settled(loop, 1), loop_sleep(loop, 2 * LOOP_SEC),
        loop_timeout(loop, loop_event_wait(loop, loop_event_new(loop)), 3 * LOOP_SEC)};
    const loop_id group = loop_group_new(loop);
    assert_ok(loop_group_add(loop, group, loop_all(loop, members, COUNT_OF(members), NULL)));
    assert_ok(loop_detach(loop, loop_group_join(loop, group)));
    assert_int_equal(loop_run_once(loop, 0), 1);

    const char *dump = dump_of(loop, 2);
    assert_contains(dump, "  future \"sleep\", due in 2 s\n");
    assert_contains(dump, "  future \"an operation with a timeout\", due in 3 s\n"
                          "    awaits future \"waiting for an event\"\n");
    assert_contains(dump, "  future \"loop_all\"\n"
                          "    awaits future \"sleep\"\n"
                          "    awaits future \"an operation with a timeout\"\n");
    assert_contains(dump, "  group\n    awaits future \"loop_all\"\n");
    assert_contains(dump, "  future \"a group\"\n    awaits group\n");
}

static int64_t await_byte(void *fd) {
    await_readable(*(int *)fd);
    return 0;
}

static void a_job_and_a_wait_for_a_descriptor_each_show_once(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    assert_ok(LOOP_LABEL_FUNCTION(loop, await_byte));
    assert_ok(loop_detach(loop, loop_job(loop, await_byte, &pipe.reader)));
    assert_ok(loop_detach(loop, loop_wait_fd(loop, pipe.reader, LOOP_READ)));
    char expected[256];
    snprintf(expected, sizeof expected,
             "2 things keep the loop alive:\n"
             "  job \"await_byte\"\n"
             "  future \"waiting for a descriptor\", fd %d for reading\n"
             "In all: 1 job, 1 future.\n",
             pipe.reader);
    const char *dump = dump_of(loop, 2);
    put_byte(pipe.writer);
    assert_int_equal(loop_run(loop), 0);
    assert_string_equal(dump, expected);
}

static void sockets_and_processes_show_their_numbers(void **state) {
    loop_t *loop = *state;
    const char *const argv[] = {"sleep", "60", NULL};
    const loop_id process = assert_ok(loop_process_start(loop, argv, NULL, NULL));
    const loop_id listener = assert_ok(loop_listen(loop, "127.0.0.1:0", NULL));
    const loop_id stream = assert_ok(loop_stream_adopt(loop, dup(open_socket_pair().reader)));
    static char byte;
    assert_ok(loop_label(loop, stream, "peer"));
    assert_ok(loop_detach(loop, loop_accept(loop, listener)));
    assert_ok(loop_detach(loop, loop_read(loop, stream, &byte, 1)));

    const int fd = open_scratch();
    assert_at_least(loop_dump(loop, fd), 3);
    const char *dump = read_scratch(fd);
    char part[64];
    snprintf(part, sizeof part, ", pid %d\n", loop_process_pid(loop, process));
    assert_contains(dump, part);
    snprintf(part, sizeof part, ", fd %d for reading, bound to 127.",
             loop_socket_fd(loop, listener));
    assert_contains(dump, part);
    snprintf(part, sizeof part, "\"peer\", fd %d for reading\n", loop_stream_fd(loop, stream));
    assert_contains(dump, part);
    assert_contains(dump, "\"reading\"\n    awaits stream #");
    free_test_loop(state);
}

static void a_label_cannot_forge_a_line_or_drive_the_terminal(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_label(loop, loop_after(loop, 1, never_called, NULL),
                         "é\"\\\n\033[2J\302\233\377\300\257\355\240\200\342\202"));
    assert_contains(dump_of(loop, 1), "timer \"é\\\"\\\\\\u000a\\u001b[2J\\u009b\\xff\\xc0\\xaf"
                                      "\\xed\\xa0\\x80\\xe2\\x82\", due in 1 ns\n");
}

static void it_works_when_memory_has_run_out(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, 1, never_called, NULL));
    fail_allocation(1, FAIL_FOR_GOOD);
    assert_contains(dump_of(loop, 1), "1 thing keeps the loop alive:\n  timer \"");
}

static void a_failed_write_is_an_error_and_no_signal(void **state) {
    loop_t *loop = *state;
    const struct pair pipe = open_pipe();
    close_now(pipe.reader);
    assert_int_equal(loop_dump(loop, pipe.writer), -EPIPE);
    assert_int_equal(loop_dump(loop, -1), -EBADF);
    assert_int_equal(loop_dump(NULL, STDERR_FILENO), -EINVAL);
}

static void objects_that_look_alike_have_different_numbers(void **state) {
    for (int i = 0; i < 2; i++) assert_ok(loop_after(*state, 1, never_called, NULL));
    const int fd = open_scratch();
    assert_int_equal(loop_dump(*state, fd), 2);
    const char *first = strchr(read_scratch(fd), '#');
    assert_int_not_equal(strtol(first + 1, NULL, 10), strtol(strchr(first + 1, '#') + 1, NULL, 10));
}

static void a_server_shows_its_listener_and_that_shows_its_file(void **state) {
    loop_t *loop = *state;
    char part[sizeof unix_address + 32];
    assert_ok(make_socket_directory(NULL));
    const loop_id listener = assert_ok(loop_listen(loop, unix_address, NULL));
    const loop_future serving = loop_serve(loop, listener, echo_lines, NULL);
    const int fd = open_scratch();
    assert_ok(loop_dump(loop, fd));
    assert_ok(loop_close(loop, listener));
    assert_settles_with(loop, serving, 0);
    assert_ok(remove_socket_directory(NULL));

    const char *dump = read_scratch(fd);
    snprintf(part, sizeof part, ", bound to \"%s\"\n", UNIX_PATH);
    assert_contains(dump, part);
    assert_contains(dump, "    awaits listener #");
}

static void an_ipv6_address_is_shown_in_brackets(void **state) {
    need_ipv6();
    char part[2 * LOOP_ADDRESS_SIZE];
    const loop_id socket = assert_ok(loop_udp_bind(*state, "[::1]:0", NULL));
    snprintf(part, sizeof part, ", bound to %s\n", local_of(*state, socket));
    assert_contains(dump_of(*state, 0), part);
}

static void ignore_change(loop_t *loop, int change, const char *name, void *arg) {}

static void a_watch_shows_its_path(void **state) {
    assert_ok(loop_path_watch(*state, "/dev/null", ignore_change, NULL));
    assert_contains(dump_of(*state, 1), ", on \"/dev/null\"\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(what_does_not_keep_the_loop_alive_is_listed_apart),
        REAL_TIME_TEST(a_connection_that_nobody_reads_shows_its_peer),
        REAL_TIME_TEST(a_stream_shows_the_bytes_that_it_holds_and_who_waits_to_send_them),
        VIRTUAL_TIME_TEST(each_object_has_its_kind_label_and_particulars),
        VIRTUAL_TIME_TEST(queues_posts_and_senders_are_counted),
        VIRTUAL_TIME_TEST(a_deadlock_shows_who_waits_for_what),
        VIRTUAL_TIME_TEST(combinators_and_groups_list_their_pending_members),
        VIRTUAL_TIME_TEST(a_job_and_a_wait_for_a_descriptor_each_show_once),
        REAL_TIME_TEST(sockets_and_processes_show_their_numbers),
        VIRTUAL_TIME_TEST(a_label_cannot_forge_a_line_or_drive_the_terminal),
        VIRTUAL_TIME_TEST(it_works_when_memory_has_run_out),
        VIRTUAL_TIME_TEST(a_failed_write_is_an_error_and_no_signal),
        VIRTUAL_TIME_TEST(objects_that_look_alike_have_different_numbers),
        REAL_TIME_TEST(a_server_shows_its_listener_and_that_shows_its_file),
        REAL_TIME_TEST(an_ipv6_address_is_shown_in_brackets),
        REAL_TIME_TEST(a_watch_shows_its_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
