//! Builds the agent and librankle for the command to carry: `cargo install` delivers one file.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    for input in [
        "Cargo.toml",
        "Cargo.lock",
        "crates/agent",
        "crates/recorder",
        "crates/mpi",
        "crates/trace",
        "crates/capi",
        "crates/checkpoint",
        "crates/collectives",
        "crates/conv",
        "crates/tasks",
        "crates/topology",
        "crates/gpu",
        "crates/hooks",
        "crates/output",
    ] {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    // The workloads' line tables bring those of the standard library with them.
    let is_release = variable("PROFILE") == "release";
    if is_release {
        println!("cargo::rustc-link-arg-bins=-Wl,--compress-debug-sections=zlib");
    }
    // The outer cargo holds the lock on its own folder. One beside it serves clippy and the tests alike.
    let output = PathBuf::from(variable("OUT_DIR"));
    let beside_profile =
        output.ancestors().find(|it| it.ends_with("build")).and_then(|it| it.parent()?.parent());
    let folder = beside_profile.unwrap_or(&output).join("embedded");
    let target = variable("TARGET");
    let profile = if is_release { "agent" } else { "agent-dev" };
    let status = Command::new(variable("CARGO"))
        .current_dir(&workspace)
        .args([
            "build",
            "--locked",
            "--package",
            "rankle-agent",
            "--package",
            "rankle-capi",
            "--profile",
            profile,
            "--target",
            &target,
        ])
        .arg("--target-dir")
        .arg(&folder)
        // Under clippy these would lint instead of building.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CLIPPY_ARGS")
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the libraries did not build");
    for name in ["librankle_agent.so", "librankle.so"] {
        let library = folder.join(&target).join(profile).join(name);
        std::fs::copy(library, output.join(name)).expect("the library was built");
    }
}
