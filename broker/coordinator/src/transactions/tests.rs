use std::time::Duration;

use bytes::Bytes;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;
use klamm_wire::{ErrorCode, ProducerId};

use super::*;

const ID: &str = "billing";
const TIMEOUT: Duration = Duration::from_secs(60);
const FENCED: Refusal = Refusal::Error(ErrorCode::PRODUCER_FENCED);
const INVALID_STATE: Refusal = Refusal::Error(ErrorCode::INVALID_TXN_STATE);
const COMMIT: bool = true;
const ABORT: bool = false;
const NEW_FLOW: bool = true;
const OLD_FLOW: bool = false;

struct Stage {
    shard: Transactions,
    context: Context,
    log: Vec<Bytes>,
    undelivered: Vec<Decision>,
    ids_given: i64,
}

impl Stage {
    fn new() -> Self {
        let context =
            Context { now: Duration::ZERO, unix_ms: 1000, max_batch_bytes: 1000, fresh_id: None };
        let shard = Transactions::new(Settings::default(), Stored::default(), &context);
        Self { shard, context, log: Vec::new(), undelivered: Vec::new(), ids_given: 0 }
    }

    /// A producer with an open transaction.
    fn begun() -> (Self, Producer) {
        let mut stage = Self::new();
        let producer = stage.init(None).unwrap();
        stage.enlist(producer).unwrap();
        (stage, producer)
    }

    fn ask<T>(
        &mut self,
        ask: impl Fn(&mut Transactions, &Context) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut outcome = ask(&mut self.shard, &self.context);
        if matches!(outcome, Err(Refusal::NeedsProducerId)) {
            self.ids_given += 1;
            let fresh_id = Some(ProducerId(self.ids_given));
            outcome = ask(&mut self.shard, &Context { fresh_id, ..self.context });
        }
        self.drain();
        outcome
    }

    fn drain(&mut self) {
        let output = self.shard.take_output();
        self.log.extend(encode_batches(&output.records, 0, self.context.max_batch_bytes).unwrap());
        assert!(self.log.iter().all(|batch| batch.len() <= self.context.max_batch_bytes));
        self.undelivered.extend(output.decisions);
    }

    fn init(&mut self, had: Option<Producer>) -> Result<Producer, Refusal> {
        self.ask(|shard, context| shard.init(ID, 60_000, had, context))
    }

    fn enlist(&mut self, producer: Producer) -> Result<Serial, Refusal> {
        self.ask(|shard, context| shard.enlist(ID, producer, [("orders", 0)].into_iter(), context))
    }

    fn end(
        &mut self,
        producer: Producer,
        is_commit: bool,
        flow: bool,
    ) -> Result<Producer, Refusal> {
        self.ask(|shard, context| shard.end(ID, producer, is_commit, flow, context))
    }

    /// Returns the epoch and the outcome of the one marker that was due.
    fn deliver(&mut self) -> (i16, bool) {
        let [decision] = <[_; 1]>::try_from(std::mem::take(&mut self.undelivered)).unwrap();
        self.shard.complete(&decision, &self.context);
        self.drain();
        (decision.producer.epoch, decision.is_commit)
    }

    fn waits(&mut self, time: Duration) -> &mut Self {
        self.context.now += time;
        self.context.unix_ms += i64::try_from(time.as_millis()).unwrap();
        self.shard.handle_timers(&self.context);
        self.drain();
        self
    }

    fn coordinator_moves(&mut self) -> &mut Self {
        let mut stored = Stored::default();
        replay_batches(&self.log.concat(), &mut stored).unwrap();
        assert_eq!(stored.0, self.shard.all);
        (self.shard, self.undelivered) =
            (Transactions::new(Settings::default(), stored, &self.context), Vec::new());
        self.drain();
        self
    }

    fn state(&self) -> Result<String, ErrorCode> {
        self.shard.describe(ID).map(|it| it.transaction_state)
    }
}

fn at_epoch(producer: Producer, epoch: i16) -> Producer {
    Producer { epoch, ..producer }
}

#[test]
fn a_decision_outlives_its_coordinator_and_holds_the_next_transaction_back() {
    for (flow, next_epoch) in [(OLD_FLOW, 0), (NEW_FLOW, 1)] {
        let (mut stage, producer) = Stage::begun();
        let (first, next) = (stage.enlist(producer).unwrap(), at_epoch(producer, next_epoch));
        assert_eq!(stage.end(producer, COMMIT, flow), Ok(next));
        assert_eq!(stage.coordinator_moves().enlist(next), Err(Refusal::Ending));
        for _ in 0..2 {
            assert_eq!(stage.end(producer, COMMIT, flow), Ok(next));
            assert_eq!(stage.end(producer, ABORT, flow), Err(INVALID_STATE));
            if !stage.undelivered.is_empty() {
                assert_eq!(stage.deliver(), (next_epoch, COMMIT));
            }
        }
        assert!(stage.enlist(next).unwrap() > first);
    }
}

#[test]
fn a_late_request_of_the_new_flow_does_not_touch_the_next_transaction() {
    let (mut stage, old) = Stage::begun();
    let next = stage.end(old, ABORT, NEW_FLOW).unwrap();
    stage.deliver();
    assert_eq!(stage.enlist(old), Err(FENCED));
    stage.enlist(next).unwrap();
    assert_eq!(stage.end(old, ABORT, NEW_FLOW), Err(FENCED));
    assert_eq!(stage.init(Some(old)), Err(FENCED));
    assert_eq!(stage.state().unwrap(), "Ongoing");
}

#[test]
fn only_a_partition_of_the_open_transaction_is_verified() {
    let (mut stage, producer) = Stage::begun();
    let verify =
        |stage: &Stage, index| stage.shard.verify(ID, producer, [("orders", index)].into_iter());
    let abortable = Err(Refusal::Error(ErrorCode::TRANSACTION_ABORTABLE));
    assert_eq!((verify(&stage, 0), verify(&stage, 1)), (stage.enlist(producer), abortable));
    stage.end(producer, ABORT, OLD_FLOW).unwrap();
    stage.deliver();
    assert_eq!(verify(&stage, 0), abortable);
}

#[test]
fn with_no_open_transaction_only_the_new_flow_may_abort() {
    let mut stage = Stage::new();
    let producer = stage.init(None).unwrap();
    for (is_commit, flow) in [(COMMIT, OLD_FLOW), (ABORT, OLD_FLOW), (COMMIT, NEW_FLOW)] {
        assert_eq!(stage.end(producer, is_commit, flow), Err(INVALID_STATE));
    }
    assert_eq!(stage.end(producer, ABORT, NEW_FLOW), Ok(at_epoch(producer, 1)));
}

#[test]
fn a_successor_aborts_the_open_transaction_and_its_predecessor_cannot_recover() {
    let (mut stage, old) = Stage::begun();
    assert_eq!(stage.init(None), Err(Refusal::Ending));
    assert_eq!(stage.deliver(), (1, ABORT));
    for _ in 0..2 {
        assert_eq!(stage.init(Some(old)), Err(FENCED));
        assert_eq!(stage.enlist(old), Err(FENCED));
        assert_eq!(stage.end(old, ABORT, NEW_FLOW), Err(FENCED));
        assert_eq!(stage.end(old, COMMIT, OLD_FLOW), Err(FENCED));
        assert!(stage.init(None).unwrap().epoch > 1);
    }
}

#[test]
fn a_transaction_times_out_from_its_start_under_any_coordinator_and_its_producer_recovers() {
    let (mut stage, producer) = Stage::begun();
    stage.waits(TIMEOUT / 2).coordinator_moves().waits(TIMEOUT / 4);
    stage
        .ask(|shard, context| shard.enlist(ID, producer, [("more", 1)].into_iter(), context))
        .unwrap();
    assert_eq!(stage.waits(TIMEOUT / 5).undelivered, []);
    assert_eq!(stage.waits(TIMEOUT / 20).deliver(), (1, ABORT));
    assert_eq!(stage.end(producer, COMMIT, OLD_FLOW), Err(FENCED));
    assert_eq!(stage.end(producer, COMMIT, NEW_FLOW), Err(INVALID_STATE));
    assert_eq!(stage.end(producer, ABORT, NEW_FLOW), Ok(at_epoch(producer, 1)));
    assert_eq!(stage.init(Some(producer)), Ok(at_epoch(producer, 1)));
}

#[test]
fn a_retry_of_a_recovery_gets_the_same_epoch() {
    let mut stage = Stage::new();
    let producer = stage.init(None).unwrap();
    assert_eq!(stage.init(Some(producer)), Ok(at_epoch(producer, 1)));
    assert_eq!(stage.coordinator_moves().init(Some(producer)), Ok(at_epoch(producer, 1)));
}

#[test]
fn a_producer_whose_epochs_run_out_gets_a_new_id_in_every_way() {
    let renewed = Ok(Producer { id: ProducerId(2), epoch: 0 });
    for way in ["end", "recovery", "timeout", "abort after a timeout"] {
        let (mut stage, producer) = Stage::begun();
        let producer = at_epoch(producer, LAST_EPOCH);
        stage.shard.all.get_mut(ID).unwrap().epoch = LAST_EPOCH;
        match way {
            "end" => assert_eq!(stage.end(producer, COMMIT, NEW_FLOW), renewed),
            "recovery" => assert_eq!(stage.init(Some(producer)), Err(Refusal::Ending)),
            _ => _ = stage.waits(TIMEOUT),
        }
        assert_eq!(stage.coordinator_moves().deliver().0, i16::MAX);
        for _ in 0..2 {
            match way {
                "end" => assert_eq!(stage.end(producer, COMMIT, NEW_FLOW), renewed),
                "abort after a timeout" => {
                    assert_eq!(stage.end(producer, ABORT, NEW_FLOW), renewed)
                }
                _ => assert_eq!(stage.init(Some(producer)), renewed, "{way}"),
            }
        }
        renewed.and_then(|renewed| stage.enlist(renewed)).unwrap();
    }
}

#[test]
fn an_idle_id_expires_and_leaves_nothing() {
    let (mut stage, producer) = Stage::begun();
    stage.waits(TIMEOUT).deliver();
    stage.waits(Settings::default().id_expiration).coordinator_moves();
    assert_eq!(stage.state(), Err(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND));
    assert_eq!(stage.enlist(producer), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING.into()));
    assert_eq!(stage.shard.next_deadline(), None);
}

#[test]
fn what_exceeds_a_limit_is_refused_and_changes_nothing() {
    let (mut stage, producer) = Stage::begun();
    let writes = stage.log.len();
    for timeout in [0, -1, 900_001] {
        let refusal = stage.ask(|shard, context| shard.init(ID, timeout, None, context));
        assert_eq!(refusal, Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT.into()));
    }
    let many = stage
        .ask(|shard, context| shard.enlist(ID, producer, (0..300).map(|it| ("t", it)), context));
    assert_eq!(many, Err(ErrorCode::POLICY_VIOLATION.into()));
    stage.shard.settings.max_ids = 1;
    let another = stage.ask(|shard, context| shard.init("another", 1, None, context));
    assert_eq!((another, stage.log.len()), (Err(ErrorCode::POLICY_VIOLATION.into()), writes));
}

#[test]
fn at_the_limit_a_new_id_takes_the_place_of_the_one_that_has_been_idle_longest() {
    let (mut stage, _) = Stage::begun();
    stage.shard.settings.max_ids = 3;
    for id in ["z", "y", "x"] {
        stage.waits(TIMEOUT / 10).ask(|shard, context| shard.init(id, 1, None, context)).unwrap();
    }
    assert!(stage.coordinator_moves().shard.all.keys().map(|id| &**id).eq([ID, "x", "y"]));
}

#[test]
fn a_listing_goes_by_every_filter() {
    let (mut stage, _) = Stage::begun();
    stage.waits(Duration::from_secs(10));
    let all = ListTransactionsRequest::default;
    let states = |names: &[&str]| names.iter().map(|it| (*it).to_owned()).collect();
    for (request, count) in [
        (all(), 1),
        (ListTransactionsRequest { state_filters: states(&["Ongoing", "x"]), ..all() }, 1),
        (ListTransactionsRequest { state_filters: states(&["x"]), ..all() }, 0),
        (ListTransactionsRequest { producer_id_filters: vec![ProducerId(9)], ..all() }, 0),
        (ListTransactionsRequest { duration_filter: 9000, ..all() }, 1),
        (ListTransactionsRequest { duration_filter: 11_000, ..all() }, 0),
        (ListTransactionsRequest { transactional_id_pattern: Some("bill.*".into()), ..all() }, 1),
        (ListTransactionsRequest { transactional_id_pattern: Some("bill".into()), ..all() }, 0),
    ] {
        let filter = Filter::new(&request, stage.context.unix_ms).unwrap();
        assert_eq!(stage.shard.list(&filter).len(), count, "{request:?}");
        assert_eq!(filter.unknown_states.len(), usize::from(!request.state_filters.is_empty()));
    }
}
