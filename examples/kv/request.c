/* Parses a request in the Redis protocol, RESP 2: an array of strings, or a typed line of words.
 *
 * Each step returns false if the input is incomplete or malformed. An incomplete request is parsed
 * again when more arrives. The limits keep that cheap, since a string is skipped by its length. */
#include "request.h"

#include <string.h>

enum { LONGEST_NUMBER_LINE = 32 };

static bool fail(struct request *request, const char *error) {
    request->error = error;
    return false;
}

static struct bytes take(struct bytes *input, size_t size) {
    const struct bytes taken = {input->data, size};
    input->data += size;
    input->size -= size;
    return taken;
}

static bool take_line(struct request *request, struct bytes *input, size_t longest,
                      struct bytes *line) {
    const char *end = memchr(input->data, '\n', input->size < longest ? input->size : longest);
    if (!end) return input->size >= longest && fail(request, "a line is too long");
    *line = take(input, (size_t)(end - input->data));
    take(input, 1);
    if (line->size > 0 && end[-1] == '\r') line->size--;
    return true;
}

/* ---- An array, such as "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n" ---- */

/* Takes a line such as "*2" or "$3". */
static bool take_length(struct request *request, struct bytes *input, char mark, int64_t *length) {
    struct bytes line = {0};
    if (!take_line(request, input, LONGEST_NUMBER_LINE, &line)) return false;
    if (line.size == 0 || take(&line, 1).data[0] != mark) return fail(request, "expected '$'");
    return (bytes_to_integer(line, length) && *length >= 0) || fail(request, "invalid length");
}

static bool take_array(struct request *request, struct bytes *input) {
    const char *start = input->data;
    int64_t count = 0;
    if (!take_length(request, input, '*', &count)) return false;
    if (count > MOST_WORDS) return fail(request, "too many arguments");
    while (request->count < (size_t)count) {
        int64_t size = 0;
        if (!take_length(request, input, '$', &size)) return false;
        if (size > LARGEST_REQUEST - (input->data - start) - 2)
            return fail(request, "the request is too large");
        if (input->size < (size_t)size + 2) return false;
        request->words[request->count++] = take(input, (size_t)size);
        if (memcmp(take(input, 2).data, "\r\n", 2) != 0)
            return fail(request, "a string does not end where its length says");
    }
    return true;
}

/* ---- A typed line, such as "SET greeting 'good morning'" ---- */

static bool is_space(char c) {
    return c == ' ' || c == '\t';
}

static bool take_word(struct request *request, struct bytes *line, struct bytes *word) {
    const char first = line->data[0];
    if (first != '"' && first != '\'') {
        size_t size = 1;
        while (size < line->size && !is_space(line->data[size])) size++;
        *word = take(line, size);
        return true;
    }
    take(line, 1);
    const char *end = memchr(line->data, first, line->size);
    if (!end) return fail(request, "unbalanced quotes");
    *word = take(line, (size_t)(end - line->data));
    take(line, 1);
    if (first == '"' && memchr(word->data, '\\', word->size))
        return fail(request, "escapes in double quotes are not supported");
    return line->size == 0 || is_space(line->data[0]) || fail(request, "unbalanced quotes");
}

static bool take_typed_line(struct request *request, struct bytes *input) {
    struct bytes line = {0};
    if (!take_line(request, input, LONGEST_LINE, &line)) return false;
    while (line.size > 0) {
        if (is_space(line.data[0])) {
            take(&line, 1);
        } else if (request->count == MOST_WORDS) {
            return fail(request, "too many arguments");
        } else if (!take_word(request, &line, &request->words[request->count++])) {
            return false;
        }
    }
    return true;
}

size_t request_parse(struct request *request, struct bytes input) {
    const size_t size = input.size;
    request->error = NULL;
    request->count = 0;
    const bool is_array = size > 0 && input.data[0] == '*';
    const bool is_whole = is_array ? take_array(request, &input) : take_typed_line(request, &input);
    return is_whole ? size - input.size : 0;
}
