/* Results as text. */
#include <loop.h>

#include <limits.h>
#include <string.h>

const char *loop_strerror(int64_t error) {
    if (error >= 0) return "Success";
    switch (error) {
    case -LOOP_EADDRESS:
        return "Address is not HOST:PORT, [IPV6]:PORT or unix:PATH";
    case -LOOP_ENOPORT:
        return "Address has no port";
    case -LOOP_EPORT:
        return "Port is neither a number up to 65535 nor a known service";
    case -LOOP_ENOTNUMERIC:
        return "Host must be a numeric address here, not a name";
    case -LOOP_ENONAME:
        return "No such host name";
    case -LOOP_ELOOKUPAGAIN:
        return "Name look-up failed for now; try again";
    case -LOOP_ELOOKUPFAILED:
        return "Name look-up failed for good";
    case -LOOP_ETRUNCATED:
        return "Input ended part of the way through";
    case -LOOP_EDROPPED:
        return "Coroutine ignored its interrupt, and was dropped";
    default:
        return error >= -INT_MAX ? strerror((int)-error) : "Unknown error";
    }
}
