//! An agent file's own settings, with their defaults.

use std::{
    collections::HashSet,
    num::{NonZeroU16, NonZeroU32},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::tz::TimeZone;

use super::{
    agent_file::{AgentFile, MemoryEntry, StrategyEntry},
    env::Env,
    settings::Settings,
};
use crate::{
    adapters::agentbase::STRATEGIES,
    domain::{
        call::LONGEST_RESULT,
        ids::Name,
        language::Language,
        memory::{MemoryPolicy, Strategy},
        phrasebook::Phrasebook,
        profile::{Conduct, Profile, Skill},
        request::LONGEST_MESSAGE,
        rules::Rule,
    },
};

const MOST_STRATEGIES: usize = 16;
const TRIP_FACT_DAYS: NonZeroU16 = NonZeroU16::new(30).unwrap();

/// With no agents or servers yet. `wants_memory` overrules the file, whose paths start from `folder`.
pub fn profile(
    file: AgentFile,
    folder: &Path,
    wants_memory: Option<bool>,
    is_offline: bool,
    env: &Env,
    settings: &Settings,
) -> Result<Profile> {
    let AgentFile { name, description, prompt, timezone, typed_yes, ask_user, mut skills, limits, memory, .. } = file;
    let memory = match wants_memory {
        Some(wanted) => wanted.then(|| memory.unwrap_or_default()),
        None => memory,
    };
    let memory = memory.map(|entry| memory_policy(entry, &name, settings)).transpose().context("[memory]")?;
    let has_database = settings.has_database();
    ensure!(
        has_database || file.retention.is_none(),
        "[retention] needs DATABASE_URL. On AgentBase Memory alone, the Memory's own expiry of events decides"
    );
    let rules: Vec<_> =
        file.rules.into_iter().zip(1..).map(|(entry, number)| Arc::new(Rule { number, ..entry.0 })).collect();
    let reads_recent = rules.iter().any(|rule| rule.reads_recent());
    ensure!(
        has_database || file.ledger.is_none() && !reads_recent && rules.iter().all(|rule| rule.approver.is_none()),
        "[ledger], and rules with `approver` or `recent`, need DATABASE_URL. AgentBase Memory cannot hold a ledger"
    );
    ensure!(
        has_database || limits.tokens_per_user_per_day.is_none(),
        "`tokens_per_user_per_day` needs DATABASE_URL. AgentBase Memory cannot count tokens"
    );
    let or = |limit: Option<NonZeroU32>, default| limit.map_or(default, |limit| limit.get() as usize);
    let from_env = |name| env.parsed(name, "a whole number above 0");
    let conduct = Conduct {
        model_calls: or(limits.model_calls, 10),
        tool_calls: or(limits.tool_calls, 12),
        calls_per_agent: or(limits.calls_per_agent, 3),
        context_tokens: or(from_env("CONTEXT_TOKENS")?.or(limits.context_tokens), 16_000),
        message_chars: or(limits.message_chars, LONGEST_MESSAGE),
        result_chars: or(limits.result_chars, LONGEST_RESULT),
        approval_lifetime: Duration::from_secs(
            or(from_env("APPROVAL_TTL_SECONDS")?.or(limits.approval_seconds), 900) as u64
        ),
        tokens_per_day: limits.tokens_per_user_per_day.map(Into::into),
        typed_yes: typed_yes.unwrap_or(true),
        keep_approvals: file.keep_approvals,
        recalls: memory.is_some(),
        // The offline planner does all of that by itself.
        guided: file.guided && !is_offline,
        sends_approved: has_database || settings.single_replica,
    };
    if skills.is_empty() {
        let (id, tags) = (name.to_string(), vec![name.to_string()]);
        skills.push(Skill { name: id.clone(), id, description: description.clone(), tags, examples: Vec::new() });
    }
    let timezone = timezone.map_or_else(|| TimeZone::get("Asia/Ho_Chi_Minh"), |zone| Ok(zone.0))?;
    Ok(Profile {
        name,
        description,
        prompt,
        timezone,
        language: file.language.map(|code| code.0).unwrap_or_default(),
        phrasebook: phrasebook(file.phrases.map(|phrases| folder.join(phrases)).as_deref()).context("`phrases`")?,
        ledger_keeps: file.ledger.map(|ledger| days(ledger.keep_days)),
        retention: file.retention.map(|retention| days(retention.conversation_days)),
        skills,
        conduct,
        rules,
        ask_user,
        memory,
        agents: Vec::new(),
        servers: Vec::new(),
        reminders: file.reminders.map(|entry| entry.policy(settings)).transpose()?,
        background: file.background.map(|entry| entry.policy(settings)).transpose()?,
        webhooks: Vec::new(),
        pushes: !settings.push_hosts.is_empty(),
        page: file.page.page(folder, settings).context("[page]")?,
        channels: Vec::new(),
        claims: file.claims,
    })
}

fn phrasebook(folder: Option<&Path>) -> Result<Phrasebook> {
    let mut book = Phrasebook::built_in().clone();
    let Some(folder) = folder else { return Ok(book) };
    for entry in std::fs::read_dir(folder).with_context(|| format!("cannot read the folder {}", folder.display()))? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(tag) = name.strip_suffix(".toml").filter(|tag| !tag.starts_with('.')) else { continue };
        let language =
            Language::from_tag(tag).with_context(|| format!("{name} must be named for {}", Language::CODES))?;
        let text =
            std::fs::read_to_string(&path).with_context(|| format!("cannot read {} as UTF-8", path.display()))?;
        book.replace(language, &text).map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
    }
    Ok(book)
}

fn days(count: NonZeroU16) -> Duration {
    Duration::from_hours(24 * u64::from(count.get()))
}

fn memory_policy(entry: MemoryEntry, agent: &Name, settings: &Settings) -> Result<MemoryPolicy> {
    let strategy = |entry: StrategyEntry| Strategy {
        name: entry.name.to_string(),
        holds: entry.holds,
        lifetime: entry.days.map(days),
    };
    let strategies = match entry.strategies {
        Some(own) => {
            ensure!(
                entry.trip_fact_days.is_none(),
                "`trip_fact_days` has no effect beside `strategies`; give a strategy `days`"
            );
            own.into_iter().map(strategy).collect()
        }
        None => vec![
            Strategy { name: STRATEGIES[0].into(), holds: String::new(), lifetime: None },
            Strategy {
                name: STRATEGIES[1].into(),
                holds: "a planned trip".into(),
                lifetime: Some(days(entry.trip_fact_days.unwrap_or(TRIP_FACT_DAYS))),
            },
        ],
    };
    let names: HashSet<_> = strategies.iter().map(|strategy| strategy.name.as_str()).collect();
    ensure!(
        (1..=MOST_STRATEGIES).contains(&names.len()) && names.len() == strategies.len(),
        "`strategies` must be 1 to {MOST_STRATEGIES}, each with a name of its own"
    );
    ensure!(
        strategies[1..].iter().all(|strategy| !strategy.holds.trim().is_empty()),
        "each of `strategies` but the first needs `holds`, which tells the model what belongs in it"
    );
    ensure!(
        settings.agentbase.as_ref().is_none_or(|service| service.strategies.is_none()) || names == STRATEGIES.into(),
        "AgentBase Memory has only the default `strategies`; for others, set DATABASE_URL and unset the MEMORY_STRATEGY_ ids"
    );
    Ok(MemoryPolicy {
        space: entry.space.as_ref().unwrap_or(agent).to_string(),
        write: entry.write.unwrap_or(true),
        recall_tokens: entry.recall_tokens.unwrap_or(500) as usize,
        strategies,
    })
}
