/* The task and microtask queues. */
#include "support/support.h"
#include "support/watchers.h"

#include <signal.h>

static void tasks_run_once_in_order_and_only_from_the_loop(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_task(loop, note_arg, "a"), 0);
    assert_int_equal(loop_task(loop, note_arg, "b"), 0);
    assert_int_equal(loop_task(loop, note_arg, "c"), 0);
    assert_order("");
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(loop_run(loop), 0);
    assert_order("a b c");
}

static void queue_task(loop_t *loop, void *arg) {
    note(arg);
    assert_ok(loop_task(loop, note_arg, "task"));
}

static void queue_microtask(loop_t *loop, void *arg) {
    assert_ok(loop_microtask(loop, note_arg, "micro"));
    note(arg);
}

static void a_task_queued_by_a_task_waits_for_the_next_turn(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, queue_task, "a"));
    assert_ok(loop_task(loop, note_arg, "b"));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("a b");
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 0);
    assert_order("task");
}

/* Numbered callbacks, each of which queues up to two more, so the queue grows as it is read. */
static struct {
    int (*queue)(loop_t *loop, loop_fn *fn, void *arg);
    char tickets[50000];
    int queued, ran;
} spread;

static void check_ticket_and_spread(loop_t *loop, void *ticket) {
    assert_ptr_equal(ticket, &spread.tickets[spread.ran++]);
    for (int i = 0; i < 2 && spread.queued < scaled((int)sizeof spread.tickets); i++)
        assert_ok(spread.queue(loop, check_ticket_and_spread, &spread.tickets[spread.queued++]));
}

static void assert_order_survives_growth(loop_t *loop, int (*queue)(loop_t *, loop_fn *, void *)) {
    spread.queue = queue;
    spread.queued = 1;
    spread.ran = 0;
    assert_ok(queue(loop, check_ticket_and_spread, spread.tickets));
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(spread.ran, scaled((int)sizeof spread.tickets));
}

static void tasks_keep_their_order_while_the_queue_grows(void **state) {
    loop_t *loop = *state;
    assert_order_survives_growth(loop, loop_task);
}

static void microtasks_keep_their_order_while_the_queue_grows(void **state) {
    loop_t *loop = *state;
    assert_order_survives_growth(loop, loop_microtask);
}

static void microtasks_queued_before_a_run_come_before_anything_else(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_before_wait(loop, note_and_stop, "hook"));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_ok(loop_microtask(loop, queue_microtask, "a"));
    assert_ok(loop_microtask(loop, note_arg, "b"));
    assert_int_equal(loop_run(loop), 1);
    assert_order("a b micro hook");
}

static void queue_microtask_when_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd, (void)events;
    queue_microtask(loop, arg);
}

static void queue_microtask_on_signal(loop_t *loop, int signo, void *arg) {
    (void)signo;
    queue_microtask(loop, arg);
}

static void add_twice(loop_t *loop, loop_id (*add)(loop_t *, loop_fn *, void *), void *word) {
    assert_ok(add(loop, queue_microtask, word));
    assert_ok(add(loop, queue_microtask, word));
}

static void microtasks_are_drained_after_each_task_watcher_and_timer(void **state) {
    loop_t *loop = *state;
    int fd = open_readable_pipe().reader;
    for (int i = 0; i < 2; i++) {
        assert_ok(loop_task(loop, queue_microtask, "task"));
        assert_ok(loop_watch(loop, fd, LOOP_READ, queue_microtask_when_ready, "io"));
        assert_ok(loop_after(loop, 0, queue_microtask, "timer"));
    }
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("task micro task micro io micro io micro timer micro timer micro");
}

static void microtasks_are_drained_after_each_hook(void **state) {
    loop_t *loop = *state;
    add_twice(loop, loop_before_wait, "before");
    add_twice(loop, loop_after_wait, "after");
    assert_ok(loop_task(loop, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_order("before micro before micro after micro after micro");
}

static void microtasks_are_drained_after_each_frame(void **state) {
    loop_t *loop = *state;
    add_twice(loop, loop_frame, "frame");
    assert_int_equal(loop_run(loop), 0);
    assert_order("frame micro frame micro");
}

static void microtasks_are_drained_after_each_signal_watcher(void **state) {
    loop_t *loop = *state;
    for (int i = 0; i < 2; i++)
        assert_ok(loop_signal(loop, SIGUSR1, queue_microtask_on_signal, "signal"));
    assert_ok(raise(SIGUSR1));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("signal micro signal micro");
}

static void chain_microtasks(loop_t *loop, void *arg) {
    int *links = arg;
    assert_ok(loop_microtask(loop, chain_microtasks, links));
    if (++*links == 10000) loop_stop(loop);
}

static void an_endless_chain_of_microtasks_starves_the_rest_but_can_be_stopped(void **state) {
    loop_t *loop = *state;
    int links = 0;
    assert_ok(loop_after(loop, 0, never_called, NULL));
    assert_ok(loop_task(loop, never_called, NULL));
    assert_ok(loop_microtask(loop, chain_microtasks, &links));
    assert_int_equal(loop_run(loop), 1);
    assert_int_equal(links, 10000);
}

static void chain_tasks(loop_t *loop, void *arg) {
    assert_ok(loop_task(loop, chain_tasks, arg));
}

static void an_endless_chain_of_tasks_starves_nothing(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, chain_tasks, NULL));
    assert_ok(loop_after(loop, LOOP_MS, note_and_stop, "timer"));
    assert_int_equal(loop_run(loop), 1);
    assert_ok(loop_frame(loop, note_and_stop, "frame"));
    assert_int_equal(loop_run(loop), 1);
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, stop_when_ready, "io"));
    assert_int_equal(loop_run(loop), 1);
    assert_order("timer frame io");
}

static void an_endless_chain_of_tasks_lets_due_timers_through_in_virtual_time(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, chain_tasks, NULL));
    assert_ok(loop_after(loop, 0, note_and_stop, "timer"));
    assert_int_equal(loop_run(loop), 1);
    assert_order("timer");
}

static void chain_slow_tasks(loop_t *loop, void *arg) {
    int *links = arg;
    if (++*links == 1) assert_ok(loop_after(loop, 0, stop_loop, NULL));
    stall(LOOP_MS);
    assert_ok(loop_task(loop, chain_slow_tasks, links));
}

static void slow_tasks_are_soon_seen_and_give_way_to_a_timer(void **state) {
    loop_t *loop = *state;
    int links = 0;
    assert_ok(loop_task(loop, chain_slow_tasks, &links));
    assert_int_equal(loop_run(loop), 1);
    assert_between(links, 2, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(tasks_run_once_in_order_and_only_from_the_loop),
        VIRTUAL_TIME_TEST(a_task_queued_by_a_task_waits_for_the_next_turn),
        VIRTUAL_TIME_TEST(tasks_keep_their_order_while_the_queue_grows),
        VIRTUAL_TIME_TEST(microtasks_keep_their_order_while_the_queue_grows),
        VIRTUAL_TIME_TEST(microtasks_queued_before_a_run_come_before_anything_else),
        VIRTUAL_TIME_TEST(microtasks_are_drained_after_each_task_watcher_and_timer),
        VIRTUAL_TIME_TEST(microtasks_are_drained_after_each_hook),
        VIRTUAL_TIME_TEST(microtasks_are_drained_after_each_frame),
        VIRTUAL_TIME_TEST(microtasks_are_drained_after_each_signal_watcher),
        VIRTUAL_TIME_TEST(an_endless_chain_of_microtasks_starves_the_rest_but_can_be_stopped),
        REAL_TIME_TEST(an_endless_chain_of_tasks_starves_nothing),
        VIRTUAL_TIME_TEST(an_endless_chain_of_tasks_lets_due_timers_through_in_virtual_time),
        REAL_TIME_TEST(slow_tasks_are_soon_seen_and_give_way_to_a_timer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
