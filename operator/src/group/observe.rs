//! Reads a group from Kubernetes and from the brokers. The reads are live.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use klamm_client::{Admin, ConfigResource, ConfigSource, Error, GroupLag, ResetTarget};
use klamm_crds::{ConsumerGroup, OffsetReset};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, Patch},
};

use super::{
    Groups,
    memory::{Memory, between},
    observed::{Access, Kafka, Lookup, Observed},
    reset, settings,
    workload::{self, Draft, Entrance, Record, Set},
};
use crate::{
    cluster::Kind,
    context::{Context, forced_apply},
    directory::Standing,
    error::{Result, WhileTrying},
    overrides::{self, Overrides},
    report::Problem,
};

/// A refusal may end without an edit, as when a ServiceAccount is made.
const TRY_TEMPLATE_AGAIN_AFTER: Duration = Duration::from_secs(10);

impl Groups {
    /// `None` if there is nothing to say yet.
    pub(super) async fn observe(
        &self,
        group: &ConsumerGroup,
        standing: Standing,
        memory: &mut Memory,
    ) -> Result<Option<(Observed, Option<Admin>)>> {
        let context = &*self.context;
        let (set, pods) = read_workload(context, group, memory).await?;
        let (mut draft, mut admin) = (None, None);
        let access = match standing {
            Standing::Excluded(problem) => Access::Excluded(problem),
            Standing::Paused(it) | Standing::Blocked(it) => Access::Blocked(it),
            Standing::Served(cluster) => {
                if let Some(workload) = &group.spec.workload {
                    let home = group.namespace().unwrap_or_default();
                    if workload.user.is_some() && !self.users.has_listed(&home) {
                        return Ok(None);
                    }
                    let user = workload.user.as_ref().and_then(|name| self.users.get(&home, name));
                    draft = match Entrance::find(group, &cluster, user.as_ref()) {
                        Ok(way) => vetted_draft(context, group, &way, set.as_ref(), memory).await,
                        Err(problem) => Some(Err(problem)),
                    };
                }
                let ask = |admin: Admin| async move { ask_brokers(group, &admin).await };
                match self.outages.call(context, &cluster, ask).await {
                    None => return Ok(None),
                    Some(Err(problem)) => Access::Blocked(problem),
                    Some(Ok((kafka, client))) => {
                        admin = Some(client);
                        Access::Served(Box::new(kafka))
                    }
                }
            }
        };
        Ok(Some((Observed { set, pods, draft, access }, admin)))
    }
}

pub fn set_api(context: &Context, group: &ConsumerGroup) -> Api<DynamicObject> {
    let namespace = group.namespace().unwrap_or_default();
    Api::namespaced_with(context.client.clone(), &namespace, &Kind::StatefulSet.resource())
}

async fn read_workload(
    context: &Context,
    group: &ConsumerGroup,
    memory: &mut Memory,
) -> Result<(Option<DynamicObject>, Vec<Pod>)> {
    let (generation, has_none) = (group.metadata.generation, group.spec.workload.is_none());
    if has_none && memory.without_set.is_some() && memory.without_set == generation {
        return Ok((None, Vec::new()));
    }
    let set = set_api(context, group).get_opt(&group.name_any()).await;
    let set = set.trying_to("read the StatefulSet")?;
    if has_none && !matches!(Set::claim(group, set.as_ref()), Ok(Some(_))) {
        memory.without_set = generation;
        return Ok((None, Vec::new()));
    }
    let ours = ListParams::default().labels(&workload::selector(group));
    Ok((set, context.api::<Pod>(group).list(&ours).await.trying_to("list pods")?.items))
}

async fn vetted_draft(
    context: &Context,
    group: &ConsumerGroup,
    entrance: &Entrance,
    set: Option<&DynamicObject>,
    memory: &mut Memory,
) -> Option<Result<Draft, Problem>> {
    let (set, now) = (Set::claim(group, set).ok()?, Timestamp::now());
    let draft = Draft::unless_in_force(group, entrance, set.as_ref(), &context.options)?;
    if let Some((intent, when, problem)) = &memory.refused_template
        && *intent == draft.stamp.intent
        && between(*when, now) < TRY_TEMPLATE_AGAIN_AFTER
    {
        return Some(Err(problem.clone()));
    }
    let refusal = dry_run(context, group, &draft).await.err();
    memory.refused_template = refusal.clone().map(|it| (draft.stamp.intent.clone(), now, it));
    Some(refusal.map_or(Ok(draft), Err))
}

/// Admission, and much of validation, looks only at pods, so one is tried besides the set.
async fn dry_run(context: &Context, group: &ConsumerGroup, draft: &Draft) -> Result<(), Problem> {
    let (name, params) = (group.name_any(), forced_apply().dry_run().validation_strict());
    let set = Patch::Apply(workload::manifest(group, &draft.template, 0, &Record::default()));
    let tried = set_api(context, group).patch(&name, &params, &set).await;
    tried.map_err(|error| workload::refusal(&error))?;

    let name = format!("{name}-{}", &draft.stamp.intent[..8]);
    match context.api::<Pod>(group).patch(&name, &params, &Patch::Apply(draft.pod(&name))).await {
        // A roll adds no pod, so a full quota says nothing of the template.
        Err(kube::Error::Api(status)) if status.message.contains("exceeded quota") => Ok(()),
        tried => tried.map(drop).map_err(|error| workload::refusal(&error)),
    }
}

async fn ask_brokers(group: &ConsumerGroup, admin: &Admin) -> Result<Kafka, Error> {
    let id = group.group_id();
    let lag = admin.settled_group_lag(id, &group.spec.topics).await?;
    let resource = ConfigResource::Group(id.to_owned());
    let settings = match settings::has_a_say(group) {
        true => overrides::read(admin, &resource, ConfigSource::Group).await?,
        false => Overrides::new(),
    };
    let reset = match reset::pending(group) {
        Some(wanted) => {
            let found = look_up(group, wanted, &lag, admin).await;
            Some(found.unwrap_or_else(|error| reset::failed_lookup(&error)))
        }
        None => None,
    };
    // Last, so that what a roll rests on is as fresh as it can be.
    let asked_at = Timestamp::now();
    Ok(Kafka { lag, roster: admin.group_roster(id).await?, asked_at, settings, reset })
}

async fn look_up(
    group: &ConsumerGroup,
    wanted: &OffsetReset,
    lag: &GroupLag,
    admin: &Admin,
) -> Result<Lookup, Error> {
    let id = group.group_id();
    if let Some(record) = admin.find_reset(id, &wanted.id).await? {
        return Ok(Lookup::Used(record));
    }
    let target = reset::target(wanted)?;
    let mut topics = BTreeSet::from_iter(wanted.topics.iter().cloned());
    if topics.is_empty() && !matches!(target, ResetTarget::Offsets(_)) {
        topics.extend(admin.committed_offsets(id).await?.into_keys().map(|it| it.topic));
        topics.retain(|topic| !lag.missing_topics.contains(topic));
        topics.extend(group.spec.topics.iter().cloned());
    }
    Ok(Lookup::Planned(admin.plan_reset(id, &Vec::from_iter(topics), &target).await?))
}
