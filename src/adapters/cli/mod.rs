//! The command line, and the commands that talk to a person.

pub mod chat;
pub mod check;
pub mod eval;
pub mod health;
pub mod init;
pub mod replay;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use super::{config::BUILT_IN_AGENTS, files::Format};
use crate::domain::{
    ids::{SessionId, UserId},
    text::is_invisible,
};

/// Runs an AI agent from a config file. Settings come from the environment and ./.env.
#[derive(Parser)]
#[command(name = "concierge", version)]
pub enum Command {
    /// Starts a built-in agent with the agents and tool servers behind it.
    Up {
        #[arg(default_value = "trip-concierge", value_parser = BUILT_IN_AGENTS.map(|(name, _)| name))]
        agent: String,
    },
    /// Writes .env and an agent file of your own, and checks them. It asks for what no flag gives.
    Init(init::Answers),
    /// Serves one agent.
    Serve {
        /// trip-concierge, travel-buddy, restaurant, managed-restaurant, or the path of an agent file.
        #[arg(default_value = "trip-concierge")]
        agent: String,
        /// Loads the agent's files again when one changes, as SIGHUP does.
        #[arg(long)]
        watch: bool,
    },
    /// Serves one of the bundled tool servers.
    Mcp {
        name: Bundled,
        /// Speaks on standard input and output, and not over HTTP.
        #[arg(long)]
        stdio: bool,
    },
    /// Talks to a running agent.
    Chat {
        /// Without one, the chat is interactive.
        message: Option<String>,
        /// An image, a PDF or a text file to send with the first message. In the chat, type /attach FILE.
        #[arg(long, visible_alias = "file", value_name = "FILE")]
        attach: Vec<PathBuf>,
        /// By default, this machine at PORT.
        #[arg(long)]
        url: Option<url::Url>,
        #[arg(long, default_value = "me")]
        user: UserId,
        #[arg(long, default_value = "terminal")]
        session: SessionId,
    },
    /// Tries the settings, the store, the model, each agent and each tool server.
    Check {
        /// As for `serve`.
        #[arg(default_value = "trip-concierge")]
        agent: String,
    },
    /// Runs scenarios against your model.
    Eval(eval::Options),
    /// Runs stored conversations again with another prompt, model or rules. It reaches no tool and changes nothing.
    Replay(replay::Options),
    /// Copies the store to a new file. It is safe while the store is in use.
    Backup {
        /// A SQLite database, or for PostgreSQL an archive for pg_restore.
        file: PathBuf,
    },
    /// Exits 0 if the server on this machine is healthy.
    Health,
    /// The server runs this to read an image or a PDF in a process of its own.
    #[command(hide = true)]
    Decode { format: Format },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Bundled {
    Restaurant,
    Guide,
    Market,
}

/// Foreign text must not move the cursor or retitle the terminal.
pub fn printable(text: &str) -> String {
    text.chars().filter(|letter| matches!(letter, '\n' | '\t') || !is_invisible(*letter)).collect()
}

/// Where a server that listens on `address` is reached from this machine.
pub fn local_url(mut address: std::net::SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            std::net::Ipv4Addr::LOCALHOST.into()
        } else {
            std::net::Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}")
}
