/* How children are waited for and ended. These hold however the loop learns of an exit, so more
 * than one program runs them. */
#ifndef TEST_PROCESS_RULES_H
#define TEST_PROCESS_RULES_H

#include "support/processes.h"

#define DEAF_SLEEP "trap '' TERM; echo; exec " LONG_SLEEP

void a_status_tells_a_code_from_a_signal(void **state);

void a_child_keeps_the_loop_alive_and_is_reaped_with_nobody_waiting(void **state);

void each_of_many_quick_exits_is_reported_once(void **state);

void a_stop_is_no_exit_and_does_not_hold_up_the_end(void **state);

void an_exit_and_the_end_of_output_are_separate(void **state);

void a_signal_can_go_to_the_whole_group(void **state);

void a_timeout_ends_the_child_and_settles_once_it_is_reaped(void **state);

void a_child_that_ignores_sigterm_is_killed_after_its_grace(void **state);

void a_member_that_outlives_its_leader_gets_the_grace_and_is_then_killed(void **state);

void a_wait_settles_while_the_rest_of_the_group_has_its_grace(void **state);

void a_group_that_is_empty_needs_no_grace(void **state);

void a_child_that_has_exited_keeps_its_status_when_interrupted(void **state);

void cancel_ends_the_id_at_once_and_the_child_after(void **state);

void freeing_the_loop_ends_and_reaps_every_child(void **state);

void the_hosts_own_children_are_left_alone(void **state);

void a_child_that_the_host_reaps_is_not_signalled_or_waited_for_in_vain(void **state);

void a_wait_ends_though_sigchld_is_ignored(void **state);

void a_timeout_ends_what_a_command_left_holding_its_output(void **state);

void the_end_signal_can_be_chosen_and_the_status_survives_an_interrupt(void **state);

void a_group_can_end_with_its_leader_and_the_wait_settles_after_that(void **state);

void members_that_this_process_adopts_are_reaped(void **state);

void a_group_that_outlives_its_leader_can_still_be_signalled(void **state);

void a_command_that_ends_its_group_does_not_wait_for_a_worker_with_its_output(void **state);

void other_descriptors_are_inherited_unless_they_are_to_be_closed(void **state);

#define PROCESS_RULES                                                                           \
    PROCESS_TEST(a_status_tells_a_code_from_a_signal),                                          \
        PROCESS_TEST(a_child_keeps_the_loop_alive_and_is_reaped_with_nobody_waiting),           \
        PROCESS_TEST(each_of_many_quick_exits_is_reported_once),                                \
        PROCESS_TEST(a_stop_is_no_exit_and_does_not_hold_up_the_end),                           \
        PROCESS_TEST(an_exit_and_the_end_of_output_are_separate),                               \
        PROCESS_TEST(a_signal_can_go_to_the_whole_group),                                       \
        PROCESS_TEST(a_timeout_ends_the_child_and_settles_once_it_is_reaped),                   \
        PROCESS_TEST(a_child_that_ignores_sigterm_is_killed_after_its_grace),                   \
        PROCESS_TEST(a_member_that_outlives_its_leader_gets_the_grace_and_is_then_killed),      \
        PROCESS_TEST(a_wait_settles_while_the_rest_of_the_group_has_its_grace),                 \
        PROCESS_TEST(a_group_that_is_empty_needs_no_grace),                                     \
        PROCESS_TEST(a_child_that_has_exited_keeps_its_status_when_interrupted),                \
        PROCESS_TEST(cancel_ends_the_id_at_once_and_the_child_after),                           \
        PROCESS_TEST(freeing_the_loop_ends_and_reaps_every_child),                              \
        PROCESS_TEST(the_hosts_own_children_are_left_alone),                                    \
        PROCESS_TEST(a_child_that_the_host_reaps_is_not_signalled_or_waited_for_in_vain),       \
        PROCESS_TEST(a_wait_ends_though_sigchld_is_ignored),                                    \
        PROCESS_TEST(a_timeout_ends_what_a_command_left_holding_its_output),                    \
        PROCESS_TEST(the_end_signal_can_be_chosen_and_the_status_survives_an_interrupt),        \
        PROCESS_TEST(a_group_can_end_with_its_leader_and_the_wait_settles_after_that),          \
        PROCESS_TEST(members_that_this_process_adopts_are_reaped),                              \
        PROCESS_TEST(a_group_that_outlives_its_leader_can_still_be_signalled),                  \
        PROCESS_TEST(a_command_that_ends_its_group_does_not_wait_for_a_worker_with_its_output), \
        PROCESS_TEST(other_descriptors_are_inherited_unless_they_are_to_be_closed)

#endif
