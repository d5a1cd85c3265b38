//! Other programs as they really call, and as they really answer.
