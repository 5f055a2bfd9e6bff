/* libloop from C++20: lambdas as callbacks, and co_await on any future. */
#ifndef LOOP_HPP
#define LOOP_HPP

#include <loop/future.h>

#include <cerrno>
#include <coroutine>
#include <exception>
#include <memory>
#include <utility>

namespace loop {

/* Makes a timer with `make`, which is loop_after, loop_at or loop_every. The timer owns the lambda,
 * and destroys it when it ends, so the captures' destructors must not call the loop. */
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

/* The state of a coroutine that takes the loop first and returns a loop_future, which goes anywhere
 * that another future does. It starts at once, unless that future cannot be made. An interrupt goes
 * to what it awaits, now and at every later await. An exception that leaves it ends the program. */
class coroutine {
  public:
    template <typename... Rest>
    explicit coroutine(loop_t *loop, Rest &&...)
        : loop_(loop), result_(loop_promise(loop, interrupt, this)) {}

    loop_future get_return_object() const {
        return result_;
    }
    void return_value(int64_t value) {
        value_ = value;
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
            static void await_suspend(std::coroutine_handle<> self) noexcept {
                self.destroy();
            }
        };
        return start{{}, result_.id > 0};
    }

    std::suspend_never final_suspend() const noexcept {
        loop_settle(loop_, result_, value_);
        return {};
    }

    auto await_transform(loop_future future) {
        struct wait : std::suspend_always {
            coroutine &self;
            bool await_suspend(std::coroutine_handle<>) const {
                return self.take_awaited();
            }
            int64_t await_resume() const {
                return self.value_;
            }
        };
        awaited_ = future;
        return wait{{}, *this};
    }

  private:
    /* Gives false if the coroutine is to go on at once, with an error. */
    bool take_awaited() {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): it misses the constructor */
        if (interrupted_) loop_interrupt(loop_, awaited_);
        value_ = loop_then(loop_, awaited_, resume, this);
        return value_ >= 0;
    }

    static void resume(loop_t *, int64_t result, void *arg) {
        auto &self = *static_cast<coroutine *>(arg);
        self.value_ = result;
        std::coroutine_handle<coroutine>::from_promise(self).resume();
    }

    static void interrupt(loop_t *loop, void *arg) {
        auto &self = *static_cast<coroutine *>(arg);
        self.interrupted_ = true;
        loop_interrupt(loop, self.awaited_);
    }

    loop_t *loop_;
    loop_future result_, awaited_{};
    int64_t value_ = 0;
    bool interrupted_ = false;
};

} // namespace loop

template <typename... Rest> struct std::coroutine_traits<loop_future, loop_t *, Rest...> {
    using promise_type = loop::coroutine;
};

#endif
