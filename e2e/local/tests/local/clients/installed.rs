//! The programs that `install-clients` provides, and a running one of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use klamm_local_tests::{Process, Program, Scratch, eventually, target_dir};
use tokio::sync::OnceCell;

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("clients").join(path)
}

fn installed(path: &str) -> PathBuf {
    let path = target_dir().join("clients").join(path);
    assert!(path.exists(), "{} is missing: run e2e/local/install-clients", path.display());
    path
}

pub fn python(script: &str) -> Program {
    Program::new(installed("venv/bin/python"))
        .env("PYTHONUTF8", "1")
        .arg(source("python").join(script))
}

pub async fn java(class: &str) -> Program {
    static CLASSES: OnceCell<Scratch> = OnceCell::const_new();
    let jars = installed("jars").join("*");
    let compile = async || {
        let classes = Scratch::new("classes");
        let javac = Program::new("javac")
            .args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp"])
            .args([&jars, Path::new("-d"), classes.path()])
            .args(fs::read_dir(source("java")).unwrap().map(|file| file.unwrap().path()));
        Run::start("javac", javac).output().await;
        classes
    };
    let classes = CLASSES.get_or_init(compile).await.path();
    Program::new("java")
        // These programs are short, so they should start quickly.
        .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx256m"])
        // The codecs unpack their native libraries there.
        .arg(format!("-Djava.io.tmpdir={}", classes.display()))
        .args(["-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp"])
        .arg(format!("{}:{}", classes.display(), jars.display()))
        .arg(class)
}

/// A started client. If the test fails, what it wrote to standard error is shown.
pub struct Run {
    name: String,
    pub process: Process,
    dir: Scratch,
}

impl Run {
    pub fn start(name: &str, program: Program) -> Self {
        Self::start_in(Scratch::new(name), name, program)
    }

    pub fn with_input(name: &str, program: Program, input: &str) -> Self {
        let dir = Scratch::new(name);
        let path = dir.path().join("stdin");
        fs::write(&path, input).unwrap();
        Self::start_in(dir, name, program.stdin(&path))
    }

    fn start_in(dir: Scratch, name: &str, program: Program) -> Self {
        let process = program.spawn(&dir.path().join("stdout"), &dir.path().join("stderr"));
        Self { name: name.to_owned(), process, dir }
    }

    /// The whole lines that it has printed so far.
    pub fn lines(&self) -> Vec<String> {
        let printed = self.read("stdout");
        let lines = printed.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        lines.map(str::to_owned).collect()
    }

    /// What it has written to standard error so far.
    pub fn errors(&self) -> String {
        self.read("stderr")
    }

    /// For a program that answers each line of input with one line.
    pub async fn ask(&mut self, command: &str) -> String {
        let answered = self.lines().len();
        self.process.write_line(command);
        eventually(command, async || {
            assert_eq!(self.process.status(), None, "{} has ended", self.name);
            self.lines().into_iter().nth(answered)
        })
        .await
    }

    /// Waits for a successful end.
    pub async fn output(mut self) -> Vec<String> {
        let status = self.process.wait().await;
        assert!(status.success(), "{} ended with {status}", self.name);
        self.lines()
    }

    /// Waits for any end, and returns it with the standard error.
    pub async fn outcome(mut self) -> (ExitStatus, String) {
        (self.process.wait().await, self.read("stderr"))
    }

    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.path().join(file)).unwrap()).into_owned()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("\n==> {}/stderr <==\n{}", self.dir.path().display(), self.read("stderr"));
        }
    }
}
