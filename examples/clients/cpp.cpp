/* C++20 coroutines and lambdas: a client and a server talk over loopback, and a slow job is cut
 * short. */
#include <loop/adapters/cpp.hpp>
#include <loop/net.h>

#include <array>
#include <iostream>

namespace {

/* Closes a stream or a listener at the end of its scope. */
struct closing {
    loop_t *loop;
    loop_id id;
    closing(loop_t *owner, loop_id object) : loop(owner), id(object) {}
    closing(const closing &) = delete;
    ~closing() {
        loop_close(loop, id);
    }
};

/* Says when it is destroyed. */
struct witness {
    const char *name;
    explicit witness(const char *text) : name(text) {}
    witness(const witness &) = delete;
    ~witness() {
        std::cout << name << " is destroyed\n";
    }
};

loop_future greet_one(loop_t *loop, loop_id listener) {
    closing client(loop, co_await loop_accept(loop, listener));
    std::array<char, 64> name{};
    int64_t size = co_await loop_read_line(loop, client.id, name.data(), name.size());
    co_return size <= 0 ? size : loop_printf(loop, client.id, "Hello, %s", name.data());
}

loop_future introduce(loop_t *loop, const char *address, const char *name) {
    closing server(loop, co_await loop_connect(loop, address));
    loop_printf(loop, server.id, "%s\n", name); /* a failure shows in the read */
    std::array<char, 64> reply{};
    int64_t size = co_await loop_read_line(loop, server.id, reply.data(), reply.size());
    std::cout << reply.data();
    co_return size;
}

loop_future converse(loop_t *loop) {
    closing listener(loop, loop_listen(loop, "127.0.0.1:0", nullptr));
    std::array<char, LOOP_ADDRESS_SIZE> address{};
    int result = loop_local_address(loop, listener.id, address.data(), address.size());
    if (result < 0) co_return result;

    std::array both{greet_one(loop, listener.id), introduce(loop, address.data(), "C++")};
    co_return co_await loop_all(loop, both.data(), both.size(), nullptr);
}

loop_future count_to_three(loop_t *loop) {
    loop_future done = loop_promise(loop, nullptr, nullptr);
    auto tick = [loop, done, count = 0, kept = std::make_unique<witness>("the lambda")]() mutable {
        std::cout << "tick " << ++count << '\n';
        if (count == 3) loop_settle(loop, done, 0);
    };
    loop_id timer = loop::timer(loop_every, loop, 10 * LOOP_MS, std::move(tick));
    if (timer < 0) loop_settle(loop, done, timer);
    int64_t result = co_await done;
    loop_cancel(loop, timer);
    co_return result;
}

loop_future dawdle(loop_t *loop) {
    witness local("the slow job");
    int64_t first = co_await loop_sleep(loop, 3600 * LOOP_SEC);
    int64_t second = co_await loop_sleep(loop, 3600 * LOOP_SEC); /* the interrupt still holds */
    co_return first < 0 ? first : second;
}

loop_future start(loop_t *loop) {
    int64_t result = co_await converse(loop);
    if (result >= 0) result = co_await count_to_three(loop);
    if (result < 0) co_return result;

    result = co_await loop_timeout(loop, dawdle(loop), 10 * LOOP_MS);
    if (result != -ETIMEDOUT) co_return result;
    std::cout << "the slow job timed out\n";
    co_return 0;
}

} // namespace

int main() {
    int64_t result = 0;
    std::unique_ptr<loop_t, decltype(&loop_free)> loop(loop_new(nullptr), loop_free);
    auto keep = [](loop_t *, int64_t value, void *arg) { *static_cast<int64_t *>(arg) = value; };
    int status = loop ? loop_then(loop.get(), start(loop.get()), keep, &result) : -errno;
    if (status >= 0) status = loop_run(loop.get());
    if (status < 0) result = status;
    if (result < 0) std::cerr << "cpp: " << loop_strerror(result) << '\n';
    return result < 0;
}
