/* Parses a request in the Redis protocol, RESP 2: an array of strings, or a typed line of words. */
#ifndef KV_REQUEST_H
#define KV_REQUEST_H

#include "bytes.h"

enum { MOST_WORDS = 1024, LONGEST_LINE = 64 << 10, LARGEST_REQUEST = 32 << 20 };

struct request {
    const char *error; /* why it is malformed, or NULL */
    size_t count;      /* 0 for an empty line */
    struct bytes words[MOST_WORDS];
};

/* Returns the size of the first request, whose words then point into the input. Returns 0 if it is
 * incomplete or malformed. */
size_t request_parse(struct request *request, struct bytes input);

#endif
