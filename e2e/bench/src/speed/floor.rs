//! The copies that three replicas need, and nothing else: from a socket to a file, and with
//! `sendfile` to two followers, which each copy from their socket to a file.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use klamm_local_tests::Scratch;
use rustix::fs::sendfile;

use crate::disk;
use crate::options::Options;
use crate::report::{Figures, print_table};
use crate::throughput::{LARGE, SMALL, Shape, add_costs};
use crate::usage::thread_cpu_time;
use crate::writer::NOISE;

pub fn run(options: &Options) -> Result<()> {
    let mut columns = Vec::new();
    for shape in [&LARGE, &SMALL] {
        round(shape, options.volume_bytes(), &mut Figures::default())?;
        let mut figures = Figures::default();
        for _ in 0..options.rounds {
            round(shape, options.volume_bytes(), &mut figures)?;
        }
        columns.push((shape.name, figures));
    }
    let note = "Socket to file, then `sendfile` to two followers. The sender's CPU is left out.";
    print_table("The floor", note, &columns, &[]);
    Ok(())
}

pub fn round(shape: &Shape, bytes: u64, figures: &mut Figures) -> Result<()> {
    let chunks = usize::try_from(bytes)?.div_ceil(shape.batch_bytes);
    let (mut sender, to_leader) = socket_pair()?;
    let ((first, to_first), (second, to_second)) = (socket_pair()?, socket_pair()?);
    let replicas = [
        Replica::new(shape, to_leader, vec![first, second])?,
        Replica::new(shape, to_first, Vec::new())?,
        Replica::new(shape, to_second, Vec::new())?,
    ];
    disk::write_back()?;
    let began = Instant::now();
    let threads = replicas.map(|replica| thread::spawn(move || replica.copy(chunks)));
    let sent = (0..chunks).try_for_each(|_| sender.write_all(&NOISE[..shape.batch_bytes]));
    drop(sender);
    let (mut cpu, mut kept_until_timed) = (Duration::ZERO, Vec::new());
    for thread in threads {
        let (used, files) = thread.join().map_err(|_| anyhow!("a replica panicked"))??;
        cpu += used;
        kept_until_timed.push(files);
    }
    sent?;
    add_costs(figures, (chunks * shape.batch_bytes) as u64, cpu, began.elapsed());
    Ok(())
}

fn socket_pair() -> Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let sending = TcpStream::connect(listener.local_addr()?)?;
    sending.set_nodelay(true)?;
    Ok((sending, listener.accept()?.0))
}

struct Replica {
    source: TcpStream,
    followers: Vec<TcpStream>,
    buffer: Vec<u8>,
    /// One for each partition.
    files: Vec<File>,
    dir: Scratch,
}

impl Replica {
    fn new(shape: &Shape, source: TcpStream, followers: Vec<TcpStream>) -> Result<Self> {
        let dir = Scratch::new("floor");
        let create = |partition: i32| File::create_new(dir.path().join(partition.to_string()));
        let files = (0..shape.partitions).map(create).collect::<Result<_, _>>()?;
        Ok(Self { source, followers, buffer: vec![1; shape.batch_bytes], files, dir })
    }

    /// Returns the CPU time that it took, and what it wrote.
    fn copy(mut self, chunks: usize) -> Result<(Duration, Scratch)> {
        let before = thread_cpu_time()?;
        for chunk in 0..chunks {
            let mut file = &self.files[chunk % self.files.len()];
            self.source.read_exact(&mut self.buffer)?;
            file.write_all(&self.buffer)?;
            let start = (chunk / self.files.len() * self.buffer.len()) as u64;
            for follower in &self.followers {
                let (mut position, mut left) = (start, self.buffer.len());
                while left > 0 {
                    let sent = sendfile(follower, file, Some(&mut position), left)?;
                    ensure!(sent > 0, "a file is shorter than what was written to it");
                    left -= sent;
                }
            }
        }
        Ok((thread_cpu_time()? - before, self.dir))
    }
}
