/* static ADDRESS DIRECTORY: serves the files under a directory over HTTP, and nothing outside it.
 * It follows no symbolic link, and answers one request on each connection. */
#include <loop/coroutine.h>
#include <loop/file.h>
#include <loop/net.h>
#include <loop/pool.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { LONGEST_HEAD = 8192 };

struct site {
    const char *address;
    int root;
};

struct request {
    int root;
    bool wants_body;
    const char *target; /* as it was written, in the head */
    char path[LONGEST_HEAD + sizeof "index.html"];
};

/* Reads "GET /a%20b?query HTTP/1.1". Gives NULL, or the status with which to refuse it. */
static const char *parse(const char *head, struct request *request) {
    request->wants_body = strncmp(head, "HEAD ", 5) != 0;
    if (request->wants_body && strncmp(head, "GET ", 4) != 0) return "501 Not Implemented";
    const char *from = strchr(head, ' ') + 1;
    const char *version = from + strcspn(from, " \r\n");
    if (*from != '/' || strncmp(version, " HTTP/1.", 8) != 0) return "400 Bad Request";

    request->target = from;
    char *to = request->path;
    for (; from < version && *from != '?'; to++) {
        *to = *from++;
        if (*to != '%') continue;
        if (!isxdigit((unsigned char)from[0]) || !isxdigit((unsigned char)from[1])) {
            return "400 Bad Request";
        }
        *to = (char)strtol((char[]){from[0], from[1], '\0'}, NULL, 16);
        if (*to == '\0') return "400 Bad Request";
        from += 2;
    }
    const char *index = to[-1] == '/' ? "index.html" : "";
    memcpy(to, index, strlen(index) + 1);
    return NULL;
}

/* A job. Going one name at a time, with no link and no "..", it cannot leave the root. */
static int64_t open_beneath(void *arg) {
    const struct request *request = arg;
    char path[sizeof request->path];
    memcpy(path, request->path, strlen(request->path) + 1);

    int fd = request->root;
    char *rest = NULL;
    for (const char *name = strtok_r(path, "/", &rest); name && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        int next = -ENOENT;
        if (strcmp(name, "..") != 0) {
            next = openat(fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
            if (next < 0) next = -errno;
        }
        if (fd != request->root) close(fd);
        fd = next;
    }
    return fd == request->root ? -ENOENT : fd;
}

static const char *media_type(const char *path) {
    static const char *const types[][2] = {
        {".html", "text/html"},        {".css", "text/css"},   {".js", "text/javascript"},
        {".json", "application/json"}, {".txt", "text/plain"}, {".svg", "image/svg+xml"},
        {".png", "image/png"},         {".jpg", "image/jpeg"}, {".jpeg", "image/jpeg"}};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < sizeof types / sizeof *types; i++) {
        if (strcasecmp(extension, types[i][0]) == 0) return types[i][1];
    }
    return "application/octet-stream";
}

static int send_head(loop_t *loop, loop_id client, const char *status, const char *type,
                     int64_t size) {
    return loop_printf(loop, client,
                       "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %" PRId64
                       "\r\nConnection: close\r\n\r\n",
                       status, type, size);
}

static int refuse(loop_t *loop, loop_id client, const char *status) {
    return send_head(loop, client, status, "text/plain", 0);
}

/* Adds the slash that a directory's name lacks. Being relative, the link cannot name a host. */
static int redirect(loop_t *loop, loop_id client, const char *target) {
    const char *query = target + strcspn(target, "? "), *name = query;
    while (name[-1] != '/') name--;
    if (name == query) return refuse(loop, client, "404 Not Found");
    return loop_printf(loop, client,
                       "HTTP/1.1 301 Moved Permanently\r\nLocation: ./%.*s/%.*s\r\n"
                       "Content-Length: 0\r\nConnection: close\r\n\r\n",
                       (int)(query - name), name, (int)strcspn(query, " "), query);
}

static int64_t send_file(loop_t *loop, loop_id client, const struct request *request, int fd) {
    loop_file_info info = {0};
    const int64_t result = loop_await(loop, loop_file_stat(loop, fd, &info));
    if (result == -EMFILE || result == -ENFILE || result == -ENOMEM || result == -ECANCELED) {
        return refuse(loop, client, "503 Service Unavailable");
    }
    if (info.type == LOOP_FILE_DIRECTORY) return redirect(loop, client, request->target);
    if (result < 0 || info.type != LOOP_FILE_REGULAR) return refuse(loop, client, "404 Not Found");
    send_head(loop, client, "200 OK", media_type(request->path), info.size);
    return loop_await(loop,
                      loop_file_send(loop, fd, client, 0, request->wants_body ? info.size : 0));
}

/* Reads up to an empty line. Typed by hand, lines end in "\n" alone. Gives 0 if the input ends. */
static int64_t read_head(loop_t *loop, loop_id client, char head[LONGEST_HEAD]) {
    const loop_ns deadline = loop_now(loop) + 10 * LOOP_SEC;
    for (size_t used = 0; used < LONGEST_HEAD - 1;) {
        char *line = head + used;
        const loop_future next = loop_read_until(loop, client, "\n", line, LONGEST_HEAD - used);
        const int64_t size = loop_await(loop, loop_timeout(loop, next, deadline - loop_now(loop)));
        if (size <= 0 || strcmp(line, "\n") == 0 || strcmp(line, "\r\n") == 0) return size;
        used += (size_t)size;
    }
    return -EMSGSIZE;
}

static int64_t answer(loop_t *loop, loop_id client, void *arg) {
    const struct site *site = arg;
    char head[LONGEST_HEAD];
    int64_t result = read_head(loop, client, head);
    if (result == -EMSGSIZE) return refuse(loop, client, "431 Request Header Fields Too Large");
    if (result <= 0) return result;

    struct request request = {.root = site->root};
    const char *refusal = parse(head, &request);
    if (refusal) return refuse(loop, client, refusal);

    const int fd = (int)loop_await(loop, loop_job(loop, open_beneath, &request));
    result = send_file(loop, client, &request, fd);
    if (fd >= 0) close(fd);
    return result;
}

static int64_t start(loop_t *loop, void *arg) {
    const struct site *site = arg;
    const loop_listen_options options = {.limits.idle_timeout = 60 * LOOP_SEC};
    const loop_id listener = loop_listen(loop, site->address, &options);
    char address[LOOP_ADDRESS_SIZE];
    int64_t result = loop_local_address(loop, listener, address, sizeof address);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result < 0) return result;

    printf("listening on %s\n", address);
    fflush(stdout);
    return loop_await(loop, loop_serve(loop, listener, answer, arg));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: static ADDRESS DIRECTORY\n", stderr);
        return 2;
    }
    struct site site = {argv[1], open(argv[2], O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (site.root < 0) {
        fprintf(stderr, "static: %s: %s\n", argv[2], strerror(errno));
        return 1;
    }
    const int64_t result = loop_main(NULL, start, &site);
    close(site.root);
    if (result >= 0 || result == -ECANCELED) return 0;
    fprintf(stderr, "static: %s: %s\n", argv[1], loop_strerror(result));
    return 1;
}
