/* Running out of memory or descriptors returns a clean error, and loses nothing. */
#include "support/support.h"

#include <fcntl.h>
#include <signal.h>

static void count_ready_once(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd, (void)events;
    count_call(loop, arg);
    assert_ok(loop_cancel(loop, loop_self(loop)));
}

static void count_signal_once(loop_t *loop, int signo, void *arg) {
    count_ready_once(loop, signo, 0, arg);
}

static void count_once(loop_t *loop, void *arg) {
    count_ready_once(loop, 0, 0, arg);
}

/* Every call that succeeded must lead to exactly one callback, and one that failed to none. */
struct tally {
    int promised, called;
};

static bool promise(struct tally *tally, int64_t result) {
    if (result >= 0)
        tally->promised++;
    else
        assert_int_equal(result, -ENOMEM);
    return result >= 0;
}

static void use_everything(loop_t *loop, void *arg) {
    struct tally *tally = arg;
    int *called = &tally->called;
    loop_sender *sender = loop_sender_new(loop, true);
    if (!sender) assert_int_equal(errno, ENOMEM);
    for (int i = 0; i < 600; i++) {
        promise(tally, loop_task(loop, count_call, called));
        promise(tally, loop_microtask(loop, count_call, called));
        if (sender) promise(tally, loop_post(sender, count_call, called));
        loop_id timer = loop_after(loop, i % 7 * LOOP_MS, count_call, called);
        if (promise(tally, timer) && i % 50 == 0)
            promise(tally, loop_on_end(loop, timer, count_release));
    }
    loop_sender_free(sender);

    int file = close_later(open("/dev/null", O_RDONLY));
    for (int i = 0; i < 12; i++) {
        int fd = open_readable_pipe().reader;
        promise(tally, loop_watch(loop, fd, LOOP_READ, count_ready_once, called));
        promise(tally, loop_watch(loop, file, LOOP_READ, count_ready_once, called));
        loop_id paused = loop_watch(loop, open_pipe().writer, 0, count_ready_once, called);
        promise(tally, paused < 0 ? paused : loop_rewatch(loop, paused, LOOP_WRITE));
        promise(tally, loop_every(loop, LOOP_MS, count_once, called));
        promise(tally, loop_frame(loop, count_call, called));
    }
    promise(tally, loop_before_wait(loop, count_once, called));
    if (promise(tally, loop_signal(loop, SIGUSR1, count_signal_once, called)))
        assert_ok(raise(SIGUSR1));
    if (!backend_is("poll")) {
        int host = loop_fd(loop);
        if (host < 0) assert_int_equal(host, -ENOMEM);
    }
}

static int64_t run_and_compare(loop_t *loop, const struct tally *tally) {
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(tally->called, tally->promised);
    struct sigaction action;
    assert_ok(sigaction(SIGUSR1, NULL, &action));
    assert_true(action.sa_handler == SIG_DFL);
    return 0;
}

static int64_t use_everything_before_the_run(loop_t *loop, void *arg) {
    (void)arg;
    struct tally tally = {0};
    use_everything(loop, &tally);
    return run_and_compare(loop, &tally);
}

static int64_t use_everything_from_a_callback(loop_t *loop, void *arg) {
    (void)arg;
    struct tally tally = {0};
    loop_id timer = loop_after(loop, LOOP_MS, use_everything, &tally);
    return timer < 0 ? timer : run_and_compare(loop, &tally);
}

static void any_allocation_may_fail_before_a_run(void **state) {
    (void)state;
    sweep_allocation_failures((loop_options){.virtual_time = true}, use_everything_before_the_run,
                              NULL);
}

static void any_allocation_may_fail_during_a_run(void **state) {
    (void)state;
    sweep_allocation_failures((loop_options){.virtual_time = true}, use_everything_from_a_callback,
                              NULL);
}

static void calls_work_again_once_there_is_memory(void **state) {
    loop_t *loop = *state;
    struct tally tally = {0};
    fail_allocation(1, FAIL_FOR_GOOD);
    use_everything(loop, &tally);
    int promised_without_memory = tally.promised;
    allow_allocations();
    use_everything(loop, &tally);
    assert_at_least(tally.promised, 2 * promised_without_memory + 1);
    run_and_compare(loop, &tally);
}

static loop_ns previous_deadline;

static void check_deadline_order(loop_t *loop, void *deadline) {
    (void)loop;
    previous_deadline = assert_at_least(*(const loop_ns *)deadline, previous_deadline + 1);
}

static void timers_fire_in_order_with_no_memory_left(void **state) {
    loop_t *loop = *state;
    static loop_ns deadlines[20000];
    int count = scaled((int)COUNT_OF(deadlines));
    for (int i = 0; i < count; i++) {
        deadlines[i] = LOOP_SEC + i * INT64_C(7919) % count;
        assert_ok(loop_at(loop, deadlines[i], check_deadline_order, &deadlines[i]));
    }
    fail_allocation(1, FAIL_FOR_GOOD);
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(previous_deadline, LOOP_SEC + count - 1);
}

/* Each call that opens descriptors. They give 0 or -errno. */

static int64_t make_loop(loop_t *loop) {
    (void)loop;
    loop_options options = test_options((loop_options){0});
    loop_t *another = loop_new(&options);
    return another ? loop_free(another) : -errno;
}

static int64_t make_sender(loop_t *loop) {
    loop_sender *sender = loop_sender_new(loop, true);
    if (!sender) return -errno;
    loop_sender_free(sender);
    return 0;
}

static int64_t watch_signal(loop_t *loop) {
    loop_id watcher = loop_signal(loop, SIGUSR1, note_signal, "signal");
    return watcher < 0 ? watcher : loop_cancel(loop, watcher);
}

static int64_t ask_for_host_descriptor(loop_t *loop) {
    int fd = loop_fd(loop);
    return fd >= 0 || fd == -ENOTSUP ? 0 : fd;
}

static void try_with_ever_more_descriptors(void *arg) {
    (void)arg;
    int64_t (*const calls[])(loop_t *) = {make_loop, make_sender, watch_signal,
                                          ask_for_host_descriptor};
    int refusals = 0;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        struct holdings before = current_holdings();
        loop_t *loop = new_test_loop((loop_options){0});
        int64_t result = -EMFILE;
        for (int spare = 0; result == -EMFILE; spare++) {
            exhaust_descriptors(spare);
            result = calls[i](loop);
            refusals += result == -EMFILE;
            assert_int_equal(loop_run(loop), 0);
            close_test_descriptors();
        }
        assert_int_equal(result, 0);
        assert_int_equal(loop_free(loop), 0);
        assert_no_leak_since(before);
    }
    assert_at_least(refusals, 1);
}

static void a_call_that_needs_a_descriptor_says_that_there_is_none(void **state) {
    (void)state;
    assert_passes_in_child(try_with_ever_more_descriptors, NULL);
}

static void close_before_cancel_with_no_descriptors(void *arg) {
    (void)arg;
    loop_t *loop = new_test_loop((loop_options){0});
    struct pair bystander = open_pipe();
    assert_ok(loop_watch(loop, bystander.reader, LOOP_READ, note_ready_once, "io"));
    int fd = open_readable_pipe().reader;
    loop_id watcher = loop_watch(loop, fd, LOOP_READ, never_ready, NULL);
    close_later(fcntl(fd, F_DUPFD, 0));
    close_now(fd);
    assert_ok(loop_cancel(loop, watcher));
    exhaust_descriptors(0);

    int turns = 0;
    assert_ok(loop_after_wait(loop, count_call, &turns));
    assert_ok(loop_after(loop, 20 * LOOP_MS, note_and_stop, "timer"));
    assert_int_equal(loop_run(loop), 1);
    assert_between(turns, 1, 25); /* it does not spin */
    put_byte(bystander.writer);
    assert_int_equal(loop_run(loop), 0);
    assert_order("timer io");
    assert_int_equal(loop_free(loop), 0);
}

static void the_loop_carries_on_when_it_has_no_descriptor_to_rebuild_its_set(void **state) {
    (void)state;
    assert_passes_in_child(close_before_cancel_with_no_descriptors, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(any_allocation_may_fail_before_a_run),
        LOOPLESS_TEST(any_allocation_may_fail_during_a_run),
        VIRTUAL_TIME_TEST(calls_work_again_once_there_is_memory),
        VIRTUAL_TIME_TEST(timers_fire_in_order_with_no_memory_left),
        LOOPLESS_TEST(a_call_that_needs_a_descriptor_says_that_there_is_none),
        LOOPLESS_TEST(the_loop_carries_on_when_it_has_no_descriptor_to_rebuild_its_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
