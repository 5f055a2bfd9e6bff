/* Runs a script in another language and compares its output with ours. */
#include "peer.h"

FILE *scratch_file(void) {
    FILE *file = tmpfile();
    assert_non_null(file);
    return file;
}

/* Returns the interpreter's exit status. */
static int interpret(const char *interpreter, FILE *script, FILE *output) {
    rewind(script);
    pid_t child = fork_child();
    if (child > 0) return wait_for_child(child);
    assert_ok(dup2(fileno(script), STDIN_FILENO));
    assert_ok(dup2(fileno(output), STDOUT_FILENO));
    execlp(interpreter, interpreter, "-", (char *)NULL);
    _exit(PEER_MISSING);
}

void assert_peer_agrees(const char *interpreter, FILE *script, FILE *ours) {
    FILE *theirs = scratch_file();
    const int status = interpret(interpreter, script, theirs);
    rewind(ours);
    rewind(theirs);
    char our_line[64], their_line[64];
    int lines = 0;
    do {
        if (!fgets(our_line, sizeof our_line, ours)) our_line[0] = '\0';
        if (!fgets(their_line, sizeof their_line, theirs)) their_line[0] = '\0';
        lines++;
    } while (our_line[0] && strcmp(our_line, their_line) == 0);
    assert_int_equal(fclose(script) | fclose(ours) | fclose(theirs), 0);

    if (status == PEER_MISSING) {
        print_message("Nothing was compared: install %s to run this test.\n", interpreter);
        skip();
    }
    assert_int_equal(status, 0);
    if (our_line[0] || their_line[0])
        fail_msg("line %d differs\nlibloop: %s%s: %s", lines, our_line, interpreter, their_line);
    assert_at_least(lines, 100);
    print_message("%s agrees on %d lines.\n", interpreter, lines - 1);
}
