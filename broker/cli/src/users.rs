//! `klamm users`.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use klamm_client::Admin;
use klamm_wire::sasl::{Hash, Mechanism, Secret};
use serde_json::json;

use crate::arguments::ClientArgs;
use crate::output::{Report, printable, table};

const LONGEST_PASSWORD: usize = 4096;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the users that have a password
    List,
    /// Set a user's password, for both SCRAM mechanisms, to the first line of standard input
    SetPassword { name: String },
    /// Delete a user's password. Its ACLs and quotas stay
    Delete { name: String },
}

pub async fn run(args: Args) -> Result<()> {
    let admin = Admin::new(args.client.config("klamm-users")?);
    let done = |name: &str, what: &str| Report {
        text: format!("{what} the password of {}.\n", printable(name)),
        json: json!({"user": name}),
    };
    let report = match args.action {
        Action::List => {
            let users = admin.scram_users().await?;
            let names = |hashes: &[Hash]| {
                Vec::from_iter(hashes.iter().map(|it| Mechanism::Scram(*it).name()))
            };
            let rows = users.iter().map(|(user, hashes)| [user.clone(), names(hashes).join(",")]);
            let json =
                users.iter().map(|(user, it)| json!({"user": user, "mechanisms": names(it)}));
            Report { text: table(["USER", "MECHANISMS"], rows), json: json.collect() }
        }
        Action::SetPassword { name } => {
            let password = read_password()?;
            for hash in Hash::ALL {
                admin.set_password(&name, hash, &password).await?;
            }
            done(&name, "Set")
        }
        Action::Delete { name } => {
            ensure!(
                admin.scram_users().await?.contains_key(&name),
                "user {name:?} has no password"
            );
            for hash in Hash::ALL {
                admin.delete_password(&name, hash).await?;
            }
            done(&name, "Deleted")
        }
    };
    report.print(args.client.output)
}

/// Not from an argument, which other processes can see, nor from a terminal, which shows it.
fn read_password() -> Result<Secret> {
    ensure!(!io::stdin().is_terminal(), "pipe the password in, or redirect it from a file");
    let (mut line, mut input) =
        (String::new(), io::stdin().lock().take(LONGEST_PASSWORD as u64 + 3));
    input.read_line(&mut line).context("cannot read the password from standard input")?;
    let password = line.trim_end_matches(['\r', '\n']);
    ensure!(
        (1..=LONGEST_PASSWORD).contains(&password.len()),
        "a password has 1 to {LONGEST_PASSWORD} bytes"
    );
    Ok(Secret::new(password))
}
