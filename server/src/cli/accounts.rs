//! `jobdeck user` and `jobdeck token`.

use std::io::IsTerminal;

use anyhow::Result;
use clap::{Args, Subcommand};
use jobdeck::{Error, ErrorKind, Jobdeck};
use jobdeck_admin::accounts::{Account, Accounts, Role};
use jobdeck_model::QueueScope;
use serde_json::json;

use super::output::table;
use super::{Output, bad_input};

#[derive(Args)]
pub struct Confinement {
    /// Confine it to these queues, such as 'emails,billing-*'. Any other then counts as missing
    #[arg(long)]
    queues: Vec<QueueScope>,
}

impl Confinement {
    fn scope(self) -> QueueScope {
        self.queues.into_iter().reduce(|all, more| all.union(&more)).unwrap_or_default()
    }
}

#[derive(Subcommand)]
pub enum UserTask {
    /// Add a user. The password is asked for, or read from standard input
    Add {
        /// The user's name
        name: String,
        /// viewer, operator or admin
        #[arg(long, default_value = "admin")]
        role: Role,
        #[command(flatten)]
        confinement: Confinement,
    },
    /// List the users
    List,
    /// Give a user a new password, and end their sessions
    Password {
        /// The user's name
        name: String,
    },
    /// Make a user a viewer, operator or admin
    Role {
        /// The user's name
        name: String,
        /// viewer, operator or admin
        role: Role,
    },
    /// Confine a user to some queues
    Queues {
        /// The user's name
        name: String,
        /// Such as 'emails,billing-*', or '*' for all
        queues: QueueScope,
    },
    /// End a user's sessions, or those of someone who came through single sign-on
    SignOut {
        /// The user's name
        name: String,
    },
    /// Remove a user
    Remove {
        /// The user's name
        name: String,
        /// Even the last, which lets everyone in again
        #[arg(long)]
        force: bool,
    },
}

#[derive(Subcommand)]
pub enum TokenTask {
    /// Make a token, and print it this once
    Add {
        /// The token's name, as the audit trail shows it
        name: String,
        /// viewer, operator, admin, producer or worker
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        confinement: Confinement,
    },
    /// List the tokens' names
    List,
    /// Revoke a token
    #[command(alias = "revoke")]
    Remove {
        /// The token's name, as the audit trail shows it
        name: String,
    },
}

/// A password is never taken from an argument, which other users of the machine can see.
fn read_password() -> Result<String> {
    if !std::io::stdin().is_terminal() {
        let line = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        return Ok(line.trim_start_matches('\u{feff}').to_owned());
    }
    let password = rpassword::prompt_password("Password: ")?;
    if rpassword::prompt_password("Once more: ")? != password {
        return Err(bad_input("the two passwords differ"));
    }
    Ok(password)
}

fn list(accounts: &[Account], output: Output) -> Result<()> {
    let row = |account: &Account| {
        let added = account.date_created.format("%F").to_string();
        [account.name.clone(), account.role.to_string(), added, account.queues.to_string()]
    };
    output.print(&accounts, || table(&["NAME", "ROLE", "ADDED", "QUEUES"], accounts.iter().map(row)))
}

impl UserTask {
    pub async fn run(self, client: &Jobdeck, output: Output) -> Result<()> {
        let accounts = Accounts(client.clone());
        let (done, user) = match self {
            Self::List => return list(&accounts.users().await?, output),
            Self::Add { name, role, confinement } => {
                ("Added", accounts.add_user(&name, role, confinement.scope(), &read_password()?).await?)
            }
            Self::Password { name } => {
                ("Set the password of", accounts.set_password(&name, &read_password()?).await?)
            }
            Self::Role { name, role } => ("Changed", accounts.set_role(&name, role).await?),
            Self::Queues { name, queues } => ("Changed", accounts.set_queues(&name, queues).await?),
            Self::SignOut { name } => {
                let (name, used_sso) = (name.trim(), accounts.end_sso_sessions(&name).await?);
                if used_sso
                    && !accounts.users().await?.iter().any(|user| user.name.eq_ignore_ascii_case(name))
                {
                    return output.print(&json!({"name": name}), || format!("Signed out {name}"));
                }
                ("Signed out", accounts.end_sessions(name).await?)
            }
            Self::Remove { name, force } => {
                if !force
                    && matches!(&accounts.users().await?[..], [last] if last.name.eq_ignore_ascii_case(name.trim()))
                {
                    let cause = "that is the last user, and with none nobody has to sign in; add --force to remove them";
                    return Err(Error::new(ErrorKind::Conflict, cause).into());
                }
                ("Removed", accounts.remove_user(&name).await?)
            }
        };
        output.print(&user, || format!("{done} {} ({})", user.name, user.access_in_words()))
    }
}

impl TokenTask {
    pub async fn run(self, client: &Jobdeck, output: Output) -> Result<()> {
        let accounts = Accounts(client.clone());
        match self {
            Self::List => list(&accounts.tokens().await?, output),
            Self::Add { name, role, confinement } => {
                let (account, token) = accounts.add_token(&name, role, confinement.scope()).await?;
                if !accounts.has_users().await? {
                    eprintln!("The API needs no token until there is a user or [sso]: see jobdeck user add.");
                }
                let made =
                    json!({"name": account.name, "role": role, "queues": account.queues, "token": token});
                output.print(&made, || token.clone())
            }
            Self::Remove { name } => {
                let token = accounts.remove_token(&name).await?;
                output.print(&token, || format!("Revoked {}", token.name))
            }
        }
    }
}
