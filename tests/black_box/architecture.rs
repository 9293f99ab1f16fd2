//! Imports point inward.

use std::path::Path;

/// Each layer, and what its source may not mention.
const LAYERS: [(&str, &[&str]); 5] = [
    (
        "domain",
        &["ports", "app", "adapters", "wiring", "specialists", "tokio", "std::fs", "std::net", "std::env", "tracing"],
    ),
    ("ports", &["app", "adapters", "wiring", "specialists", "actix_web", "sqlx", "reqwest", "rmcp"]),
    ("app", &["adapters", "wiring", "specialists", "actix_web", "awc", "sqlx", "reqwest", "rmcp", "async_openai"]),
    ("specialists", &["ports", "app", "adapters", "wiring"]),
    ("adapters", &["wiring"]),
];

fn sources(folder: &Path) -> Vec<(String, String)> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => sources(&path),
        false => vec![(path.display().to_string(), std::fs::read_to_string(&path).unwrap())],
    };
    entries.flat_map(read).collect()
}

#[test]
fn no_layer_reaches_outward() {
    for (layer, forbidden) in LAYERS {
        let mention = regex::Regex::new(&format!(r"\b({})::", forbidden.join("|"))).unwrap();
        for (path, text) in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)) {
            assert_eq!(mention.find(&text).map(|found| found.as_str()), None, "{path}");
            assert!(layer != "domain" || !text.contains("::now("), "{path} reads a clock");
        }
    }
}
