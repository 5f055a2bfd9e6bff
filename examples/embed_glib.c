/* libloop inside a GLib main loop. GLib waits on one descriptor, and no timer polls. */
#include <loop.h>

#include <errno.h>
#include <glib-unix.h>
#include <stdio.h>
#include <stdlib.h>

struct app {
    GMainLoop *host;
    loop_t *loop;
    int ticks, wake_ups;
};

static void check(int64_t result) {
    if (result >= 0) return;
    fprintf(stderr, "embed_glib: %s\n", loop_strerror(result));
    exit(1);
}

/* All of the glue: when the loop's descriptor is readable, give the loop a turn. */
static gboolean run_one_turn(gint fd, GIOCondition condition, gpointer arg) {
    (void)fd, (void)condition;
    struct app *app = arg;
    app->wake_ups++;
    check(loop_run_once(app->loop, 0));
    return G_SOURCE_CONTINUE;
}

static void tick(loop_t *loop, void *arg) {
    struct app *app = arg;
    printf("libloop: tick %d\n", ++app->ticks);
    if (app->ticks < 3) return;
    loop_cancel(loop, loop_self(loop));
    g_main_loop_quit(app->host);
}

static void greet(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    puts("libloop: task");
}

/* GLib's own callbacks use the loop freely. What they add wakes GLib, with no other call. */
static gboolean start(gpointer arg) {
    struct app *app = arg;
    puts("GLib: adding a task and a timer");
    check(loop_task(app->loop, greet, NULL));
    check(loop_every(app->loop, 50 * LOOP_MS, tick, app));
    return G_SOURCE_REMOVE;
}

int main(void) {
    struct app app = {.loop = loop_new(NULL)};
    int fd = app.loop ? loop_fd(app.loop) : -errno;
    check(fd);

    app.host = g_main_loop_new(NULL, FALSE);
    guint source = g_unix_fd_add(fd, G_IO_IN, run_one_turn, &app);
    g_idle_add(start, &app);
    g_main_loop_run(app.host);
    printf("GLib: woke %d times for libloop\n", app.wake_ups);

    g_source_remove(source);
    g_main_loop_unref(app.host);
    return loop_free(app.loop);
}
