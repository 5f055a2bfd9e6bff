// The core's workloads on Asio: without locks where one thread runs it, and recycling handlers.
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include <optional>
#include <vector>

#include "recycling.hpp"
#include "workloads/budget.h"
#include "workloads/lateness.h"
#include "workloads/lifetime.h"
#include "workloads/posts.h"
#include "workloads/round_trip.h"
#include "workloads/tasks.h"
#include "workloads/timers.h"

using executor = asio::io_context::executor_type;
using steady = std::chrono::steady_clock;
using timer = asio::basic_waitable_timer<steady, asio::wait_traits<steady>, executor>;

// The posting thread reads this, so it must not share a cache line with `calls`.
static struct alignas(128) {
    asio::io_context *context;
    std::optional<asio::executor_work_guard<executor>> guard;
} shared;

static std::vector<timer> timers;
static steady::time_point turn_time;

void open_loop() {
    shared.context = new asio::io_context(ASIO_CONCURRENCY_HINT_UNSAFE);
}

void close_loop() {
    // A context opens no descriptor until its first I/O object is made.
    timer(shared.context->get_executor()).cancel();
    delete shared.context;
}

void run_loop() {
    shared.context->restart();
    shared.context->run();
}

void run_turn() {
    shared.context->restart();
    shared.context->poll();
}

void open_tasks(size_t) {}

void queue_task(size_t) {
    asio::post(*shared.context, recycled([] { calls++; }));
}

void queue_link() {
    asio::post(*shared.context, recycled([] { link_ran(); }));
}

void open_shared_loop() {
    shared.context = new asio::io_context(1);
}

void open_sender() {
    shared.guard.emplace(shared.context->get_executor());
}

void post_task() {
    asio::post(*shared.context, [] { calls++; });
}

void close_sender() {
    shared.guard->reset();
}

void open_timer_loop(size_t count, origin) {
    open_loop();
    timers.reserve(count);
    while (timers.size() < count) timers.emplace_back(shared.context->get_executor());
}

void start_turn_clock() {
    turn_time = steady::now();
}

void arm_timer(size_t index, int64_t delay, origin from) {
    steady::time_point start = from == FROM_TURN ? turn_time : steady::now();
    timers[index].expires_at(start + std::chrono::nanoseconds(delay));
    timers[index].async_wait(recycled([](asio::error_code error) { calls += !error; }));
}

void arm_timeout(size_t index) {
    arm_timer(index, TIMEOUT, FROM_TURN);
}

void push_timeout_back(size_t index, origin from) {
    arm_timer(index, TIMEOUT, from);
}

void move_timer(size_t index, int64_t delay) {
    arm_timer(index, delay, FROM_TURN);
}

// Counting from the turn's time skips the ticks that were missed, so that a turn ends.
void arm_repeating(size_t index, int64_t period) {
    timers[index].expires_at(turn_time + std::chrono::nanoseconds(period));
    timers[index].async_wait(recycled([=](asio::error_code error) {
        if (error) return;
        calls++;
        arm_repeating(index, period);
    }));
}

void cancel_timer(size_t index) {
    timers[index].cancel();
}

void arm_precise_timer(int64_t delay) {
    timers[0].expires_after(std::chrono::nanoseconds(delay));
    timers[0].async_wait([](asio::error_code) { precise_timer_fired(); });
}

void run_precise_loop() {
    open_timer_loop(1, FROM_TURN);
    arm_late();
    run_loop();
}

void run_with_budget(int64_t budget) {
    shared.context->restart();
    shared.context->run_for(std::chrono::nanoseconds(budget));
}

static asio::io_context *pair[2];

void open_side(int side) {
    pair[side] = new asio::io_context(1);
}

void run_side(int side) {
    auto guard = asio::make_work_guard(*pair[side]);
    pair[side]->restart();
    pair[side]->run();
}

void stop_side(int side) {
    pair[side]->stop();
}

void call_side(int side) {
    asio::post(*pair[side], [side] { side_called(side); });
}
