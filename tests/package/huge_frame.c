/* A frame that reaches past its stack's guard, to the stack below. It must fault. */
#include <loop/coroutine.h>

static int64_t use_huge_frame(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    volatile char frame[(256 + 1024 + 128) << 10];
    frame[0] = 1;
    return frame[0] - 1;
}

static int64_t start(loop_t *loop, void *arg) {
    return loop_await(loop, loop_spawn(loop, use_huge_frame, arg));
}

int main(void) {
    return loop_main(NULL, start, NULL) != 0;
}
