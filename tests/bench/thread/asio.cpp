// Asio's concurrent channel. It first tries each operation without waiting, which is its fastest
// form.
#include "workloads/channels.h"

#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/deferred.hpp>
#include <asio/detached.hpp>
#include <asio/experimental/concurrent_channel.hpp>
#include <asio/io_context.hpp>

using executor = asio::io_context::executor_type;

// Completions go through the channel's executor, so that is the receiver's.
struct receiver_context {
    asio::io_context context{1};
};

struct channel
    : receiver_context,
      asio::experimental::basic_concurrent_channel<executor, asio::experimental::channel_traits<>,
                                                   void(asio::error_code, size_t)> {
    explicit channel(size_t capacity)
        : basic_concurrent_channel(context.get_executor(), capacity) {}
};

channel *channel_new(size_t capacity) {
    return new channel(capacity);
}

void channel_free(channel *channel) {
    delete channel;
}

static asio::awaitable<void, executor> take_part(party &party) {
    channel *from = party.from, *to = party.to;
    const bool sends_first = party.sends_first;
    size_t sum = 0;
    for (size_t i = 1, count = party.count, number = 0; i <= count; i++) {
        if (sends_first && !to->try_send(asio::error_code(), i)) {
            co_await to->async_send({}, i, asio::deferred);
        }
        if (!from) continue;
        if (!from->try_receive([&](asio::error_code, size_t item) { number = item; })) {
            number = co_await from->async_receive(asio::deferred);
        }
        sum += number;
        if (to && !sends_first && !to->try_send(asio::error_code(), number)) {
            co_await to->async_send({}, number, asio::deferred);
        }
    }
    if (from) party.sum = sum;
    co_return;
}

void *run_on_loop(void *arg) {
    party &self = *static_cast<party *>(arg);
    asio::io_context own(1);
    asio::io_context &context = self.from ? self.from->context : own;
    asio::co_spawn(context.get_executor(), take_part(self), asio::detached);
    context.run();
    return nullptr;
}

void *send_from_thread(void *arg) {
    const party &sender = *static_cast<party *>(arg);
    asio::io_context context(1);
    for (size_t i = 1, count = sender.count; i <= count; i++) {
        if (sender.to->try_send(asio::error_code(), i)) continue;
        sender.to->async_send({}, i, asio::bind_executor(context.get_executor(), [](auto) {}));
        context.restart();
        context.run();
    }
    return nullptr;
}
