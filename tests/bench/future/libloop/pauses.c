/* The longest that the library holds the loop, as a future with very many members ends. */
#include "pauses.h"

#include <errno.h>

enum { SETTLED_IN_A_TURN = 1000, PAUSE_ROUNDS = 3 };

static int64_t longest;

static void note_pause(int64_t since) {
    const int64_t taken = bench_now() - since;
    if (taken > longest) longest = taken;
}

static int timed_turn(void) {
    const int64_t since = bench_now();
    const int result = loop_run_once(the_loop, 0);
    note_pause(since);
    return result;
}

static void expect(loop_t *loop, int64_t result, void *expected) {
    (void)loop;
    done += result == (intptr_t)expected;
}

/* `begin` is given pending promises, and sets their end in motion. */
static void measure_pause(void (*begin)(void), size_t size) {
    open_loop(size);
    double pauses[PAUSE_ROUNDS];
    for (int round = 0; round < PAUSE_ROUNDS; round++) {
        for (size_t i = 0; i < size; i++) futures[i] = loop_promise(the_loop, NULL, NULL);
        done = 0;
        longest = 0;
        begin();
        while (timed_turn() > 0) continue;
        BENCH_CHECK(done == 1);
        pauses[round] = (double)longest / BENCH_US;
    }
    bench_report("longest", bench_quantile(pauses, PAUSE_ROUNDS, 0.5));
}

static void settle_gradually(void) {
    static int64_t *gathered;
    if (!gathered) gathered = bench_allocate(wanted, sizeof *gathered);
    loop_then(the_loop, loop_all(the_loop, futures, wanted, gathered), expect, NULL);
    for (size_t i = 1; i <= wanted; i++) {
        loop_settle(the_loop, futures[wanted - i], 1);
        if (i % SETTLED_IN_A_TURN == 0) timed_turn();
    }
}

BENCH_WORKLOAD(all_pause) {
    measure_pause(settle_gradually, size);
}

static void decide_race(void) {
    loop_then(the_loop, loop_race(the_loop, futures, wanted, NULL), expect, NULL);
    loop_settle(the_loop, futures[0], 0);
}

BENCH_WORKLOAD(race_pause) {
    measure_pause(decide_race, size);
}

static void interrupt_group(void) {
    const loop_id group = loop_group_new(the_loop);
    for (size_t i = 0; i < wanted; i++)
        BENCH_CHECK(loop_group_add(the_loop, group, futures[i]) == 0);
    const loop_future join = loop_group_join(the_loop, group);
    loop_then(the_loop, join, expect, (void *)(intptr_t)-ECANCELED);
    const int64_t since = bench_now();
    loop_interrupt(the_loop, join);
    note_pause(since);
}

BENCH_WORKLOAD(group_pause) {
    measure_pause(interrupt_group, size);
}

/* ---- Calls that see to every waiter before they return ---- */

static void count_end(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)result, (void)arg;
    done++;
}

static void measure_release(void (*release)(loop_id event), size_t size) {
    while (bench_round()) {
        the_loop = loop_new(NULL);
        const loop_id event = loop_event_new(the_loop);
        for (size_t i = 0; i < size; i++) {
            BENCH_CHECK(loop_then(the_loop, loop_event_wait(the_loop, event), count_end, NULL) ==
                        0);
        }
        done = 0;
        bench_start();
        release(event);
        BENCH_CHECK(loop_free(the_loop) == 0);
        bench_stop(size);
        BENCH_CHECK(done == size);
    }
}

static void set_event(loop_id event) {
    loop_event_set(the_loop, event);
    run_loop();
}

BENCH_WORKLOAD(set_crowded_event) {
    measure_release(set_event, size);
}

static void leave_waiting(loop_id event) {
    (void)event;
}

BENCH_WORKLOAD(free_waiters) {
    measure_release(leave_waiting, size);
}
