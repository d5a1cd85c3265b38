//! The real actors and a real journal, with ports that live in memory.

mod limits;
mod rig;
mod routing;
mod shutdown;
mod trouble;
