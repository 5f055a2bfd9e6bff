/* Runs and checks the manual's fragments. */
#include "manual.h"

void play_scene(void **state) {
    const struct scene *scene = *state;
    const struct holdings before = current_holdings();
    const loop_options options = test_options((loop_options){.virtual_time = scene->virtual_time});
    assert_int_equal(loop_main(&options, scene->play, NULL), 0);
    close_test_descriptors();
    assert_no_leak_since(before);
}

void expect_next(loop_t *loop, loop_id stream, const char *text) {
    char got[256] = "";
    assert_awaits(loop, loop_read_exact(loop, stream, got, strlen(text)), strlen(text));
    assert_string_equal(got, text);
}

void expect_rest(loop_t *loop, loop_id stream, const char *text) {
    char got[8192];
    assert_ok(loop_await(loop, loop_read_all(loop, stream, got, sizeof got)));
    assert_string_equal(got, text);
}

loop_id listen_here(loop_t *loop, char address[LOOP_ADDRESS_SIZE]) {
    const loop_id listener = assert_ok(loop_listen(loop, "localhost:0", NULL));
    assert_ok(loop_local_address(loop, listener, address, LOOP_ADDRESS_SIZE));
    return listener;
}

int replace_standard(int standard, int fd) {
    assert_ok(fflush(stdout));
    const int saved = (int)assert_ok(dup(standard));
    assert_ok(dup2(fd, standard));
    return saved;
}

void restore_standard(int standard, int saved) {
    close(replace_standard(standard, saved));
    close(saved);
}

void expect_written(int fd, const char *text) {
    char got[256] = "";
    assert_ok(read(fd, got, sizeof got - 1));
    assert_string_equal(got, text);
}
