/* A C++ coroutine's future behaves as any other does. */
#include <loop/adapters/cpp.hpp>
#include <loop/pool.h>
#include <loop/sync.h>

#include <atomic>
#include <csetjmp>
#include <cstdarg>
#include <cstdlib>
#include <string>
#include <thread>

extern "C" {
#include <cmocka.h>
}

namespace {

/* Runs the loop until nothing keeps it alive, and returns the future's result. */
int64_t result_of(loop_t *loop, loop_future future) {
    int64_t result = INT64_MIN;
    auto keep = [](loop_t *, int64_t value, void *arg) { *static_cast<int64_t *>(arg) = value; };
    assert_int_equal(loop_then(loop, future, keep, &result), 0);
    assert_int_equal(loop_run(loop), 0);
    return result;
}

int64_t wait_for_interrupt(void *started) {
    *static_cast<std::atomic<bool> *>(started) = true;
    while (!loop_job_interrupted()) std::this_thread::yield();
    return 0;
}

loop_future inner(loop_t *loop, std::atomic<bool> *started, std::string *history) {
    co_await loop_job(loop, wait_for_interrupt, started);
    *history += "job ";
    const int64_t result = co_await loop_sleep(loop, LOOP_FOREVER);
    *history += "inner ";
    co_return result;
}

loop_future outer(loop_t *loop, std::atomic<bool> *started, std::string *history) {
    const int64_t result = co_await inner(loop, started, history);
    *history += result == -ECANCELED ? "outer" : "wrong result";
    co_return result;
}

void loop_free_resumes_a_caller_only_after_its_callee_has_ended(void **) {
    loop_t *loop = loop_new(nullptr);
    std::atomic<bool> started = false;
    std::string history;
    assert_int_equal(loop_detach(loop, outer(loop, &started, &history)), 0);
    while (!started) assert_int_equal(loop_run_once(loop, LOOP_MS), 1);
    assert_int_equal(loop_free(loop), 0);
    assert_string_equal(history.c_str(), "job inner outer");
}

loop_future pass_on(loop_t *, loop_future future) {
    co_return co_await future;
}

void an_await_receives_the_error_of_a_future_that_cannot_be_taken(void **) {
    loop_t *loop = loop_new(nullptr);
    const loop_future future = loop_settled(loop, 7);
    assert_int_equal(result_of(loop, pass_on(loop, future)), 7);
    assert_int_equal(result_of(loop, pass_on(loop, future)), -LOOP_EBADID);
    assert_int_equal(result_of(loop, pass_on(loop, loop_settled(loop, -EIO))), -EIO);
    assert_int_equal(result_of(loop, pass_on(loop, loop_settled(loop, -ENOMEM))), -ENOMEM);
    assert_int_equal(loop_free(loop), 0);
}

loop_future give_away(loop_t *loop, loop_id object) {
    co_return loop_owned(loop, object);
}

void an_owned_result_that_nobody_receives_is_released(void **) {
    loop_t *loop = loop_new(nullptr);
    const loop_id event = loop_event_new(loop);
    assert_int_equal(loop_detach(loop, give_away(loop, event)), 0);
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(loop_event_set(loop, event), -LOOP_EBADID);
    assert_int_equal(loop_free(loop), 0);
}

/* The token's count shows how many of these coroutines exist. */
loop_future sleep_twice(loop_t *loop, std::shared_ptr<int> token) {
    ++*token;
    co_await loop_sleep(loop, LOOP_FOREVER);
    const int64_t result = co_await loop_sleep(loop, LOOP_FOREVER);
    --*token;
    co_return result;
}

void coroutines_that_start_are_finished_when_memory_runs_out(void **) {
    bool is_exhausted = false;
    loop_options options{};
    options.allocator_context = &is_exhausted;
    options.allocator = [](void *exhausted, void *block, size_t size) -> void * {
        if (size > 0) return *static_cast<bool *>(exhausted) ? nullptr : std::realloc(block, size);
        std::free(block);
        return nullptr;
    };
    loop_t *loop = loop_new(&options);
    auto token = std::make_shared<int>(0);
    loop_future last = sleep_twice(loop, token);
    is_exhausted = true;
    while (last.id > 0) last = sleep_twice(loop, token);
    assert_int_equal(last.id, -ENOMEM);
    assert_true(*token > 0);

    auto expect_enomem = [](loop_t *, int64_t error, const char *, void *) {
        assert_int_equal(error, -ENOMEM);
    };
    assert_int_equal(loop_on_error(loop, expect_enomem, nullptr), 0);
    assert_true(loop_run_once(loop, 0) >= 0);
    assert_int_equal(loop_free(loop), 0);
    assert_int_equal(*token, 0);
    assert_int_equal(token.use_count(), 1);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(loop_free_resumes_a_caller_only_after_its_callee_has_ended),
        cmocka_unit_test(an_await_receives_the_error_of_a_future_that_cannot_be_taken),
        cmocka_unit_test(an_owned_result_that_nobody_receives_is_released),
        cmocka_unit_test(coroutines_that_start_are_finished_when_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
