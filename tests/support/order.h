/* A log of what ran, and the small callbacks that most tests need. For the loop's thread alone. */
#ifndef TEST_ORDER_H
#define TEST_ORDER_H

#include <loop.h>

/* Adds a word to the log. */
void note(const char *word);

/* Returns the words since the last call, with spaces between them, and empties the log. */
const char *take_order(void);
#define assert_order(expected) assert_string_equal(take_order(), expected)

/* Callbacks that note their argument, a string. */
loop_fn note_arg;
loop_fn note_and_stop;
loop_fd_fn note_ready;
loop_fd_fn note_ready_once; /* cancels its watcher */
loop_signal_fn note_signal;
void note_release(void *word);

/* Both add one to the int that their argument points to. */
loop_fn count_call;
void count_release(void *count);

/* Cancels the id that its argument points to. */
loop_fn cancel_target;

loop_fn do_nothing;
loop_fn stop_loop;
loop_fn never_called; /* fails the test */
loop_fd_fn never_ready;

#endif
