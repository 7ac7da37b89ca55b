//! The real agents, unmodified, against a scripted model. docs/testing.md says how to run these.

/// Makes each of these functions a test for each agent that is listed with it.
macro_rules! tests {
    ($($test:ident: $($agent:ident)+;)*) => {$(
        mod $test {$(
            #[test]
            #[ignore = "needs the real agents"]
            fn $agent() {
                super::$test(crate::support::real::Real::new(stringify!($agent)));
            }
        )+}
    )*};
}

mod commands;
mod contract;
mod conversation;
mod deciding;
mod endurance;
mod followed;
mod landing;
mod picture;
mod recording;
mod setups;
#[path = "../support/mod.rs"]
mod support;

/// Runs each part of the contract with each agent.
macro_rules! contract {
    ($($test:ident)*) => {
        contract!(@ pi $($test)*);
        contract!(@ claude $($test)*);
        contract!(@ codex $($test)*);
    };
    (@ $agent:ident $($test:ident)*) => {
        mod $agent {$(
            #[test]
            #[ignore = "needs the real agents"]
            fn $test() {
                crate::contract::$test(crate::support::real::Real::new(stringify!($agent)));
            }
        )*}
    };
}

contract! {
    a_task_is_done_reaped_and_woken_under_its_last_screen
    a_question_is_answered_from_the_list_live_or_reaped
    a_stopped_job_starts_on_the_second_enter_and_outlives_the_view
    a_reply_arrives_once_whenever_the_worker_is_killed
    a_crash_in_mid_turn_is_continued
    a_power_cut_fails_the_job_and_a_reply_resumes_it
    a_new_conversation_is_the_one_that_wakes
    two_jobs_in_one_directory_keep_their_own_conversations_and_models
    an_api_error_fails_the_job_with_its_cause
    a_cancelled_turn_is_idle_and_can_be_reaped
    awkward_replies_are_text
    a_long_prompt_and_one_of_many_lines_arrive_as_the_users_words
    background_work_keeps_the_job_awake_and_blocks_no_reply
    a_permission_is_answered_only_on_purpose
    a_prompt_waits_behind_a_trust_dialog
    a_draft_is_neither_sent_nor_lost
    a_conversation_can_be_brought_in
    keys_mouse_and_pastes_work_when_attached
}
