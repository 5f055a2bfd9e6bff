/* What a path watch tells the program, and when. */
#include "support/path_watches.h"

#include <sys/socket.h>
#include <sys/un.h>

static void a_directory_tells_of_its_entries_but_not_of_theirs(void **state) {
    assert_ok(mkdir("d", 0700));
    touch("d/old");
    watch(*state, "d/");
    append("d/old");
    assert_changes(*state, "~old");
    touch("d/new\n");
    assert_changes(*state, "+new\n");
    append("d/new\n");
    assert_changes(*state, "~new\n");
    assert_ok(rename("d/new\n", "d/renamed"));
    assert_changes(*state, "-new\n +renamed");
    assert_ok(rename("d/old", "d/renamed"));
    assert_changes(*state, "-old +renamed");
    assert_ok(mkdir("d/sub", 0700));
    assert_changes(*state, "+sub");
    touch("d/sub/deep");
    assert_changes(*state, "");
    assert_ok(rename("d", "e"));
    assert_changes(*state, "-.");
    append("e/renamed");
    assert_changes(*state, "");
}

static void watches_on_one_file_are_independent(void **state) {
    touch("f");
    loop_id ids[40];
    for (size_t i = 0; i < COUNT_OF(ids); i++) ids[i] = watch(*state, "f");
    for (size_t i = 2; i < COUNT_OF(ids); i++) assert_ok(loop_cancel(*state, ids[i]));
    append("f");
    assert_changes(*state, "~. ~.");
    assert_int_equal(loop_run_once(*state, 0), 1);
    assert_ok(loop_cancel(*state, ids[0]));
    assert_ok(loop_keep_alive(*state, ids[1], false));
    run_to_end(*state);
}

static void note_and_end(loop_t *loop, int change, const char *name, void *arg) {
    assert_ok(loop_cancel(loop, loop_self(loop)));
    note(name);
}

static void note_and_stop_loop(loop_t *loop, int change, const char *name, void *arg) {
    note(name);
    assert_ok(loop_microtask(loop, note_arg, "micro"));
    loop_stop(loop);
}

static void a_cancel_is_final_and_a_stop_loses_nothing(void **state) {
    const loop_id ending = loop_path_watch(*state, ".", note_and_end, "released");
    assert_ok(loop_on_end(*state, ending, note_release));
    touch("a");
    touch("b");
    assert_changes(*state, "a released");

    assert_ok(loop_path_watch(*state, ".", note_and_stop_loop, NULL));
    touch("c");
    touch("d");
    assert_changes(*state, "c");
    assert_changes(*state, "micro d");
}

static void count_rescan(loop_t *loop, int change, const char *name, void *count) {
    if (change == LOOP_PATH_RESCAN) ++*(int *)count;
}

static void after_an_overflow_every_watch_receives_a_rescan(void **state) {
    FILE *limit = backend_is("epoll") ? fopen("/proc/sys/fs/inotify/max_queued_events", "r") : NULL;
    char text[32] = "";
    if (limit) assert_true(fgets(text, sizeof text, limit) && fclose(limit) == 0);
    const long most = strtol(text, NULL, 10);
    if (most <= 0 || most > 100000) skip();

    assert_ok(mkdir("d", 0700));
    int rescans[2] = {0};
    assert_ok(loop_path_watch(*state, "d", count_rescan, &rescans[0]));
    assert_ok(loop_path_watch(*state, "quiet", count_rescan, &rescans[1]));
    watch(*state, "late");
    const int fds[] = {close_later(creat("d/a", 0600)), close_later(creat("d/b", 0600))};
    for (long i = 0; i <= most; i++) put_byte(fds[i % 2]);
    touch("late");
    assert_changes(*state, "?.");
    assert_true(rescans[0] == 1 && rescans[1] == 1);
    append("late");
    assert_changes(*state, "~.");
}

static void go_on_in_child(void *loop) {
    assert_changes(loop, "?.");
    append("f");
    assert_changes(loop, "~.");
    assert_ok(loop_free(loop));
}

static void a_forked_child_watches_for_itself(void **state) {
    touch("f");
    watch(*state, "f");
    run_ready(*state);
    assert_passes_in_child(go_on_in_child, *state);
    assert_changes(*state, "~.");
    append("f");
    assert_changes(*state, "~.");
}

static void watch_without_descriptors(void *loop) {
    run_ready(loop); /* which makes the loop the child's own */
    exhaust_descriptors(0);
    assert_int_equal(loop_path_watch(loop, "f", note_change, NULL), -EMFILE);
}

static void misuse_and_exhaustion_are_errors(void **state) {
    static char long_path[PATH_MAX];
    memset(long_path, 'x', sizeof long_path - 1);
    touch("file");
    assert_passes_in_child(watch_without_descriptors, *state);
    assert_int_equal(loop_path_watch(NULL, "f", note_change, NULL), -EINVAL);
    assert_int_equal(loop_path_watch(*state, NULL, note_change, NULL), -EINVAL);
    assert_int_equal(loop_path_watch(*state, "f", NULL, NULL), -EINVAL);
    assert_int_equal(loop_path_watch(*state, "", note_change, NULL), -ENOENT);
    assert_int_equal(loop_path_watch(*state, "missing/f", note_change, NULL), -ENOENT);
    assert_int_equal(loop_path_watch(*state, "file/f", note_change, NULL), -ENOENT);
    assert_int_equal(loop_path_watch(*state, long_path, note_change, NULL), -ENAMETOOLONG);
    run_to_end(*state);
}

static int64_t receive_an_entry(loop_t *loop, void *arg) {
    static int received;
    received = 0;
    const loop_id id = loop_path_watch(loop, ".", count_change, &received);
    if (id < 0) return id;
    touch("new");
    run_ready(loop);
    assert_at_least(received, 1);
    return unlink("new");
}

static void a_change_is_reported_even_without_memory(void **state) {
    touch("old");
    sweep_allocation_failures((loop_options){0}, receive_an_entry, NULL);
}

static void sockets_and_fifos_are_watched_without_being_opened(void **state) {
    watch(*state, "socket");
    const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "socket"};
    assert_ok(bind(close_later(socket(AF_UNIX, SOCK_STREAM, 0)), (const struct sockaddr *)&address,
                   sizeof address));
    assert_changes(*state, "+.");
    assert_ok(unlink("socket"));
    assert_changes(*state, "-.");

    assert_ok(mkfifo("fifo", 0600));
    watch(*state, "fifo");
    const int writer = open("fifo", O_WRONLY | O_NONBLOCK);
    assert_true(writer < 0 && errno == ENXIO); /* it has no reader */
}

static void each_of_many_watches_in_a_directory_receives_only_its_own(void **state) {
    enum { WATCHES = 40 };
    int counts[WATCHES] = {0};
    for (int i = 0; i < WATCHES; i++) {
        assert_ok(loop_path_watch(*state, (char[]){(char)('A' + i / 8), (char)('0' + i % 8), 0},
                                  count_change, &counts[i]));
    }
    watch(*state, ".");
    for (int i = 0; i < WATCHES; i++) {
        const char change[] = {'+', (char)('A' + i / 8), (char)('0' + i % 8), 0};
        touch(change + 1);
        assert_changes(*state, change);
        for (int k = 0; k < WATCHES; k++) assert_int_equal(counts[k], k <= i);
    }
}

static void an_old_watch_is_unaffected_by_those_that_come_and_go(void **state) {
    touch("old");
    touch("new");
    watch(*state, "old");
    for (int i = 0; i < 40; i++) {
        const loop_id passing = watch(*state, "new");
        append("new");
        assert_changes(*state, "~.");
        assert_ok(loop_cancel(*state, passing));
    }
}

static void watches_outlive_the_first_on_their_directory(void **state) {
    const loop_id first = watch(*state, "a"), whole = watch(*state, ".");
    watch(*state, "b");
    assert_ok(loop_cancel(*state, first));
    assert_ok(loop_cancel(*state, whole));
    touch("a");
    touch("b");
    assert_changes(*state, "+.");
}

static void invalidating_many_watches_does_not_hold_up_the_turn(void **state) {
    enum { WATCHES = 70 };
    int received = 0;
    assert_ok(mkdir("d", 0700));
    touch("d/f");
    for (int i = 0; i < WATCHES; i++)
        assert_ok(loop_path_watch(*state, "d/f", count_change, &received));
    assert_ok(rename("d", "e"));
    while (received == 0) assert_ok(loop_run_once(*state, LOOP_FOREVER));
    assert_at_most(received, WATCHES - 1);
    run_ready(*state);
    assert_int_equal(received, WATCHES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_directory_tells_of_its_entries_but_not_of_theirs),
        SCRATCH_TEST(watches_on_one_file_are_independent),
        SCRATCH_TEST(a_cancel_is_final_and_a_stop_loses_nothing),
        SCRATCH_TEST(after_an_overflow_every_watch_receives_a_rescan),
        SCRATCH_TEST(a_forked_child_watches_for_itself),
        SCRATCH_TEST(misuse_and_exhaustion_are_errors),
        SCRATCH_TEST(a_change_is_reported_even_without_memory),
        SCRATCH_TEST(sockets_and_fifos_are_watched_without_being_opened),
        SCRATCH_TEST(each_of_many_watches_in_a_directory_receives_only_its_own),
        SCRATCH_TEST(an_old_watch_is_unaffected_by_those_that_come_and_go),
        SCRATCH_TEST(watches_outlive_the_first_on_their_directory),
        SCRATCH_TEST(invalidating_many_watches_does_not_hold_up_the_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
