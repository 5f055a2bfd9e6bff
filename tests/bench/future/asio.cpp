// The workloads on Asio, by C++20 coroutines or callbacks, without locks or type-erased executors.
// An older Asio, such as Debian 12's, lacks what they use, and enters none of these rows.
#if __has_include(<asio/cancel_after.hpp>)
#include <asio/deferred.hpp>
#include <asio/posix/basic_stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>

#include <vector>

#include "asio_coroutines.hpp"
#include "recycling.hpp"
#include "workloads/producer.h"
#include "workloads/waits.h"

// It waits only when it has to, as Asio's manual advises.
static coroutine<> keep_sending(channel &buffered) {
    for (size_t i = 0; i < STEPS / 2; i++, done++) {
        if (buffered.try_send(asio::error_code(), size_t{1})) continue;
        co_await buffered.async_send({}, 1, asio::deferred);
    }
}

static coroutine<> keep_receiving(size_t size) {
    static channel buffered(context.get_executor(), size);
    asio::co_spawn(context.get_executor(), keep_sending(buffered), asio::detached);
    for (size_t i = 0; i < STEPS / 2; i++) {
        if (buffered.try_receive([](asio::error_code, size_t one) { done += one; })) continue;
        const size_t one = co_await buffered.async_receive(asio::deferred);
        done += one;
    }
}

BENCH_WORKLOAD(buffered_channel) {
    measure(round_of<keep_receiving>, size, STEPS);
}

// ---- By callback, which is the faster way ----

static std::vector<timer> timers;

static void make_timers(size_t count) {
    timers.reserve(count);
    while (timers.size() < count) timers.emplace_back(context.get_executor());
}

static steady::time_point far;

static void interrupt_batch() {
    for (timer &each : timers) {
        each.expires_at(far);
        each.async_wait(recycled([](asio::error_code error) {
            done += error == asio::error::operation_aborted;
            if (done % timers.size() == 0 && done < STEPS) interrupt_batch();
        }));
    }
    for (timer &each : timers) each.cancel();
}

// An earlier timer saves Asio from setting the kernel's for each of these.
BENCH_WORKLOAD(interrupt) {
    make_timers(size);
    timer earlier(context.get_executor(), std::chrono::hours(1));
    earlier.async_wait(asio::detached);
    far = earlier.expiry() + std::chrono::hours(1);
    const auto round = [](size_t) {
        interrupt_batch();
        context.poll();
    };
    measure(round, size, STEPS);
}

// Each lane begins a step, whose end begins the next.
template <void (*begin)(size_t lane)> struct lanes {
    static inline size_t unstarted;

    static auto next(size_t lane) {
        return recycled([lane](asio::error_code error, auto...) {
            done += !error;
            go_on(lane);
        });
    }

    static void go_on(size_t lane) {
        if (unstarted == 0) return;
        unstarted--;
        begin(lane);
    }

    template <size_t steps> static void round(size_t count) {
        unstarted = steps;
        for (size_t lane = 0; lane < count; lane++) go_on(lane);
        run_loop();
    }
};

static void begin_due_sleep(size_t lane) {
    timers[lane].expires_after({});
    timers[lane].async_wait(lanes<begin_due_sleep>::next(lane));
}

BENCH_WORKLOAD(due_sleep) {
    make_timers(size);
    measure(lanes<begin_due_sleep>::round<STEPS>, size, STEPS);
}

using descriptor = asio::posix::basic_stream_descriptor<executor>;
static std::vector<descriptor> descriptors;

static void begin_wait_fd(size_t lane) {
    descriptors[lane].async_wait(descriptor::wait_read, lanes<begin_wait_fd>::next(lane));
}

BENCH_WORKLOAD(wait_fd) {
    const int *fds = open_ready_fds(size);
    for (size_t i = 0; i < size; i++) descriptors.emplace_back(context.get_executor(), fds[i]);
    measure(lanes<begin_wait_fd>::round<KERNEL_WAITS>, size, KERNEL_WAITS);
}

// The set keeps its handler installed between waits.
static void begin_wait_signal(size_t lane) {
    static asio::basic_signal_set<executor> signals(context.get_executor(), SIGUSR1);
    signals.async_wait(lanes<begin_wait_signal>::next(lane));
    send_signal();
}

BENCH_WORKLOAD(wait_signal) {
    measure(lanes<begin_wait_signal>::round<KERNEL_WAITS>, size, KERNEL_WAITS);
}

// Asio has no promise that a thread can settle, so the thread posts the callbacks themselves.
alignas(128) static asio::io_context shared_context(1);
alignas(128) static size_t awaited;

void produce(size_t count) {
    for (size_t i = 0; i < count; i++) {
        asio::post(shared_context, [count] {
            if (++done == awaited) {
                shared_context.stop();
            } else if (done % count == 0) {
                ask_producer(count);
            }
        });
    }
}

static void post_settle_round(size_t size) {
    shared_context.restart();
    ask_producer(size);
    shared_context.run();
}

static void measure_posts(size_t size, size_t batches) {
    const auto guard = asio::make_work_guard(shared_context);
    awaited = batches * size;
    start_producer();
    measure(post_settle_round, size, awaited);
}

BENCH_WORKLOAD(post_settle_one) {
    measure_posts(1, KERNEL_WAITS);
}

BENCH_WORKLOAD(post_settle) {
    measure_posts(size, STEPS / size);
}
#endif
