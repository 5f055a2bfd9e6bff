/* Addresses as text and as values. */
#include "support/net.h"

#include <net/if.h>

static void addresses_are_read_and_written_in_their_plain_form(void **state) {
    static const char *const cases[][2] = {
        {"192.0.2.1:80", "192.0.2.1:80"},
        {"0.0.0.0:0", "0.0.0.0:0"},
        {"127.0.0.1:65535", "127.0.0.1:65535"},
        {"127.0.0.1:0080", "127.0.0.1:80"},
        {"[::1]:443", "[::1]:443"},
        {"[2001:DB8:0:0::1]:1", "[2001:db8::1]:1"},
        {"[::ffff:192.0.2.1]:80", "192.0.2.1:80"},
        {":8080", "127.0.0.1:8080"},
        {"*:8080", "127.0.0.1:8080"},
        {"localhost:1", "127.0.0.1:1"},
        {"LocalHost.:1", "127.0.0.1:1"},
        {"app.localhost:1", "127.0.0.1:1"},
        {"unix:/run/a b:c", "unix:/run/a b:c"},
        {"unix:80", "unix:80"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const loop_address address = parsed(cases[i][0]), again = parsed(cases[i][1]);
        assert_string_equal(text_of(&address), cases[i][1]);
        assert_true(loop_address_equal(&address, &again));
    }
}

static void a_bad_address_returns_its_cause(void **state) {
    static const struct {
        const char *text;
        int error;
    } cases[] = {
        {NULL, EINVAL},
        {"", LOOP_EADDRESS},
        {"8080", LOOP_EADDRESS},
        {"::1:80", LOOP_EADDRESS},
        {"[::1:80", LOOP_EADDRESS},
        {"[::1]80", LOOP_EADDRESS},
        {"[]:80", LOOP_EADDRESS},
        {"[127.0.0.1]:80", LOOP_EADDRESS},
        {"[fe80::1%]:80", LOOP_EADDRESS},
        {"http://localhost", LOOP_EADDRESS},
        {"/run/app.sock", LOOP_EADDRESS},
        {" localhost:80", LOOP_EADDRESS},
        {"a..b:80", LOOP_EADDRESS},
        {".:80", LOOP_EADDRESS},
        {"127.1:80", LOOP_EADDRESS},
        {"127.0.0.256:80", LOOP_EADDRESS},
        {"127.0.0.1.:80", LOOP_EADDRESS},
        {"0x7f000001:80", LOOP_EADDRESS},
        {"unix:", LOOP_EADDRESS},
        {"unix:@", LOOP_EADDRESS},
        {"localhost", LOOP_ENOPORT},
        {"127.0.0.1:", LOOP_ENOPORT},
        {"[::1]", LOOP_ENOPORT},
        {":65536", LOOP_EPORT},
        {":99999999999999999999999", LOOP_EPORT},
        {":-1", LOOP_EPORT},
        {":+80", LOOP_EPORT},
        {":80 ", LOOP_EPORT},
        {"[fe80::1%no-such]:80", ENODEV},
        {"[fe80::1%999999]:80", ENODEV},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        loop_address address;
        const char *text = cases[i].text;
        if (loop_address_parse(&address, text) != -cases[i].error) fail_msg("\"%s\"", text);
        assert_int_equal(loop_listen(*state, text, NULL), -cases[i].error);
        assert_int_equal(loop_udp_bind(*state, text, NULL), -cases[i].error);
        assert_settles_with(*state, loop_connect(*state, text), -cases[i].error);
        assert_settles_with(*state, loop_udp_connect(*state, text, NULL), -cases[i].error);
    }
}

static void calls_that_cannot_wait_refuse_a_name(void **state) {
    loop_address address;
    assert_int_equal(loop_address_parse(&address, "notlocalhost:80"), -LOOP_ENOTNUMERIC);
    assert_int_equal(loop_address_parse(&address, "localhost.test:80"), -LOOP_ENOTNUMERIC);
    assert_int_equal(loop_listen(*state, "host.test:80", NULL), -LOOP_ENOTNUMERIC);
    assert_int_equal(loop_udp_bind(*state, "host.test:80", NULL), -LOOP_ENOTNUMERIC);
}

static void each_cause_has_a_text_of_its_own(void **state) {
    static const char *const words[] = {"HOST:PORT", "no port",   "65535",   "numeric",
                                        "No such",   "try again", "for good"};
    for (int i = 0; i <= LOOP_ELOOKUPFAILED - LOOP_EADDRESS; i++) {
        assert_non_null(strstr(loop_strerror(-(LOOP_EADDRESS + i)), words[i]));
    }
}

static void a_service_names_a_port(void **state) {
    if (access("/etc/services", R_OK) < 0) skip();
    loop_address address = parsed("[::1]:https");
    assert_string_equal(text_of(&address), "[::1]:443");
    assert_int_equal(loop_address_parse(&address, ":no-such-service"), -LOOP_EPORT);
}

static void a_zone_names_an_interface(void **state) {
    char name[IF_NAMESIZE], text[LOOP_ADDRESS_SIZE];
    if (!if_indextoname(1, name)) skip();
    snprintf(text, sizeof text, "[fe80::1%%%s]:80", name);
    const loop_address named = parsed(text), numbered = parsed("[fe80::1%1]:80");
    assert_int_equal(named.ipv6.sin6_scope_id, 1);
    assert_string_equal(text_of(&numbered), text);
}

static void the_longest_path_and_name_fit_and_longer_ones_do_not(void **state) {
    loop_address address;
    char text[400] = "unix:";
    memset(text + 5, 'a', sizeof address.local.sun_path - 1);
    address = parsed(text);
    assert_string_equal(text_of(&address), text);
    text[strlen(text)] = 'a';
    assert_int_equal(loop_address_parse(&address, text), -ENAMETOOLONG);

    memset(text, 'a', sizeof text);
    memcpy(text + LOOP_NAME_SIZE, ":1", 3);
    assert_int_equal(loop_address_parse(&address, text), -ENAMETOOLONG);
    assert_int_equal(loop_address_parse(&address, text + 1), -LOOP_ENOTNUMERIC);
}

static void text_that_does_not_fit_is_not_cut_short(void **state) {
    const loop_address address = parsed("10.0.0.1:80");
    char text[12] = "x";
    assert_int_equal(loop_address_format(&address, text, 11), -EMSGSIZE);
    assert_string_equal(text, "");
    assert_int_equal(loop_address_format(&address, text, 12), 11);
    assert_int_equal(loop_address_format(&(loop_address){0}, text, 12), -EINVAL);
    assert_string_equal(text, "");
    assert_int_equal(loop_address_format(NULL, text, 12), -EINVAL);
    assert_int_equal(loop_address_format(&address, NULL, 12), -EINVAL);
}

static void addresses_that_differ_in_any_part_are_unequal(void **state) {
    static const char *const texts[] = {
        "10.0.0.1:1",  "10.0.0.1:2",  "10.0.0.2:1", "[fe80::1]:1", "[fe80::1%1]:1",
        "[fe80::1]:2", "[fe80::2]:1", "unix:a",     "unix:ab",     "unix:b"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            const loop_address a = parsed(texts[i]), b = parsed(texts[j]);
            assert_int_equal(loop_address_equal(&a, &b), i == j);
        }
    }
}

static void any_text_is_refused_or_survives_being_written(void **state) {
    static const char *const parts[] = {":", ":", "[", "]", "::", "1",     "80",        ".",
                                        "%", "*", "/", "@", " ",  "unix:", "127.0.0.1", "[::1]"};
    struct rng rng = rng_for_test();
    int accepted = 0;
    for (int round = 0; round < scaled(20000); round++) {
        char text[80] = "";
        for (uint64_t left = rng_below(&rng, 7); left > 0; left--) {
            const size_t end = strlen(text);
            snprintf(text + end, sizeof text - end, "%s", parts[rng_below(&rng, COUNT_OF(parts))]);
        }
        loop_address address;
        if (strstr(text, "unix:") > text || loop_address_parse(&address, text) < 0) continue;
        const loop_address again = parsed(text_of(&address));
        assert_true(loop_address_equal(&address, &again));
        accepted++;
    }
    assert_at_least(accepted, 10);
}

static void a_zone_whose_interface_has_gone_is_written_as_its_number(void **state) {
    loop_address address = parsed("[fe80::1]:80");
    address.ipv6.sin6_scope_id = 999999;
    assert_string_equal(text_of(&address), "[fe80::1%999999]:80");
}

static void an_invalid_address_equals_nothing(void **state) {
    const loop_address valid = parsed("unix:path");
    loop_address cut = valid, overlong = valid;
    cut.size = 1;
    overlong.size = sizeof overlong.local + 1;
    assert_false(loop_address_equal(&cut, &cut));
    assert_false(loop_address_equal(&valid, &overlong));
    assert_false(loop_address_equal(&valid, NULL));
    assert_int_equal(loop_address_parse(NULL, "127.0.0.1:1"), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(a_zone_whose_interface_has_gone_is_written_as_its_number),
        ASYNC_TEST(addresses_are_read_and_written_in_their_plain_form),
        ASYNC_TEST(a_bad_address_returns_its_cause),
        ASYNC_TEST(calls_that_cannot_wait_refuse_a_name),
        ASYNC_TEST(each_cause_has_a_text_of_its_own),
        ASYNC_TEST(a_service_names_a_port),
        ASYNC_TEST(a_zone_names_an_interface),
        ASYNC_TEST(the_longest_path_and_name_fit_and_longer_ones_do_not),
        ASYNC_TEST(text_that_does_not_fit_is_not_cut_short),
        ASYNC_TEST(addresses_that_differ_in_any_part_are_unequal),
        ASYNC_TEST(any_text_is_refused_or_survives_being_written),
        ASYNC_TEST(an_invalid_address_equals_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
