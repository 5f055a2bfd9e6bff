/* Copies standard input to standard output, whether they are pipes, files, sockets or terminals. */
#include <loop/coroutine.h>
#include <loop/stream.h>

#include <stdio.h>
#include <unistd.h>

/* If it fails, *culprit says where. */
static int64_t copy(loop_t *loop, void *arg) {
    const char **culprit = arg;
    loop_id input = loop_stream_borrow(loop, STDIN_FILENO);
    loop_id output = loop_stream_borrow(loop, STDOUT_FILENO);
    char buffer[65536];
    for (;;) {
        *culprit = "standard input";
        int64_t size = loop_await(loop, loop_read(loop, input, buffer, sizeof buffer));
        if (size < 0) return size;

        *culprit = "standard output";
        if (size == 0) return loop_await(loop, loop_close_wait(loop, output));
        int64_t result = loop_write(loop, output, buffer, (size_t)size);
        if (result == 0) result = loop_await(loop, loop_drain(loop, output));
        if (result < 0) return result;
    }
}

int main(int argc, char **argv) {
    if (argc > 1) {
        fprintf(stderr, "cat: unexpected \"%s\"\nusage: cat <INPUT >OUTPUT\n", argv[1]);
        return 2;
    }
    const char *culprit = "cannot start";
    int64_t result = loop_main(NULL, copy, &culprit);
    if (result < 0) fprintf(stderr, "cat: %s: %s\n", culprit, loop_strerror(result));
    return result < 0;
}
