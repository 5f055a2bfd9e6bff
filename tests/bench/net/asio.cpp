// Addresses and framed reads on Asio: callbacks, no locks, and a buffer that it reads ahead into.
#include "support/transfer.h"
#include "workloads/addresses.h"
#include "workloads/receive.h"

#include <asio/buffered_read_stream.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/read.hpp>
#include <asio/read_until.hpp>
#include <asio/streambuf.hpp>

#include <charconv>
#include <string_view>

using protocol = asio::local::stream_protocol;
using local_socket = asio::basic_stream_socket<protocol, asio::io_context::executor_type>;

static asio::io_context context(ASIO_CONCURRENCY_HINT_UNSAFE);

// ---- Addresses ----

static asio::ip::tcp::endpoint endpoint;

int parse(const char *text) {
    char host[INET6_ADDRSTRLEN];
    const std::string_view all(text);
    const size_t colon = all.rfind(':');
    const bool is_ipv6 = *text == '[';
    host[all.copy(host, colon - (is_ipv6 ? 2 : 0), is_ipv6)] = '\0';
    uint16_t port = 0;
    std::from_chars(text + colon + 1, all.end(), port);
    endpoint = {is_ipv6 ? asio::ip::address(asio::ip::make_address_v6(host))
                        : asio::ip::address(asio::ip::make_address_v4(host)),
                port};
    return endpoint.port();
}

void format(char text[TEXT_SIZE]) {
    const bool is_ipv6 = endpoint.address().is_v6();
    char *end = stpcpy(stpcpy(text, is_ipv6 ? "[" : ""), endpoint.address().to_string().c_str());
    *std::to_chars(stpcpy(end, is_ipv6 ? "]:" : ":"), text + TEXT_SIZE, endpoint.port()).ptr = '\0';
}

// ---- Transfers ----

static void run() {
    context.restart();
    context.run();
}

// A line is used where it lies in the buffer.
static void read_line(transfer *job, local_socket &socket, asio::streambuf &held) {
    asio::async_read_until(socket, held, "\r\n", [&, job](std::error_code error, size_t size) {
        if (error) return;
        transfer_receive(job, static_cast<const char *>(held.data().data()), size);
        held.consume(size);
        read_line(job, socket, held);
    });
}

static void read_lines(transfer *job) {
    static asio::streambuf held;
    held.prepare(READ_SIZE);
    local_socket socket(context, protocol(), job->in);
    read_line(job, socket, held);
    run();
}

BENCH_WORKLOAD(read_until) {
    measure_reading(read_lines, size);
}

// With its own condition, async_read is not limited to 64 KB at a time.
template <typename Stream> static void read_record(transfer *job, Stream &stream) {
    const auto all = [job](std::error_code error, size_t size) {
        return error ? 0 : job->size - size;
    };
    const auto on_read = [&stream, job](std::error_code error, size_t size) {
        if (error) return;
        transfer_receive(job, job->buffer, size);
        read_record(job, stream);
    };
    asio::async_read(stream, asio::buffer(job->buffer, job->size), all, on_read);
}

static void read_records(transfer *job) {
    local_socket socket(context, protocol(), job->in);
    asio::buffered_read_stream<local_socket &> buffered(socket, BLOCK_SIZE);
    job->size < BLOCK_SIZE ? read_record(job, buffered) : read_record(job, socket);
    run();
}

BENCH_WORKLOAD(read_exact) {
    measure_reading(read_records, size);
}

BENCH_WORKLOAD(read_all) {
    measure_reading_one(read_records, size);
}
