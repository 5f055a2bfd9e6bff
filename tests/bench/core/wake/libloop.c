/* Wake-ups and the end of a turn on libloop. */
#include "workloads/wakes.h"

#include <loop.h>

static loop_t *loop;
static loop_sender *sender;

static void count(loop_t *caller, void *arg) {
    (void)caller, (void)arg;
    calls++;
}

void open_loop(void) {
    loop = loop_new(NULL);
    sender = loop_sender_new(loop, true);
    BENCH_CHECK(sender && loop_on_wake(loop, count, NULL) > 0);
}

void add_turn_hook(void) {
    BENCH_CHECK(loop_after_turn(loop, count, NULL) > 0);
}

void wake(void) {
    loop_wake(sender);
}

void run_turn(void) {
    loop_run_once(loop, 0);
}
