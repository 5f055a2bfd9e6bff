// The workloads on Asio, by C++20 coroutines, without locks or type-erased executors.
// An older Asio, such as Debian 12's, lacks what they use, and enters none of these rows.
#if __has_include(<asio/cancel_after.hpp>)
#include <asio/as_tuple.hpp>
#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancel_after.hpp>
#include <asio/deferred.hpp>
#include <asio/post.hpp>

#include <vector>

#include "../future/workloads/measure.h"
#include "asio_coroutines.hpp"

static coroutine<> keep_yielding(size_t size) {
    for (size_t left = YIELDS / size; left > 0; left--, done++) {
        co_await asio::post(context.get_executor(), asio::deferred);
    }
}

static coroutine<> start_yielders(size_t size) {
    for (size_t i = 0; i < size; i++) {
        asio::co_spawn(context.get_executor(), keep_yielding(size), asio::detached);
    }
    co_return;
}

BENCH_WORKLOAD(yield) {
    measure(round_of<start_yielders>, size, YIELDS);
}

static coroutine<size_t> return_one() {
    co_return 1;
}

// A batch starts the next from its last completion, which is cheaper than a parallel group.
static void spawn_batch(size_t size) {
    for (size_t i = 0; i < size; i++) {
        asio::co_spawn(context.get_executor(), return_one(),
                       [size](std::exception_ptr, size_t one) {
                           done += one;
                           if (done % size == 0 && done < SPAWNS) spawn_batch(size);
                       });
    }
}

static coroutine<> keep_spawning(size_t size) {
    spawn_batch(size);
    co_return;
}

BENCH_WORKLOAD(spawn) {
    measure(round_of<keep_spawning>, size, SPAWNS);
}

static coroutine<> keep_sleeping() {
    timer sleep_timer(context.get_executor());
    for (int i = 0; i < SLEEPS; i++, done++) {
        sleep_timer.expires_after(std::chrono::milliseconds(1));
        co_await sleep_timer.async_wait(asio::deferred);
    }
}

static coroutine<> start_sleepers(size_t size) {
    for (size_t i = 0; i < size; i++) {
        asio::co_spawn(context.get_executor(), keep_sleeping(), asio::detached);
    }
    co_return;
}

BENCH_WORKLOAD(sleep) {
    measure(round_of<start_sleepers>, size, size * SLEEPS);
}

static coroutine<> answer(channel &there, channel &back, size_t size) {
    for (size_t i = 0; i < size; i++) {
        const size_t number = co_await there.async_receive(asio::deferred);
        co_await back.async_send({}, number + 1, asio::deferred);
    }
}

static coroutine<> ask(size_t size) {
    static channel there(context.get_executor(), 1), back(context.get_executor(), 1);
    asio::co_spawn(context.get_executor(), answer(there, back, size), asio::detached);
    for (size_t i = 0; i < size; i++) {
        co_await there.async_send({}, done, asio::deferred);
        done = co_await back.async_receive(asio::deferred);
    }
}

BENCH_WORKLOAD(channel) {
    measure(round_of<ask>, size, size);
}

static coroutine<> keep_timing_out(size_t size) {
    timer limit(context.get_executor());
    for (; done < size; done++) {
        co_await asio::post(context.get_executor(),
                            asio::cancel_after(limit, std::chrono::seconds(10), asio::deferred));
    }
}

BENCH_WORKLOAD(timeout) {
    measure(round_of<keep_timing_out>, size, size);
}

static std::vector<timer> timers;

static void make_timers(size_t count) {
    timers.reserve(count);
    while (timers.size() < count) timers.emplace_back(context.get_executor());
}

static coroutine<> sleep_until_cancelled(timer &sleep_timer) {
    co_await sleep_timer.async_wait(asio::as_tuple(asio::deferred));
}

static coroutine<> keep_interrupting(size_t size) {
    static std::vector<asio::cancellation_signal> signals(size);
    const auto count = [](std::exception_ptr) { done++; };
    for (size_t spawned = size; spawned <= SPAWNS; spawned += size) {
        for (size_t i = 0; i < size; i++) {
            asio::co_spawn(context.get_executor(), sleep_until_cancelled(timers[i]),
                           asio::bind_cancellation_slot(signals[i].slot(), count));
        }
        co_await asio::post(context.get_executor(), asio::deferred);
        for (auto &signal : signals) signal.emit(asio::cancellation_type::terminal);
        while (done < spawned) co_await asio::post(context.get_executor(), asio::deferred);
    }
}

BENCH_WORKLOAD(interrupt_coroutine) {
    make_timers(size);
    for (timer &each : timers) each.expires_after(std::chrono::hours(1));
    measure(round_of<keep_interrupting>, size, SPAWNS);
}

static void main_round(size_t size) {
    for (size_t i = 0; i < size; i++) {
        asio::io_context own(ASIO_CONCURRENCY_HINT_UNSAFE);
        asio::co_spawn(own.get_executor(), return_one(),
                       [](std::exception_ptr, size_t one) { done += one; });
        own.run();
    }
}

// A context with no I/O object opens no descriptor, where a loop opens one.
BENCH_WORKLOAD(main) {
    measure(main_round, size, size);
}
#endif
