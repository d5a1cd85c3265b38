//! An agent that is unavailable, and a conversation that it refuses.
