/* A chat room: each line goes to every other guest. Try `chat :7000` and two `nc localhost 7000`.
 *
 * Nobody waits for a slow guest. One who falls a megabyte behind is disconnected. */
#include <loop/net.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const loop_listen_options options = {
    .limits = {.most_unsent = 1 << 20, .most_unread = 64 << 10},
};

/* The guests are a ring, in which the room itself is a link. */
struct guest {
    struct guest *previous, *next;
    loop_id stream;
    char name[32];
};

static struct guest room = {.previous = &room, .next = &room};

/* Returns the length of the control character that the text begins with, in UTF-8, or 0. */
static size_t control_length(const unsigned char *text, size_t size) {
    if ((text[0] < ' ' && text[0] != '\t') || text[0] == 0x7f) return 1;
    return size > 1 && text[0] == 0xc2 && text[1] >= 0x80 && text[1] < 0xa0 ? 2 : 0;
}

/* Control characters would let one guest drive another's terminal, so they become '?'. */
static size_t copy_printable(char *to, const char *text, size_t size) {
    size_t copied = 0;
    for (size_t i = 0; i < size; i++) {
        size_t length = control_length((const unsigned char *)text + i, size - i);
        to[copied++] = (char)(length > 0 ? '?' : text[i]);
        if (length > 1) i++;
    }
    return copied;
}

/* All the guests' streams share one copy of a line, and the last to finish with it frees it. */
struct line {
    size_t references;
    char text[];
};

static void release_line(void *arg) {
    struct line *line = arg;
    if (--line->references == 0) free(line);
}

/* If a write fails, that guest's on_input gets the error. */
static void say(loop_t *loop, const struct guest *speaker, const char *text, size_t size) {
    const size_t room_for_name = sizeof speaker->name + sizeof ": ";
    struct line *line = malloc(sizeof *line + room_for_name + size + 1);
    if (!line) {
        loop_printf(loop, speaker->stream, "That line could not be sent: out of memory.\n");
        return;
    }
    size_t length = (size_t)snprintf(line->text, room_for_name, "%s: ", speaker->name);
    length += copy_printable(line->text + length, text, size);
    line->text[length++] = '\n';
    line->references = 1;
    for (const struct guest *guest = room.next; guest != &room; guest = guest->next) {
        if (guest == speaker) continue;
        line->references++;
        loop_write_ref(loop, guest->stream, line->text, length, release_line, line);
    }
    release_line(line);
}

static size_t on_input(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                       void *guest) {
    if (status <= 0) {
        if (status == 0 && size > 0) say(loop, guest, data, size); /* it lacked its newline */
        loop_close(loop, stream);
        return size;
    }
    const char *end = memchr(data, '\n', size);
    if (!end) return 0;
    size_t length = (size_t)(end - data);
    say(loop, guest, data, length > 0 && end[-1] == '\r' ? length - 1 : length);
    return length + 1;
}

static void leave(void *arg) {
    struct guest *guest = arg;
    guest->previous->next = guest->next;
    guest->next->previous = guest->previous;
    free(guest);
}

static void welcome(loop_t *loop, loop_id stream, void *arg) {
    unsigned long *arrivals = arg;
    struct guest *guest = malloc(sizeof *guest);
    int result = guest ? loop_read_start(loop, stream, on_input, guest) : -ENOMEM;
    /* What several guests say in one turn then reaches this one in a single system call. */
    if (result == 0) result = loop_stream_batch_writes(loop, stream, true);
    if (result == 0) result = loop_on_end(loop, stream, leave);
    if (result < 0) {
        fprintf(stderr, "chat: cannot take a guest: %s\n", loop_strerror(result));
        loop_cancel(loop, stream);
        free(guest);
        return;
    }
    *guest = (struct guest){.previous = room.previous, .next = &room, .stream = stream};
    room.previous->next = guest;
    room.previous = guest;
    snprintf(guest->name, sizeof guest->name, "guest %lu", ++*arrivals);
    loop_printf(loop, stream, "Welcome, %s.\n", guest->name);
}

static int64_t serve(loop_t *loop, const char *address) {
    unsigned long arrivals = 0;
    char name[LOOP_ADDRESS_SIZE];
    loop_id listener = loop_listen(loop, address, &options);
    int64_t result = loop_accept_start(loop, listener, welcome, &arrivals);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result >= 0) result = loop_local_address(loop, listener, name, sizeof name);
    if (result < 0) return result;

    printf("listening on %s\n", name);
    fflush(stdout);
    return loop_run(loop);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: chat ADDRESS\n", stderr);
        return 2;
    }
    loop_t *loop = loop_new(NULL);
    if (!loop) {
        perror("chat");
        return 1;
    }
    int64_t result = serve(loop, argv[1]);
    if (result < 0) fprintf(stderr, "chat: %s: %s\n", argv[1], loop_strerror(result));
    loop_free(loop);
    return result < 0;
}
