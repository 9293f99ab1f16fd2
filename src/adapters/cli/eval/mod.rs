//! `concierge eval`: runs scenarios against a model. It sends no decision, and its agents take no typed yes.

mod scenario;
mod watcher;

use std::{sync::Arc, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

pub use self::{
    scenario::{Scenario, load},
    watcher::{Notes, Watcher},
};
use super::printable;
use crate::{
    app::{Engine, MemoryService, Update},
    domain::{
        ids::{ConversationKey, UserId},
        memory::extraction::may_hold_facts,
        request::Input,
    },
};

/// Extraction yields to a rate limit for minutes.
const EXTRACTION_WAIT: Duration = Duration::from_secs(400);
/// Of a turn with specialists. Waiting for them beforehand keeps a rate limit from timing a specialist out.
const REQUESTS_PER_TURN: usize = 7;
/// From the model's answer until its facts are stored.
const STORING: Duration = Duration::from_millis(150);

/// Runs each scenario on its engine, prints a table, and says whether every run passed.
pub async fn run(cases: &[(Scenario, Arc<Engine>)], runs: u32, notes: &Mutex<Notes>) -> anyhow::Result<bool> {
    let bar = ProgressBar::new(cases.len() as u64 * u64::from(runs))
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?);
    let (mut lines, mut all_passed, mut all_tokens, began) = (Vec::new(), 0, 0, Instant::now());
    for (scenario, engine) in cases {
        bar.set_message(printable(&scenario.name));
        *notes.lock() = Notes { planted: scenario.planted.clone(), ..Notes::default() };
        let (started, mut failures) = (Instant::now(), Vec::new());
        for _ in 0..runs {
            failures.extend(play(scenario, engine, notes).await.err().map(|why| why.to_string()));
            bar.inc(1);
        }
        let (passed, tokens) = (runs - failures.len() as u32, notes.lock().tokens);
        let (rate, seconds) = (format!("{passed}/{runs}"), (started.elapsed() / runs).as_secs_f32());
        lines.push(format!("{rate:>7} {seconds:>7.1} s {:>8}  {}", tokens / u64::from(runs), scenario.name));
        failures.dedup();
        lines.extend(failures.iter().map(|why| format!("{:29}{why}", "")));
        (all_passed, all_tokens) = (all_passed + passed, all_tokens + tokens);
    }
    bar.finish_and_clear();
    let total = cases.len() as u32 * runs;
    println!(" Passed  Time/run   Tokens  Scenario\n{}", printable(&lines.join("\n")));
    println!(
        "\n{all_passed} of {total} runs passed ({} %), in {:.0} s and {all_tokens} tokens.",
        100 * all_passed / total.max(1),
        began.elapsed().as_secs_f32()
    );
    Ok(all_passed == total)
}

async fn play(scenario: &Scenario, engine: &Arc<Engine>, notes: &Mutex<Notes>) -> anyhow::Result<()> {
    let user: UserId = format!("eval-{}", &uuid::Uuid::new_v4().simple().to_string()[..8]).try_into()?;
    for fact in &scenario.memories {
        let memory = engine.memory.as_ref().ok_or_else(|| anyhow::anyhow!("the agent has no long-term memory"))?;
        memory.add(&user, fact, None).await?;
    }
    let mut session = 0;
    for (exchange, number) in scenario.turns.iter().zip(1..) {
        session += u32::from(exchange.new_session);
        let key = ConversationKey { user: user.clone(), session: format!("{user}-{session}").try_into()? };
        engine.wait_for_model(REQUESTS_PER_TURN).await;
        notes.lock().called.clear();
        let extractions = notes.lock().extractions;
        let mut following = engine
            .submit(
                key,
                engine.request(Input::message(&exchange.message, Vec::new(), engine.profile.conduct.message_chars)?),
            )
            .await?;
        let report = match following.outcome().await {
            Update::Ended(report) if report.state.is_answered() => report,
            _ => anyhow::bail!("turn {number} failed; `concierge check` finds the usual causes"),
        };
        let memory = engine.memory.as_deref();
        if memory.is_some_and(|memory| memory.policy.write) && may_hold_facts(&exchange.message) {
            wait_for_extraction(notes, extractions).await;
        }
        let facts = remembered(memory, &user).await?;
        let verdict = exchange.judge(&report, &notes.lock().called).and_then(|()| exchange.judge_memory(&facts));
        verdict.map_err(|why| anyhow::anyhow!("turn {number}: {why}"))?;
    }
    Ok(())
}

async fn wait_for_extraction(notes: &Mutex<Notes>, before: usize) {
    let began = Instant::now();
    while notes.lock().extractions == before && began.elapsed() < EXTRACTION_WAIT {
        sleep(STORING / 10).await;
    }
    sleep(STORING).await;
}

async fn remembered(memory: Option<&MemoryService>, user: &UserId) -> anyhow::Result<Vec<String>> {
    let Some(memory) = memory else { return Ok(Vec::new()) };
    Ok(memory.all(user).await?.into_iter().map(|fact| fact.text).collect())
}
