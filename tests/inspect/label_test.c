/* Labels, and the names of what has none. */
#include "support/inspect_output.h"

#include <dlfcn.h>

static void an_object_label_beats_its_function_label(void **state) {
    loop_t *loop = *state;
    const loop_id timer = loop_after(loop, LOOP_SEC, never_called, NULL);
    assert_ok(LOOP_LABEL_FUNCTION(loop, never_called));
    assert_contains(dump_of(loop, 1), "timer \"never_called\"");
    assert_ok(loop_label(loop, timer, "first"));
    assert_ok(loop_label(loop, timer, "second"));
    assert_contains(dump_of(loop, 1), "timer \"second\"");
    assert_ok(loop_label(loop, timer, NULL));
    assert_contains(dump_of(loop, 1), "timer \"never_called\"");
    assert_ok(loop_label_function(loop, (void (*)(void))never_called, NULL));
    assert_contains(dump_of(loop, 1), "0x");
}

static void the_text_is_copied(void **state) {
    loop_t *loop = *state;
    char text[] = "before";
    assert_ok(loop_label(loop, loop_after(loop, 1, never_called, NULL), text));
    text[0] = 'X';
    assert_contains(dump_of(loop, 1), "\"before\"");
}

static void a_label_does_not_pass_to_the_next_object_in_its_slot(void **state) {
    loop_t *loop = *state;
    const loop_id old = loop_after(loop, 1, never_called, NULL);
    assert_ok(loop_label(loop, old, "old"));
    assert_ok(loop_cancel(loop, old));
    assert_ok(loop_after(loop, 1, never_called, NULL));
    assert_lacks(dump_of(loop, 1), "\"old\"");
    assert_int_equal(loop_label(loop, old, "again"), -LOOP_EBADID);
}

static void an_exported_function_goes_by_its_symbol(void **state) {
    loop_t *loop = *state;
    void *program = dlopen(NULL, RTLD_LAZY);
    const union {
        void *pointer;
        loop_fn *fn;
    } symbol = {program ? dlsym(program, "_cmocka_run_group_tests") : NULL};
    if (program) dlclose(program);
    if (!symbol.pointer) skip(); /* it was linked statically */
    assert_ok(loop_after(loop, 1, symbol.fn, NULL));
    assert_contains(dump_of(loop, 1), "timer \"_cmocka_run_group_tests\"");
}

static void misuse_is_an_error_and_keeps_the_old_label(void **state) {
    loop_t *loop = *state;
    const loop_id timer = loop_after(loop, 1, never_called, NULL);
    char text[LOOP_LABEL_SIZE + 1] = {0};
    memset(text, 'a', LOOP_LABEL_SIZE - 1);
    assert_ok(loop_label(loop, timer, text));
    text[LOOP_LABEL_SIZE - 1] = 'b';
    assert_int_equal(loop_label(loop, timer, text), -ENAMETOOLONG);
    fail_allocation(1, FAIL_ONCE);
    assert_int_equal(loop_label(loop, timer, "new"), -ENOMEM);
    text[LOOP_LABEL_SIZE - 1] = '"';
    assert_contains(dump_of(loop, 1), text);

    assert_int_equal(loop_label(NULL, timer, "x"), -EINVAL);
    assert_int_equal(loop_label(loop, 0, "x"), -LOOP_EBADID);
    assert_int_equal(loop_label(loop, INT64_MIN, "x"), -LOOP_EBADID);
    assert_int_equal(loop_label(loop, loop_watch(loop, -1, LOOP_READ, never_ready, NULL), "x"),
                     -EBADF);
    assert_int_equal(loop_label_function(loop, NULL, "x"), -EINVAL);
    assert_int_equal(LOOP_LABEL_FUNCTION(NULL, do_nothing), -EINVAL);
}

static void churn(loop_t *loop, int count) {
    for (int i = 0; i < count; i++) {
        assert_ok(loop_label(loop, loop_after(loop, 1, do_nothing, NULL), "passing"));
        assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    }
}

static void the_labels_of_ended_objects_do_not_pile_up(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_label(loop, loop_after(loop, LOOP_FOREVER, never_called, NULL), "lasting"));
    const size_t before = live_blocks();
    churn(loop, 1000);
    assert_at_most(live_blocks(), before + 40);

    assert_ok(loop_trace_start(loop, &(loop_trace_options){.capacity = 50}));
    churn(loop, 1000);
    assert_at_most(live_blocks(), before + 80);
    assert_contains(dump_of(loop, 1), "\"lasting\"");
}

static void a_trace_keeps_the_labels_of_ended_objects(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, LOOP_FOREVER, never_called, NULL));
    assert_ok(loop_trace_start(loop, &(loop_trace_options){.capacity = 50}));
    assert_ok(loop_label(loop, loop_after(loop, 1, do_nothing, NULL), "traced"));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_ok(loop_trace_stop(loop));
    churn(loop, 200);
    assert_string_equal(callbacks_of(loop), "timer:traced");
}

static void cancel_labelled(loop_t *loop, int count) {
    for (int i = 0; i < count; i++) {
        const loop_id timer = loop_after(loop, 1, never_called, NULL);
        assert_ok(loop_label(loop, timer, "cancelled"));
        assert_ok(loop_cancel(loop, timer));
    }
}

/* Labels are freed in batches, and the object ends at each point between two of them. */
static void a_trace_keeps_a_label_whenever_its_object_ends(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, LOOP_FOREVER, never_called, NULL));
    for (int delay = 0; delay < 16; delay++) {
        const loop_id timer = loop_after(loop, LOOP_SEC, do_nothing, NULL);
        assert_ok(loop_label(loop, timer, "traced"));
        assert_ok(loop_trace_start(loop, &(loop_trace_options){.capacity = 200}));
        for (int i = 0; i < 200 + 10 * delay; i++) assert_ok(loop_run_once(loop, 0));
        cancel_labelled(loop, 5 * delay);
        assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
        assert_ok(loop_run_once(loop, 0));
        cancel_labelled(loop, 200);
        assert_string_equal(callbacks_of(loop), "timer:traced");
    }
}

static void each_of_many_objects_keeps_its_own_label(void **state) {
    loop_t *loop = *state;
    loop_id timers[300];
    char text[16];
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        timers[i] = loop_after(loop, 1, never_called, NULL);
        (void)snprintf(text, sizeof text, "<%zu>", i);
        if (i > 0 && i < 100) fail_allocation(2, FAIL_ONCE); /* the table may not grow */
        assert_ok(loop_label(loop, timers[i], text));
        allow_allocations();
    }
    for (size_t i = 0; i < COUNT_OF(timers); i += 2) assert_ok(loop_label(loop, timers[i], NULL));
    const char *dump = dump_of(loop, COUNT_OF(timers));
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        (void)snprintf(text, sizeof text, "<%zu>", i);
        assert_int_equal(strstr(dump, text) != NULL, i % 2);
    }
}

static int64_t label_many(loop_t *loop, void *arg) {
    for (int i = 0; i < 20; i++) {
        const int result = loop_label(loop, loop_after(loop, 1, do_nothing, NULL), "many");
        if (result < 0) return result;
    }
    return loop_run(loop);
}

static void labelling_survives_any_allocation_failure(void **state) {
    sweep_allocation_failures((loop_options){.virtual_time = true}, label_many, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(an_object_label_beats_its_function_label),
        VIRTUAL_TIME_TEST(the_text_is_copied),
        VIRTUAL_TIME_TEST(a_label_does_not_pass_to_the_next_object_in_its_slot),
        VIRTUAL_TIME_TEST(an_exported_function_goes_by_its_symbol),
        VIRTUAL_TIME_TEST(misuse_is_an_error_and_keeps_the_old_label),
        VIRTUAL_TIME_TEST(the_labels_of_ended_objects_do_not_pile_up),
        VIRTUAL_TIME_TEST(a_trace_keeps_the_labels_of_ended_objects),
        VIRTUAL_TIME_TEST(a_trace_keeps_a_label_whenever_its_object_ends),
        VIRTUAL_TIME_TEST(each_of_many_objects_keeps_its_own_label),
        LOOPLESS_TEST(labelling_survives_any_allocation_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
