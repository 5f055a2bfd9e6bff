/* Watcher callbacks that several tests share. */
#include "watchers.h"

void record_events(loop_t *loop, int fd, unsigned events, void *received) {
    (void)loop, (void)fd;
    assert_int_equal(*(unsigned *)received, 0);
    *(unsigned *)received = events;
}

void count_ready(loop_t *loop, int fd, unsigned events, void *calls) {
    (void)fd, (void)events;
    count_call(loop, calls);
}

void stop_when_ready(loop_t *loop, int fd, unsigned events, void *word) {
    note_ready_once(loop, fd, events, word);
    loop_stop(loop);
}

void cancel_timeout(loop_t *loop, int fd, unsigned events, void *timeout) {
    note_ready_once(loop, fd, events, "reply");
    cancel_target(loop, timeout);
}
