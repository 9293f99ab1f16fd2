//! The outcome of `eval`: as a table, as JSON and as JUnit XML.

use serde::Serialize;

use super::super::printable;

#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    /// Enough of its runs passed.
    pub ok: bool,
    pub runs: u32,
    pub passed: u32,
    /// Of all its runs, as `tokens` is.
    pub seconds: f32,
    pub tokens: u64,
    pub failures: Vec<String>,
}

pub fn table(outcomes: &[Outcome]) -> String {
    let mut lines = vec![" Passed  Time/run   Tokens  Scenario".to_owned()];
    for Outcome { name, runs, passed, seconds, tokens, failures, .. } in outcomes {
        let rate = format!("{passed}/{runs}");
        lines.push(format!("{rate:>7} {:>7.1} s {:>8}  {name}", seconds / *runs as f32, tokens / u64::from(*runs)));
        lines.extend(failures.iter().map(|why| format!("{:29}{why}", "")));
    }
    let (passed, runs) = outcomes.iter().fold((0, 0), |(passed, runs), one| (passed + one.passed, runs + one.runs));
    lines.push(format!(
        "\n{passed} of {runs} runs passed ({} %), in {:.0} s and {} tokens.",
        100 * passed / runs.max(1),
        outcomes.iter().map(|one| one.seconds).sum::<f32>(),
        outcomes.iter().map(|one| one.tokens).sum::<u64>()
    ));
    printable(&lines.join("\n"))
}

pub fn junit(outcomes: &[Outcome]) -> String {
    let escaped = |text: &str| {
        let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "");
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
    };
    let case = |Outcome { name, ok, runs, passed, seconds, failures, .. }: &Outcome| {
        let failure =
            format!("<failure message=\"{passed} of {runs} runs passed\">{}</failure>", escaped(&failures.join("\n")));
        let inside = if *ok { "" } else { &failure };
        format!(
            "    <testcase classname=\"eval\" name=\"{}\" time=\"{seconds:.3}\">{inside}</testcase>\n",
            escaped(name)
        )
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"concierge eval\" tests=\"{}\" failures=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
        outcomes.len(),
        outcomes.iter().filter(|outcome| !outcome.ok).count(),
        outcomes.iter().map(case).collect::<String>()
    )
}
