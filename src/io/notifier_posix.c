/* A system with neither inotify nor kqueue has no file news. No mark is ever placed. */
#include "io/notifier.h"

#include <errno.h>

#ifndef LOOP_HAVE_KQUEUE

int loop__notifier_open(struct loop__notifier *notifier) {
    (void)notifier;
    return -ENOTSUP;
}

void loop__notifier_close(struct loop__notifier *notifier, bool inherited) {
    (void)notifier, (void)inherited;
}

int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path,
                     struct loop__entry_name entry) {
    (void)notifier, (void)mark, (void)path, (void)entry;
    return -ENOTSUP;
}

void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark) {
    (void)notifier, (void)mark;
}

void loop__notifier_read(struct loop__notifier *notifier, struct loop__listener listener) {
    (void)notifier, (void)listener;
}

#endif
