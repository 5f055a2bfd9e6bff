/* File watching: callbacks for changes to a file, or to a directory and its entries. */
#ifndef LIBLOOP_PATH_WATCH_H
#define LIBLOOP_PATH_WATCH_H

#include <loop.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A change is a reason to look: by then the file may have changed again. Changes that come close
 * together may be told as one, and an entry that comes and goes at once may not be told at all.
 * These are values, not bits. */
enum {
    LOOP_PATH_CREATED = 1, /* the name has come, or now names another file */
    LOOP_PATH_CHANGED,     /* its contents or attributes */
    LOOP_PATH_REMOVED,     /* it has been deleted or moved away */
    LOOP_PATH_RESCAN       /* changes may have been missed, so look at everything */
};

/* `name` is an entry of the watched directory, valid until the callback returns, or NULL for the
 * watched path itself. A negative `change` is -errno: something could not be watched, so changes
 * may be missed from now on. */
typedef void loop_path_fn(loop_t *loop, int change, const char *name, void *arg);

/* Runs fn for changes at a path, until loop_cancel. It follows the name, not the file: the path
 * need not exist yet, and the watch outlives an editor's save or a log's rotation. A directory's
 * entries are watched too, but not theirs. In a forked child, every watch begins with a rescan.
 *
 * Gives -ENOENT if the directory that would hold the path does not exist, and -ENOSPC or -EMFILE at
 * the system's limit. With kqueue, each file in a watched directory takes a descriptor. A system
 * with neither inotify nor kqueue gives -ENOTSUP. */
LOOP_API loop_id loop_path_watch(loop_t *loop, const char *path, loop_path_fn *fn, void *arg);

#ifdef __cplusplus
}
#endif

#endif
