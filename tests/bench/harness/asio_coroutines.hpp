// The types and the context that Asio's coroutine contenders share.
#ifndef BENCH_ASIO_COROUTINES_HPP
#define BENCH_ASIO_COROUTINES_HPP

#include <asio/awaitable.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/experimental/channel.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

using executor = asio::io_context::executor_type;
using steady = std::chrono::steady_clock;
using timer = asio::basic_waitable_timer<steady, asio::wait_traits<steady>, executor>;
using channel = asio::experimental::basic_channel<executor, asio::experimental::channel_traits<>,
                                                  void(asio::error_code, size_t)>;
template <typename T = void> using coroutine = asio::awaitable<T, executor>;

static asio::io_context context(ASIO_CONCURRENCY_HINT_UNSAFE);

static void run_loop() {
    context.restart();
    context.run();
}

template <coroutine<> (*body)(size_t)> static void round_of(size_t size) {
    asio::co_spawn(context.get_executor(), body(size), asio::detached);
    run_loop();
}

#endif
