/* Buffered text on its way to a descriptor. The first error sticks, and silences what follows. */
#ifndef LOOP_OUTPUT_H
#define LOOP_OUTPUT_H

#include <loop.h>

#include <string.h>

/* It starts zeroed but for `fd`, and is small enough for the smallest coroutine's stack. */
struct loop__output {
    int fd;
    int error;
    size_t used;
    char buffer[4096];
};

void loop__put_beyond(struct loop__output *output, const char *data, size_t size);

static inline void loop__put_bytes(struct loop__output *output, const char *data, size_t size) {
    const size_t used = output->used;
    if (size > sizeof output->buffer - used) {
        loop__put_beyond(output, data, size);
        return;
    }
    memcpy(output->buffer + used, data, size);
    output->used = used + size;
}

/* For a literal, this is a few moves. */
static inline void loop__put(struct loop__output *output, const char *text) {
    loop__put_bytes(output, text, strlen(text));
}

void loop__put_integer(struct loop__output *output, int64_t value);

/* Writes value / 1000, exactly, and whatever the locale. */
void loop__put_thousandths(struct loop__output *output, int64_t value);

/* Writes a duration for people to read: "250 ms". */
void loop__put_duration(struct loop__output *output, loop_ns duration);

/* Writes any bytes as a JSON string that is safe within a page's script. */
void loop__put_json_string(struct loop__output *output, const char *text);

/* Writes any bytes in quotes, on one line, and with nothing that a terminal would act on. */
void loop__put_quoted(struct loop__output *output, const char *text);

/* Writes what is in the buffer. Gives the first error, or 0. */
int loop__output_flush(struct loop__output *output);

#endif
