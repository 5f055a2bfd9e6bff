/* Questions about the library, a loop and its objects. */
#include "support/futures.h"

#include <signal.h>

static void the_library_has_the_version_of_its_headers(void **state) {
    assert_int_equal(loop_version() / 10000, LOOP_VERSION_MAJOR);
    assert_int_equal(loop_version() / 100 % 100, LOOP_VERSION_MINOR);
    assert_int_equal(loop_version() % 100, LOOP_VERSION_PATCH);
}

static void a_loop_is_alive_while_a_run_would_have_something_to_do(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_is_alive(loop), 0);
    const loop_id timer = loop_after(loop, LOOP_SEC, never_called, NULL);
    assert_int_equal(loop_is_alive(loop), 1);
    assert_ok(loop_keep_alive(loop, timer, false));
    assert_int_equal(loop_is_alive(loop), 0);
    assert_ok(loop_microtask(loop, do_nothing, NULL));
    assert_int_equal(loop_is_alive(loop), 1);
    assert_int_equal(loop_is_alive(NULL), -EINVAL);
}

static void a_deadline_follows_its_timer(void **state) {
    loop_t *loop = *state;
    const loop_id timer = loop_every(loop, 5, do_nothing, NULL);
    assert_int_equal(loop_deadline(loop, timer), 5);
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(loop_deadline(loop, timer), 10);
    assert_ok(loop_reschedule_at(loop, timer, -7));
    assert_int_equal(loop_deadline(loop, timer), 0);
    assert_ok(loop_reschedule(loop, timer, INT64_MAX));
    assert_int_equal(loop_deadline(loop, timer), LOOP_FOREVER);
    assert_ok(loop_cancel(loop, timer));
    assert_int_equal(loop_deadline(loop, timer), -LOOP_EBADID);
    assert_int_equal(loop_deadline(loop, loop_sleep_until(loop, 77).id), 77);
    assert_int_equal(loop_deadline(loop, loop_event_new(loop)), -LOOP_EKIND);
}

static void the_list_has_each_of_the_programs_objects_and_none_of_the_librarys(void **state) {
    loop_t *loop = *state;
    const loop_object_info made[] = {
        {.id = loop_after(loop, LOOP_SEC, never_called, NULL),
         .kind = "timer",
         .keeps_alive = true},
        {.id = loop_after_turn(loop, never_called, NULL), .kind = "hook"},
        {.id = loop_channel_new(loop, 1, 1), .kind = "channel"},
        {.id = loop_spawn(loop, return_arg, NULL).id, .kind = "coroutine"},
        {.id = loop_wait_signal(loop, SIGUSR1).id, .kind = "future", .keeps_alive = true},
        {.id = loop_wait_fd(loop, open_pipe().reader, LOOP_READ).id,
         .kind = "future",
         .keeps_alive = true},
    };
    loop_object_info listed[COUNT_OF(made)] = {0};
    assert_int_equal(loop_list(loop, NULL, 0), COUNT_OF(made));
    assert_int_equal(loop_list(loop, listed, 2), COUNT_OF(made));
    assert_int_equal(listed[2].id, 0);
    assert_int_equal(loop_list(loop, listed, COUNT_OF(listed)), COUNT_OF(made));
    for (size_t i = 0; i < COUNT_OF(made); i++) {
        size_t place = 0;
        while (place < COUNT_OF(listed) - 1 && listed[place].id != made[i].id) place++;
        assert_int_equal(listed[place].id, made[i].id);
        assert_string_equal(listed[place].kind, made[i].kind);
        assert_int_equal(listed[place].keeps_alive, made[i].keeps_alive);
    }
    assert_int_equal(loop_list(loop, NULL, 1), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(the_library_has_the_version_of_its_headers),
        ASYNC_TEST(a_loop_is_alive_while_a_run_would_have_something_to_do),
        ASYNC_TEST(a_deadline_follows_its_timer),
        ASYNC_TEST(the_list_has_each_of_the_programs_objects_and_none_of_the_librarys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
