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
        return "Coroutine ignored its interrupt, and loop_free abandoned it";
    case -LOOP_EIGNORED:
        return "Coroutine is ignoring its interrupt";
    case -LOOP_ENOTLISTENING:
        return "Socket is not listening";
    case -LOOP_ETLS:
        return "TLS protocol error";
    case -LOOP_ECERTIFICATE:
        return "Peer's certificate was not accepted";
    case -LOOP_ELOST:
        return "A loser of a race had already taken data; pass a results array";
    case -LOOP_EWOULDSTALL:
        return "Blocking call would stall the running loop; use its future instead";
    case -LOOP_ENOTHREADS:
        return "Loop was not made by loop_main_threads";
    case -LOOP_EWATCHLIMIT:
        return "Too many directories to watch; raise fs.inotify.max_user_watches";
    case -LOOP_EBADID:
        return "Id is stale or belongs to another loop";
    case -LOOP_ETAKEN:
        return "Future already has a consumer";
    case -LOOP_ENOTCOROUTINE:
        return "Call must be made in a coroutine of this loop";
    case -LOOP_ETHREAD:
        return "Loop is running on another thread; use loop_post";
    case -LOOP_EKIND:
        return "Id names the wrong kind of object for this call";
    case -LOOP_ERUNNING:
        return "Loop cannot be run or freed from its own callback";
    default:
        return error >= -INT_MAX ? strerror((int)-error) : "Unknown error";
    }
}
