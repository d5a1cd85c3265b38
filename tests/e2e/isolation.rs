//! One slow thing stalls nothing else.
