/* The workloads on child processes, over four functions that the contender defines. */
#ifndef BENCH_PROCESS_CHILDREN_H
#define BENCH_PROCESS_CHILDREN_H

#include "bench.h"

#include <unistd.h>

enum { MOST_CHILDREN = 1000, CHILDREN_A_ROUND = 8, MEGABYTE = 1 << 20 };

void open_loop(void);

/* Starts a program with that input and output, as the child of that index, and returns its pid. */
pid_t start_child(size_t index, const char *program, int input, int output);

/* Runs the loop until that child has ended, and returns its exit code or minus its signal. */
int await_child(size_t index);

/* Runs a command to its end, with `size` bytes of input unless that is NULL. Its output goes to a
 * buffer that has room for one byte more. Returns how much there was. */
size_t run_command(const char *const argv[], const char *input, char *output, size_t size);

/* Times starting children from a parent that has touched that many megabytes. */
void start_from_large_parent(size_t size);

/* The user and group of an isolated child, where this process is root. */
enum { NOBODY = 65534 };

/* For the peers: a pipe with as much room as libloop assigns to a busy one, if `size` calls for it.
 */
void open_pipe(int ends[2], size_t size);

#endif
