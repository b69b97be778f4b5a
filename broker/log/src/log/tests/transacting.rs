use super::keyed::*;
use super::*;

fn rig() -> Rig {
    Rig::new(small_segments())
}

#[test]
fn the_stable_offset_waits_for_the_oldest_transaction_and_for_the_commit_of_its_marker() {
    let mut rig = rig();
    rig.write(&["a=0"]);
    rig.confirmed(in_transaction(1, 0, 0, "b=1"), 1).unwrap();
    rig.confirmed(in_transaction(2, 0, 0, "c=2"), 1).unwrap();
    rig.append(marker(2, 0, 1, true), 0).unwrap();
    assert_eq!(rig.log.advance_stable_offset(4), 1);
    rig.append(marker(1, 0, 1, false), 0).unwrap();
    assert_eq!([4, 5].map(|committed| rig.log.advance_stable_offset(committed)), [1, 5]);
    assert_eq!(rig.committed(), "0:a=0 2:c=2");
}

#[test]
fn a_write_that_comes_after_its_marker_opens_no_transaction() {
    let mut rig = rig();
    let first = || in_transaction(1, 0, 0, "a=1");
    assert!(matches!(rig.append(first(), 0), Err(LogError::Unconfirmed(_))));
    rig.append(marker(1, 0, 5, false), 0).unwrap();
    assert!(matches!(rig.confirmed(first(), 5), Err(LogError::TransactionEnded(_))));
    rig.confirmed(first(), 6).unwrap();
    rig.append(in_transaction(1, 0, 1, "a=2"), 0).unwrap();
    assert!(matches!(rig.append(produced(1, 0, 2), 0), Err(LogError::OutsideTransaction(_))));
    rig.append(marker(1, 0, 6, true), 0).unwrap();
    assert!(rig.append(first(), 0).unwrap().duplicate);
}

#[test]
fn a_marker_that_comes_again_succeeds_and_does_not_end_the_next_transaction() {
    let mut rig = rig();
    rig.transact(1, 0, "a=1", true);
    rig.confirmed(in_transaction(1, 1, 0, "a=2"), 1).unwrap();
    rig.lose_power_after_sync();
    let again = rig.append(marker(1, 1, 0, true), 0).unwrap();
    assert_eq!((again.duplicate, again.last_offset), (true, 1));
    assert_eq!(rig.committed(), "0:a=1");
    let stale = rig.append(in_transaction(1, 0, 1, "a=3"), 0);
    assert!(matches!(stale, Err(LogError::StaleProducerEpoch { .. })));
}

#[test]
fn truncating_a_marker_opens_its_transaction_again() {
    let mut rig = rig();
    rig.transact(1, 0, "a=1", false);
    rig.transact(1, 1, "a=2", false);
    rig.log.truncate_to(3).unwrap();
    assert_eq!(rig.log.advance_stable_offset(3), 2);
    rig.append(marker(1, 2, 1, true), 0).unwrap();
    assert_eq!(rig.committed(), "2:a=2");
}

#[test]
fn a_producer_with_an_open_transaction_is_never_forgotten() {
    let mut rig = Rig::new(LogConfig { max_producers: 2, retention_ms: None, ..small_segments() });
    rig.confirmed(in_transaction(1, 0, 0, "a=1"), 1).unwrap();
    (2..9).for_each(|producer| _ = rig.append(produced(producer, 0, 0), 0).unwrap());
    rig.log.apply_retention(i64::MAX, i64::MAX).unwrap();
    assert_eq!(Vec::from_iter(rig.log.producers().map(|it| it.open_since)), [Some(0)]);
}

#[test]
fn a_lost_list_of_aborts_is_rebuilt_and_a_damaged_one_is_never_believed() {
    let mut rig = Rig::new(LogConfig::default());
    (0..3).for_each(|epoch| rig.transact(1, epoch, "a=1", false));
    let name = format!("{:020}.aborts", 0);
    rig.sync();
    rig.remove(&name);
    rig.crash().unwrap();
    assert_eq!(rig.committed(), "");

    rig.flip_bit_from_end(&name, 50);
    let mut plan = rig.log.plan_read(0, 6, ALL, true).unwrap();
    rig.log.include_aborts(&mut plan);
    assert_eq!(damage(plan.aborted(&plan.read().unwrap())), (0, Flaw::Checksum));
    rig.crash().unwrap();
    assert_eq!((rig.committed(), rig.range()), (String::new(), (0, 6)));
}

impl Rig {
    fn lose_power_after_sync(&mut self) {
        self.sync();
        self.lose_power();
    }
}
