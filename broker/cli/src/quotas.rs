//! `klamm quotas`.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use klamm_client::Admin;
use klamm_wire::quota::{Entity, Party, Rates};
use serde_json::{Map, Value};

use crate::arguments::ClientArgs;
use crate::output::{Report, or_dash, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the quotas
    List,
    /// Set one or both of the quotas of a user, a client id, or a user's client id
    #[command(group = clap::ArgGroup::new("rates").required(true).multiple(true))]
    Set {
        #[command(flatten)]
        whom: Whom,
        /// Bytes a second to each broker, such as 10MiB
        #[arg(long, value_name = "BYTES", group = "rates")]
        produce: Option<ByteSize>,
        /// Bytes a second from each broker
        #[arg(long, value_name = "BYTES", group = "rates")]
        fetch: Option<ByteSize>,
    },
    /// Remove both
    Delete(Whom),
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Whom {
    /// This user
    #[arg(long, value_name = "NAME", conflicts_with = "default_user")]
    user: Option<String>,
    /// Each user that has no quota of its own
    #[arg(long)]
    default_user: bool,
    /// This client id
    #[arg(long, value_name = "ID", conflicts_with = "default_client_id")]
    client_id: Option<String>,
    /// Each client id that has no quota of its own
    #[arg(long)]
    default_client_id: bool,
}

impl From<Whom> for Entity {
    fn from(whom: Whom) -> Self {
        let party = |name: Option<String>, is_default| {
            (name.is_some() || is_default).then_some(Party { name })
        };
        Self {
            user: party(whom.user, whom.default_user),
            client_id: party(whom.client_id, whom.default_client_id),
        }
    }
}

pub async fn run(args: Args) -> Result<()> {
    let admin = Admin::new(args.client.config("klamm-quotas")?);
    let mut quotas = admin.quotas().await?;
    let shown = match args.action {
        Action::List => Vec::from_iter(quotas),
        Action::Set { whom, produce, fetch } => {
            let entity = whom.into();
            let old = quotas.remove(&entity).unwrap_or_default();
            let rates = Rates {
                produce: produce.map(|it| it.0).or(old.produce),
                fetch: fetch.map(|it| it.0).or(old.fetch),
            };
            admin.set_quota(&entity, rates).await?;
            vec![(entity, rates)]
        }
        Action::Delete(whom) => {
            let entity = whom.into();
            ensure!(quotas.contains_key(&entity), "{entity} has no quota");
            admin.set_quota(&entity, Rates::default()).await?;
            vec![(entity, Rates::default())]
        }
    };
    let rate = |rate: Option<u64>| or_dash(rate.map(|it| format!("{}/s", ByteSize(it))));
    let rows =
        shown.iter().map(|(entity, it)| [entity.to_string(), rate(it.produce), rate(it.fetch)]);
    let report = Report {
        text: table(["FOR", "PRODUCE", "FETCH"], rows),
        json: shown.iter().map(to_json).collect(),
    };
    report.print(args.client.output)
}

/// A name that is null stands for the default.
fn to_json((entity, rates): &(Entity, Rates)) -> Value {
    let parts =
        entity.parts().map(|(kind, party)| (kind.replace('-', "_"), party.name.clone().into()));
    let rates = rates.by_key().map(|(key, rate)| (key.to_owned(), rate.into()));
    Map::from_iter(parts.chain(rates)).into()
}
