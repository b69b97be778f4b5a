//! Removes the static members that no pod will return to, and warns of those that misbehave.

use std::time::Duration;

use klamm_client::{RosterMember, StaticMember};

use super::consumer::{Consumer, identity};
use crate::{
    group::{
        memory::Memory,
        plan::{Facts, Plan, Step},
    },
    report::{Notice, list},
};

/// A restart that takes this share of the session timeout gets a warning.
const SLOW_SHARE: f64 = 0.7;
/// An older restart is no news, as it would be to an operator that has just started.
const RECENT: Duration = Duration::from_secs(30);

/// `replicas` is the most pods that the set has or is getting.
pub fn remove(facts: &Facts, replicas: i32, plan: &mut Plan) {
    let (staff, departing) = facts.crew.split(replicas);
    let mut push = |members: Vec<StaticMember>, notice: fn(String) -> Notice| {
        let names = list(members.iter().map(|member| &member.instance_id));
        if !members.is_empty() {
            plan.steps.push((Step::RemoveMembers(members), Some(notice(names))));
        }
    };
    push(staff.iter().flat_map(Consumer::dead_members).collect(), |names| {
        let message = format!(
            "Removed {names} from the group, so that a successor can join. The process ended \
             without closing its consumer, which costs a rebalance."
        );
        Notice::warning("DeadMemberRemoved", message)
    });
    // Until then, the set's controller may still bring a pod back.
    if facts.set.is_none_or(|set| set.is_caught_up()) {
        let exited = departing.iter().filter(|consumer| consumer.has_exited());
        push(exited.flat_map(|it| &it.members).filter_map(|it| identity(it)).collect(), |names| {
            Notice::normal("MemberRemoved", format!("Removed {names} from the group."))
        });
    }
}

pub fn warn(facts: &Facts, staff: &[Consumer], memory: &mut Memory, plan: &mut Plan) {
    let is_dynamic = |it: &&Consumer| facts.crew.is_dynamic(it);
    let dynamic = list(staff.iter().filter(is_dynamic).map(|consumer| &consumer.name));
    let intent = facts.set.map(|set| set.record.template.intent.clone());
    if !dynamic.is_empty() && memory.not_static != intent {
        memory.not_static = intent;
        let message = format!(
            "The application in {dynamic} joined without its instance id, so each restart costs a \
             rebalance. Set group.instance.id from KAFKA_GROUP_INSTANCE_ID."
        );
        plan.warnings.push(Notice::warning("NotStatic", message));
    }
    for consumer in staff {
        if let Some((absence, timeout)) = consumer.members.iter().find_map(|it| slow(consumer, it))
            && let Some(sighting) = memory.sightings.get_mut(&consumer.name)
            && !std::mem::replace(&mut sighting.was_called_slow, true)
        {
            let message = format!(
                "The restart of {} has taken {} s of a session timeout of {} s, after which the \
                 group rebalances. Raise workload.sessionTimeout, or start faster.",
                consumer.name,
                absence.as_secs(),
                timeout.as_secs()
            );
            plan.warnings.push(Notice::warning("SlowRestart", message));
        }
    }
}

/// How long a restart took or has taken so far, if that is long, and how long it may take.
fn slow(consumer: &Consumer, member: &RosterMember) -> Option<(Duration, Duration)> {
    let absence = match consumer.pod {
        Some(_) if consumer.is_leaving => None,
        Some(_) if consumer.is_predecessor(member) => Some(member.silent_for),
        Some(_) => member.last_absence.filter(|_| member.joined_ago.is_some_and(|it| it < RECENT)),
        None => None,
    };
    let timeout = member.session_timeout;
    Some((absence.filter(|absence| *absence >= timeout.mul_f64(SLOW_SHARE))?, timeout))
}
