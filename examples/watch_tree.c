/* watch_tree DIRECTORY: prints "watching" once it is ready, and then a line for each change below
 * DIRECTORY, such as "changed src/main.c". It leaves out .git. */
#include <loop/path_watch.h>

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

static void fail(loop_t *loop, int *status) {
    *status = 1;
    loop_stop(loop);
}

/* A name may hold a newline, which must not start another line. */
static void print_name(const char *name) {
    for (; *name; name++) {
        if (*name == '\n' || *name == '\\') putchar('\\');
        putchar(*name == '\n' ? 'n' : *name);
    }
}

static void on_change(loop_t *loop, int change, const char *name, void *status) {
    static const char *const words[] = {[LOOP_PATH_CREATED] = "created",
                                        [LOOP_PATH_CHANGED] = "changed",
                                        [LOOP_PATH_REMOVED] = "removed",
                                        [LOOP_PATH_RESCAN] = "rescan"};
    if (!name) name = ".";
    if (change < 0) {
        fprintf(stderr, "watch_tree: %s: %s\n", name, loop_strerror(change));
        if (change != -EACCES) fail(loop, status); /* a private subdirectory is only skipped */
        return;
    }
    if (change == LOOP_PATH_READY) {
        fputs("watching", stdout);
    } else {
        printf("%s ", words[change]);
        print_name(name);
    }
    if (putchar('\n') == EOF || fflush(stdout) == EOF) {
        perror("watch_tree: output");
        fail(loop, status);
    }
}

/* A watch would wait for the directory to appear, but here that is more likely a typing mistake. */
static int check_directory(const char *path) {
    struct stat info;
    if (stat(path, &info) < 0) return -errno;
    return S_ISDIR(info.st_mode) ? 0 : -ENOTDIR;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: watch_tree DIRECTORY\n", stderr);
        return 2;
    }
    static const char *const exclude[] = {".git", NULL};
    int status = 0;
    loop_t *loop = loop_new(NULL);
    int64_t result = loop ? check_directory(argv[1]) : -errno;
    if (result >= 0) result = loop_path_watch_tree(loop, argv[1], exclude, on_change, &status);
    if (result >= 0) result = loop_run(loop);
    if (result < 0) fprintf(stderr, "watch_tree: %s: %s\n", argv[1], loop_strerror(result));
    loop_free(loop);
    return result < 0 ? 1 : status;
}
