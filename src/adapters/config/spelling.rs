//! Variables that look like ours but are not, and so would be ignored in silence.

use super::Env;

/// `.env.example` names every variable.
const EXAMPLE: &str = include_str!("../../../.env.example");
const AGENT_SETTINGS: [&str; 5] = ["URL", "ENDPOINT", "API_KEY", "BEARER_TOKEN", "APPROVAL"];
/// Shorter names are too like other programs': HOME is two letters from HOST.
const SHORTEST_GUESSED: usize = 8;

impl Env {
    pub fn warn_of_misspellings(&self) {
        let labels = self.text("A2A_AGENTS").ok().flatten().unwrap_or_default().split(',').map(str::trim);
        let known = known_names(labels.filter(|label| !label.is_empty()));
        for name in self.names().filter(|name| !known.iter().any(|known| known == name)) {
            if let Some(meant) = meant_by(name, &known) {
                tracing::warn!("{name} is not a setting, so it is ignored; did you mean {meant}?");
            }
        }
    }
}

fn known_names<'a>(labels: impl Iterator<Item = &'a str>) -> Vec<String> {
    let listed =
        EXAMPLE.lines().filter_map(|line| line.trim_start_matches(['#', ' ']).split_once('=')).map(|(name, _)| name);
    let of_agents = labels.flat_map(|label| AGENT_SETTINGS.map(|setting| format!("A2A_AGENT_{label}_{setting}")));
    listed.filter(|name| !name.contains(' ')).map(str::to_owned).chain(of_agents).collect()
}

fn meant_by(name: &str, known: &[String]) -> Option<String> {
    let name_in_capitals = name.to_uppercase();
    let nearest = |candidates: Vec<String>| {
        let most_edits = if name.len() < SHORTEST_GUESSED { 0 } else { 2 };
        let edits = |candidate: &String| strsim::osa_distance(&name_in_capitals, candidate);
        candidates.into_iter().min_by_key(edits).filter(|nearest| edits(nearest) <= most_edits && nearest != name)
    };
    // An agent's label is the operator's own, so only what follows it is compared.
    match name_in_capitals.strip_prefix("A2A_AGENT_") {
        Some(rest) => nearest(known_names(rest.match_indices('_').map(|(end, _)| &rest[..end]))),
        None => nearest(known.to_vec()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_names_what_was_meant() {
        for (name, meant) in [
            ("llm_model", Some("LLM_MODEL")),
            ("LLM_APIKEY", Some("LLM_API_KEY")),
            ("port", Some("PORT")),
            ("A2A_AGENT_MY_SPA_APPROVALS", Some("A2A_AGENT_MY_SPA_APPROVAL")),
            ("A2A_AGENT_MY_SPA_APPROVAL", None),
            ("HOME", None),
            ("RESTAURANT_KEY", None),
        ] {
            assert_eq!(meant_by(name, &known_names([].into_iter())).as_deref(), meant, "{name}");
        }
    }
}
