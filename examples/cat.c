/* Copies standard input to standard output, whether they are pipes, files, sockets or terminals. */
#include <loop/coroutine.h>
#include <loop/stream.h>

#include <stdio.h>
#include <unistd.h>

static int64_t copy(loop_t *loop, void *arg) {
    (void)arg;
    loop_id input = loop_stream_borrow(loop, STDIN_FILENO);
    loop_id output = loop_stream_borrow(loop, STDOUT_FILENO);
    int64_t copied = loop_await(loop, loop_pump(loop, input, output));
    int64_t closed = loop_await(loop, loop_close_wait(loop, output));
    return copied < 0 ? copied : closed;
}

int main(int argc, char **argv) {
    if (argc > 1) {
        fprintf(stderr, "cat: unexpected \"%s\"\nusage: cat <INPUT >OUTPUT\n", argv[1]);
        return 2;
    }
    int64_t result = loop_main(NULL, copy, NULL);
    if (result < 0) fprintf(stderr, "cat: %s\n", loop_strerror(result));
    return result < 0;
}
