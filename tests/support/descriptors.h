/* Real descriptors for tests. Those made here are closed when the test ends. */
#ifndef TEST_DESCRIPTORS_H
#define TEST_DESCRIPTORS_H

#include <loop.h>

/* Two non-blocking ends. Those of a socket pair work in both directions. */
struct pair {
    int reader, writer;
};

struct pair open_pipe(void);
struct pair open_socket_pair(void);
struct pair open_tcp_pair(void); /* over loopback */

/* A pipe that holds one byte. */
struct pair open_readable_pipe(void);

/* Asserts that fd is open, has it closed when the test ends, and returns it. */
int close_later(int fd);

/* Closes such a descriptor early, or all of them. */
void close_now(int fd);
void close_test_descriptors(void);

/* Closes a TCP socket so that its peer sees a reset. */
void reset_connection(int fd);

void put_byte(int fd);
void take_byte(int fd);

/* Writes until fd would block, or reads until it would. Both give the number of bytes. */
size_t fill_descriptor(int fd);
size_t drain_descriptor(int fd);

/* Whether fd is readable now. */
bool is_readable(int fd);

/* Waits until it is, and fails the test if that never happens. */
void await_readable(int fd);

bool is_open(int fd);

/* How many of the numbers below DESCRIPTORS_SCANNED are open. */
enum { DESCRIPTORS_SCANNED = 512 };
int count_open_descriptors(void);

/* Lowers the process's limit and uses it up, but for `spare` descriptors. Call it in a child. */
void exhaust_descriptors(int spare);

#endif
