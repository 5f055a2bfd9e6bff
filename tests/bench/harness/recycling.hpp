// What has Asio reuse the memory of every handler.
#ifndef BENCH_RECYCLING_HPP
#define BENCH_RECYCLING_HPP

#include <asio/bind_allocator.hpp>

#include <utility>

#include "bench.h"

// Asio's own recycling keeps a block or two, and only inside run(). This keeps them all.
template <typename T> struct free_list {
    using value_type = T;
    static inline void *first;

    free_list() = default;
    template <typename U> free_list(const free_list<U> &) {}
    bool operator==(const free_list &) const = default;

    T *allocate(size_t count) {
        BENCH_CHECK(count == 1);
        void *block =
            first ? std::exchange(first, *static_cast<void **>(first)) : operator new(sizeof(T));
        return static_cast<T *>(block);
    }

    void deallocate(T *block, size_t) {
        *reinterpret_cast<void **>(block) = std::exchange(first, block);
    }
};

template <typename Handler> static auto recycled(Handler handler) {
    return asio::bind_allocator(free_list<void>(), handler);
}

#endif
