//! Clients that take too much, or too long, are turned away and harm nobody else.

use futures::future::join_all;
use klamm_local_tests::{Cluster, Node, eventually, in_time};
use klamm_wire::ErrorCode;
use klamm_wire::batch::Compression;
use klamm_wire::codec::MAX_REQUEST_ITEMS;
use klamm_wire::frame::encode_request;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::produce::{PartitionProduceData, TopicProduceData};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};

use super::logged;
use super::secured::{start_with_scram, with_scram};
use crate::raw::{Partition, Socket, batch, builder, values};

const MIB: usize = 1 << 20;
const HUNDRED_MB: [u8; 4] = 100_000_000_u32.to_be_bytes();

async fn pool_bytes(node: &Node) -> usize {
    node.gauge("klamm_request_memory_bytes").await.unwrap().try_into().unwrap()
}

async fn writes_and_reads(partition: &mut Partition) {
    let value = "x".repeat(MIB / 2);
    let offset = partition.append(batch(&[&value])).await;
    assert_eq!(values(&partition.fetch(offset).await), [value]);
}

fn assert_growth(node: &Node, before: u64, limit_mib: u64) {
    let grown = node.memory_bytes("VmHWM").saturating_sub(before) >> 10;
    eprintln!("the broker's peak is {grown} KiB above where it began");
    assert!(grown < limit_mib << 10, "{grown} KiB");
}

#[tokio::test]
async fn fifty_connections_that_announce_100_mb_and_stall_cost_next_to_nothing() {
    let cluster =
        Cluster::builder(1).steady().set("connections.max.stall.ms", 600_000).start().await;
    let (node, mut bystander) = (&cluster.nodes()[0], Partition::create(&cluster, "t", &[]).await);
    let (before, mut stalled) = (node.memory_bytes("VmRSS"), Vec::new());
    for _ in 0..50 {
        stalled.push(Socket::to(node).await);
        stalled.last_mut().unwrap().send_bytes(&[&HUNDRED_MB[..], &[0; 1000]].concat()).await;
    }
    eventually("all fifty to be read", async || pool_bytes(node).await >= 50 * 32_768).await;
    writes_and_reads(&mut bystander).await;
    assert_growth(node, before, 64);
}

#[tokio::test]
async fn senders_that_fill_the_pool_and_stall_are_closed_to_make_room() {
    let cluster = Cluster::builder(1)
        .steady()
        .set("queued.max.request.bytes", 16 * MIB)
        .set("connections.max.stall.ms", 600_000)
        .start()
        .await;
    let (node, mut bystander) = (&cluster.nodes()[0], Partition::create(&cluster, "t", &[]).await);
    let (before, filling) = (node.memory_bytes("VmRSS"), vec![1; 7 * MIB]);
    let hog = async |_| {
        let mut socket = node.socket().await;
        // It may be closed on the way.
        let _ = socket.write_all(&[&HUNDRED_MB[..], &filling].concat()).await;
        socket
    };
    let meanwhile = async {
        logged(node, "it holds memory that others wait for").await;
        writes_and_reads(&mut bystander).await;
    };
    let (_hogs, ()) =
        in_time("the hogs", async { tokio::join!(join_all((0..16).map(hog)), meanwhile) }).await;
    writes_and_reads(&mut bystander).await;
    // They have sent 112 MiB.
    assert_growth(node, before, 80);
}

#[tokio::test]
async fn clients_that_never_read_their_responses_harm_nobody_else() {
    let cluster =
        Cluster::builder(1).steady().set("queued.max.request.bytes", 16 * MIB).start().await;
    let (node, mut bystander) = (&cluster.nodes()[0], Partition::create(&cluster, "t", &[]).await);
    for _ in 0..40 {
        writes_and_reads(&mut bystander).await;
    }
    let (before, mut deaf) = (node.memory_bytes("VmRSS"), Vec::new());
    for _ in 0..40 {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        let mut socket = Socket(socket.connect(node.address()).await.unwrap());
        // Each asks for 20 MiB, twenty times.
        for id in 0..20 {
            socket.send(&bystander.fetch_request(0), id).await;
        }
        deaf.push(socket);
    }
    eventually("one of them to be closed", async || {
        writes_and_reads(&mut bystander).await;
        node.log().contains("it holds memory that others wait for")
    })
    .await;
    assert!(pool_bytes(node).await <= 32 * MIB);
    // Their first responses alone would be 800 MiB. What the allocator keeps beside the pool varies.
    assert_growth(node, before, 96);
    drop(deaf);
    eventually("the pool to be empty", async || pool_bytes(node).await == 0).await;
}

#[tokio::test]
async fn what_a_write_keeps_while_it_waits_for_its_turn_is_counted() {
    let cluster = Cluster::builder(1).steady().start().await;
    let (node, partition) = (&cluster.nodes()[0], Partition::create(&cluster, "t", &[]).await);
    let mut request = partition.produce_request(batch(&["a"]));
    request.topic_data =
        vec![TopicProduceData { name: "x".repeat(32_000), ..Default::default() }; 400];
    let mut deaf = Socket::to(node).await;
    for id in 0..4 {
        // The first response is too large for the socket, and holds up the others.
        deaf.send_bytes(&encode_request(&request, 9, id, None).unwrap().into_bytes()).await;
    }
    eventually("all four to be counted", async || pool_bytes(node).await >= 4 * 400 * 32_000).await;
}

#[tokio::test]
async fn a_client_that_left_behind_an_endless_fetch_does_not_keep_its_connection() {
    let cluster = Cluster::builder(1).steady().set("connections.max.idle.ms", 2000).start().await;
    let (node, partition) = (&cluster.nodes()[0], Partition::create(&cluster, "t", &[]).await);
    let endless =
        FetchRequest { max_wait_ms: i32::MAX, min_bytes: i32::MAX, ..partition.fetch_request(0) };
    let mut socket = Socket::to(node).await;
    socket.send(&endless, 0).await;
    socket.send(&endless, 1).await;
    socket.0.shutdown().await.unwrap();
    assert_eq!(socket.receive_frame().await, None);
}

#[tokio::test]
async fn a_half_sent_request_and_a_connection_that_does_not_log_in_are_closed() {
    let cluster = start_with_scram(with_scram(1).set("connections.max.stall.ms", 500)).await;
    let node = &cluster.nodes()[0];
    for (address, bytes, reason) in [
        (node.address(), &[0, 0][..], "half sent"),
        (node.address(), &[0, 0, 0, 9, 1], "half sent"),
        (node.listener("SASL"), &[], "did not finish TLS and its login"),
        (node.listener("SASL"), &[0, 1, 0, 0], "(the limit before a login)"),
        (node.address(), &[0x7f, 0, 0, 0], "(socket.request.max.bytes)"),
    ] {
        let mut socket = Socket(TcpStream::connect(address).await.unwrap());
        socket.send_bytes(bytes).await;
        assert_eq!(socket.receive_frame().await, None);
        logged(node, reason).await;
    }
}

#[tokio::test]
async fn the_bytes_before_a_login_are_limited_however_they_are_split() {
    let cluster = start_with_scram(with_scram(1).set("sasl.server.max.receive.size", 1024)).await;
    let node = &cluster.nodes()[0];
    let mut socket = Socket(TcpStream::connect(node.listener("SASL")).await.unwrap());
    let hello = ApiVersionsRequest {
        client_software_name: "a".repeat(300),
        client_software_version: "1".into(),
    };
    for id in 0..4 {
        socket.send(&hello, id).await;
        assert_eq!(socket.receive_frame().await.is_some(), id < 3);
    }
    logged(node, "sasl.server.max.receive.size").await;
}

#[tokio::test]
async fn too_many_partitions_and_too_much_decompressed_are_refused() {
    let cluster = Cluster::builder(1).steady().start().await;
    let (node, mut partition) = (&cluster.nodes()[0], Partition::create(&cluster, "t", &[]).await);
    let mut request = partition.produce_request(batch(&["a"]));
    request.topic_data[0].partition_data.resize(MAX_REQUEST_ITEMS, PartitionProduceData::default());
    assert!(node.connect().await.call(&request).await.is_err());
    logged(node, "more than 250000 partitions").await;

    let value = "0".repeat(MIB);
    let bomb = builder(Compression::Zstd, &[value.as_str(); 66]).build().unwrap();
    let refused = partition.produce(bomb).await;
    assert_eq!(refused.error_code, ErrorCode::MESSAGE_TOO_LARGE, "{refused:?}");
    let empty: FetchRequest = partition.fetch_request(0);
    assert!(values(&partition.fetch_with(&empty).await).is_empty());
}
