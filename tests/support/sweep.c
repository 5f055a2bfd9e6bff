/* The allocation failure sweep. */
#include "support.h"

/* Returns whether the run got as far as the refusal. */
static bool run_scenario(const loop_options *options, sweep_scenario_fn *scenario, void *arg,
                         size_t nth, enum failure_span span) {
    size_t refusals = refusal_count();
    take_order();
    fail_allocation(nth, span);
    loop_t *loop = loop_new(options);
    int64_t result = loop ? scenario(loop, arg) : -errno;
    assert_int_equal(loop_free(loop), 0);
    allow_allocations();
    close_test_descriptors();

    bool refused = refusal_count() > refusals;
    if (result < 0 && !(refused && result == -ENOMEM))
        fail_msg("with allocation %zu failing %s: %s", nth, span == FAIL_ONCE ? "once" : "for good",
                 loop_strerror(result));
    return refused;
}

void sweep_allocation_failures(loop_options options, sweep_scenario_fn *scenario, void *arg) {
    options = test_options(options);
    close_test_descriptors();
    struct holdings before = current_holdings();
    bool refused = true;
    for (size_t nth = 1; refused; nth++) {
        refused = run_scenario(&options, scenario, arg, nth, FAIL_ONCE);
        assert_no_leak_since(before);
        refused |= run_scenario(&options, scenario, arg, nth, FAIL_FOR_GOOD);
        assert_no_leak_since(before);
    }
}
