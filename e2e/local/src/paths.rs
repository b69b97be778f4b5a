//! Where the broker's binary is, and where tests keep their files.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, process, thread};

/// `target/<profile>`. Tests and benchmarks are a level further down than programs.
fn profile_dir() -> PathBuf {
    let executable = env::current_exe().expect("the path of this program");
    let mut parents = executable.ancestors().skip(1);
    parents.find(|dir| !dir.ends_with("deps")).expect("a program is in a directory").to_owned()
}

/// Cargo's target directory.
pub fn target_dir() -> PathBuf {
    profile_dir().parent().expect("a profile is in a target directory").to_owned()
}

/// `$KLAMM_BIN`, or the `klamm` that was built with the same profile as this program.
pub fn klamm_binary() -> PathBuf {
    let path = env::var_os("KLAMM_BIN").map_or_else(|| profile_dir().join("klamm"), PathBuf::from);
    path.canonicalize().unwrap_or_else(|error| {
        panic!(
            "no broker at {} ({error}): run `cargo build -p klamm-cli`, or set KLAMM_BIN",
            path.display()
        )
    })
}

/// This process's directory. Those of processes that have ended are removed first.
static RUN_DIR: LazyLock<PathBuf> = LazyLock::new(|| {
    let (runs, own) = (target_dir().join("tmp/local"), process::id().to_string());
    for run in fs::read_dir(&runs).into_iter().flatten().flatten() {
        if run.file_name() == *own || !Path::new("/proc").join(run.file_name()).exists() {
            // Another process may be removing the same one.
            let _ = fs::remove_dir_all(run.path());
        }
    }
    runs.join(own)
});

/// A directory for one test. If that fails, it stays until the next run.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new(label: &str) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let path = RUN_DIR.join(format!("{label}-{}", MADE.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir_all(&path).expect("a scratch directory");
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !thread::panicking() {
            // What this misses, the next run removes.
            let _ = fs::remove_dir_all(&self.0);
        }
    }
}
