//! A topic, or some of its partitions, as `--topic` names them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use klamm_client::{Admin, TopicPartition};

use crate::topics;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    topic: String,
    /// Empty for all.
    partitions: BTreeSet<i32>,
}

impl Selection {
    pub fn includes(&self, partition: &TopicPartition) -> bool {
        partition.topic == self.topic
            && (self.partitions.is_empty() || self.partitions.contains(&partition.partition))
    }

    /// Fails unless they all exist.
    pub async fn find(&self, admin: &Admin) -> Result<Vec<TopicPartition>> {
        let topic = topics::find(admin, &self.topic).await?;
        if let Some(missing) = self.partitions.iter().find(|it| topic.partition(**it).is_none()) {
            let last = topic.partitions.len().saturating_sub(1);
            bail!("topic {} has no partition {missing}; its last is {last}", topic.name);
        }
        Ok(topic.topic_partitions().filter(|it| self.includes(it)).collect())
    }
}

impl FromStr for Selection {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let index = |text: &str| text.parse().ok().filter(|index| *index >= 0);
        let (topic, partitions) = match text.split_once(':') {
            Some((topic, list)) => (topic, list.split(',').map(index).collect()),
            None => (text, Some(BTreeSet::new())),
        };
        let partitions = partitions.filter(|_| !topic.is_empty());
        let partitions = partitions.ok_or("write NAME, or NAME:0,1,2 for some partitions")?;
        Ok(Self { topic: topic.to_owned(), partitions })
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.topic)?;
        let mut separator = ':';
        for index in &self.partitions {
            write!(f, "{}{index}", std::mem::replace(&mut separator, ','))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_follow_a_colon() {
        for (text, shown) in [("t", "t"), ("t:2,0,2", "t:0,2")] {
            assert_eq!(text.parse::<Selection>().unwrap().to_string(), shown);
        }
        for text in ["", ":1", "t:", "t:1,", "t:-1", "t:a"] {
            assert!(text.parse::<Selection>().is_err(), "{text}");
        }
    }
}
