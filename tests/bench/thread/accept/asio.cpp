// A server with an io_context for each thread. The first accepts, into each of them in turn.
#include "workloads/connections.h"

#include <asio/dispatch.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>

#include <memory>
#include <thread>

using asio::ip::tcp;
using connection = tcp::socket::rebind_executor<asio::io_context::executor_type>::other;

struct session {
    connection socket;
    char byte;
};

static void greet(connection socket, char index) {
    auto owned = std::make_unique<session>(session{std::move(socket), index});
    session &self = *owned;
    self.socket.write_some(asio::buffer(&self.byte, 1));
    self.socket.async_read_some(asio::buffer(&self.byte, 1),
                                [owned = std::move(owned)](asio::error_code, size_t) {});
}

static void accept_next(tcp::acceptor &acceptor, asio::io_context *contexts, int turn) {
    acceptor.async_accept(
        contexts[turn], [&acceptor, contexts, turn](asio::error_code error, connection socket) {
            BENCH_CHECK(!error);
            asio::dispatch(contexts[turn], [socket = std::move(socket), turn]() mutable {
                greet(std::move(socket), static_cast<char>(turn));
            });
            accept_next(acceptor, contexts, (turn + 1) % THREADS);
        });
}

void serve(int listener) {
    asio::io_context contexts[THREADS] = {asio::io_context(1), asio::io_context(1)};
    const auto busy = asio::make_work_guard(contexts[1]);
    std::thread second([&] { contexts[1].run(); });
    tcp::acceptor acceptor(contexts[0], tcp::v4(), listener);
    accept_next(acceptor, contexts, 0);
    contexts[0].run();
    second.join();
}
