//! `concierge init`: from nothing to an agent on a real model.

use std::{
    fs::OpenOptions,
    io::{IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};

use crate::{
    adapters::config::{
        Env,
        model::{ANTHROPIC, OPENAI},
        web_url,
    },
    domain::ids::Name,
};

const AGENT_FILE: &str = include_str!("../../../agents/data/new-agent.toml");
/// The name in that file.
const USUAL_NAME: &str = "my-agent";
/// In `.env`, for the agents that are made beside it later.
const API_NOTE: &str = "# An agent file's [model] needs this provider: ";

#[derive(Args)]
pub struct Answers {
    #[arg(long)]
    provider: Option<Provider>,
    /// Such as https://api.example.com/v1. Only `other` needs it.
    #[arg(long)]
    base_url: Option<String>,
    /// One that can call tools.
    #[arg(long)]
    model: Option<String>,
    /// To keep it out of your shell's history, leave this out and type or pipe it in.
    #[arg(long)]
    api_key: Option<String>,
    /// Of the agent and its file.
    #[arg(long, default_value = USUAL_NAME)]
    name: Name,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Provider {
    Greennode,
    Openai,
    Ollama,
    /// Any server with OpenAI's chat API.
    Other,
    Anthropic,
    /// OpenAI's Responses API, which keeps a model's reasoning between calls.
    OpenaiResponses,
}

/// Returns the agent file's path. What goes into `.env` is also added to `env`.
pub fn write_files(answers: Answers, env: &mut Env) -> Result<String> {
    let (name, path) = (answers.name.to_string(), format!("{}.toml", answers.name));
    ensure!(!Path::new(&path).exists(), "{path} exists, and is left as it is; choose another --name");
    let mut agent_file = AGENT_FILE.replace(USUAL_NAME, &name);
    if Path::new(".env").exists() {
        let has_flags =
            answers.provider.is_some() || [answers.base_url, answers.model, answers.api_key] != [None, None, None];
        ensure!(!has_flags, ".env exists, and is left as it is; move it away, or give only --name to use its model");
        println!("Kept .env as it is.");
    } else {
        let mut text = "# The model. This file may hold a key, so keep it out of version control.\n".to_owned();
        let implied = answers.base_url.is_some().then_some(Provider::Other);
        let provider = answers.provider.or(implied).map_or_else(ask_for_provider, Ok)?;
        let api = provider
            .to_possible_value()
            .filter(|_| matches!(provider, Provider::Anthropic | Provider::OpenaiResponses));
        text.extend(api.map(|api| format!("{API_NOTE}{}\n", api.get_name())));
        for (variable, value) in model_settings(provider, answers)? {
            let is_plain = value.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\'');
            ensure!(is_plain, "{variable} cannot hold a space, a quote or a letter outside ASCII; nothing was written");
            env.add(variable, &value)?;
            // Docker's --env-file keeps quotes, so there are none unless the value needs them.
            let quote = if value.contains(['$', '"', '#']) { "'" } else { "" };
            text += &format!("{variable}={quote}{value}{quote}\n");
        }
        create(".env", &text, 0o600)?;
    }
    if let Some(api) = std::fs::read_to_string(".env")?.lines().find_map(|line| line.strip_prefix(API_NOTE)) {
        agent_file +=
            &format!("\n# The model's name, address and key are in .env.\n[model]\nprovider = \"{}\"\n", api.trim());
    }
    create(&path, &agent_file, 0o666)?;
    Ok(path)
}

fn model_settings(provider: Provider, answers: Answers) -> Result<[(&'static str, String); 3]> {
    let required = |given: Option<String>, flag: &str, question: &str| {
        let answer = given.map_or_else(|| ask(question, flag == "--api-key"), Ok)?.trim().to_owned();
        ensure!(!answer.is_empty(), "no answer to \"{question}\"; give it, or pass {flag}. Nothing was written");
        Ok(answer)
    };
    let base_url = match provider {
        Provider::Greennode => answers.base_url.unwrap_or_default(),
        Provider::Openai | Provider::OpenaiResponses => answers.base_url.unwrap_or(OPENAI.into()),
        Provider::Anthropic => answers.base_url.unwrap_or(ANTHROPIC.into()),
        Provider::Ollama => answers.base_url.unwrap_or("http://127.0.0.1:11434/v1".into()),
        Provider::Other => required(answers.base_url, "--base-url", "Its address, such as https://api.example.com/v1")?,
    };
    if !base_url.is_empty() {
        web_url(&base_url).map_err(|problem| anyhow!("the address {problem}"))?;
    }
    let model = match provider {
        Provider::Greennode => answers.model.unwrap_or_default(),
        _ => required(answers.model, "--model", "The model's name; it must be able to call tools")?,
    };
    let api_key = match (provider, answers.api_key) {
        (Provider::Other, None) => ask("Its API key, if it needs one", true)?,
        (Provider::Other | Provider::Ollama, given) => given.unwrap_or_default(),
        (_, given) => required(given, "--api-key", "Your API key")?,
    };
    Ok([("LLM_BASE_URL", base_url), ("LLM_MODEL", model), ("LLM_API_KEY", api_key)])
}

fn ask_for_provider() -> Result<Provider> {
    eprintln!(
        "Where does your model run?\n  1  GreenNode\n  2  OpenAI\n  3  Ollama, on this machine\n  4  Another address\n  5  Anthropic\n  6  OpenAI, with its Responses API"
    );
    let answer = ask("Its number or name", false)?;
    let numbered = answer.parse().ok().and_then(|number: usize| Provider::value_variants().get(number.checked_sub(1)?));
    match numbered.copied().or(Provider::from_str(&answer, true).ok()) {
        Some(provider) => Ok(provider),
        None => {
            bail!("answer 1 to 6, or pass --provider greennode, openai, ollama, other, anthropic or openai-responses")
        }
    }
}

/// Empty at the end of the input.
fn ask(question: &str, is_secret: bool) -> Result<String> {
    eprint!("{question}: ");
    let line = match is_secret && std::io::stdin().is_terminal() {
        true => console::Term::stderr().read_secure_line()?,
        false => std::io::stdin().lines().next().transpose()?.unwrap_or_default(),
    };
    Ok(line.trim().to_owned())
}

fn create(path: &str, text: &str, mode: u32) -> Result<()> {
    let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).with_context(|| format!("cannot write {path}"))?;
    println!("Wrote {path}.");
    Ok(())
}
