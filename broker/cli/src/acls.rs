//! `klamm acls`.

use anyhow::{Result, ensure};
use klamm_client::Admin;
use klamm_wire::acl::{
    Acl, AclFilter, CLUSTER_NAME, Operation, Pattern, PatternType, Permission, ResourceType, Rule,
    WILDCARD,
};
use serde_json::json;

use crate::arguments::ClientArgs;
use crate::output::{Report, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the ACLs
    List {
        /// Only those of this principal
        #[arg(long, value_name = "User:NAME")]
        principal: Option<String>,
    },
    /// Add an ACL for each resource and operation
    Add(Wanted),
    /// Remove those that the same arguments add
    Remove(Wanted),
}

#[derive(clap::Args)]
struct Wanted {
    /// Whom they are for; User:* is everyone
    #[arg(long, value_name = "User:NAME")]
    principal: String,
    /// Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs or All, separated by commas
    #[arg(long, required = true, value_name = "NAME", value_delimiter = ',', value_parser = operation)]
    operation: Vec<Operation>,
    #[command(flatten)]
    resources: Resources,
    /// The names are prefixes
    #[arg(long)]
    prefixed: bool,
    /// Forbid it, whatever other ACLs allow
    #[arg(long)]
    deny: bool,
    /// Only from this address
    #[arg(long, value_name = "IP")]
    host: Option<std::net::IpAddr>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Resources {
    /// A topic, or * for all; may be repeated
    #[arg(long, value_name = "NAME")]
    topic: Vec<String>,
    /// A group, or * for all; may be repeated
    #[arg(long, value_name = "ID")]
    group: Vec<String>,
    /// A transactional id, or * for all; may be repeated
    #[arg(long, value_name = "ID")]
    transactional_id: Vec<String>,
    /// The cluster itself
    #[arg(long)]
    cluster: bool,
}

fn operation(text: &str) -> Result<Operation, String> {
    let found = Operation::ALL
        .iter()
        .find(|it| it.to_string().eq_ignore_ascii_case(&text.replace(['_', '-'], "")));
    found.copied().ok_or_else(|| {
        format!(
            "write one of {}",
            Vec::from_iter(Operation::ALL.iter().map(Operation::to_string)).join(", ")
        )
    })
}

impl Wanted {
    /// An operation goes to the resources that it means something for.
    fn acls(&self) -> Result<Vec<Acl>> {
        let Resources { topic, group, transactional_id, cluster } = &self.resources;
        let pattern_type = if self.prefixed { PatternType::Prefixed } else { PatternType::Literal };
        let named = [
            (ResourceType::Topic, topic),
            (ResourceType::Group, group),
            (ResourceType::TransactionalId, transactional_id),
        ];
        let mut patterns = Vec::new();
        for (resource_type, names) in named {
            patterns.extend(names.iter().map(|name| Pattern {
                resource_type,
                pattern_type,
                name: name.clone(),
            }));
        }
        let whole = Pattern {
            resource_type: ResourceType::Cluster,
            pattern_type: PatternType::Literal,
            name: CLUSTER_NAME.to_owned(),
        };
        patterns.extend(cluster.then_some(whole));

        let mut acls = Vec::new();
        for &operation in &self.operation {
            let applies = |it: &&Pattern| {
                operation == Operation::All || it.resource_type.operations().contains(&operation)
            };
            ensure!(
                patterns.iter().any(|it| applies(&it)),
                "{operation} means nothing for these resources"
            );
            let rule = Rule {
                principal: self.principal.clone(),
                host: self.host.map_or(WILDCARD.to_owned(), |it| it.to_string()),
                operation,
                permission: if self.deny { Permission::Deny } else { Permission::Allow },
            };
            acls.extend(
                patterns
                    .iter()
                    .filter(applies)
                    .map(|it| Acl { pattern: it.clone(), rule: rule.clone() }),
            );
        }
        Ok(acls)
    }
}

pub async fn run(args: Args) -> Result<()> {
    let admin = Admin::new(args.client.config("klamm-acls")?);
    let acls = match args.action {
        Action::List { principal } => {
            admin.acls(&AclFilter { principal, ..Default::default() }).await?
        }
        Action::Add(wanted) => {
            let acls = wanted.acls()?;
            admin.create_acls(&acls).await?;
            acls
        }
        Action::Remove(wanted) => {
            let filters = Vec::from_iter(wanted.acls()?.into_iter().map(AclFilter::exactly));
            let removed = admin.delete_acls(&filters).await?;
            ensure!(!removed.is_empty(), "there is no such ACL; `klamm acls list` shows them");
            removed
        }
    };
    let cells = |Acl { pattern, rule }: &Acl| {
        [
            rule.principal.clone(),
            rule.permission.to_string(),
            rule.operation.to_string(),
            pattern.resource_type.to_string(),
            pattern.name.clone(),
            pattern.pattern_type.to_string(),
            rule.host.clone(),
        ]
    };
    let json = acls.iter().map(cells).map(
        |[principal, permission, operation, kind, name, pattern, host]| {
            json!({
                "principal": principal, "permission": permission, "operation": operation,
                "resource_type": kind, "name": name, "pattern_type": pattern, "host": host,
            })
        },
    );
    let headings = ["PRINCIPAL", "PERMISSION", "OPERATION", "TYPE", "NAME", "PATTERN", "HOST"];
    Report { text: table(headings, acls.iter().map(cells)), json: json.collect() }
        .print(args.client.output)
}
