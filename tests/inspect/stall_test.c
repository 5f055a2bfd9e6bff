/* Stall reports and the watchdog. A busy machine can make any callback slow, so these tests ask
 * which reports were made, and expect none only where the threshold is out of reach. */
#include "support/inspect_output.h"

#include <loop/coroutine.h>

#include <signal.h>

#define THRESHOLD (2 * LOOP_MS)
#define OUT_OF_REACH (1000 * LOOP_SEC)

/* Notes the stalls of callbacks that are labelled "slow". */
static void note_stall(loop_t *loop, const loop_stall *stall, void *arg) {
    assert_at_least(stall->duration, THRESHOLD);
    if (strcmp(stall->name, "slow") == 0) note(stall->kind);
}

static void start(loop_t *loop, loop_stall_fn *on_stall, void *arg) {
    const loop_stall_options options = {.threshold = THRESHOLD, .on_stall = on_stall, .arg = arg};
    assert_ok(loop_stall_start(loop, &options));
}

static void slow(loop_t *loop, void *arg) {
    stall(2 * THRESHOLD);
    if (loop_self(loop)) assert_ok(loop_cancel(loop, loop_self(loop)));
}

static void slow_watcher(loop_t *loop, int fd, unsigned events, void *arg) {
    slow(loop, arg);
}

static void slow_signal(loop_t *loop, int signo, void *arg) {
    slow(loop, arg);
}

static void slow_then(loop_t *loop, int64_t result, void *arg) {
    slow(loop, arg);
}

static int64_t slow_coroutine(loop_t *loop, void *arg) {
    slow(loop, arg);
    return 0;
}

static void every_kind_of_callback_is_reported_by_name(void **state) {
    loop_t *loop = *state;
    start(loop, note_stall, NULL);
    loop_sender *sender = loop_sender_new(loop, false);
    const int fd = open_readable_pipe().reader;
    assert_ok(LOOP_LABEL_FUNCTION(loop, slow));
    assert_ok(loop_label_function(loop, (void (*)(void))slow_then, "slow"));
    assert_ok(loop_microtask(loop, slow, NULL));
    assert_ok(loop_before_wait(loop, slow, NULL));
    assert_ok(loop_task(loop, slow, NULL));
    const loop_future coroutine = loop_spawn(loop, slow_coroutine, NULL);
    assert_ok(loop_label(loop, coroutine.id, "slow"));
    assert_ok(loop_then(loop, coroutine, slow_then, NULL));
    assert_ok(loop_post(sender, slow, NULL));
    assert_ok(loop_label(loop, loop_watch(loop, fd, LOOP_READ, slow_watcher, NULL), "slow"));
    assert_ok(loop_label(loop, loop_signal(loop, SIGUSR1, slow_signal, NULL), "slow"));
    assert_ok(raise(SIGUSR1));
    assert_ok(loop_after(loop, 1, slow, NULL));
    assert_ok(loop_frame(loop, slow, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_order("microtask hook task coroutine then task watcher signal timer frame");
    loop_sender_free(sender);
}

static int64_t start_then_block(loop_t *loop, void *arg) {
    start(loop, note_stall, NULL);
    return slow_coroutine(loop, arg);
}

static void the_coroutine_that_starts_the_reports_is_reported_too(void **state) {
    loop_t *loop = *state;
    const loop_future coroutine = loop_spawn(loop, start_then_block, NULL);
    assert_ok(loop_label(loop, coroutine.id, "slow"));
    assert_ok(loop_detach(loop, coroutine));
    assert_int_equal(loop_run(loop), 0);
    assert_order("coroutine");
}

static void restart_then_note(loop_t *loop, const loop_stall *stall, void *arg) {
    assert_ok(loop_stall_stop(loop));
    start(loop, note_stall, NULL);
}

static void reports_that_a_handler_restarts_name_the_next_callback(void **state) {
    loop_t *loop = *state;
    assert_ok(LOOP_LABEL_FUNCTION(loop, slow));
    for (int i = 0; i < 3; i++) assert_ok(loop_task(loop, slow, NULL));
    start(loop, restart_then_note, NULL);
    assert_int_equal(loop_run(loop), 0);
    assert_order("task task");
}

static void never_stalled(loop_t *loop, const loop_stall *stall, void *arg) {
    fail_msg("%s %s was reported", stall->kind, stall->name);
}

static void neither_a_wait_nor_a_callback_within_the_threshold_is_a_stall(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_stall_start(
        loop, &(loop_stall_options){.threshold = OUT_OF_REACH, .on_stall = never_stalled}));
    assert_ok(loop_after(loop, 2 * OUT_OF_REACH, slow, NULL));
    assert_ok(loop_after(loop, 4 * OUT_OF_REACH, note_arg, "ran"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("ran");
}

struct chain {
    uint64_t length;
    int reports;
};

static void requeue(loop_t *loop, void *arg) {
    struct chain *chain = arg;
    chain->length++;
    assert_ok(loop_microtask(loop, requeue, chain));
}

static void stop_chain(loop_t *loop, const loop_stall *stall, void *arg) {
    struct chain *chain = arg;
    if (stall->microtasks == 0) return;
    assert_string_equal(stall->kind, "microtask chain");
    assert_string_equal(stall->name, "requeue");
    assert_between(stall->microtasks, 2, chain->length);
    assert_at_least(stall->duration, THRESHOLD);
    chain->reports++;
    loop_stop(loop);
}

static void an_endless_chain_is_named_and_its_handler_can_stop_it(void **state) {
    loop_t *loop = *state;
    struct chain chain = {0};
    start(loop, stop_chain, &chain);
    assert_ok(LOOP_LABEL_FUNCTION(loop, requeue));
    assert_ok(loop_after(loop, 10 * LOOP_MS, never_called, NULL));
    assert_ok(loop_microtask(loop, requeue, &chain));
    assert_int_equal(loop_run(loop), 1);
    assert_int_equal(chain.reports, 1);
}

static void call_the_loop(loop_t *loop, const loop_stall *stall, void *next) {
    assert_int_equal(loop_cancel(loop, stall->id), -LOOP_EBADID);
    assert_ok(loop_cancel(loop, *(loop_id *)next));
    assert_ok(loop_microtask(loop, note_arg, "microtask"));
    assert_ok(loop_task(loop, slow, NULL));
    assert_ok(loop_label_function(loop, (void (*)(void))slow, NULL));
    assert_ok(loop_stall_stop(loop));
    note(stall->name);
}

static void a_handler_may_call_the_loop_and_stop_the_reports(void **state) {
    loop_t *loop = *state;
    assert_ok(LOOP_LABEL_FUNCTION(loop, slow));
    assert_ok(loop_after(loop, 1, slow, NULL));
    loop_id next = loop_after(loop, 1, never_called, NULL);
    start(loop, call_the_loop, &next);
    assert_int_equal(loop_run(loop), 0);
    assert_order("slow microtask");
}

/* ---- The watchdog ---- */

/* Sends the report down a pipe, for which the callback that hangs is waiting. */
static void send_hang(const loop_stall *stall, void *arg) {
    const struct pair *pipe = arg;
    if (strcmp(stall->name, "hang") != 0) return;
    dprintf(pipe->writer, "%s %s", stall->kind, stall->duration >= THRESHOLD ? "hung" : "early");
}

static void start_watchdog(loop_t *loop, struct pair *pipe) {
    const loop_stall_options options = {
        .threshold = OUT_OF_REACH, .watchdog = THRESHOLD, .on_hang = send_hang, .arg = pipe};
    assert_ok(loop_stall_start(loop, &options));
}

static void note_sent(int fd) {
    char text[128] = {0};
    assert_at_least(read(fd, text, sizeof text - 1), 1);
    note(text);
}

static void hang(loop_t *loop, void *pipe) {
    const int fd = ((struct pair *)pipe)->reader;
    await_readable(fd);
    stall(4 * THRESHOLD); /* time for a second report, which must not come */
    note_sent(fd);
}

static void the_watchdog_reports_once_a_callback_that_is_still_running(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    start_watchdog(loop, &pipe);
    assert_ok(loop_label(loop, loop_after(loop, LOOP_SEC, hang, &pipe), "hang"));
    assert_int_equal(loop_run(loop), 0);
    stall(4 * THRESHOLD);
    assert_ok(loop_stall_stop(loop));
    assert_order("timer hung");
    assert_false(is_readable(pipe.reader));
}

/* It relabels itself all the while, as the watchdog reads the labels. */
static void spin_until_reported(loop_t *loop, void *pipe) {
    assert_ok(loop_label_function(loop, (void (*)(void))spin_until_reported, "hang"));
    if (!is_readable(((struct pair *)pipe)->reader)) {
        assert_ok(loop_microtask(loop, spin_until_reported, pipe));
    }
}

static void the_watchdog_reports_an_endless_chain(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    start_watchdog(loop, &pipe);
    assert_ok(loop_label_function(loop, (void (*)(void))spin_until_reported, "hang"));

    /* If its very first microtask is held up, there is no chain yet. */
    const char *report = "microtask hung";
    for (int tries = 0; tries < 50 && strcmp(report, "microtask hung") == 0; tries++) {
        assert_ok(loop_microtask(loop, spin_until_reported, &pipe));
        assert_int_equal(loop_run(loop), 0);
        note_sent(pipe.reader);
        report = take_order();
    }
    assert_ok(loop_stall_stop(loop));
    assert_string_equal(report, "microtask chain hung");
}

static void run_and_free(void *loop) {
    assert_ok(loop_task(loop, slow, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_free(loop));
}

static void a_forked_child_leaves_the_parent_its_watchdog(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    start_watchdog(loop, &pipe);
    assert_ok(LOOP_LABEL_FUNCTION(loop, hang));
    assert_passes_in_child(run_and_free, loop);
    assert_ok(loop_task(loop, hang, &pipe));
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_stall_stop(loop));
    assert_order("task hung");
}

static void hang_until_printed(loop_t *loop, void *pipe) {
    await_readable(((struct pair *)pipe)->reader);
    stall(2 * THRESHOLD);
}

static void the_default_handlers_write_a_line_each(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    const int saved = close_later(dup(STDERR_FILENO));
    assert_ok(loop_label(loop, loop_after(loop, 1, hang_until_printed, &pipe), "a\nb"));
    assert_ok(loop_stall_start(
        loop, &(loop_stall_options){.threshold = THRESHOLD, .watchdog = THRESHOLD}));
    dup2(pipe.writer, STDERR_FILENO);
    const int result = loop_run(loop);
    dup2(saved, STDERR_FILENO);
    assert_int_equal(result, 0);

    char text[256] = {0};
    assert_ok(read(pipe.reader, text, sizeof text - 1));
    assert_contains(text, "libloop: timer \"a\\u000ab\" is still running after ");
    assert_contains(text, "s\nlibloop: timer \"a\\u000ab\" blocked the loop for ");
}

/* ---- Failures ---- */

static void bad_options_leave_the_reports_as_they_were(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_stall_stop(loop));
    start(loop, note_stall, NULL);
    assert_int_equal(loop_stall_start(loop, &(loop_stall_options){.reserved[3] = loop}), -EINVAL);
    assert_int_equal(loop_stall_start(NULL, NULL), -EINVAL);
    assert_int_equal(loop_stall_stop(NULL), -EINVAL);
    assert_ok(loop_label(loop, loop_after(loop, 1, slow, NULL), "slow"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("timer");
}

static void start_without_descriptors(void *loop) {
    assert_ok(loop_run_once(loop, 0)); /* which trades the parent's descriptors for its own */
    exhaust_descriptors(0);
    assert_int_equal(loop_stall_start(loop, &(loop_stall_options){.watchdog = LOOP_SEC}), -EMFILE);
    assert_ok(loop_stall_start(loop, &(loop_stall_options){.watchdog = -1}));
}

static void only_the_watchdog_needs_descriptors(void **state) {
    assert_passes_in_child(start_without_descriptors, *state);
}

static int64_t start_twice(loop_t *loop, void *arg) {
    const loop_stall_options options = {.watchdog = LOOP_FOREVER};
    const int result = loop_stall_start(loop, &options);
    return result < 0 ? result : loop_stall_start(loop, &options);
}

static void starting_survives_any_allocation_failure(void **state) {
    sweep_allocation_failures((loop_options){0}, start_twice, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(every_kind_of_callback_is_reported_by_name),
        VIRTUAL_TIME_TEST(the_coroutine_that_starts_the_reports_is_reported_too),
        VIRTUAL_TIME_TEST(reports_that_a_handler_restarts_name_the_next_callback),
        VIRTUAL_TIME_TEST(neither_a_wait_nor_a_callback_within_the_threshold_is_a_stall),
        REAL_TIME_TEST(an_endless_chain_is_named_and_its_handler_can_stop_it),
        VIRTUAL_TIME_TEST(a_handler_may_call_the_loop_and_stop_the_reports),
        VIRTUAL_TIME_TEST(the_watchdog_reports_once_a_callback_that_is_still_running),
        REAL_TIME_TEST(the_watchdog_reports_an_endless_chain),
        REAL_TIME_TEST(a_forked_child_leaves_the_parent_its_watchdog),
        VIRTUAL_TIME_TEST(the_default_handlers_write_a_line_each),
        VIRTUAL_TIME_TEST(bad_options_leave_the_reports_as_they_were),
        REAL_TIME_TEST(only_the_watchdog_needs_descriptors),
        LOOPLESS_TEST(starting_survives_any_allocation_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
