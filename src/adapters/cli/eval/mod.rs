//! `concierge eval`: runs scenarios against a model. A write is only ever sent to a mock.

mod judging;
mod output;
mod player;
mod rehearsal;
mod scenario;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

pub use self::{
    judging::statuses,
    player::{Case, NoCard, Player},
    rehearsal::Rehearsal,
    scenario::{Choice, Exchange, Scenario, load},
};
use self::{output::Outcome, rehearsal::Notes};
use super::printable;
use crate::domain::{catalog::Catalog, extraction::may_hold_facts, profile::is_named};

/// Extraction yields to a rate limit for minutes.
const EXTRACTION_WAIT: Duration = Duration::from_secs(400);
/// From the model's answer until its facts are stored.
const STORING: Duration = Duration::from_millis(150);

#[derive(Args)]
pub struct Options {
    /// Scenario files or folders. By default, the built-in scenarios.
    pub paths: Vec<PathBuf>,
    /// As for `serve`. By default, the bundled system.
    #[arg(long)]
    pub agent: Option<String>,
    /// How often each scenario runs.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=1_000))]
    runs: u32,
    /// The share of each scenario's runs that must pass, such as 0.8 or 80%.
    #[arg(long, default_value = "1", value_parser = share)]
    threshold: f64,
    /// Also writes the outcome to this file, as JSON.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also writes the outcome to this file, as JUnit XML.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share =
        text.strip_suffix('%').map_or(text.parse(), |percent| percent.parse().map(|percent: f64| percent / 100.0));
    share.ok().filter(|share| *share > 0.0 && *share <= 1.0).ok_or("must be above 0 and at most 1, or 100%")
}

/// Says whether every scenario passed often enough.
pub async fn run(cases: &[(Scenario, Case)], options: &Options) -> Result<bool> {
    let (runs, mut outcomes) = (options.runs, Vec::new());
    let bar = ProgressBar::new(cases.len() as u64 * u64::from(runs))
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?);
    for (scenario, case) in cases {
        bar.set_message(printable(&scenario.name));
        *case.rehearsal.notes.lock() = Notes { planted: scenario.planted.clone(), ..Notes::default() };
        let (started, mut failures) = (Instant::now(), Vec::new());
        for _ in 0..runs {
            failures.extend(play(scenario, case).await.err().map(|why| format!("{why:#}")));
            bar.inc(1);
        }
        let (passed, tokens) = (runs - failures.len() as u32, case.rehearsal.notes.lock().tokens);
        failures.dedup();
        let (name, ok) = (scenario.name.clone(), f64::from(passed) / f64::from(runs) >= options.threshold);
        outcomes.push(Outcome { name, ok, runs, passed, seconds: started.elapsed().as_secs_f32(), tokens, failures });
    }
    bar.finish_and_clear();
    println!("{}", output::table(&outcomes));
    let ok = outcomes.iter().all(|outcome| outcome.ok);
    let json =
        format!("{:#}\n", serde_json::json!({ "ok": ok, "threshold": options.threshold, "scenarios": outcomes }));
    for (path, text) in [(&options.json, json), (&options.junit, output::junit(&outcomes))] {
        if let Some(path) = path {
            std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(ok)
}

async fn play(scenario: &Scenario, case: &Case) -> Result<()> {
    let (mut player, notes) = (Player::begin(case, scenario, None).await?, &case.rehearsal.notes);
    check_fit(scenario, case).await?;
    for (turn, exchange) in scenario.turns.iter().enumerate() {
        let (number, extractions) = (turn + 1, notes.lock().extractions);
        let (_, report) = player.play(turn).await.with_context(|| format!("turn {number}"))?;
        ensure!(report.state.is_answered(), "turn {number} failed; `concierge check` finds the usual causes");
        if let Some(name) = case.rehearsal.script.lock().held_back.first() {
            bail!("turn {number}: {name} may change something and has no mock, so it was not called");
        }
        let mut facts = Vec::new();
        if let Some(memory) = &case.engine.memory {
            if memory.policy.write && exchange.decisions.is_empty() && may_hold_facts(&exchange.message) {
                wait_for_extraction(notes, extractions).await;
            }
            facts.extend(memory.all(player.user()).await?.into_iter().map(|fact| fact.text));
        }
        let verdict = exchange.judge(&report, &notes.lock().called).and_then(|()| exchange.judge_memory(&facts));
        verdict.map_err(|why| anyhow!("turn {number}: {why}"))?;
    }
    Ok(())
}

/// A tool that is misspelt or missing is never called, which must not count as good behaviour.
async fn check_fit(scenario: &Scenario, case: &Case) -> Result<()> {
    let (mut catalogs, mut missing, mut others) = (Vec::new(), case.left_out.clone(), Vec::new());
    for setup in case.engine.team().iter().map(|engine| engine.setup()) {
        let catalog = setup.directory.catalog().await;
        missing.extend(catalog.unreachable.clone());
        others.extend(
            setup.profile.servers.iter().flat_map(|server| server.checks.iter().map(|(_, check)| check.clone())),
        );
        others.extend(setup.profile.agents.iter().map(|agent| agent.label.clone()));
        catalogs.push(catalog);
    }
    let has = |name: &str| {
        catalogs.iter().any(|catalog: &std::sync::Arc<Catalog>| {
            catalog.has_locked_tools() || catalog.tools.iter().any(|tool| tool.name == name)
        })
    };
    let is_missed = !missing.is_empty() && scenario.turns.iter().any(Exchange::expects_nothing_done);
    ensure!(
        !is_missed,
        "{} is not configured or cannot be reached, so it proves nothing that nothing is done",
        missing.join(" and ")
    );
    if let Some(name) = scenario.turns.iter().flat_map(|turn| &turn.not_calls).find(|name| !has(name)) {
        bail!("`not_calls` names {name}, which is no tool or agent here");
    }
    if let Some(name) = scenario.planted.keys().find(|name| !has(name)) {
        bail!("`planted` names {name}, which is no tool or agent here");
    }
    let mocks = scenario.mocks.iter().chain(scenario.turns.iter().flat_map(|turn| &turn.mocks));
    let names = || catalogs.iter().flat_map(|catalog| &catalog.tools).map(|tool| &tool.name).chain(&others);
    let stray = mocks.map(|mock| &mock.call).find(|call| !has(call) && !names().any(|name| is_named(call, name)));
    stray.map_or(Ok(()), |call| Err(anyhow!("a mock names {call}, which is no tool or agent here")))
}

async fn wait_for_extraction(notes: &Mutex<Notes>, before: usize) {
    let began = Instant::now();
    while notes.lock().extractions == before && began.elapsed() < EXTRACTION_WAIT {
        sleep(STORING / 10).await;
    }
    sleep(STORING).await;
}
