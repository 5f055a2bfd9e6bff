/* The order log and the stock callbacks. */
#include "order.h"

#include "check.h"

#include <string.h>

static char words[8192];
static size_t length;

void note(const char *word) {
    size_t size = strlen(word);
    assert_at_most(length + size + 2, sizeof words);
    if (length > 0) words[length++] = ' ';
    memcpy(words + length, word, size + 1);
    length += size;
}

const char *take_order(void) {
    words[length] = '\0';
    length = 0;
    return words;
}

void note_arg(loop_t *loop, void *arg) {
    assert_ptr_equal(loop_current(), loop);
    note(arg);
}

void note_and_stop(loop_t *loop, void *arg) {
    note_arg(loop, arg);
    loop_stop(loop);
}

void note_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    assert_true(events & (LOOP_READ | LOOP_WRITE));
    note_arg(loop, arg);
}

void note_ready_once(loop_t *loop, int fd, unsigned events, void *arg) {
    note_ready(loop, fd, events, arg);
    assert_ok(loop_cancel(loop, loop_self(loop)));
}

void note_signal(loop_t *loop, int signo, void *arg) {
    (void)signo;
    note_arg(loop, arg);
}

void note_release(void *word) {
    note(word);
}

void count_call(loop_t *loop, void *arg) {
    (void)loop;
    ++*(int *)arg;
}

void count_release(void *count) {
    count_call(NULL, count);
}

void cancel_target(loop_t *loop, void *arg) {
    assert_ok(loop_cancel(loop, *(const loop_id *)arg));
}

void do_nothing(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
}

void stop_loop(loop_t *loop, void *arg) {
    (void)arg;
    loop_stop(loop);
}

void never_called(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    fail_msg("%s", "a callback ran that must not");
}

void never_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)loop, (void)arg;
    fail_msg("descriptor %d was reported with events %u", fd, events);
}
