/* A forked child may use or free a loop, and its parent is undisturbed. */
#include "support/support.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

/* What the parent sets up for the child. */
static struct {
    struct pair pipe;
    loop_id watcher;
    loop_sender *sender;
} shared;

static void watch_shared_pipe(loop_t *loop) {
    shared.pipe = open_pipe();
    shared.watcher = loop_watch(loop, shared.pipe.reader, LOOP_READ, note_ready_once, "io");
    assert_int_equal(loop_run_once(loop, 0), 1);
}

static void only_free(void *loop) {
    assert_int_equal(loop_free(loop), 0);
}

static void cancel_and_free(void *loop) {
    assert_ok(loop_cancel(loop, shared.watcher));
    only_free(loop);
}

static void pause_and_free(void *loop) {
    assert_ok(loop_rewatch(loop, shared.watcher, 0));
    assert_int_equal(loop_run(loop), 0);
    only_free(loop);
}

static void watch_another_and_exit(void *loop) {
    assert_ok(loop_watch(loop, shared.pipe.writer, LOOP_WRITE, never_ready, NULL));
}

static void nothing_that_the_child_does_to_watchers_reaches_the_parent(void **state) {
    loop_t *loop = *state;
    void (*const children[])(void *) = {only_free, cancel_and_free, pause_and_free,
                                        watch_another_and_exit};
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        watch_shared_pipe(loop);
        assert_passes_in_child(children[i], loop);
        loop_ns start = monotonic_time();
        assert_int_equal(loop_run_once(loop, LOOP_MS), 1);
        assert_at_least(monotonic_time() - start, LOOP_MS);
        put_byte(shared.pipe.writer);
        assert_int_equal(loop_run(loop), 0);
        assert_order("io");
    }
}

static void run_inherited_work(void *loop) {
    assert_int_equal(loop_run(loop), 0);
    assert_order("task io timer");
}

static void run_inherited_work_and_leak_nothing(void *loop) {
    run_inherited_work(loop);
    only_free(loop);
    assert_int_equal(live_blocks(), 0);
}

static void pass_on_to_a_grandchild(void *loop) {
    assert_ok(loop_rewatch(loop, shared.watcher, LOOP_READ | LOOP_WRITE));
    assert_ok(loop_rewatch(loop, shared.watcher, LOOP_READ));
    assert_passes_in_child(run_inherited_work_and_leak_nothing, loop);
    run_inherited_work_and_leak_nothing(loop);
}

static void tasks_watchers_and_timers_carry_on_in_every_process(void **state) {
    loop_t *loop = *state;
    watch_shared_pipe(loop);
    put_byte(shared.pipe.writer);
    assert_ok(loop_after(loop, LOOP_MS, note_arg, "timer"));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_passes_in_child(run_inherited_work_and_leak_nothing, loop);
    assert_passes_in_child(pass_on_to_a_grandchild, loop);
    run_inherited_work(loop);
}

static void a_callback_may_fork_and_both_processes_finish_the_run(void **state) {
    loop_t *loop = *state;
    pid_t child = -1;
    watch_shared_pipe(loop);
    put_byte(shared.pipe.writer);
    assert_ok(loop_task(loop, fork_here, &child));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_ok(loop_after(loop, LOOP_MS, note_arg, "timer"));
    run_inherited_work(loop);
    free_test_loop(state);
    if (child == 0) exit_child();
    assert_int_equal(wait_for_child(child), 0);
}

static void find_the_parents_sender_dead(void *loop) {
    assert_int_equal(loop_post(shared.sender, never_called, NULL), -ECANCELED);
    assert_int_equal(loop_run(loop), 0);
    assert_order("");

    loop_sender *own = loop_sender_new(loop, true);
    assert_int_equal(loop_post(shared.sender, never_called, NULL), -ECANCELED);
    loop_sender_free(shared.sender);
    assert_ok(loop_post(own, note_arg, "own"));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("own");
    loop_sender_free(own);
    assert_int_equal(loop_run(loop), 0);
    only_free(loop);
}

static void senders_and_posts_stay_with_the_parent(void **state) {
    loop_t *loop = *state;
    shared.sender = loop_sender_new(loop, true);
    assert_ok(loop_post(shared.sender, note_arg, "post"));
    assert_passes_in_child(find_the_parents_sender_dead, loop);
    loop_sender_free(shared.sender);
    assert_int_equal(loop_run(loop), 0);
    assert_order("post");
}

static void a_post_that_the_loop_has_already_collected_stays_with_the_parent_too(void **state) {
    loop_t *loop = *state;
    pid_t child = -1;
    loop_sender *sender = loop_sender_new(loop, false);
    assert_ok(loop_post(sender, fork_here, &child));
    assert_ok(loop_post(sender, note_arg, "post"));
    loop_sender_free(sender);
    assert_int_equal(loop_run(loop), 0);
    assert_order(child == 0 ? "" : "post");
    free_test_loop(state);
    if (child == 0) exit_child();
    assert_int_equal(wait_for_child(child), 0);
}

static atomic_bool posting;

static void *keep_posting(void *sender) {
    for (int i = 0; posting && loop_post(sender, do_nothing, NULL) == 0; i++)
        if (i % 1024 == 0) stall(LOOP_US);
    return NULL;
}

static void drop_the_sender_and_run(void *loop) {
    loop_sender_free(shared.sender);
    assert_int_equal(loop_run(loop), 0);
    only_free(loop);
}

static void a_fork_during_another_threads_post_leaves_the_child_a_working_loop(void **state) {
    loop_t *loop = *state;
    shared.sender = loop_sender_new(loop, true);
    pthread_t thread;
    posting = true;
    assert_int_equal(pthread_create(&thread, NULL, keep_posting, shared.sender), 0);
    for (int round = 0; round < scaled(20); round++) {
        assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
        assert_passes_in_child(drop_the_sender_and_run, loop);
    }
    posting = false;
    assert_int_equal(pthread_join(thread, NULL), 0);
    loop_sender_free(shared.sender);
}

static void catch_own_signal(void *loop) {
    assert_ok(raise(SIGTERM));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_ok(raise(SIGTERM));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("term term");
    only_free(loop);
}

static void a_signal_to_the_child_reaches_only_the_child(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGTERM, note_signal, "term"));
    assert_passes_in_child(catch_own_signal, loop);
    loop_ns start = monotonic_time();
    assert_int_equal(loop_run_once(loop, LOOP_MS), 1);
    assert_at_least(monotonic_time() - start, LOOP_MS);
    assert_order("");
}

static void receive_nothing(void *loop) {
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("");
    only_free(loop);
}

static void a_pending_signal_stays_with_the_parent(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGTERM, note_signal, "term"));
    for (int collected = 0; collected < 2; collected++) {
        assert_ok(raise(SIGTERM));
        if (collected) {
            assert_ok(loop_task(loop, stop_loop, NULL));
            assert_int_equal(loop_run(loop), 1);
        }
        assert_passes_in_child(receive_nothing, loop);
        assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
        assert_order("term");
    }
}

static void host_the_loop(void *loop) {
    assert_ok(loop_task(loop, note_arg, "task"));
    await_readable((int)assert_ok(loop_fd(loop)));
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_order("task");
    assert_ok(loop_task(loop, never_called, NULL));
    only_free(loop);
}

static void the_child_gets_a_host_descriptor_of_its_own(void **state) {
    loop_t *loop = *state;
    if (backend_is("poll")) skip();
    int fd = (int)assert_ok(loop_fd(loop));
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_passes_in_child(host_the_loop, loop);
    assert_false(is_readable(fd));
}

static void run_once_there_are_descriptors(void *loop) {
    /* This has the loop close its inherited descriptors, so that their numbers are used up too. */
    assert_ok(loop_cancel(loop, shared.watcher));
    exhaust_descriptors(0);
    assert_ok(raise(SIGTERM));
    assert_int_equal(loop_run(loop), -EMFILE);
    assert_int_equal(loop_watch(loop, shared.pipe.writer, LOOP_WRITE, never_ready, NULL), -EMFILE);
    assert_null(loop_sender_new(loop, true));

    close_test_descriptors();
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("term");
    only_free(loop);
}

static void a_child_with_no_descriptors_gets_an_error_and_loses_nothing(void **state) {
    loop_t *loop = *state;
    watch_shared_pipe(loop);
    assert_ok(loop_signal(loop, SIGTERM, note_signal, "term"));
    assert_passes_in_child(run_once_there_are_descriptors, loop);
}

static void free_with_no_memory(void *loop) {
    fail_allocation(1, FAIL_FOR_GOOD);
    assert_int_equal(loop_run(loop), -ENOMEM);
    only_free(loop);
    loop_sender_free(shared.sender);
    assert_int_equal(live_blocks(), 0);
}

static void a_child_with_no_memory_can_still_free_the_loop(void **state) {
    loop_t *loop = *state;
    shared.sender = loop_sender_new(loop, true);
    assert_ok(loop_post(shared.sender, never_called, NULL));
    assert_passes_in_child(free_with_no_memory, loop);
    loop_sender_free(shared.sender);
}

static void note_dropped(loop_fn *fn, void *word) {
    (void)fn;
    note(word);
}

static void drop_only_the_task(void *loop) {
    only_free(loop);
    assert_order("task");
}

static void the_parents_posts_are_not_the_childs_to_drop(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.dropped = note_dropped});
    loop_sender *sender = loop_sender_new(loop, false);
    assert_ok(loop_task(loop, never_called, "task"));
    assert_ok(loop_post(sender, never_called, "post"));
    loop_sender_free(sender);
    assert_passes_in_child(drop_only_the_task, loop);
    free_test_loop(state);
    assert_order("task post");
}

static void run_with_ever_more_descriptors(void *loop) {
    assert_ok(loop_cancel(loop, shared.watcher)); /* which closes the parent's kernel objects */
    int result = -EMFILE;
    for (int spare = 0; result == -EMFILE; spare++) {
        exhaust_descriptors(spare);
        result = loop_run_once(loop, 0);
        close_test_descriptors();
    }
    assert_int_equal(result, 1);
    only_free(loop);
    assert_int_equal(live_blocks(), 0);
}

static void a_child_without_descriptors_can_try_again_and_leaks_nothing(void **state) {
    assert_ok(loop_signal(*state, SIGUSR1, note_signal, "signal"));
    watch_shared_pipe(*state);
    assert_passes_in_child(run_with_ever_more_descriptors, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(nothing_that_the_child_does_to_watchers_reaches_the_parent),
        REAL_TIME_TEST(tasks_watchers_and_timers_carry_on_in_every_process),
        REAL_TIME_TEST(a_callback_may_fork_and_both_processes_finish_the_run),
        REAL_TIME_TEST(senders_and_posts_stay_with_the_parent),
        REAL_TIME_TEST(a_post_that_the_loop_has_already_collected_stays_with_the_parent_too),
        REAL_TIME_TEST(a_fork_during_another_threads_post_leaves_the_child_a_working_loop),
        REAL_TIME_TEST(a_signal_to_the_child_reaches_only_the_child),
        REAL_TIME_TEST(a_pending_signal_stays_with_the_parent),
        REAL_TIME_TEST(the_child_gets_a_host_descriptor_of_its_own),
        REAL_TIME_TEST(a_child_with_no_descriptors_gets_an_error_and_loses_nothing),
        REAL_TIME_TEST(a_child_with_no_memory_can_still_free_the_loop),
        LOOPLESS_TEST(the_parents_posts_are_not_the_childs_to_drop),
        REAL_TIME_TEST(a_child_without_descriptors_can_try_again_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
