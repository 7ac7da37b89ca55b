//! `cargo bench`: roost beside its peers, timed from outside, taking turns in one run.
//!
//! `cargo bench -- NAME` runs one part: `keepers`, `claude`, `replies`, `landing`, `review`, `scale`,
//! or `soak`, which is left out otherwise. docs/performance.md says what each row measures.

mod claude;
mod keepers;
mod landing;
mod measure;
mod replies;
mod review;
mod scale;
mod soak;
#[path = "../support/mod.rs"]
mod support;

fn main() {
    let asked: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let parts: [(&str, fn()); 7] = [
        ("keepers", keepers::run),
        ("claude", claude::run),
        ("replies", replies::run),
        ("landing", landing::run),
        ("review", review::run),
        ("scale", scale::run),
        ("soak", soak::run),
    ];
    for (name, run) in parts {
        if asked.iter().any(|asked| asked == name) || asked.is_empty() && name != "soak" {
            run();
        }
    }
}
