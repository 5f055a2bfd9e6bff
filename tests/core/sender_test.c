/* Posts from other threads. No test here has a timer, which could hide a lost wake-up. */
#include "support/support.h"

#include <loop/future.h>

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 3 };

struct producer {
    pthread_t thread;
    loop_sender *sender;
    int error;
    int posted;          /* by the thread */
    atomic_int received; /* by the loop */
};

static void start(struct producer *producer, loop_sender *sender, void *(*fn)(void *)) {
    assert_non_null(sender);
    *producer = (struct producer){.sender = sender};
    assert_int_equal(pthread_create(&producer->thread, NULL, fn, producer), 0);
}

static void join(struct producer *producer, int expected_error) {
    assert_int_equal(pthread_join(producer->thread, NULL), 0);
    assert_int_equal(producer->error, expected_error);
    assert_int_equal(producer->received, producer->posted);
}

static void receive(loop_t *loop, void *producer) {
    (void)loop;
    ((struct producer *)producer)->received++;
}

static bool post(struct producer *producer, loop_fn *fn, void *arg) {
    producer->error = loop_post(producer->sender, fn, arg);
    if (producer->error == 0) producer->posted++;
    return producer->error == 0;
}

static void posts_run_as_tasks_and_outlive_their_sender(void **state) {
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, false);
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "io"));
    assert_int_equal(loop_post(sender, note_arg, "a"), 0);
    assert_int_equal(loop_post(sender, note_arg, "b"), 0);
    loop_sender_free(sender);
    assert_order("");
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 0);
    assert_order("a b io");
}

static void a_sender_keeps_the_loop_alive_if_asked_and_a_waiting_post_always_does(void **state) {
    loop_t *loop = *state;
    loop_sender *idle = loop_sender_new(loop, false);
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_post(idle, note_arg, "post"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("post");

    loop_sender *busy[] = {loop_sender_new(loop, true), loop_sender_new(loop, true)};
    for (size_t i = 0; i < COUNT_OF(busy); i++) {
        assert_int_equal(loop_run_once(loop, 0), 1);
        loop_sender_free(busy[i]);
    }
    assert_int_equal(loop_run(loop), 0);
    loop_sender_free(idle);
}

static void post_note(loop_t *loop, void *sender) {
    (void)loop;
    assert_ok(loop_post(sender, note_arg, "post"));
}

static void a_post_made_after_the_wait_belongs_to_a_later_turn(void **state) {
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, false);
    assert_ok(loop_post(sender, post_note, sender));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("");
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 0);
    assert_order("post");
    loop_sender_free(sender);
}

static void one_threads_posts_stay_in_order_across_senders_and_stops(void **state) {
    loop_t *loop = *state;
    loop_sender *senders[] = {loop_sender_new(loop, false), loop_sender_new(loop, false)};
    assert_ok(loop_post(senders[1], note_and_stop, "a"));
    assert_ok(loop_post(senders[0], note_arg, "b"));
    assert_int_equal(loop_run(loop), 1);
    assert_ok(loop_post(senders[1], note_arg, "c"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("a b c");
    loop_sender_free(senders[0]);
    loop_sender_free(senders[1]);
}

static void a_sender_outlives_its_loop(void **state) {
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, true);
    free_test_loop(state);
    assert_int_equal(loop_post(sender, never_called, NULL), -ECANCELED);
    loop_sender_free(sender);
}

static void *free_sender(void *producer) {
    loop_sender_free(((struct producer *)producer)->sender);
    return NULL;
}

static void freeing_the_last_sender_wakes_the_loop(void **state) {
    loop_t *loop = *state;
    for (int round = 0; round < scaled(200); round++) {
        struct producer producer;
        start(&producer, loop_sender_new(loop, true), free_sender);
        assert_int_equal(loop_run(loop), 0);
        join(&producer, 0);
    }
}

static void receive_and_stop(loop_t *loop, void *producer) {
    receive(loop, producer);
    loop_stop(loop);
}

static void *post_once(void *producer) {
    post(producer, receive_and_stop, producer);
    return free_sender(producer);
}

static void the_loop_may_be_freed_as_soon_as_a_post_has_run(void **state) {
    for (int round = 0; round < scaled(200); round++) {
        *state = new_test_loop((loop_options){0});
        struct producer producer;
        start(&producer, loop_sender_new(*state, true), post_once);
        assert_ok(loop_run(*state));
        free_test_loop(state);
        join(&producer, 0);
    }
}

static void receive_and_free_sender(loop_t *loop, void *producer) {
    receive(loop, producer);
    free_sender(producer);
}

static void *post_and_leave_the_sender(void *producer) {
    post(producer, receive_and_free_sender, producer);
    return NULL;
}

static void a_post_may_free_the_sender_that_made_it(void **state) {
    for (int round = 0; round < scaled(200); round++) {
        *state = new_test_loop((loop_options){0});
        struct producer producer;
        start(&producer, loop_sender_new(*state, true), post_and_leave_the_sender);
        assert_int_equal(loop_run(*state), 0);
        free_test_loop(state);
        join(&producer, 0);
    }
}

enum { FLOOD = 100000 };
static struct producer producers[THREADS];
static char tickets[THREADS][FLOOD];

static void receive_in_order(loop_t *loop, void *ticket) {
    size_t index = (size_t)((char *)ticket - (char *)tickets);
    assert_int_equal(index % FLOOD, producers[index / FLOOD].received);
    receive(loop, &producers[index / FLOOD]);
    if (index % FLOOD == (size_t)scaled(FLOOD) - 1) loop_stop(loop);
}

static void *post_tickets(void *arg) {
    struct producer *producer = arg;
    int count = scaled(FLOOD);
    for (int i = 0; i < count; i++)
        if (!post(producer, receive_in_order, &tickets[producer - producers][i])) break;
    return NULL;
}

static void threads_that_share_a_sender_each_keep_their_order(void **state) {
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, true);
    for (int i = 0; i < THREADS; i++) start(&producers[i], sender, post_tickets);
    for (int i = 0; i < THREADS; i++) assert_int_equal(loop_run(loop), 1);
    for (int i = 0; i < THREADS; i++) join(&producers[i], 0);
    loop_sender_free(sender);
}

static pthread_mutex_t answer_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answered = PTHREAD_COND_INITIALIZER;

static void answer(loop_t *loop, void *producer) {
    pthread_mutex_lock(&answer_lock);
    receive(loop, producer);
    pthread_mutex_unlock(&answer_lock);
    pthread_cond_broadcast(&answered);
}

/* Spins first, so that the next post often lands just as the loop goes to sleep. */
static void await_answer(struct producer *producer) {
    for (int spin = 0; spin < 2000; spin++)
        if (producer->received == producer->posted) return;
    pthread_mutex_lock(&answer_lock);
    while (producer->received < producer->posted) pthread_cond_wait(&answered, &answer_lock);
    pthread_mutex_unlock(&answer_lock);
}

static void *ask_and_wait(void *producer) {
    int rounds = scaled((int)number_from_environment("LOOP_TEST_ROUNDS", 5000));
    for (int i = 0; i < rounds && post(producer, answer, producer); i++) await_answer(producer);
    return free_sender(producer);
}

static void no_wake_up_is_lost_between_questions_and_answers(void **state) {
    loop_t *loop = *state;
    for (int count = 1; count <= THREADS; count += 2) {
        for (int i = 0; i < count; i++)
            start(&producers[i], loop_sender_new(loop, true), ask_and_wait);
        assert_int_equal(loop_run(loop), 0);
        for (int i = 0; i < count; i++) join(&producers[i], 0);
    }
}

static void *post_until_refused(void *arg) {
    struct producer *producer = arg;
    while (post(producer, receive_and_stop, producer))
        if (producer->posted % 64 == 0) stall(LOOP_US);
    return free_sender(producer);
}

static void receive_dropped(loop_fn *fn, void *producer) {
    (void)fn;
    receive(NULL, producer);
}

static void a_post_that_races_the_free_is_run_or_dropped_or_refused(void **state) {
    for (int round = 0; round < scaled(60); round++) {
        *state = new_test_loop((loop_options){.dropped = receive_dropped});
        for (int i = 0; i < THREADS; i++)
            start(&producers[i], loop_sender_new(*state, true), post_until_refused);
        assert_int_equal(loop_run(*state), 1);
        free_test_loop(state);
        for (int i = 0; i < THREADS; i++) join(&producers[i], -ECANCELED);
    }
}

static void posts_past_the_limit_are_refused_until_some_have_run(void **state) {
    loop_t *loop = *state;
    enum { LIMIT = 1 << 24 };
    if (scaled(LIMIT) < LIMIT) skip();
    loop_sender *sender = loop_sender_new(loop, false);
    int posted = 0, ran = 0, result;
    while ((result = loop_post(sender, count_call, &ran)) == 0 && posted <= LIMIT) posted++;
    assert_int_equal(result, -EAGAIN);
    assert_int_equal(posted, LIMIT);
    assert_int_equal(loop_post_settle(sender, (loop_future){0}, 0), -EAGAIN);
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(ran, LIMIT);
    assert_int_equal(loop_post(sender, count_call, &ran), 0);
    loop_sender_free(sender);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(posts_run_as_tasks_and_outlive_their_sender),
        REAL_TIME_TEST(a_sender_keeps_the_loop_alive_if_asked_and_a_waiting_post_always_does),
        REAL_TIME_TEST(a_post_made_after_the_wait_belongs_to_a_later_turn),
        REAL_TIME_TEST(one_threads_posts_stay_in_order_across_senders_and_stops),
        REAL_TIME_TEST(a_sender_outlives_its_loop),
        REAL_TIME_TEST(freeing_the_last_sender_wakes_the_loop),
        LOOPLESS_TEST(the_loop_may_be_freed_as_soon_as_a_post_has_run),
        LOOPLESS_TEST(a_post_may_free_the_sender_that_made_it),
        REAL_TIME_TEST(threads_that_share_a_sender_each_keep_their_order),
        REAL_TIME_TEST(no_wake_up_is_lost_between_questions_and_answers),
        LOOPLESS_TEST(a_post_that_races_the_free_is_run_or_dropped_or_refused),
        REAL_TIME_TEST(posts_past_the_limit_are_refused_until_some_have_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
