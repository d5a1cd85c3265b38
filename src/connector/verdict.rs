//! What to do about red CI, from what is journaled and what was read. It has no clock and no I/O.

use crate::forge::{
    model::{Check, CheckState},
    store::{Pull, Request},
};

#[derive(Debug, PartialEq)]
pub enum Next {
    Wait,
    /// With the id of the request to make.
    Mend(String),
    GiveUp(String),
}

/// Only a person's word or push begins a new round of tries.
pub fn round_of(pull: &Pull) -> String {
    format!("{}-{}", pull.last_word, pull.last_push)
}

/// `checks` are those of the pull request's head, and `requests` those of its thread.
pub fn on_checks(pull: &Pull, checks: &[Check], requests: &[Request], fix_rounds: usize) -> Next {
    let has = |state| checks.iter().any(|it| it.state == state);
    let (round, mend) = (round_of(pull), format!("ci-{}-{}", pull.number, pull.head));
    let give_up = format!("gave-up-{}-{round}", pull.number);
    let is_known = |id: &str| requests.iter().any(|it| it.id == id);
    let tries = requests
        .iter()
        .filter(|it| it.round_of.as_ref() == Some(&round))
        .count();
    if has(CheckState::Pending)
        || !has(CheckState::Failed)
        || is_known(&mend)
        || is_known(&give_up)
        || fix_rounds == 0
    {
        Next::Wait
    } else if tries < fix_rounds {
        Next::Mend(mend)
    } else {
        Next::GiveUp(give_up)
    }
}

#[cfg(test)]
mod tests {
    use CheckState::{Failed, Over, Pending};

    use super::*;

    fn next(pull: &Pull, states: &[CheckState], requests: &mut Vec<Request>) -> &'static str {
        let checks: Vec<_> = states
            .iter()
            .map(|state| Check {
                name: "ci".into(),
                state: *state,
                description: String::new(),
            })
            .collect();
        let (word, id, round_of) = match on_checks(pull, &checks, requests, 2) {
            Next::Wait => return "wait",
            Next::Mend(id) => ("mend", id, Some(round_of(pull))),
            Next::GiveUp(id) => ("give up", id, None),
        };
        requests.push(Request {
            id,
            round_of,
            ..Request::default()
        });
        word
    }

    #[test]
    fn only_checks_that_have_all_ended_are_a_verdict() {
        for states in [&[][..], &[Failed, Pending], &[Over]] {
            assert_eq!(next(&Pull::default(), states, &mut Vec::new()), "wait");
        }
    }

    #[test]
    fn each_commit_gets_one_try_and_only_a_person_resets_the_count() {
        let (mut pull, mut requests) = (Pull::default(), Vec::new());
        let said = ["a", "a", "b", "c", "d"].map(|head| {
            pull.head = head.into();
            next(&pull, &[Failed, Over], &mut requests)
        });
        assert_eq!(said, ["mend", "wait", "mend", "give up", "wait"]);

        pull.last_word = "comment-1".into();
        assert_eq!(next(&pull, &[Failed], &mut requests), "mend");
    }
}
