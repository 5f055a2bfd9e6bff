/* Name look-ups, against a mock resolver. */
/* wrap: getaddrinfo freeaddrinfo getnameinfo */
#include "support/jobs.h"
#include "support/resolver.h"

#include <loop/pool.h>

int __wrap_getnameinfo(const struct sockaddr *address, socklen_t size, char *name, socklen_t room,
                       char *service, socklen_t service_room, int flags) {
    if (!(flags & NI_NAMEREQD)) abort();
    snprintf(name, room, "%s.test", address->sa_family == AF_INET ? "four" : "six");
    return resolver.code;
}

static void assert_finds(loop_t *loop, const char *name, size_t capacity, const char *expected) {
    loop_address *found = test_calloc(capacity, sizeof *found);
    const int64_t count = assert_ok(wait_for(loop, loop_lookup(loop, name, found, capacity)));
    for (int64_t i = 0; i < count; i++) note(text_of(&found[i]));
    test_free(found);
    assert_order(expected);
    assert_int_equal(resolver.lists, 0);
}

static void families_take_turns_starting_with_the_resolvers_first(void **state) {
    answer_with("[::1] [::2] [::3] 127.0.0.1 127.0.0.2");
    assert_finds(*state, "a.test:7", 8, "[::1]:7 127.0.0.1:7 [::2]:7 127.0.0.2:7 [::3]:7");
    assert_finds(*state, "a.test:7", 2, "[::1]:7 127.0.0.1:7");
    answer_with("127.0.0.1 127.0.0.2 [::1]");
    assert_finds(*state, "a.test", 8, "127.0.0.1:0 [::1]:0 127.0.0.2:0");
}

static void an_address_is_given_once(void **state) {
    answer_with("127.0.0.1 127.0.0.1 127.0.0.2 127.0.0.1");
    assert_finds(*state, "a.test", 8, "127.0.0.1:0 127.0.0.2:0");
}

static void a_long_answer_is_cut_to_32(void **state) {
    answer_with("");
    for (; resolver.count < MOST_ANSWERS; resolver.count++) {
        resolver.answers[resolver.count] = parsed("[::]:0");
        resolver.answers[resolver.count].ipv6.sin6_addr.s6_addr[15] = (uint8_t)resolver.count;
    }
    loop_address found[MOST_ANSWERS];
    assert_settles_with(*state, loop_lookup(*state, "a.test", found, MOST_ANSWERS), 32);
}

static void numbers_and_localhost_need_no_resolver(void **state) {
    answer_with("");
    assert_finds(*state, "localhost:5", 4, "127.0.0.1:5 [::1]:5");
    assert_finds(*state, "localhost", 1, "127.0.0.1:0");
    assert_finds(*state, "::1", 4, "[::1]:0");
    assert_finds(*state, "127.0.0.9", 4, "127.0.0.9:0");
    assert_int_equal(resolver.calls, 0);
}

static void a_service_is_looked_up_too(void **state) {
    answer_with("127.0.0.1");
    resolver.port = 99;
    assert_finds(*state, "a.test:svc", 4, "127.0.0.1:99");
    assert_finds(*state, "[::1]:svc", 4, "[::1]:99");
    loop_address found;
    assert_settles_with(*state, loop_lookup(*state, "a.test:other", &found, 1), -LOOP_EPORT);
}

static void no_such_name_and_try_again_are_different_errors(void **state) {
    static const int cases[][3] = {
        {EAI_NONAME, 0, LOOP_ENONAME},
        {EAI_AGAIN, 0, LOOP_ELOOKUPAGAIN},
        {EAI_FAIL, 0, LOOP_ELOOKUPFAILED},
        {EAI_MEMORY, 0, ENOMEM},
        {EAI_SYSTEM, EIO, EIO},
        {EAI_SYSTEM, 0, LOOP_ELOOKUPFAILED},
        {EAI_NONAME, ENOENT, LOOP_ENONAME},
        {EAI_NONAME, EMFILE, EMFILE},
    };
    answer_with("");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        resolver.code = cases[i][0];
        resolver.error = cases[i][1];
        loop_address found;
        assert_settles_with(*state, loop_lookup(*state, "a.test", &found, 1), -cases[i][2]);
        assert_settles_with(*state, loop_connect(*state, "a.test:1"), -cases[i][2]);
        assert_settles_with(*state, loop_udp_connect(*state, "a.test:1", NULL), -cases[i][2]);
    }
}

static void an_address_settles_with_its_name(void **state) {
    loop_t *loop = *state;
    answer_with("");
    char name[LOOP_NAME_SIZE];
    assert_settles_with(loop, loop_lookup_name(loop, "127.0.0.1:80", name, sizeof name), 9);
    assert_string_equal(name, "four.test");
    assert_settles_with(loop, loop_lookup_name(loop, "::1", name, 9), 8);
    assert_string_equal(name, "six.test");
    assert_settles_with(loop, loop_lookup_name(loop, "::1", name, 8), -EMSGSIZE);
    resolver.code = EAI_NONAME;
    assert_settles_with(loop, loop_lookup_name(loop, "::1", name, sizeof name), -LOOP_ENONAME);
    resolver.code = EAI_AGAIN;
    assert_settles_with(loop, loop_lookup_name(loop, "::1", name, sizeof name), -LOOP_ELOOKUPAGAIN);
}

static void misuse_is_refused(void **state) {
    loop_t *loop = *state;
    loop_address found;
    char name[8];
    assert_int_equal(loop_lookup(NULL, "a.test", &found, 1).id, -EINVAL);
    assert_int_equal(loop_lookup(loop, NULL, &found, 1).id, -EINVAL);
    assert_int_equal(loop_lookup(loop, "a.test", NULL, 1).id, -EINVAL);
    assert_int_equal(loop_lookup(loop, "a.test", &found, 0).id, -EINVAL);
    assert_int_equal(loop_lookup_name(loop, "::1", NULL, 8).id, -EINVAL);
    assert_int_equal(loop_lookup_name(loop, "a.test", name, 8).id, -LOOP_ENOTNUMERIC);
    assert_int_equal(loop_lookup_name(loop, "unix:a", name, 8).id, -EAFNOSUPPORT);
}

static void an_interrupt_does_not_wait_for_a_slow_resolver(void **state) {
    loop_t *loop = *state;
    answer_with("127.0.0.1");
    slow_down_resolver();
    loop_address found = {0};
    const loop_future futures[] = {loop_lookup(loop, "a.test", &found, 1),
                                   loop_connect(loop, "a.test:1")};
    for (size_t i = 0; i < COUNT_OF(futures); i++) await_resolver();
    for (size_t i = 0; i < COUNT_OF(futures); i++) {
        assert_int_equal(wait_for(loop, interrupted(loop, futures[i])), -ECANCELED);
    }
    run_to_end(loop);
    release_resolver(2);
    free_test_loop(state);
    assert_int_equal(found.size, 0);
}

static void freeing_the_loop_abandons_a_slow_look_up(void **state) {
    answer_with("127.0.0.1");
    slow_down_resolver();
    struct outcome outcome;
    observe(*state, loop_connect(*state, "a.test:1"), &outcome);
    await_resolver();
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
    release_resolver(1);
    assert_int_equal(resolver.lists, 0);
}

static void blocked_look_ups_hold_up_no_other_work(void **state) {
    enum { LOOK_UPS = 10, THREADS = 4 };
    loop_t *loop = *state;
    answer_with("127.0.0.1");
    slow_down_resolver();
    loop_address found[LOOK_UPS];
    loop_future futures[LOOK_UPS];
    for (int i = 0; i < LOOK_UPS; i++) futures[i] = loop_lookup(loop, "a.test", &found[i], 1);
    for (int i = 0; i < THREADS; i++) await_resolver();

    assert_int_equal(wait_for(loop, loop_job(loop, give_arg, as_arg(7))), 7);
    assert_int_equal(resolver.calls, THREADS);
    for (int i = 0; i < LOOK_UPS; i++) put_byte(resolver.gate.writer);
    assert_settles_with(loop, loop_all(loop, futures, LOOK_UPS, NULL), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(families_take_turns_starting_with_the_resolvers_first),
        ASYNC_TEST(an_address_is_given_once),
        ASYNC_TEST(a_long_answer_is_cut_to_32),
        ASYNC_TEST(numbers_and_localhost_need_no_resolver),
        ASYNC_TEST(a_service_is_looked_up_too),
        ASYNC_TEST(no_such_name_and_try_again_are_different_errors),
        ASYNC_TEST(an_address_settles_with_its_name),
        ASYNC_TEST(misuse_is_refused),
        ASYNC_TEST(an_interrupt_does_not_wait_for_a_slow_resolver),
        ASYNC_TEST(freeing_the_loop_abandons_a_slow_look_up),
        ASYNC_TEST(blocked_look_ups_hold_up_no_other_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
