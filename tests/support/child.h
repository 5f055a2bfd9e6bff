/* Runs part of a test in a forked child, where it may change or end the process. */
#ifndef TEST_CHILD_H
#define TEST_CHILD_H

#include <loop.h>

#include <stdbool.h>
#include <sys/types.h>

/* Like fork, but a failed assertion aborts the child, and one that hangs is ended by SIGALRM. */
pid_t fork_child(void);

/* A callback that calls fork_child, and stores the result in the pid_t that it is given. */
loop_fn fork_here;

/* Whether this is a coverage build, which sets LOOP_TEST_SLOW but is not emulated. */
bool counts_coverage(void);

/* Ends such a child with status 0. */
_Noreturn void exit_child(void);

/* Returns the child's exit status, or minus the signal that ended it. */
int wait_for_child(pid_t child);

/* Runs fn in such a child, which exits with 0 when fn returns. Returns what wait_for_child does. */
int run_in_child(void (*fn)(void *arg), void *arg);
#define assert_passes_in_child(fn, arg) assert_int_equal(run_in_child(fn, arg), 0)

#endif
