// The coroutine workloads on Asio's C++20 coroutines, without locks or type-erased executors.
// An older Asio, such as Debian 12's, lacks what they use, and enters none of these rows.
#if __has_include(<asio/cancel_after.hpp>)
#include <asio/awaitable.hpp>
#include <asio/cancel_after.hpp>
#include <asio/co_spawn.hpp>
#include <asio/deferred.hpp>
#include <asio/detached.hpp>
#include <asio/experimental/channel.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "workloads.h"

using executor = asio::io_context::executor_type;
using steady = std::chrono::steady_clock;
using timer = asio::basic_waitable_timer<steady, asio::wait_traits<steady>, executor>;
using channel = asio::experimental::basic_channel<executor, asio::experimental::channel_traits<>,
                                                  void(asio::error_code, size_t)>;
template <typename T = void> using coroutine = asio::awaitable<T, executor>;

static asio::io_context context(ASIO_CONCURRENCY_HINT_UNSAFE);

template <coroutine<> (*body)(size_t)> static void round_of(size_t size) {
    asio::co_spawn(context.get_executor(), body(size), asio::detached);
    context.restart();
    context.run();
}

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

static coroutine<size_t> give_one() {
    co_return 1;
}

// A batch starts the next from its last completion, which is cheaper than a parallel group.
static void spawn_batch(size_t size) {
    for (size_t i = 0; i < size; i++) {
        asio::co_spawn(context.get_executor(), give_one(), [size](std::exception_ptr, size_t one) {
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
    timer alarm(context.get_executor());
    for (int i = 0; i < SLEEPS; i++, done++) {
        alarm.expires_after(std::chrono::milliseconds(1));
        co_await alarm.async_wait(asio::deferred);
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
#endif
