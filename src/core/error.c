/* Results as text. */
#include <loop.h>

#include <limits.h>
#include <string.h>

const char *loop_strerror(int64_t error) {
    if (error >= 0) return "Success";
    return error >= -INT_MAX ? strerror((int)-error) : "Unknown error";
}
