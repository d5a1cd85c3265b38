//! The artifact in which onit returns a task's change.

pub const ARTIFACT: &str = "changes";
pub const FILE_NAME: &str = "changes.patch";
/// In the metadata of a canceled task, which gets no message that could name its branch.
pub const BRANCH_KEY: &str = "onit.branch";
