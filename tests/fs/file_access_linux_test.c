/* Who may use a file after it has been replaced. */
#include "support/scratch.h"

#include <endian.h>
#include <sys/xattr.h>

enum { OWNER = 1, USER = 2, OWNING_GROUP = 4, GROUP = 8, MASK = 16, OTHER = 32 };
enum { ALICE = 4001, BOB = 4002, CAROL = 4003, DAVE = 4004 };

static const char access_acl[] = "system.posix_acl_access";

/* Gives `user` read and write access. The test is skipped where there are no ACLs. */
static void set_acl(const char *path, const char *name, unsigned user, uint16_t for_group) {
    const uint16_t all = htole16(6);
    const struct {
        uint32_t version;
        struct {
            uint16_t tag, rights;
            uint32_t id;
        } entries[5];
    } acl = {htole32(2),
             {{htole16(OWNER), all, ~0U},
              {htole16(USER), all, htole32(user)},
              {htole16(OWNING_GROUP), htole16(for_group), ~0U},
              {htole16(MASK), all, ~0U},
              {htole16(OTHER), 0, ~0U}}};
    if (setxattr(path, name, &acl, sizeof acl, 0) < 0) skip();
}

static void an_acl_and_other_attributes_are_kept(void **state) {
    char before[64], after[64];
    put_file("f", "old");
    set_acl("f", access_acl, BOB, 0);
    if (setxattr("f", "user.tag", "red", 3, 0) < 0) skip();
    assert_ok(chmod("f", 02460));
    const ssize_t size = getxattr("f", access_acl, before, sizeof before);

    assert_settles_with(*state, loop_path_replace(*state, "f", "new", 3), 0);
    assert_int_equal(permissions_of("f"), 02460);
    assert_int_equal(getxattr("f", access_acl, after, sizeof after), size);
    assert_memory_equal(before, after, (size_t)size);
    assert_int_equal(getxattr("f", "user.tag", after, sizeof after), 3);
    assert_memory_equal(after, "red", 3);
}

static void a_file_does_not_gain_its_directorys_default_acl(void **state) {
    put_file("f", "old");
    assert_ok(chmod("f", 0640));
    set_acl(".", "system.posix_acl_default", BOB, 0);
    assert_settles_with(*state, loop_path_replace(*state, "f", "new", 3), 0);
    assert_int_equal(getxattr("f", access_acl, NULL, 0), -1);
    assert_int_equal(permissions_of("f"), 0640);
}

/* ---- As other users ---- */

static void give_file_to_alice(unsigned permissions) {
    if (geteuid() != 0) skip();
    put_file("f", "old");
    assert_ok(chown("f", ALICE, ALICE));
    assert_ok(chmod("f", permissions));
    assert_ok(chmod(".", 0777));
}

static void replace_as_bob(void *loop) {
    become_user(BOB);
    assert_settles_with(loop, loop_path_replace(loop, "f", "new", 3), 0);
    assert_ok(loop_free(loop));
}

/* Returns R_OK and W_OK, as the kernel grants them. */
static int rights_of(unsigned user, unsigned group) {
    const pid_t child = fork_child();
    if (child == 0) {
        if (setgid(group) < 0 || setuid(user) < 0) _exit(1);
        _exit((access("f", R_OK) == 0 ? R_OK : 0) | (access("f", W_OK) == 0 ? W_OK : 0));
    }
    return wait_for_child(child);
}

static void when_a_named_user_replaces_a_file_everybody_keeps_their_rights(void **state) {
    give_file_to_alice(0600);
    set_acl("f", access_acl, BOB, R_OK);
    assert_passes_in_child(replace_as_bob, *state);
    assert_holds("f", "new");
    assert_int_equal(rights_of(ALICE, ALICE), R_OK | W_OK);
    assert_int_equal(rights_of(BOB, BOB), R_OK | W_OK);
    assert_int_equal(rights_of(CAROL, ALICE), R_OK);
    assert_int_equal(rights_of(CAROL, BOB), 0);
}

static void a_group_that_was_shut_out_stays_out(void **state) {
    give_file_to_alice(06606);
    assert_int_equal(rights_of(CAROL, ALICE), 0);
    assert_passes_in_child(replace_as_bob, *state);
    assert_int_equal(rights_of(CAROL, ALICE), 0);
    assert_int_equal(permissions_of("f"), 0600);
}

static void neither_the_file_nor_its_directory_need_be_readable(void **state) {
    give_file_to_alice(0622);
    if (setxattr("f", "user.tag", "red", 3, 0) < 0) skip();
    assert_ok(chmod(".", 0733));
    assert_passes_in_child(replace_as_bob, *state);
    assert_holds("f", "new");
    assert_int_equal(permissions_of("f"), 0622);
}

static void a_member_of_the_files_group_keeps_that_group(void **state) {
    for (int has_acl = 0; has_acl < 2; has_acl++) {
        give_file_to_alice(0660);
        assert_ok(chown("f", ALICE, BOB));
        if (has_acl) set_acl("f", access_acl, CAROL, R_OK | W_OK);
        assert_passes_in_child(replace_as_bob, *state);
        assert_int_equal(rights_of(ALICE, ALICE), has_acl ? R_OK | W_OK : 0);
        assert_int_equal(rights_of(DAVE, BOB), R_OK | W_OK);
        assert_int_equal(rights_of(DAVE, ALICE), 0);
    }
}

static void an_owner_outside_the_files_group_does_not_pass_its_rights_to_another(void **state) {
    give_file_to_alice(0600);
    assert_ok(chown("f", BOB, ALICE));
    set_acl("f", access_acl, CAROL, R_OK);
    assert_passes_in_child(replace_as_bob, *state);
    assert_int_equal(rights_of(BOB, BOB), R_OK | W_OK);
    assert_int_equal(rights_of(CAROL, CAROL), R_OK | W_OK);
    assert_int_equal(rights_of(DAVE, ALICE), R_OK);
    assert_int_equal(rights_of(DAVE, BOB), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(an_acl_and_other_attributes_are_kept),
        SCRATCH_TEST(a_file_does_not_gain_its_directorys_default_acl),
        SCRATCH_TEST(when_a_named_user_replaces_a_file_everybody_keeps_their_rights),
        SCRATCH_TEST(a_group_that_was_shut_out_stays_out),
        SCRATCH_TEST(neither_the_file_nor_its_directory_need_be_readable),
        SCRATCH_TEST(a_member_of_the_files_group_keeps_that_group),
        SCRATCH_TEST(an_owner_outside_the_files_group_does_not_pass_its_rights_to_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
