/* Any text is an address or a documented error, and an address survives being written and read.
 * Nothing here connects or asks a resolver. */
#include "fuzz.h"

#include "net/address.h"

#include <net/if.h>

static bool is_documented(int error) {
    return error == -LOOP_EADDRESS || error == -LOOP_ENOPORT || error == -LOOP_EPORT ||
           error == -LOOP_ENOTNUMERIC || error == -ENAMETOOLONG || error == -ENODEV;
}

/* Returns the result of writing the address into `text`, having tried a buffer of another size too.
 */
static int format(const loop_address *address, char text[LOOP_ADDRESS_SIZE], size_t other_size) {
    const int length = loop_address_format(address, text, LOOP_ADDRESS_SIZE);
    require(length >= 0 ? strlen(text) == (size_t)length : length == -EINVAL && !*text);
    require(loop_address_equal(address, address) == (length >= 0));

    char *other = exact_block(other_size);
    const int result = loop_address_format(address, other, other_size);
    require(result == (length < 0 || (size_t)length < other_size ? length : -EMSGSIZE));
    require(other_size == 0 || strcmp(other, result < 0 ? "" : text) == 0);
    free(other);
    return length;
}

static void require_round_trip(const loop_address *address, const char *text) {
    loop_address again;
    require(loop_address_parse(&again, text) == 0);
    require(loop_address_equal(address, &again) && loop_address_equal(&again, address));
}

static void try_descriptors(const char *text) {
    int fds[3];
    const int count = loop__parse_descriptors(text, fds, COUNT_OF(fds));
    require(count == -LOOP_EADDRESS || (count >= 0 && count <= (int)COUNT_OF(fds)));
    require((count != 0) == (strncmp(text, "fd:", 3) == 0));
    const char *next = text + 2;
    for (int i = 0; i < count; i++) require(strtol(next + 1, (char **)&next, 10) == fds[i]);
}

static void try_text(const char *text, size_t other_size) {
    struct loop__target target;
    int result = loop__target_parse(&target, text, false);
    require(result == 0 || is_documented(result));
    if (result == 0 && target.host == LOOP__NAMED_HOST) {
        require(*target.name && strncmp(text, target.name, strlen(target.name)) == 0);
        require(!strpbrk(target.name, " \t\r\n/\\:@%[]"));
    }
    if (result == 0 && *target.service) return; /* the public call would read the system's list */

    loop_address address;
    result = loop_address_parse(&address, text);
    require(result == 0 || is_documented(result));
    if (result < 0) return;
    char written[LOOP_ADDRESS_SIZE];
    require(format(&address, written, other_size) > 0);
    require_round_trip(&address, written);
    if (address.any.sa_family == AF_UNIX) require(strcmp(written, text) == 0);
}

/* An address as the kernel, or a careless program, might fill it in. */
static void try_value(struct input input, size_t other_size) {
    loop_address address = {0};
    const struct input bytes = take_bytes(&input, sizeof address);
    memcpy(&address, bytes.data, bytes.size);
    if (address.any.sa_family == AF_INET6) address.ipv6.sin6_scope_id &= INT32_MAX; /* an index */
    char written[LOOP_ADDRESS_SIZE];
    if (format(&address, written, other_size) < 0 || address.any.sa_family == AF_UNIX) return;
    char name[IF_NAMESIZE];
    if (strchr(written, '%') && !if_indextoname(address.ipv6.sin6_scope_id, name)) {
        require(loop_address_parse(&address, written) == -ENODEV);
    } else {
        require_round_trip(&address, written);
    }
}

void fuzz(struct input input) {
    const size_t other_size = take_below(&input, LOOP_ADDRESS_SIZE);
    char *text = copy_string(input);
    try_text(text, other_size);
    try_descriptors(text);
    free(text);
    try_value(input, other_size);
}
