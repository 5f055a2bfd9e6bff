/* What all objects share: ids, cancelling, keeping the loop alive, and release. */
#include "support/support.h"

#include <signal.h>
#include <stdlib.h>

enum kind { TIMER, TICKER, FRAME, WATCHER, SIGNAL, BEFORE_WAIT, AFTER_WAIT, KINDS };

/* What the callback of an object from make_object does. */
static loop_fn *action;

static void act_when_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd, (void)events;
    action(loop, arg);
}

static void act_on_signal(loop_t *loop, int signo, void *arg) {
    (void)signo;
    action(loop, arg);
}

/* Makes an object whose callback is due within a second. */
static loop_id make_object(loop_t *loop, enum kind kind, loop_fn *fn, void *arg) {
    action = fn;
    switch (kind) {
    case TIMER:
        return assert_ok(loop_after(loop, LOOP_MS, fn, arg));
    case TICKER:
        return assert_ok(loop_every(loop, LOOP_MS, fn, arg));
    case FRAME:
        return assert_ok(loop_frame(loop, fn, arg));
    case WATCHER:
        return assert_ok(
            loop_watch(loop, open_readable_pipe().reader, LOOP_READ, act_when_ready, arg));
    case SIGNAL: {
        loop_id id = assert_ok(loop_signal(loop, SIGUSR1, act_on_signal, arg));
        assert_ok(raise(SIGUSR1));
        return id;
    }
    case BEFORE_WAIT:
        return assert_ok(loop_before_wait(loop, fn, arg));
    default:
        return assert_ok(loop_after_wait(loop, fn, arg));
    }
}

static void run_for_a_second(loop_t *loop) {
    assert_ok(loop_after(loop, LOOP_SEC, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);
}

static void assert_stale(loop_t *loop, loop_id id) {
    assert_int_equal(loop_cancel(loop, id), -LOOP_EBADID);
    assert_int_equal(loop_keep_alive(loop, id, true), -LOOP_EBADID);
    assert_int_equal(loop_on_end(loop, id, note_release), -LOOP_EBADID);
    assert_int_equal(loop_reschedule(loop, id, 0), -LOOP_EBADID);
    assert_int_equal(loop_reschedule_at(loop, id, 0), -LOOP_EBADID);
    assert_int_equal(loop_rewatch(loop, id, LOOP_READ), -LOOP_EBADID);
}

static void an_id_that_was_never_given_is_stale(void **state) {
    loop_t *loop = *state;
    assert_stale(loop, 1);
    loop_id live = loop_after(loop, 1, note_arg, "live");
    const loop_id ids[] = {0, -live, live | INT64_MIN, INT64_MIN, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(ids); i++) assert_stale(loop, ids[i]);
    for (int bit = 0; bit < 63; bit++) assert_stale(loop, live ^ (INT64_C(1) << bit));
    assert_int_equal(loop_run(loop), 0);
    assert_order("live");
}

static void a_cancelled_object_never_runs_and_its_id_stays_stale(void **state) {
    loop_t *loop = *state;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        loop_id id = make_object(loop, kind, never_called, NULL);
        assert_int_equal(loop_cancel(loop, id), 0);
        assert_stale(loop, id);
        loop_id successor = make_object(loop, kind, never_called, NULL);
        assert_stale(loop, id);
        assert_int_equal(loop_cancel(loop, successor), 0);
        run_for_a_second(loop);
    }
}

static int compare_ids(const void *a, const void *b) {
    loop_id left = *(const loop_id *)a, right = *(const loop_id *)b;
    return (left > right) - (left < right);
}

static void ids_are_not_reused_even_after_a_burst_has_been_given_back(void **state) {
    loop_t *loop = *state;
    static loop_id ids[4 * 30000];
    size_t burst = (size_t)scaled(30000), count = 0;
    for (int round = 0; round < 4; round++) {
        for (size_t i = 0; i < burst; i++) {
            ids[count] = assert_ok(loop_after(loop, LOOP_SEC, do_nothing, NULL));
            if (round == 0) assert_ok(loop_cancel(loop, ids[count]));
            count++;
        }
        assert_int_equal(loop_run(loop), 0);
        for (int turn = 0; turn < 5; turn++) run_for_a_second(loop);
    }
    qsort(ids, count, sizeof ids[0], compare_ids);
    for (size_t i = 1; i < count; i++) assert_true(ids[i - 1] < ids[i]);
}

static void an_id_of_the_wrong_kind_is_refused(void **state) {
    loop_t *loop = *state;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        loop_id id = make_object(loop, kind, never_called, NULL);
        int as_timer = kind == TIMER || kind == TICKER ? 0 : -LOOP_EKIND;
        assert_int_equal(loop_reschedule(loop, id, 1), as_timer);
        assert_int_equal(loop_reschedule_at(loop, id, 1), as_timer);
        assert_int_equal(loop_rewatch(loop, id, 0), kind == WATCHER ? 0 : -LOOP_EKIND);
        assert_int_equal(loop_cancel(loop, id), 0);
    }
}

static void assert_no_self(loop_t *loop, void *arg) {
    assert_int_equal(loop_self(loop), 0);
    note(arg);
}

static void check_self_and_cancel(loop_t *loop, void *id) {
    assert_int_equal(loop_self(loop), *(const loop_id *)id);
    assert_ok(loop_microtask(loop, assert_no_self, "micro"));
    assert_ok(loop_task(loop, assert_no_self, "task"));
    cancel_target(loop, id);
    assert_stale(loop, *(const loop_id *)id);
}

static void self_is_the_object_whose_callback_is_running(void **state) {
    loop_t *loop = *state;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        loop_id id;
        id = make_object(loop, kind, check_self_and_cancel, &id);
        run_for_a_second(loop);
        assert_order("micro task");
        assert_int_equal(loop_self(loop), 0);
    }
}

static void every_object_but_a_hook_keeps_the_loop_alive_unless_it_is_exempt(void **state) {
    loop_t *loop = *state;
    for (enum kind kind = 0; kind < BEFORE_WAIT; kind++) {
        loop_id id = make_object(loop, kind, do_nothing, NULL);
        assert_int_equal(loop_run_once(loop, 0), 1);
        for (int i = 0; i < 2; i++) assert_int_equal(loop_keep_alive(loop, id, false), 0);
        assert_int_equal(loop_run(loop), 0);
        for (int i = 0; i < 2; i++) assert_int_equal(loop_keep_alive(loop, id, true), 0);
        assert_int_equal(loop_run_once(loop, 0), 1);
        assert_ok(loop_keep_alive(loop, id, false));
        assert_ok(loop_cancel(loop, id));
        assert_int_equal(loop_run_once(loop, 0), 0);
    }
}

static void note_and_cancel_self(loop_t *loop, void *arg) {
    assert_ok(loop_cancel(loop, loop_self(loop)));
    note(arg);
}

static void an_exempt_object_runs_while_something_else_keeps_the_loop_going(void **state) {
    loop_t *loop = *state;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        assert_ok(
            loop_keep_alive(loop, make_object(loop, kind, note_and_cancel_self, "ran"), false));
        run_for_a_second(loop);
        assert_order("ran");
    }
}

static void an_exempt_timer_stays_exempt_as_it_repeats_and_moves(void **state) {
    loop_t *loop = *state;
    int ticks = 0;
    loop_id ticker = loop_every(loop, 300 * LOOP_MS, count_call, &ticks);
    assert_ok(loop_keep_alive(loop, ticker, false));
    run_for_a_second(loop);
    assert_ok(loop_reschedule(loop, ticker, 1));
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(ticks, 3);
}

static void release_runs_inside_cancel_and_only_once(void **state) {
    loop_t *loop = *state;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        loop_id id = make_object(loop, kind, never_called, "released");
        assert_int_equal(loop_on_end(loop, id, note_release), 0);
        assert_order("");
        assert_ok(loop_cancel(loop, id));
        assert_order("released");
    }
    free_test_loop(state);
    assert_order("");
}

static void cancel_self_and_make_another(loop_t *loop, void *arg) {
    (void)arg;
    assert_ok(loop_microtask(loop, note_arg, "micro"));
    note_and_cancel_self(loop, "cancelled");
    assert_ok(loop_after(loop, 1, note_arg, "another"));
}

static void release_waits_for_the_running_callback_to_return(void **state) {
    loop_t *loop = *state;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        loop_id id = make_object(loop, kind, cancel_self_and_make_another, "released");
        assert_ok(loop_on_end(loop, id, note_release));
        run_for_a_second(loop);
        assert_order("cancelled released micro another");
    }
}

static void run_twice(loop_t *loop, void *arg) {
    (void)arg;
    note("ran");
    if (loop_now(loop) == LOOP_MS) assert_ok(loop_reschedule(loop, loop_self(loop), 1));
}

static void release_runs_when_a_one_shot_expires(void **state) {
    loop_t *loop = *state;
    loop_id timer = make_object(loop, TIMER, run_twice, "timer");
    loop_id frame = make_object(loop, FRAME, do_nothing, "frame");
    assert_ok(loop_on_end(loop, timer, note_release));
    assert_ok(loop_on_end(loop, frame, note_release));
    assert_int_equal(loop_run(loop), 0);
    assert_order("ran ran timer frame");
    assert_stale(loop, timer);
    assert_stale(loop, frame);
}

static void never_released(void *arg) {
    never_called(NULL, arg);
}

static void a_second_release_replaces_the_first_and_no_successor_inherits_it(void **state) {
    loop_t *loop = *state;
    loop_id id = loop_after(loop, 1, never_called, "second");
    assert_ok(loop_on_end(loop, id, never_released));
    assert_ok(loop_on_end(loop, id, note_release));
    assert_int_equal(loop_on_end(loop, id, NULL), -EINVAL);
    assert_ok(loop_cancel(loop, id));
    assert_ok(loop_cancel(loop, loop_after(loop, 1, never_called, "successor")));
    assert_order("second");
}

static void each_of_many_objects_is_released_once_however_it_ends(void **state) {
    loop_t *loop = *state;
    enum { MANY = 3000 };
    int released[MANY] = {0};
    loop_id ids[MANY];
    for (int i = 0; i < MANY; i++) {
        ids[i] = loop_after(loop, i % 3 ? i : LOOP_FOREVER, do_nothing, &released[i]);
        assert_ok(loop_on_end(loop, ids[i], count_release));
    }
    for (int i = 0; i < MANY; i += 2) assert_ok(loop_cancel(loop, ids[i]));
    assert_ok(loop_after(loop, MANY, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 1);
    free_test_loop(state);
    for (int i = 0; i < MANY; i++) assert_int_equal(released[i], 1);
}

static void an_error_in_place_of_an_id_is_passed_on(void **state) {
    assert_int_equal(loop_cancel(*state, -ENOMEM), -ENOMEM);
    assert_int_equal(loop_keep_alive(*state, -EPERM, false), -EPERM);
    assert_int_equal(loop_on_end(*state, -EMFILE, note_release), -EMFILE);
    assert_int_equal(loop_reschedule(*state, -EIO, 0), -EIO);
    assert_int_equal(loop_rewatch(*state, -EBADF, LOOP_READ), -EBADF);
}

struct domino {
    loop_t *loop;
    loop_id next;
    int *fallen;
};

static void cancel_next(void *arg) {
    const struct domino *domino = arg;
    ++*domino->fallen;
    loop_cancel(domino->loop, domino->next);
    assert_int_equal(loop_run(domino->loop), -LOOP_ERUNNING);
    assert_int_equal(loop_free(domino->loop), -LOOP_ERUNNING);
}

/* Returns the first of a row of timers, each of whose release function cancels the next. */
static loop_id set_up_dominoes(loop_t *loop, struct domino *row, int count, int *fallen) {
    loop_id next = 0;
    for (int i = 0; i < count; i++) {
        row[i] = (struct domino){loop, next, fallen};
        next = loop_after(loop, LOOP_SEC, i == count - 1 ? do_nothing : never_called, &row[i]);
        assert_ok(loop_on_end(loop, next, cancel_next));
    }
    return next;
}

static void release_may_cancel_other_objects_however_its_own_ends(void **state) {
    enum { COUNT = 50000 };
    static struct domino row[COUNT];
    int fallen = 0;
    assert_ok(loop_cancel(*state, set_up_dominoes(*state, row, COUNT, &fallen)));
    assert_int_equal(fallen, COUNT);

    assert_ok(loop_reschedule(*state, set_up_dominoes(*state, row, 3, &fallen), 1));
    assert_int_equal(loop_run(*state), 0);
    assert_int_equal(fallen, COUNT + 3);

    set_up_dominoes(*state, row, 3, &fallen);
    free_test_loop(state);
    assert_int_equal(fallen, COUNT + 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(an_id_that_was_never_given_is_stale),
        VIRTUAL_TIME_TEST(a_cancelled_object_never_runs_and_its_id_stays_stale),
        VIRTUAL_TIME_TEST(ids_are_not_reused_even_after_a_burst_has_been_given_back),
        VIRTUAL_TIME_TEST(an_id_of_the_wrong_kind_is_refused),
        VIRTUAL_TIME_TEST(self_is_the_object_whose_callback_is_running),
        VIRTUAL_TIME_TEST(every_object_but_a_hook_keeps_the_loop_alive_unless_it_is_exempt),
        VIRTUAL_TIME_TEST(an_exempt_object_runs_while_something_else_keeps_the_loop_going),
        VIRTUAL_TIME_TEST(an_exempt_timer_stays_exempt_as_it_repeats_and_moves),
        VIRTUAL_TIME_TEST(release_runs_inside_cancel_and_only_once),
        VIRTUAL_TIME_TEST(release_waits_for_the_running_callback_to_return),
        VIRTUAL_TIME_TEST(release_runs_when_a_one_shot_expires),
        VIRTUAL_TIME_TEST(a_second_release_replaces_the_first_and_no_successor_inherits_it),
        VIRTUAL_TIME_TEST(each_of_many_objects_is_released_once_however_it_ends),
        VIRTUAL_TIME_TEST(an_error_in_place_of_an_id_is_passed_on),
        VIRTUAL_TIME_TEST(release_may_cancel_other_objects_however_its_own_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
