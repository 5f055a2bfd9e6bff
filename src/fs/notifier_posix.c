/* A system with neither inotify nor kqueue has no file events. No mark is ever placed. */
#include "fs/notifier.h"

#include <errno.h>

#ifndef LOOP_HAVE_KQUEUE

int loop__notifier_open(void) {
    return -ENOTSUP;
}

void loop__notifier_close(struct loop__notifier *notifier, bool inherited) {
    (void)notifier, (void)inherited;
}

int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path) {
    (void)notifier, (void)mark, (void)path;
    return -ENOTSUP;
}

void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark) {
    (void)notifier, (void)mark;
}

void loop__notifier_read(struct loop__notifier *notifier) {
    (void)notifier;
}

#endif
