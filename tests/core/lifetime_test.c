/* Making and freeing a loop, its options, and the calls that need none. */
#include "support/support.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void null_options_give_a_working_loop(void **state) {
    loop_t *loop = *state = loop_new(NULL);
    assert_non_null(loop);
    assert_ok(loop_after(loop, 0, note_arg, "timer"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("timer");
}

static void assert_refused(loop_options options, int error) {
    options = test_options(options);
    errno = 0;
    assert_null(loop_new(&options));
    assert_int_equal(errno, error);
}

static void a_backend_that_is_not_there_is_refused(void **state) {
    (void)state;
    assert_refused((loop_options){.backend = "io_uring"}, ENOTSUP);
    assert_refused((loop_options){.backend = "pol"}, ENOTSUP);
    assert_refused((loop_options){.backend = "polls"}, ENOTSUP);
}

static void every_reserved_option_must_be_zero(void **state) {
    (void)state;
    loop_options options = {0};
    for (size_t i = 0; i < COUNT_OF(options.reserved); i++) {
        options.reserved[i] = &options;
        assert_refused(options, EINVAL);
        options.reserved[i] = NULL;
    }
}

static void *count_in_context(void *context, void *block, size_t size) {
    ++*(int *)context;
    return counting_allocator(NULL, block, size);
}

static void the_allocator_gets_its_context(void **state) {
    int calls = 0;
    *state =
        new_test_loop((loop_options){.allocator = count_in_context, .allocator_context = &calls});
    int calls_to_make = calls;
    assert_at_least(calls_to_make, 1);
    free_test_loop(state);
    assert_at_least(calls, calls_to_make + 1);
}

static void a_null_loop_is_refused_by_every_call(void **state) {
    (void)state;
    assert_int_equal(loop_free(NULL), 0);
    assert_int_equal(loop_run(NULL), -EINVAL);
    assert_int_equal(loop_run_once(NULL, 0), -EINVAL);
    assert_int_equal(loop_run_for(NULL, 0), -EINVAL);
    assert_int_equal(loop_task(NULL, never_called, NULL), -EINVAL);
    assert_int_equal(loop_microtask(NULL, never_called, NULL), -EINVAL);
    assert_int_equal(loop_post(NULL, never_called, NULL), -EINVAL);
    assert_int_equal(loop_now(NULL), -EINVAL);
    assert_int_equal(loop_clock(NULL), -EINVAL);
    assert_int_equal(loop_after(NULL, 0, never_called, NULL), -EINVAL);
    assert_int_equal(loop_at(NULL, 0, never_called, NULL), -EINVAL);
    assert_int_equal(loop_every(NULL, 1, never_called, NULL), -EINVAL);
    assert_int_equal(loop_reschedule(NULL, 1, 0), -EINVAL);
    assert_int_equal(loop_reschedule_at(NULL, 1, 0), -EINVAL);
    assert_int_equal(loop_frame(NULL, never_called, NULL), -EINVAL);
    assert_int_equal(loop_watch(NULL, 0, LOOP_READ, never_ready, NULL), -EINVAL);
    assert_int_equal(loop_rewatch(NULL, 1, 0), -EINVAL);
    assert_int_equal(loop_signal(NULL, SIGUSR1, note_signal, NULL), -EINVAL);
    assert_int_equal(loop_before_wait(NULL, never_called, NULL), -EINVAL);
    assert_int_equal(loop_after_wait(NULL, never_called, NULL), -EINVAL);
    assert_int_equal(loop_cancel(NULL, 1), -EINVAL);
    assert_int_equal(loop_keep_alive(NULL, 1, true), -EINVAL);
    assert_int_equal(loop_on_end(NULL, 1, note_release), -EINVAL);
    assert_int_equal(loop_self(NULL), -EINVAL);
    assert_int_equal(loop_fd(NULL), -EINVAL);
    assert_null(loop_sender_new(NULL, true));
    assert_int_equal(errno, EINVAL);
    loop_stop(NULL);
    loop_sender_free(NULL);
}

static void a_null_callback_is_refused_and_adds_no_work(void **state) {
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, false);
    assert_int_equal(loop_task(loop, NULL, NULL), -EINVAL);
    assert_int_equal(loop_microtask(loop, NULL, NULL), -EINVAL);
    assert_int_equal(loop_post(sender, NULL, NULL), -EINVAL);
    assert_int_equal(loop_after(loop, 0, NULL, NULL), -EINVAL);
    assert_int_equal(loop_at(loop, 0, NULL, NULL), -EINVAL);
    assert_int_equal(loop_every(loop, 1, NULL, NULL), -EINVAL);
    assert_int_equal(loop_frame(loop, NULL, NULL), -EINVAL);
    assert_int_equal(loop_watch(loop, open_pipe().reader, LOOP_READ, NULL, NULL), -EINVAL);
    assert_int_equal(loop_signal(loop, SIGUSR1, NULL, NULL), -EINVAL);
    assert_int_equal(loop_before_wait(loop, NULL, NULL), -EINVAL);
    assert_int_equal(loop_after_wait(loop, NULL, NULL), -EINVAL);
    assert_int_equal(loop_run_once(loop, 0), 0);
    loop_sender_free(sender);
}

static void try_to_reenter(loop_t *loop, void *arg) {
    assert_int_equal(loop_run(loop), -LOOP_ERUNNING);
    assert_int_equal(loop_run_once(loop, 0), -LOOP_ERUNNING);
    assert_int_equal(loop_run_for(loop, 0), -LOOP_ERUNNING);
    assert_int_equal(loop_free(loop), -LOOP_ERUNNING);
    note_arg(loop, arg);
}

static void a_callback_can_neither_run_nor_free_its_loop(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_microtask(loop, try_to_reenter, "microtask"));
    assert_ok(loop_after_wait(loop, try_to_reenter, "hook"));
    assert_ok(loop_task(loop, try_to_reenter, "task"));
    assert_ok(loop_after(loop, 0, try_to_reenter, "timer"));
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_order("microtask hook task timer");
}

static void free_outer_loop(loop_t *inner, void *outer) {
    assert_int_equal(loop_free(outer), -LOOP_ERUNNING);
    assert_int_equal(loop_run(outer), -LOOP_ERUNNING);
    note_arg(inner, "inner");
}

static void run_inner_loop(loop_t *outer, void *arg) {
    loop_t *inner = new_test_loop((loop_options){0});
    assert_ok(loop_task(inner, free_outer_loop, outer));
    assert_int_equal(loop_run(inner), 0);
    assert_int_equal(loop_free(inner), 0);
    note_arg(outer, arg);
}

static void the_current_loop_is_the_innermost_that_runs(void **state) {
    loop_t *loop = *state;
    assert_null(loop_current());
    assert_ok(loop_task(loop, run_inner_loop, "outer"));
    assert_int_equal(loop_run(loop), 0);
    assert_null(loop_current());
    assert_order("inner outer");
}

static void *give_current_loop(void *arg) {
    (void)arg;
    return loop_current();
}

static void *call_on_a_thread(void *(*fn)(void *), void *arg) {
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, fn, arg), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    return result;
}

static void ask_another_thread(loop_t *loop, void *arg) {
    assert_null(call_on_a_thread(give_current_loop, NULL));
    note_arg(loop, arg);
}

static void *run_loop(void *loop) {
    return loop_run(loop) == 0 ? loop : NULL;
}

static void a_loop_can_move_to_another_thread_and_is_current_only_there(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, LOOP_SEC, ask_another_thread, "timer"));
    assert_non_null(call_on_a_thread(run_loop, loop));
    assert_order("timer");
}

static void one_call_frees_every_object_and_runs_none(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_readable_pipe();
    const loop_id ids[] = {
        loop_after(loop, 0, never_called, "x"),
        loop_after(loop, LOOP_FOREVER, never_called, "x"),
        loop_every(loop, LOOP_SEC, never_called, "x"),
        loop_frame(loop, never_called, "x"),
        loop_watch(loop, pipe.reader, LOOP_READ, never_ready, "x"),
        loop_watch(loop, pipe.reader, 0, never_ready, "x"),
        loop_signal(loop, SIGUSR1, note_signal, "x"),
        loop_before_wait(loop, never_called, "x"),
        loop_after_wait(loop, never_called, "x"),
    };
    for (size_t i = 0; i < COUNT_OF(ids); i++) assert_ok(loop_on_end(loop, ids[i], note_release));
    assert_ok(loop_task(loop, never_called, NULL));
    assert_ok(loop_microtask(loop, never_called, NULL));
    free_test_loop(state);
    assert_order("x x x x x x x x x");
    assert_true(is_open(pipe.reader));
}

static void count_dropped(loop_fn *fn, void *arg) {
    assert_true(fn == never_called);
    ++*(int *)arg;
}

static void dropped_is_called_once_for_each_task_microtask_and_post_that_never_ran(void **state) {
    enum { MANY = 3000 };
    int tasks = 0, microtasks = 0, posts = 0, timers = 0;
    loop_t *loop = *state = new_test_loop((loop_options){.dropped = count_dropped});
    loop_sender *sender = loop_sender_new(loop, true);
    assert_ok(loop_task(loop, stop_loop, NULL));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < MANY; i++) {
            assert_ok(loop_task(loop, never_called, &tasks));
            assert_ok(loop_post(sender, never_called, &posts));
        }
        if (round == 0) assert_int_equal(loop_run(loop), 1);
    }
    for (int i = 0; i < MANY; i++) assert_ok(loop_microtask(loop, never_called, &microtasks));
    assert_ok(loop_after(loop, 0, never_called, &timers));

    free_test_loop(state);
    assert_int_equal(tasks, 2 * MANY);
    assert_int_equal(posts, 2 * MANY);
    assert_int_equal(microtasks, MANY);
    assert_int_equal(timers, 0);
    loop_sender_free(sender);
}

/* A loop with every descriptor that the core ever opens. */
static loop_t *new_fully_equipped_loop(void) {
    loop_t *loop = new_test_loop((loop_options){0});
    loop_sender *sender = loop_sender_new(loop, false);
    assert_non_null(sender);
    loop_sender_free(sender);
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "signal"));
    if (!backend_is("poll")) assert_ok(loop_fd(loop));
    assert_int_equal(loop_run_once(loop, LOOP_US), 1);
    return loop;
}

static void the_loops_descriptors_are_close_on_exec(void **state) {
    bool was_open[DESCRIPTORS_SCANNED];
    for (int fd = 0; fd < DESCRIPTORS_SCANNED; fd++) was_open[fd] = is_open(fd);
    *state = new_fully_equipped_loop();
    int opened = 0;
    for (int fd = 0; fd < DESCRIPTORS_SCANNED; fd++) {
        if (was_open[fd] || !is_open(fd)) continue;
        assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
        opened++;
    }
    assert_at_least(opened, 1);
}

static void use_a_loop_without_standard_streams(void *arg) {
    (void)arg;
    for (int fd = 0; fd <= 2; fd++) close(fd);
    struct holdings before = current_holdings();
    loop_t *loop = new_fully_equipped_loop();
    for (int fd = 0; fd <= 2; fd++) assert_false(is_open(fd));
    assert_ok(raise(SIGUSR1));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("signal");
    assert_int_equal(loop_free(loop), 0);
    assert_no_leak_since(before);
}

static void the_loops_descriptors_stay_above_the_standard_streams(void **state) {
    (void)state;
    assert_passes_in_child(use_a_loop_without_standard_streams, NULL);
}

static void sigpipe_keeps_its_disposition(void **state) {
    struct sigaction before, during;
    assert_ok(sigaction(SIGPIPE, NULL, &before));
    *state = new_fully_equipped_loop();
    assert_ok(sigaction(SIGPIPE, NULL, &during));
    assert_true(before.sa_handler == during.sa_handler);
}

static void any_result_has_a_description(void **state) {
    (void)state;
    assert_string_equal(loop_strerror(-ENOENT), strerror(ENOENT));
    assert_string_equal(loop_strerror(-ECANCELED), strerror(ECANCELED));
    const int64_t odd[] = {
        0, 1, INT64_MAX, -99999, INT32_MIN, INT64_MIN, -ENOENT - (INT64_C(1) << 32)};
    for (size_t i = 0; i < COUNT_OF(odd); i++) {
        assert_at_least(strlen(loop_strerror(odd[i])), 1);
        assert_string_not_equal(loop_strerror(odd[i]), strerror(ENOENT));
    }
}

static void each_of_the_librarys_errors_has_a_description_of_its_own(void **state) {
    (void)state;
    const int errors[] = {
        LOOP_EADDRESS,   LOOP_ENOPORT,      LOOP_EPORT,         LOOP_ENOTNUMERIC,
        LOOP_ENONAME,    LOOP_ELOOKUPAGAIN, LOOP_ELOOKUPFAILED, LOOP_ETRUNCATED,
        LOOP_EDROPPED,   LOOP_EIGNORED,     LOOP_ELOST,         LOOP_ENOTLISTENING,
        LOOP_ETLS,       LOOP_ECERTIFICATE, LOOP_EWATCHLIMIT,   LOOP_EWOULDSTALL,
        LOOP_ENOTHREADS, LOOP_EBADID,       LOOP_ETAKEN,        LOOP_ENOTCOROUTINE,
        LOOP_ETHREAD,    LOOP_EKIND,        LOOP_ERUNNING};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        char text[128];
        (void)snprintf(text, sizeof text, "%s", loop_strerror(-errors[i]));
        assert_string_not_equal(text, strerror(errors[i]));
        for (size_t j = 0; j < i; j++) assert_string_not_equal(text, loop_strerror(-errors[j]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(null_options_give_a_working_loop),
        LOOPLESS_TEST(a_backend_that_is_not_there_is_refused),
        LOOPLESS_TEST(every_reserved_option_must_be_zero),
        LOOPLESS_TEST(the_allocator_gets_its_context),
        LOOPLESS_TEST(a_null_loop_is_refused_by_every_call),
        VIRTUAL_TIME_TEST(a_null_callback_is_refused_and_adds_no_work),
        VIRTUAL_TIME_TEST(a_callback_can_neither_run_nor_free_its_loop),
        VIRTUAL_TIME_TEST(the_current_loop_is_the_innermost_that_runs),
        VIRTUAL_TIME_TEST(a_loop_can_move_to_another_thread_and_is_current_only_there),
        VIRTUAL_TIME_TEST(one_call_frees_every_object_and_runs_none),
        LOOPLESS_TEST(dropped_is_called_once_for_each_task_microtask_and_post_that_never_ran),
        LOOPLESS_TEST(the_loops_descriptors_are_close_on_exec),
        LOOPLESS_TEST(the_loops_descriptors_stay_above_the_standard_streams),
        LOOPLESS_TEST(sigpipe_keeps_its_disposition),
        LOOPLESS_TEST(any_result_has_a_description),
        LOOPLESS_TEST(each_of_the_librarys_errors_has_a_description_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
