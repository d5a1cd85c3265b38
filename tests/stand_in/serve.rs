//! The stand-in Inkbox as a program: `cargo run --example stand-in-inkbox`.
//!
//! It prints its address and keys as the variables that onit reads, then serves until it is
//! killed. `control.rs` has the routes that drive it.

#[allow(
    dead_code,
    unused_imports,
    reason = "most faults, and the caps, are for the Rust tests"
)]
#[path = "mod.rs"]
mod stand_in;

use stand_in::{API_KEY, IDENTITY, SIGNING_KEY, StandIn};

fn main() {
    let inkbox = StandIn::start();
    println!("INKBOX_IDENTITY={IDENTITY}");
    println!("INKBOX_API_KEY={API_KEY}");
    println!("INKBOX_SIGNING_KEY={SIGNING_KEY}");
    println!("INKBOX_BASE_URL={}", inkbox.url());
    loop {
        std::thread::park();
    }
}
