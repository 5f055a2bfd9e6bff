// The servers on Asio: callbacks, no locks, and a write that is tried at once. A connection's read
// buffer starts small, and grows when a read fills it.
#include "workloads/peer.h"
#include "workloads/relay.h"
#include "workloads/shared.h"
#include "workloads/timers.h"

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>

#include <memory>
#include <vector>

using asio::ip::tcp;
using executor = asio::io_context::executor_type;
using steady = std::chrono::steady_clock;
using timer = asio::basic_waitable_timer<steady, asio::wait_traits<steady>, executor>;
using tcp_socket = asio::basic_stream_socket<tcp, executor>;
using tcp_acceptor = asio::basic_socket_acceptor<tcp, executor>;

static constexpr std::chrono::milliseconds timeout(TIMEOUT_MS);
static thread_local asio::io_context context(ASIO_CONCURRENCY_HINT_UNSAFE);
static std::vector<timer> timers;

struct client {
    tcp_socket socket;
    client *partner = this; // who gets what it reads: itself, except in a proxy
    size_t capacity = 256;
    std::unique_ptr<char[]> buffer{new char[capacity]};
    queue input{}, output{};
    steady::time_point last_input{};
    bool finished = false, reading = false;
};

void finish(connection handle) {
    struct client *self = (struct client *)handle;
    self->finished = true;
}

// Reads on, or ends the connection, once nothing is left to send.
static void proceed(client *self) {
    if (self->reading || self->partner->output.bytes) return;
    if (self->finished) {
        BENCH_CHECK(!target_port); // the load ends none of a proxy's connections
        free(self->input.bytes);
        delete self;
        return;
    }
    self->reading = true;
    auto on_read = [self](std::error_code error, size_t size) {
        self->reading = false;
        if (error) {
            finish((connection)self);
        } else {
            if (target_port) self->last_input = steady::now();
            feed((connection)self->partner, &self->input, self->buffer.get(), size);
        }
        if (size == self->capacity && size < READ_SIZE) {
            self->buffer.reset(new char[self->capacity *= 4]);
        }
        proceed(self);
    };
    self->socket.async_read_some(asio::buffer(self->buffer.get(), self->capacity), on_read);
}

// After an error the data counts as sent, and the next read ends the connection.
static size_t transmit(client *self, const char *data, size_t size) {
    std::error_code error;
    size_t sent = self->socket.write_some(asio::buffer(data, size), error);
    return error && error != asio::error::would_block ? size : sent;
}

static void send_later(client *self) {
    self->socket.async_wait(tcp_socket::wait_write, [self](std::error_code) {
        queue *output = &self->output;
        queue_consume(output,
                      transmit(self, output->bytes + output->start, output->end - output->start));
        output->bytes ? send_later(self) : proceed(self->partner);
    });
}

void put(connection handle, const char *data, size_t size) {
    struct client *self = (struct client *)handle;
    size_t sent = self->output.bytes ? 0 : transmit(self, data, size);
    if (sent == size) return;
    if (!self->output.bytes) send_later(self);
    queue_append(&self->output, data + sent, size - sent);
}

// Without a completion condition of its own, async_write would send 64 KB at a time.
void put_shared(connection handle, const char *data, size_t size) {
    asio::async_write(((struct client *)handle)->socket, asio::buffer(data, size),
                      [size](std::error_code error, size_t) { return error ? 0 : size; },
                      [](std::error_code error, size_t) { BENCH_CHECK(!error); });
}

static void start(client *self) {
    self->socket.non_blocking(true);
    proceed(self);
}

// Moving a timer is expensive, so it looks at the time of the last input when it expires.
static void watch_idleness(client *self, timer *idle) {
    idle->expires_at(std::max(self->last_input, self->partner->last_input) + timeout);
    BENCH_CHECK(idle->expiry() > steady::now());
    idle->async_wait([=](std::error_code) { watch_idleness(self, idle); });
}

static void dial_target(client *self) {
    client *target = self->partner = new client{tcp_socket(context)};
    target->partner = self;
    self->last_input = steady::now();
    watch_idleness(self, new timer(context));
    tcp::endpoint address(asio::ip::address_v4::loopback(), static_cast<uint16_t>(target_port));
    target->socket.async_connect(address, [target](std::error_code error) {
        BENCH_CHECK(!error);
        target->socket.set_option(tcp::no_delay(true));
        start(target);
        start(target->partner);
    });
}

static void accept_next(tcp_acceptor &acceptor) {
    acceptor.async_accept([&acceptor](std::error_code error, tcp_socket socket) {
        BENCH_CHECK(!error);
        auto *self = new client{std::move(socket)};
        subscribe((connection)self);
        target_port ? dial_target(self) : start(self);
        accept_next(acceptor);
    });
}

void run_listener(int listener) {
    tcp_acceptor acceptor(context, tcp::v4(), listener);
    accept_next(acceptor);
    context.run();
}

void open_timers(size_t count) {
    timers.reserve(count);
    while (timers.size() < count) timers.emplace_back(context);
}

void set_timer(size_t index, int64_t milliseconds) {
    timers[index].expires_after(std::chrono::milliseconds(milliseconds));
    timers[index].async_wait([index](std::error_code error) {
        if (!error) set_timer(index, TIMEOUT_MS);
    });
}

void serve_proxy(const struct server_settings *settings) {
    service = echo;
    serve(settings);
}

BENCH_WORKLOAD(proxy) {
    load_proxy(serve_proxy, size);
}
