//! The connection itself: the order of responses, and bytes that are no request.

use klamm_local_tests::Cluster;
use klamm_wire::frame::encode_request;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::produce::ProduceRequest;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::raw::{Partition, Socket, batch, only, values};

#[tokio::test]
async fn responses_leave_in_request_order_though_later_ones_are_quicker() {
    let cluster = Cluster::shared().await;
    let mut awaited = Partition::create(&cluster, "order", &[]).await;
    let mut socket = Socket::to(cluster.node(awaited.leader)).await;
    let slow = FetchRequest { min_bytes: 1, max_wait_ms: i32::MAX, ..awaited.fetch_request(0) };
    socket.send(&slow, 1).await;
    socket.send(&MetadataRequest::default(), 2).await;
    // A write with acks=1 is done before the one ahead of it has reached the followers.
    for id in 3..50 {
        let request = awaited.produce_request(batch(&["later"]));
        socket
            .send(&ProduceRequest { acks: if id % 2 == 0 { 1 } else { -1 }, ..request }, id)
            .await;
    }
    socket.send(&MetadataRequest::default(), 50).await;
    awaited.append(batch(&["first"])).await;

    let fetched = socket.receive::<FetchRequest>(1).await;
    assert_eq!(values(&only(only(fetched.responses).partitions)), ["first"]);
    socket.receive::<MetadataRequest>(2).await;
    for id in 3..50 {
        let written = only(socket.receive::<ProduceRequest>(id).await.responses);
        assert_eq!(only(written.partition_responses).base_offset, i64::from(id) - 2);
    }
    socket.receive::<MetadataRequest>(50).await;
}

#[tokio::test]
async fn a_request_may_arrive_a_byte_at_a_time() {
    let cluster = Cluster::shared().await;
    let mut socket = Socket::to(&cluster.nodes()[0]).await;
    for byte in encode_request(&MetadataRequest::default(), 13, 1, None).unwrap().into_bytes() {
        socket.send_bytes(&[byte]).await;
    }
    assert_eq!(socket.receive::<MetadataRequest>(1).await.brokers.len(), 3);
}

fn framed(content: &[u8]) -> Vec<u8> {
    [&u32::try_from(content.len()).unwrap().to_be_bytes(), content].concat()
}

/// With correlation id 1 and no client id.
fn request(key: i16, version: i16, body: &[u8]) -> Vec<u8> {
    framed(&[&key.to_be_bytes()[..], &version.to_be_bytes(), b"\0\0\0\x01\xff\xff", body].concat())
}

#[tokio::test]
async fn garbage_closes_its_own_connection_and_harms_nothing() {
    let cluster = Cluster::builder(1).steady().start().await;
    let (node, mut bystander) = (&cluster.nodes()[0], Partition::create(&cluster, "t", &[]).await);
    let cases = [
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("a negative size", b"\xff\xff\xff\xfe".to_vec()),
        ("the largest size", b"\x7f\xff\xff\xff".to_vec()),
        ("an empty frame", framed(b"")),
        ("half a header", framed(b"\0\x03\0")),
        ("a client id longer than the frame", framed(b"\0\x03\0\0\0\0\0\x01\x7f\xffx")),
        ("an unknown API", request(999, 0, b"")),
        ("a negative API key", request(-1, 0, b"")),
        ("an API that is not served", request(68, 0, b"")),
        ("a version that is too new", request(3, 99, b"")),
        ("a version that is too old", request(1, 3, b"")),
        ("no body", request(3, 1, b"")),
        ("two billion topics", request(3, 1, b"\x7f\xff\xff\xff")),
        ("four billion topics", request(3, 12, b"\0\xff\xff\xff\xff\x0f")),
        ("an endless varint", request(3, 12, &[0xff; 32])),
    ];
    for address in [node.address(), node.controller_address().unwrap()] {
        for (what, bytes) in &cases {
            eprintln!("{what}, to {address}");
            let mut socket = Socket(TcpStream::connect(address).await.unwrap());
            socket.send_bytes(bytes).await;
            assert_eq!(socket.receive_frame().await, None);
            bystander.append(batch(&[what])).await;
        }
    }
    assert_eq!(values(&bystander.fetch(0).await).len(), 2 * cases.len());
    assert!(node.is_ready().await);
}

#[tokio::test]
async fn a_write_that_is_cut_short_anywhere_stores_nothing() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "cut-short", &[]).await;
    let request = partition.produce_request(batch(&["never"]));
    let whole = encode_request(&request, 13, 1, None).unwrap().into_bytes();
    let leader = cluster.node(partition.leader);
    for length in 0..whole.len() {
        // The client dies half-way through a frame.
        let mut socket = Socket::to(leader).await;
        socket.send_bytes(&whole[..length]).await;
        socket.0.shutdown().await.unwrap();
        assert_eq!(socket.receive_frame().await, None, "{length} bytes");
        // The frame is whole, and the request in it is not.
        let mut socket = Socket::to(leader).await;
        socket.send_bytes(&framed(&whole[4..length.max(4)])).await;
        assert_eq!(socket.receive_frame().await, None, "a frame of {length} bytes");
    }
    assert_eq!(partition.append(batch(&["whole"])).await, 0);
}

#[tokio::test]
async fn a_frame_over_the_limit_is_refused_by_its_size_alone() {
    const LIMIT: usize = 64 << 10;
    let cluster = Cluster::builder(1).steady().set("socket.request.max.bytes", LIMIT).start().await;
    let mut socket = Socket::to(&cluster.nodes()[0]).await;
    // An ApiVersions request, padded so that the header's 10 bytes bring it to the limit.
    socket.send_bytes(&request(18, 0, &vec![0; LIMIT - 10])).await;
    assert!(socket.receive_frame().await.is_some());
    socket.send_bytes(&request(18, 0, &vec![0; LIMIT - 9])[..4]).await;
    assert_eq!(socket.receive_frame().await, None);
    cluster.create_topic("unharmed", 1, &[]).await;
}
