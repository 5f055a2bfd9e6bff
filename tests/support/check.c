/* The range assertion. */
#include "check.h"

int64_t check_between(int64_t value, int64_t low, int64_t high, const char *text, const char *file,
                      int line) {
    if (value < low || value > high) {
        print_error("%s is %lld, but must be %s %lld\n", text, (long long)value,
                    value < low ? "at least" : "at most", (long long)(value < low ? low : high));
        _fail(file, line);
    }
    return value;
}
