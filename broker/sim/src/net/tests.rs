use std::io::ErrorKind;
use std::task::{Poll, Waker};

use bytes::Bytes;

use super::fabric::SocketId;
use super::*;
use crate::clock;

const CLIENT: Host = Host(1);
const SERVER: Host = Host(2);

fn settle(fabric: &mut Fabric) {
    for _ in 0..300 {
        clock::tick();
        fabric.deliver();
    }
}

fn dial(fabric: &mut Fabric) -> Poll<Result<SocketId, ErrorKind>> {
    let id = fabric.connect(CLIENT, SERVER, CLIENT_PORT);
    settle(fabric);
    fabric.poll_connected(id, Waker::noop()).map_ok(|()| id).map_err(|error| error.kind())
}

fn connected(seed: u64) -> (Fabric, SocketId, SocketId) {
    let mut fabric = Fabric::new(seed);
    fabric.listen(SERVER, CLIENT_PORT).unwrap();
    let Poll::Ready(Ok(client)) = dial(&mut fabric) else { panic!("no connection") };
    let Poll::Ready((server, _)) = fabric.poll_accept((SERVER, CLIENT_PORT), Waker::noop()) else {
        panic!("nothing to accept")
    };
    (fabric, client, server)
}

/// All that has arrived, and then whether the stream waits, has ended or is broken.
fn drain(fabric: &mut Fabric, id: SocketId) -> (String, Poll<Result<(), ErrorKind>>) {
    settle(fabric);
    let mut text = String::new();
    loop {
        match fabric.poll_read(id, 3, Waker::noop()) {
            Poll::Ready(Ok(bytes)) if !bytes.is_empty() => text += str::from_utf8(&bytes).unwrap(),
            end => return (text, end.map_ok(drop).map_err(|error| error.kind())),
        }
    }
}

#[test]
fn a_one_way_cut_stalls_a_stream_which_then_resumes_whole_or_breaks() {
    let cut = Obstacle { from: vec![CLIENT], to: vec![SERVER], traffic: Traffic::All, delay: None };
    let mut endings = Vec::new();
    for seed in 0..60 {
        let (mut fabric, client, server) = connected(seed);
        fabric.obstruct(cut.clone());
        fabric.write(client, Bytes::from("first ")).unwrap();
        fabric.write(server, Bytes::from("back")).unwrap();
        assert_eq!(drain(&mut fabric, server), (String::new(), Poll::Pending));
        assert_eq!(drain(&mut fabric, client), ("back".into(), Poll::Pending));
        fabric.clear(&cut);
        fabric.write(client, Bytes::from("second")).unwrap();
        endings.push(drain(&mut fabric, server));
    }
    let resumed = ("first second".to_owned(), Poll::Pending);
    let broken = (String::new(), Poll::Ready(Err(ErrorKind::ConnectionReset)));
    assert!(endings.contains(&resumed) && endings.contains(&broken));
    assert!(endings.iter().all(|it| *it == resumed || *it == broken), "{endings:?}");
}

#[test]
fn a_crashed_process_closes_its_connections_and_refuses_new_ones() {
    let (mut fabric, client, server) = connected(0);
    fabric.write(server, Bytes::from("last words")).unwrap();
    fabric.end_process(SERVER);
    assert_eq!(drain(&mut fabric, client), ("last words".into(), Poll::Ready(Ok(()))));
    assert_eq!(dial(&mut fabric), Poll::Ready(Err(ErrorKind::ConnectionRefused)));
}

#[test]
fn a_machine_without_power_is_silent_until_it_is_back_and_spoken_to() {
    let (mut fabric, client, _) = connected(0);
    fabric.power_off(SERVER);
    assert_eq!(dial(&mut fabric), Poll::Pending);
    fabric.power_on(SERVER);
    assert_eq!(drain(&mut fabric, client).1, Poll::Pending);
    fabric.write(client, Bytes::from("hello")).unwrap();
    assert_eq!(drain(&mut fabric, client).1, Poll::Ready(Err(ErrorKind::ConnectionReset)));
}
