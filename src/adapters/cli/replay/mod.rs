//! `concierge replay`: runs stored conversations again, with their calls answered from the journal.

mod comparing;
mod scripting;

use std::{io::Write, os::unix::fs::OpenOptionsExt, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indexmap::IndexSet;
use serde_json::json;

use self::comparing::{Comparison, Run};
pub use self::scripting::offers;
use super::{
    eval::{Case, NoCard, Player},
    printable,
};
use crate::{
    adapters::{mocks::Offers, wire::Usage},
    app::read_timeline,
    domain::{
        ids::{ConversationKey, Name, SessionId, UserId},
        record::TurnFilter,
        request::Input,
        spending::Spend,
    },
    ports::{Archive, Recorder},
};

const TURNS_AT_ONCE: usize = 200;

#[derive(Args)]
pub struct Options {
    /// As for `serve`, with the prompt, model and rules to try.
    #[arg(default_value = "trip-concierge")]
    pub agent: String,
    /// The name of the agent whose conversations they are, if it has another.
    #[arg(long, value_name = "NAME")]
    pub from: Option<Name>,
    #[arg(long, visible_alias = "actor")]
    user: Option<UserId>,
    #[arg(long, requires = "user")]
    session: Option<SessionId>,
    /// How many of the latest conversations.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    last: u32,
    /// Saves the conversation as a scenario for `eval`, which expects what this replay did.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Prints JSON in place of text.
    #[arg(long)]
    json: bool,
}

/// A conversation's finished turns that a user or an approver began.
pub struct Story {
    key: ConversationKey,
    turns: Vec<Run>,
}

pub async fn read(archive: &dyn Archive, recorder: &dyn Recorder, options: &Options) -> Result<Vec<Story>> {
    let mut stories = Vec::new();
    for key in choose(archive, options).await? {
        let mut turns = Vec::new();
        for record in archive.turns(&key, u64::MAX, usize::MAX).await? {
            let is_asked_for =
                matches!(record.ticket.request.input, Input::Message(_) | Input::Decisions(_) | Input::Review(_));
            if let Some(report) = record.report.clone().filter(|_| is_asked_for) {
                let timeline = read_timeline(archive, recorder, &record).await?;
                turns.push(Run { ticket: record.ticket, report, timeline });
            }
        }
        stories.extend((!turns.is_empty()).then_some(Story { key, turns }));
    }
    ensure!(!stories.is_empty(), "none is found; check --user, --session, the agent's name and DATABASE_URL");
    if let Some(path) = &options.save {
        ensure!(stories.len() == 1, "--save takes one conversation; choose it with --user and --session, or --last 1");
        ensure!(!path.exists(), "{} exists, and is left as it is; give --save another name", path.display());
    }
    Ok(stories)
}

async fn choose(archive: &dyn Archive, options: &Options) -> Result<Vec<ConversationKey>> {
    if let Some((user, session)) = options.user.clone().zip(options.session.clone()) {
        return Ok(vec![ConversationKey { user, session }]);
    }
    let (mut keys, wanted) = (IndexSet::new(), options.last as usize);
    let mut filter = TurnFilter { user: options.user.clone(), limit: TURNS_AT_ONCE, ..TurnFilter::default() };
    while keys.len() < wanted {
        let page = archive.latest(&filter).await?;
        let Some(last) = page.last() else { break };
        filter.after = Some((last.updated_at(), last.ticket.request.id.clone()));
        keys.extend(page.into_iter().map(|turn| turn.key));
    }
    Ok(keys.into_iter().take(wanted).collect())
}

/// Says whether the model answered at all.
pub async fn run(
    case: &Case,
    stories: Vec<Story>,
    offers: Offers,
    options: &Options,
    is_built_in: bool,
) -> Result<bool> {
    let mut has_answer = false;
    let (engine, mut all, mut spent) = (&case.engine, Vec::new(), [Spend::default(); 2]);
    for story in &stories {
        let mut scenario = scripting::scenario(story, &offers, &engine.profile());
        // Each conversation knows only the facts that it recalled, and rules count only its own actions.
        engine.erase_user(&story.key.user).await?;
        let (mut player, mut turns, mut runs) =
            (Player::begin(case, &scenario, Some(story.key.user.clone())).await?, Vec::new(), Vec::new());
        say(options, format!("{}, session {}", story.key.user, story.key.session));
        for (place, before) in story.turns.iter().enumerate() {
            let now = match player.play(place).await {
                Err(error) if error.is::<NoCard>() => None,
                played => {
                    let (id, report) = played?;
                    let record = engine.turn(&story.key.user, &id).await?.context("a replayed turn is gone")?;
                    Some(Run { timeline: engine.timeline(&record).await?, ticket: record.ticket, report })
                }
            };
            let comparison = Comparison::of(before, now.as_ref(), case.rehearsal.script.lock().stand_ins.clone());
            say(options, comparison.to_string());
            spent[0] += before.spend();
            spent[1] += now.as_ref().map(Run::spend).unwrap_or_default();
            turns.push(comparison);
            runs.push(now);
        }
        let parts_at = turns.iter().find(|turn| !turn.differences.is_empty()).map(|turn| turn.number);
        all.push(json!({ "user": story.key.user.to_string(), "session": story.key.session.to_string(), "parts_at": parts_at, "turns": turns }));
        has_answer |= runs.iter().flatten().any(|run| run.report.state.is_answered());
        if let Some(path) = &options.save {
            ensure!(
                runs.iter().flatten().all(|run| run.report.state.is_answered()),
                "a turn failed, so nothing is saved; `concierge check` finds the usual causes"
            );
            scenario.agent = is_built_in.then(|| options.agent.clone());
            let text = toml::to_string_pretty(&scripting::expecting(scenario, &runs))?;
            let file = std::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {}", path.display()))?;
            eprintln!(
                "Wrote {}. It holds what the user and the tools said, so read it before you share it.",
                path.display()
            );
            let agent = if is_built_in { String::new() } else { format!(" --agent {}", options.agent) };
            eprintln!("Run it with `concierge eval {}{agent}`.", path.display());
        }
    }
    let parted = all.iter().filter(|conversation| !conversation["parts_at"].is_null()).count();
    let [before, now] = spent.map(comparing::describe);
    say(
        options,
        format!(
            "\n{parted} of {} conversations part from what was stored.\nThis agent's own model calls: {before} before, {now} now.",
            all.len()
        ),
    );
    let uncounted = stories.iter().flat_map(|story| &story.turns).filter(|turn| turn.report.usage.is_none()).count();
    if uncounted > 0 {
        say(options, format!("{uncounted} of the turns are from before tokens were counted."));
    }
    if options.json {
        println!(
            "{:#}",
            json!({ "conversations": all, "usage": { "before": Usage::from(spent[0]), "now": Usage::from(spent[1]) } })
        );
    }
    Ok(has_answer)
}

fn say(options: &Options, text: String) {
    if !options.json {
        println!("{}", printable(&text));
    }
}
