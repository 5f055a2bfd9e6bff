/* C++20: lambdas as callbacks, and co_await on any future. */
#ifndef LIBLOOP_ADAPTERS_CPP_HPP
#define LIBLOOP_ADAPTERS_CPP_HPP

#include <loop/future.h>

#include <cerrno>
#include <coroutine>
#include <exception>
#include <memory>
#include <utility>

namespace loop {

/* Makes a timer with `make`, which is loop_after, loop_at or loop_every. Returns and fails as that
 * call does. The timer owns the lambda, which takes no arguments, and destroys it when it ends. */
template <typename Fn> loop_id timer(decltype(loop_after) make, loop_t *loop, loop_ns time, Fn fn) {
    auto owned = std::make_unique<Fn>(std::move(fn));
    auto call = [](loop_t *, void *arg) noexcept { (*static_cast<Fn *>(arg))(); };
    auto release = [](void *arg) noexcept { delete static_cast<Fn *>(arg); };

    loop_id id = make(loop, time, call, owned.get());
    if (id < 0) return id;
    if (int error = loop_on_end(loop, id, release); error < 0) {
        loop_cancel(loop, id);
        return error;
    }
    static_cast<void>(owned.release());
    return id;
}

/* The promise type of a C++ coroutine. A function is such a coroutine if its first parameter is the
 * loop, it returns a loop_future, and it uses co_await or co_return. Its future works like any
 * other, and settles with the value of co_return after the function's variables are destroyed. That
 * also holds during loop_free.
 *
 * The function starts at once, unless its future cannot be made. An interrupt goes to the future
 * that it awaits, now and at every later co_await. An exception that leaves it ends the program. */
class coroutine {
  public:
    template <typename... Rest>
    explicit coroutine(loop_t *loop, Rest &&...) : loop_(loop), result_(start_chain()) {}

    loop_future get_return_object() const {
        return result_;
    }
    void return_value(int64_t value) {
        next_ = loop_settled(loop_, value);
    }
    [[noreturn]] static void unhandled_exception() {
        std::terminate();
    }

    auto initial_suspend() const {
        struct start : std::suspend_always {
            bool possible;
            bool await_ready() const noexcept {
                return possible;
            }
            /* If clang 14 inlines this, it takes the last co_await for the final suspension. */
            [[gnu::noinline]] static void await_suspend(std::coroutine_handle<> self) noexcept {
                self.destroy();
            }
        };
        return start{{}, result_.id > 0};
    }

    static std::suspend_always final_suspend() noexcept {
        return {};
    }

    auto await_transform(loop_future future) {
        struct wait : std::suspend_always {
            const coroutine &self;
            int64_t await_resume() const {
                /* NOLINTNEXTLINE(clang-analyzer-core.*): it misses the constructor */
                return self.awaited_result_;
            }
        };
        next_ = future;
        return wait{{}, *this};
    }

  private:
    using handle = std::coroutine_handle<coroutine>;

    /* The result is a chain with a step for each co_await. It cannot be a promise, since loop_free
     * would settle that while the function still uses its caller's memory. The promise here only
     * starts the chain. Making it also refills the reserve from which the chain is made. */
    loop_future start_chain() {
        const loop_future start = loop_promise(loop_, nullptr, nullptr);
        if (loop_settle(loop_, start, 0) < 0) return start;
        auto first_step = [](loop_t *, int64_t, void *self) {
            return static_cast<coroutine *>(self)->next_step();
        };
        return loop_chain(loop_, start, first_step, this);
    }

    /* Waits for the future at which the function is suspended, or destroys it if it has ended. */
    loop_future next_step() {
        while (!handle::from_promise(*this).done()) {
            /* loop_chain calls back even if it fails with an -ENOMEM of its own. */
            const bool can_wait = next_.id != -ENOMEM;
            const loop_future step = can_wait ? loop_chain(loop_, next_, on_result, this) : next_;
            if (can_wait && (step.id > 0 || step.id == -ENOMEM)) return step;
            resume(step.id);
        }
        const loop_future returned = next_;
        handle::from_promise(*this).destroy();
        return returned;
    }

    void resume(int64_t result) {
        awaited_result_ = result;
        handle::from_promise(*this).resume();
    }

    static loop_future on_result(loop_t *, int64_t result, void *arg) {
        auto &self = *static_cast<coroutine *>(arg);
        self.resume(result);
        return self.next_step();
    }

    loop_t *loop_;
    loop_future result_;
    loop_future next_{}; /* the operand of the last co_await, or the value of co_return */
    int64_t awaited_result_ = 0;
};

} // namespace loop

/* ---- Implementation ---- */

template <typename... Rest> struct std::coroutine_traits<loop_future, loop_t *, Rest...> {
    using promise_type = loop::coroutine;
};

#endif
