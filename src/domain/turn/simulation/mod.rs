//! Seeded schedules against the state machine: a hostile model, random faults, and a crash after every entry.

mod adversary;
mod audit;
mod calendar;
mod world;

use audit::Violation;
use calendar::{Calendar, Tally};
use world::World;

/// A rule of the machine that a test can switch off, to show that the simulation would notice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    Gate,
    Once,
    Pairing,
    RulesAtYes,
    OwnApproval,
    Schema,
    Order,
    StopTheRest,
}

const QUICK_SCHEDULES: u64 = 25;
const SCHEDULES_IN_CI: u64 = 300;
const CALENDARS: u64 = 100;
const SCHEDULES_TO_CATCH: u64 = 5_000;

/// Runs the schedule whole, then once for each of its entries with a crash right after that entry.
fn explore(seed: u64) -> Result<u64, Violation> {
    let entries = World::new(seed, None, None).run()?;
    for entry in 0..entries {
        World::new(seed, None, Some(entry)).run()?;
    }
    Ok(entries)
}

#[test]
fn no_schedule_breaks_a_promise() {
    explore_all(QUICK_SCHEDULES);
}

#[test]
#[ignore = "slow; scripts/test runs it"]
fn nor_does_any_of_many_schedules() {
    explore_all(option_env!("SIMULATION_SCHEDULES").map_or(SCHEDULES_IN_CI, |count| count.parse().unwrap()));
}

fn explore_all(schedules: u64) {
    let crashes = |seed| explore(seed).unwrap_or_else(|violation| panic!("seed {seed}: {violation:?}"));
    let crashes: u64 = (0..schedules).map(crashes).sum();
    println!("{schedules} schedules, {crashes} runs with a placed crash");
    assert!(crashes > 5 * schedules, "the schedules hardly do anything");
}

#[test]
fn no_occurrence_and_no_action_for_later_is_doubled_lost_or_skipped_in_silence() {
    let mut tally = Tally::default();
    for seed in 0..CALENDARS {
        println!("seed {seed}");
        Calendar::new(seed, &mut tally).run();
    }
    let Tally { ran, missed, sent_later, late_results } = tally;
    println!("{ran} occurrences ran, {missed} missed, {sent_later} actions sent later, {late_results} late results");
    assert!(
        [ran, missed, sent_later, late_results].iter().all(|count| *count > 10),
        "the schedules hardly do anything"
    );
}

#[test]
fn removing_a_guard_is_caught() {
    for (guard, expected) in [
        (Guard::Gate, Violation::UnapprovedWrite),
        (Guard::Once, Violation::SecondSend),
        (Guard::Pairing, Violation::UnpairedCall),
        (Guard::RulesAtYes, Violation::AgainstRules),
        (Guard::OwnApproval, Violation::AgainstRules),
        (Guard::Schema, Violation::InvalidEdit),
        (Guard::Order, Violation::OutOfOrder),
        (Guard::StopTheRest, Violation::SentAfterFailure),
    ] {
        let found = (0..SCHEDULES_TO_CATCH).find_map(|seed| World::new(seed, Some(guard), None).run().err());
        assert_eq!(found, Some(expected), "{guard:?}");
    }
}
