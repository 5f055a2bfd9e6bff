/* libFuzzer's entry points, and the helpers of fuzz.h. */
#include "fuzz.h"

#include <signal.h>
#include <stdio.h>

/* libFuzzer can only limit the time on the wall, but it ends in good order at SIGUSR1. */
static void end_run(int signo) {
    (void)signo;
    raise(SIGUSR1);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    return sigaction(SIGXCPU, &(struct sigaction){.sa_handler = end_run, .sa_flags = SA_RESTART},
                     NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    allow_allocations();
    fuzz((struct input){data, size});
    require(live_blocks() == 0);
    return 0;
}

void report_finding(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

struct input take_bytes(struct input *input, size_t most) {
    struct input taken = {input->data, most < input->size ? most : input->size};
    input->data += taken.size;
    input->size -= taken.size;
    return taken;
}

unsigned take_below(struct input *input, unsigned bound) {
    struct input byte = take_bytes(input, 1);
    return byte.size ? *byte.data % bound : 0;
}

void *exact_block(size_t size) {
    void *block = malloc(size);
    require(block);
    return block;
}

char *copy_bytes(struct input bytes) {
    return memcpy(exact_block(bytes.size), bytes.data, bytes.size);
}

char *copy_string(struct input bytes) {
    char *text = memcpy(exact_block(bytes.size + 1), bytes.data, bytes.size);
    text[bytes.size] = '\0';
    return text;
}

loop_t *take_loop(struct input *input, loop_options options) {
    options.backend = take_below(input, 2) ? NULL : "poll";
    options.virtual_time = true;
    options.allocator = counting_allocator;
    loop_t *loop = loop_new(&options);
    require(loop);
    return loop;
}
