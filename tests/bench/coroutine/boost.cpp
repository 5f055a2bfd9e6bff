// The bare switch on Boost.Context, which also saves the floating-point control words.
#include <boost/context/fiber.hpp>

#include <utility>

#include "../future/workloads/measure.h"

using boost::context::fiber;

static fiber *away;

static void switch_round(size_t size) {
    for (size_t i = 0; i < size / 2; i++) *away = std::move(*away).resume();
}

BENCH_WORKLOAD(stack_switch) {
    fiber bouncer([](fiber &&here) -> fiber {
        for (;;) {
            done += 2;
            here = std::move(here).resume();
        }
    });
    away = &bouncer;
    measure(switch_round, size, size);
}
