//! Dropping the offsets that nobody will ask for again (KIP-211).

use super::belongs_to;
use crate::{Context, Shard};

impl Shard {
    /// Call when a topic was deleted. Reads hide its offsets at once in any case; this frees them.
    pub fn drop_deleted_topics(&mut self, context: &Context) {
        for id in self.groups.keys() {
            self.shared.drop_offsets(id, |name, offset, _| {
                !context.topics.by_name(name).is_some_and(|topic| belongs_to(offset, &topic))
            });
        }
    }

    /// Drops expired offsets, and then the groups that have nothing left.
    pub(crate) fn expire_offsets(&mut self, context: &Context) {
        let retention_ms = self.shared.settings.offsets_retention.as_millis();
        let retention_ms = i64::try_from(retention_ms).unwrap_or(i64::MAX);
        let mut finished = Vec::new();
        for (id, group) in self.groups.iter().filter(|(_, group)| !group.is_between_generations()) {
            let Some(in_use) = group.topics_in_use() else { continue };
            let empty_since = group.empty_since(self.shared.stored()).unwrap_or(i64::MIN);
            self.shared.drop_offsets(id, |topic, offset, is_staged| {
                // Kafka counts from `empty_since` alone, which can expire an offset minutes after
                // an administrator has reset it.
                let last_use = offset.commit_timestamp.max(empty_since);
                let expiry = offset.expiry().unwrap_or(last_use.saturating_add(retention_ms));
                context.unix_ms >= expiry && !in_use.may_include(topic) && !is_staged
            });
            let stored = self.shared.stored();
            let has_offsets =
                stored.offsets().contains_key(id) || stored.staged().of(id).count() > 0;
            if group.seats() == 0 && !has_offsets {
                finished.push(id.clone());
            }
        }
        for id in &finished {
            self.delete_group(id);
        }
    }
}
