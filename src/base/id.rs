//! New ids for tasks, contexts, messages and artifacts.

use uuid::Uuid;

/// An id that sorts by time, so that new rows land at the end of their index.
pub fn new_id<Id: From<String>>() -> Id {
    Uuid::now_v7().to_string().into()
}
