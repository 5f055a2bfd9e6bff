/* Boils the water and fetches the cups at once, then brews, unless patience runs out first.
 *
 *   tea [PATIENCE_MS]
 */
#include <loop/coroutine.h>

#include <stdio.h>
#include <stdlib.h>

static int64_t chore(loop_t *loop, const char *name, loop_ns duration) {
    printf("start %s\n", name);
    int64_t result = loop_await(loop, loop_sleep(loop, duration));
    printf("%s %s\n", result < 0 ? "stop" : "finish", name);
    return result;
}

static int64_t boil_water(loop_t *loop, void *arg) {
    (void)arg;
    return chore(loop, "boiling the water", 300 * LOOP_MS);
}

static int64_t fetch_cups(loop_t *loop, void *arg) {
    (void)arg;
    return chore(loop, "fetching the cups", 100 * LOOP_MS);
}

static int64_t make_tea(loop_t *loop, void *arg) {
    (void)arg;
    loop_future chores[] = {loop_spawn(loop, boil_water, NULL), loop_spawn(loop, fetch_cups, NULL)};
    int64_t result = loop_await(loop, loop_all(loop, chores, 2, NULL));
    return result < 0 ? result : chore(loop, "brewing", 200 * LOOP_MS);
}

static int64_t wait_for_tea(loop_t *loop, void *arg) {
    const loop_ns *patience = arg;
    return loop_await(loop, loop_timeout(loop, loop_spawn(loop, make_tea, NULL), *patience));
}

int main(int argc, char **argv) {
    const char *text = argc > 1 ? argv[1] : "60000";
    char *end;
    long milliseconds = strtol(text, &end, 10);
    if (argc > 2 || end == text || *end || milliseconds < 0 || milliseconds > 3600000) {
        fputs("usage: tea [PATIENCE_MS], from 0 to 3600000\n", stderr);
        return 2;
    }

    loop_ns patience = milliseconds * LOOP_MS;
    int64_t result = loop_main(NULL, wait_for_tea, &patience);
    if (result < 0) {
        fprintf(stderr, "no tea: %s\n", loop_strerror(result));
        return 1;
    }
    puts("tea is served");
    return 0;
}
