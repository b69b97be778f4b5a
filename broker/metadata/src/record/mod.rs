//! The records of the metadata log, and their stored form.
//!
//! A batch is its format's version, a count, and that many records. A record is its kind, its
//! version and its fields.

mod kinds;

use bytes::{Buf, Bytes, TryGetError};
use klamm_wire::{DecodeError, EncodeError, Encoder, Message};

pub use self::kinds::*;
use crate::features::{LOWEST_LEVEL, format_version, supported_levels};

/// Why a batch or a snapshot could not be read or written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error(
        "a metadata {what} has version {version}, and this release knows up to {newest}: \
         run the newer release that wrote it"
    )]
    NewerVersion { what: &'static str, version: i16, newest: i16 },
    #[error(
        "the metadata holds a record of kind {0}, which this release does not know: \
         run the newer release that wrote it"
    )]
    UnknownKind(i16),
    #[error(
        "the cluster is at feature level {level}, and this release supports only levels \
         {lowest} to {highest}: run a release that supports level {level}"
    )]
    UnsupportedLevel { level: i16, lowest: i16, highest: i16 },
    #[error("the metadata is damaged: {0}")]
    Damaged(String),
    #[error("a metadata record cannot be written: {0}")]
    Unwritable(#[from] EncodeError),
}

impl From<DecodeError> for FormatError {
    fn from(error: DecodeError) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<TryGetError> for FormatError {
    fn from(_: TryGetError) -> Self {
        Self::Damaged("it is cut short".to_owned())
    }
}

macro_rules! records {
    ($($kind:literal => $variant:ident($fields:ident),)*) => {
        /// One change to the metadata.
        #[derive(Debug, Clone, PartialEq)]
        pub enum Record {
            $($variant($fields),)*
        }

        $(impl From<$fields> for Record {
            fn from(fields: $fields) -> Self {
                Self::$variant(fields)
            }
        })*

        impl Record {
            fn write(&self, out: &mut Encoder) -> Result<(), EncodeError> {
                match self {
                    $(Self::$variant(fields) => write_fields($kind, fields, out),)*
                }
            }

            fn read(bytes: &mut Bytes) -> Result<Self, FormatError> {
                match bytes.try_get_i16()? {
                    $($kind => read_fields(stringify!($fields), bytes).map(Self::$variant),)*
                    kind => Err(FormatError::UnknownKind(kind)),
                }
            }
        }
    };
}

records! {
    0 => FeatureLevel(FeatureLevelRecord),
    1 => DefaultMinIsr(DefaultMinIsrRecord),
    2 => ProducerIds(ProducerIdsRecord),
    3 => Broker(BrokerRecord),
    4 => BrokerStatus(BrokerStatusRecord),
    5 => FailedReplicas(FailedReplicasRecord),
    6 => Topic(TopicRecord),
    7 => RemoveTopic(RemoveTopicRecord),
    8 => Partition(PartitionRecord),
    9 => TopicSetting(TopicSettingRecord),
    10 => BrokerSetting(BrokerSettingRecord),
    11 => ClusterSetting(ClusterSettingRecord),
    12 => Recovery(RecoveryRecord),
    13 => GroupSetting(GroupSettingRecord),
    14 => Rebalance(RebalanceRecord),
    15 => Draining(DrainingRecord),
    16 => Unregister(UnregisterRecord),
    17 => Permit(PermitRecord),
    18 => Refill(RefillRecord),
    19 => Acl(AclRecord),
    20 => Password(PasswordRecord),
    21 => Quota(QuotaRecord),
}

/// In the form that every release can read.
pub fn encode_batch(records: &[Record]) -> Result<Bytes, FormatError> {
    encode_batch_at(LOWEST_LEVEL, records)
}

/// In the form of a cluster whose finalized feature level is `level`.
pub fn encode_batch_at(level: i16, records: &[Record]) -> Result<Bytes, FormatError> {
    let mut out = Encoder::new();
    write_batch(&mut out, level, records)?;
    Ok(out.into_bytes())
}

pub fn decode_batch(mut bytes: Bytes) -> Result<Vec<Record>, FormatError> {
    read_format_version("batch", &mut bytes)?;
    // Grown as records arrive, since the count is not to be trusted.
    let mut records = Vec::new();
    for _ in 0..bytes.try_get_u64()? {
        records.push(Record::read(&mut bytes)?);
    }
    if bytes.has_remaining() {
        return Err(FormatError::Damaged(format!("{} bytes follow the last record", bytes.len())));
    }
    Ok(records)
}

pub(crate) fn write_batch(
    out: &mut Encoder,
    level: i16,
    records: &[Record],
) -> Result<(), EncodeError> {
    out.put_slice(&format_version(level).to_be_bytes());
    out.put_slice(&(records.len() as u64).to_be_bytes());
    records.iter().try_for_each(|record| record.write(out))
}

pub(crate) fn read_format_version(
    what: &'static str,
    bytes: &mut Bytes,
) -> Result<i16, FormatError> {
    read_version(what, format_version(*supported_levels().end()), bytes)
}

fn read_version(what: &'static str, newest: i16, bytes: &mut Bytes) -> Result<i16, FormatError> {
    match bytes.try_get_i16()? {
        version if version > newest => Err(FormatError::NewerVersion { what, version, newest }),
        version if version < 0 => {
            Err(FormatError::Damaged(format!("a {what} has version {version}")))
        }
        version => Ok(version),
    }
}

fn write_fields<M: Message>(kind: i16, fields: &M, out: &mut Encoder) -> Result<(), EncodeError> {
    out.put_slice(&kind.to_be_bytes());
    out.put_slice(&M::VERSIONS.max.to_be_bytes());
    fields.encode(out, M::VERSIONS.max)
}

fn read_fields<M: Message>(name: &'static str, bytes: &mut Bytes) -> Result<M, FormatError> {
    let version = read_version(name, M::VERSIONS.max, bytes)?;
    Ok(M::decode(bytes, version)?)
}
