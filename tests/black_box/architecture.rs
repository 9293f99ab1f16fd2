//! Imports point inward, and form no cycles.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use syn::{
    UseTree,
    visit::{self, Visit},
};

/// Each layer with the layers and the outside crates that it may use. `None` allows every crate.
const LAYERS: [(&str, &str, Option<&str>); 5] = [
    (
        "domain",
        "",
        Some(
            "croner hashlink indexmap jiff pulldown_cmark regex rust_stemmers serde serde_json sha2 thiserror toml unicode_normalization uuid whatlang",
        ),
    ),
    ("ports", "domain", Some("async_trait jiff serde_json thiserror tracing")),
    ("app", "domain ports", Some("futures jiff parking_lot thiserror tokio tokio_util tracing uuid")),
    ("specialists", "domain", None),
    ("adapters", "domain ports app specialists", None),
];
const IMPURE: [&str; 9] = [
    "std::fs",
    "std::io",
    "std::net",
    "std::env",
    "std::process",
    "std::thread",
    "std::time::Instant",
    "std::time::SystemTime",
    "uuid::Uuid::new_v4",
];
const ACYCLIC: [&str; 4] = ["domain", "adapters::http", "adapters::mcp", "adapters::offline"];

/// Every path that a module names outside its tests, from the root of its crate.
#[derive(Default)]
struct Paths {
    module: Vec<String>,
    found: Vec<String>,
}

impl Paths {
    fn of(module: &str, source: &str) -> Vec<String> {
        let mut paths = Self { module: module.split("::").map(Into::into).collect(), found: Vec::new() };
        paths.visit_file(&syn::parse_file(source).unwrap());
        paths.found
    }

    fn add(&mut self, path: &[String]) {
        let supers = path.iter().take_while(|part| *part == "super").count();
        let base = if supers > 0 { &self.module[..self.module.len() - supers] } else { &[] };
        self.found.push([base, &path[supers..]].concat().join("::"));
    }

    fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(prefix, item)),
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.add(&with(ident))
            }
            UseTree::Glob(_) => self.add(prefix),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_use_tree(&mut self, tree: &UseTree) {
        self.add_tree(&[], tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.add(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        let inner = regex::Regex::new(r"\w+(?: :: \w+)+").unwrap();
        for path in inner.find_iter(&call.tokens.to_string()) {
            self.add(&Vec::from_iter(path.as_str().split(" :: ").map(String::from)));
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }
}

/// Each module under `module`, with the paths that it names.
fn modules(module: &str) -> Vec<(String, Vec<String>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.replace("::", "/"));
    let read = |path: std::path::PathBuf| {
        let name = match path.file_stem().unwrap().to_str().unwrap() {
            "examples" | "simulation" => return Vec::new(),
            "mod" => module.to_owned(),
            stem => format!("{module}::{stem}"),
        };
        if path.is_dir() {
            return modules(&name);
        }
        let paths = Paths::of(&format!("crate::{name}"), &std::fs::read_to_string(path).unwrap());
        vec![(name, paths)]
    };
    std::fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

fn is_allowed(module: &str, path: &str, dependencies: &toml::Table) -> bool {
    let (layer, inner, crates) = LAYERS.into_iter().find(|(layer, ..)| module.starts_with(layer)).unwrap();
    let lists = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
    match Vec::from_iter(path.split("::"))[..] {
        ["crate", "ports", ..] if module.starts_with("adapters::http") => false,
        ["crate", other, ..] => other == layer || lists(inner, other),
        [.., "now"] if layer == "domain" => false,
        _ if layer == "domain" && IMPURE.iter().any(|impure| path.starts_with(impure)) => false,
        [name, ..] if dependencies.keys().any(|known| known.replace('-', "_") == name) => {
            crates.is_none_or(|crates| lists(crates, name))
        }
        _ => true,
    }
}

fn dependencies() -> toml::Table {
    include_str!("../../Cargo.toml").parse::<toml::Table>().unwrap()["dependencies"].as_table().unwrap().clone()
}

#[test]
fn no_layer_reaches_outward() {
    let (dependencies, mut wrong) = (dependencies(), Vec::new());
    for (module, paths) in LAYERS.into_iter().flat_map(|(layer, ..)| modules(layer)) {
        let outward = paths.iter().filter(|path| !is_allowed(&module, path, &dependencies));
        wrong.extend(outward.map(|path| format!("{module} uses {path}")));
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    for (module, source) in [
        ("domain::x", "use crate::{domain::ids, ports};"),
        ("domain::x", "use std::{fmt, fs};"),
        ("domain::x", "use super::super::app as inner;"),
        ("domain::x", "use {serde, reqwest::*};"),
        ("domain::x", "fn f() { format!(\"{}\", fastrand::u8(..)); }"),
        ("domain::x", "fn f() { jiff::Timestamp::now(); }"),
        ("app::x", "fn f(_: Vec<sqlx::Error>) {}"),
        ("adapters::http::x", "use crate::{ports::Journal};"),
    ] {
        let paths = Paths::of(&format!("crate::{module}"), source);
        assert!(paths.iter().any(|path| !is_allowed(module, path, &dependencies())), "{source}");
    }
}

#[test]
fn modules_import_each_other_one_way() {
    for parent in ACYCLIC {
        let child = |path: &str| Some(path.strip_prefix(parent)?.strip_prefix("::")?.split("::").next()?.to_owned());
        let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (module, paths) in modules(parent) {
            let Some(name) = child(&module) else { continue };
            let others =
                paths.iter().filter_map(|path| child(path.strip_prefix("crate::")?)).filter(|other| *other != name);
            uses.entry(name.clone()).or_default().extend(others);
        }
        // An item of the parent is never peeled off, since the parent imports its children.
        while let Some(leaf) = uses.iter().find(|(_, used)| used.is_empty()).map(|(name, _)| name.clone()) {
            uses.remove(&leaf);
            uses.values_mut().for_each(|used| _ = used.remove(&leaf));
        }
        assert_eq!(uses, BTreeMap::new(), "in {parent}");
    }
}
