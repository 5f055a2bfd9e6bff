// A TLS server on Asio's ssl::stream: callbacks and no locks. A connection's read buffer starts
// small, and grows when a read fills it.
#include "workloads/loads.h"

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ssl.hpp>
#include <asio/write.hpp>

#include <cstring>
#include <vector>

using asio::ip::tcp;
using executor = asio::io_context::executor_type;
using tcp_socket = asio::basic_stream_socket<tcp, executor>;
using tcp_acceptor = asio::basic_socket_acceptor<tcp, executor>;

struct client {
    asio::ssl::stream<tcp_socket> stream;
    std::vector<char> buffer = std::vector<char>(256);
};

static void read_more(client *self);

static void answer(client *self, size_t size) {
    const bool was_filled = size == self->buffer.size();
    const char *reply = reply_to(self->buffer.data(), &size);
    if (answers_lines) std::memcpy(self->buffer.data(), reply, size);
    asio::async_write(self->stream, asio::buffer(self->buffer, size),
                      [self, was_filled](std::error_code error, size_t) {
                          BENCH_CHECK(!error);
                          const size_t capacity = self->buffer.size();
                          if (was_filled && capacity < 16 << 10) self->buffer.resize(4 * capacity);
                          read_more(self);
                      });
}

static void read_more(client *self) {
    self->stream.async_read_some(
        asio::buffer(self->buffer), [self](std::error_code error, size_t size) {
            if (!error) return answer(self, size);
            self->stream.async_shutdown([self](std::error_code) { delete self; });
        });
}

static void accept_more(tcp_acceptor &acceptor, asio::ssl::context &tls) {
    acceptor.async_accept([&](std::error_code error, tcp_socket socket) {
        BENCH_CHECK(!error);
        auto *self = new client{{std::move(socket), tls}};
        if (!saves_memory) SSL_clear_mode(self->stream.native_handle(), SSL_MODE_RELEASE_BUFFERS);
        self->stream.async_handshake(asio::ssl::stream_base::server,
                                     [self](std::error_code failure) {
                                         BENCH_CHECK(!failure);
                                         read_more(self);
                                     });
        accept_more(acceptor, tls);
    });
}

void serve(const server_settings *) {
    asio::io_context context(ASIO_CONCURRENCY_HINT_UNSAFE);
    asio::ssl::context tls(server_context);
    const int fd = listener_open(0);
    tcp_acceptor acceptor(context.get_executor(), tcp::v4(), fd);
    accept_more(acceptor, tls);
    listener_announce(fd);
    context.run();
}
