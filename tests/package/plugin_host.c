/* Loads plugin.c. It exports a loop_close, as Neovim does, and a loop_read and a loop_write, as
 * systemd's library does. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

void loop_close(void) {
    fail("the plug-in called the host's loop_close");
}

void loop_read(void) {
    fail("the plug-in called the host's loop_read");
}

void loop_write(void) {
    fail("the plug-in called the host's loop_write");
}

int main(int argc, char **argv) {
    if (argc != 2) fail("usage: plugin_host PLUGIN");
    void *plugin = dlopen(argv[1], RTLD_NOW);
    const void *symbol = plugin ? dlsym(plugin, "plugin_run") : NULL;
    if (!symbol) fail(dlerror());

    int (*run)(void) = NULL;
    memcpy(&run, &symbol, sizeof run);
    if (run() != 'x') fail("the plug-in returned the wrong result");
    if (dlsym(plugin, "loop_main")) fail("the plug-in exports the library");
    return 0;
}
