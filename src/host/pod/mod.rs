//! What only a host in a pod does: it dials onit, and its turn's files come and go by that connection.

mod checkout;
mod dial;
mod workplace;

use std::fs;

use onit_actors::model::{Failure, TurnEnd};

pub use self::dial::{BREAK_AFTER, Dialer, Greeting, RELEASE, Ticket, notice_breaks};
pub(super) use self::{checkout::unpack_borrowed, workplace::Workplace};

/// The name in onit's certificate.
pub const SERVER_NAME: &str = "onit";

/// Paths are the same in every pod, since agents find a conversation by its folder.
pub const TEMPORARY_FOLDER: &str = "/tmp";
pub const SCRATCH_FOLDER: &str = "/tmp/onit-turn";
pub const DATA_FOLDER: &str = "/tmp/onit-data";
pub const BORROWED_FOLDER: &str = "/tmp/onit-git";
pub const PROJECT_FOLDER: &str = "/tmp/project";

const KILLED_IN_A_SHELL: i32 = 137;
/// Of cgroups v2 and v1.
const MEMORY_EVENTS: [&str; 2] = [
    "/sys/fs/cgroup/memory.events",
    "/sys/fs/cgroup/memory/memory.oom_control",
];

/// The kernel may kill only the largest process, which leaves the host to say so.
pub(super) fn check_for_oom_kill(end: TurnEnd) -> TurnEnd {
    let has_killed = |events: String| {
        events.lines().any(|line| {
            line.strip_prefix("oom_kill ")
                .is_some_and(|count| count != "0")
        })
    };
    match end {
        TurnEnd::Failed {
            failure: Failure::Killed | Failure::Exited(KILLED_IN_A_SHELL),
            detail,
        } if MEMORY_EVENTS
            .iter()
            .flat_map(fs::read_to_string)
            .any(has_killed) =>
        {
            TurnEnd::failed(Failure::OutOfMemory, detail)
        }
        other => other,
    }
}
