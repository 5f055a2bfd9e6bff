/* Jobs that block until a test releases them. */
#include "jobs.h"

static void nap(void) {
    stall(100 * LOOP_US);
}

void wait_until(const atomic_int *counter, int value) {
    const loop_ns end = monotonic_time() + 30 * LOOP_SEC;
    while (*counter < value && monotonic_time() < end) nap();
    assert_int_equal(*counter, value);
}

int64_t pass_gate(void *arg) {
    struct gate *gate = arg;
    const int place = gate->entered++;
    while (!gate->open) nap();
    gate->left++;
    return place;
}

void open_gate(loop_t *loop, void *gate) {
    ((struct gate *)gate)->open = true;
}

int64_t give_arg(void *number) {
    return (intptr_t)number;
}

int64_t count_run(void *counter) {
    return (*(atomic_int *)counter)++;
}

int64_t run_until_interrupted(void *counter) {
    count_run(counter);
    while (!loop_job_interrupted()) nap();
    return 7;
}

void start_job(loop_t *loop, loop_job_fn *fn, void *arg) {
    assert_ok(loop_detach(loop, loop_job(loop, fn, arg)));
}
