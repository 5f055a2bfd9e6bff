/* Seeded random use of a stream against a plain peer: see support/end_to_end.h. */
#include "support/end_to_end.h"

#include "support/support.h"

static void the_peer_gets_everything_or_one_side_learns_of_the_loss(void **state) {
    run_end_to_end(&plain_peer, scaled(600));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_peer_gets_everything_or_one_side_learns_of_the_loss,
                                        set_up_loopless, tear_down_end_to_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
