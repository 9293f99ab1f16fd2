//! The `mcpServers` file of other MCP hosts.

use std::{path::Path, sync::LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{
    env::{Env, web_url},
    server_entry::{EnvEntry, ServerEntry, WebUrl},
};
use crate::domain::{catalog::tool_name, ids::Name};

/// Those of other hosts that hold tools back. To ignore one would offer them all.
const RESTRICTIONS: [&str; 6] =
    ["disabledTools", "enabledTools", "includeTools", "excludeTools", "allowedTools", "tools"];

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(?:env:)?([^}:]*)(?::-([^}]*)|(:[^}]*))?\}").expect("a test uses it"));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    /// VS Code says `servers`.
    #[serde(alias = "servers")]
    mcp_servers: IndexMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    command: Option<String>,
    #[serde(default)]
    args: Vec<Value>,
    env: Option<IndexMap<String, Value>>,
    cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: Option<IndexMap<String, Value>>,
    #[serde(default)]
    disabled: bool,
    enabled: Option<bool>,
    #[serde(flatten)]
    others: IndexMap<String, Value>,
}

/// Puts the file's servers in front of those of the agent file, which may add settings to them.
pub fn merge(
    text: &str,
    folder: &Path,
    own: &mut IndexMap<Name, ServerEntry>,
    is_stand_in: impl Fn(&str) -> bool,
    env: &Env,
) -> Result<()> {
    let File { mcp_servers } =
        jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default())?;
    let mut all = IndexMap::new();
    for (written, entry) in mcp_servers {
        let name: Name = tool_name(&written).parse().context("a server has no name")?;
        let added = own.shift_remove(&name).unwrap_or_default();
        let is_on = !entry.disabled && entry.enabled != Some(false);
        if is_on && is_stand_in(&name) {
            all.insert(name, added);
        } else if is_on {
            let server = Expander { env, folder, used: Vec::new() }
                .server(entry, added, &name)
                .with_context(|| format!("the server `{written}`"))?;
            ensure!(all.insert(name.clone(), server).is_none(), "two servers are both known as `{name}`; rename one");
        }
    }
    all.extend(std::mem::take(own));
    *own = all;
    Ok(())
}

struct Expander<'a> {
    env: &'a Env,
    folder: &'a Path,
    used: Vec<(String, String)>,
}

impl Expander<'_> {
    fn server(mut self, entry: Entry, mut added: ServerEntry, name: &str) -> Result<ServerEntry> {
        let restricts = |key: &&&str| {
            entry
                .others
                .get(**key)
                .is_some_and(|list| list.as_array().is_none_or(|list| !list.is_empty() && list != &["*"]))
        };
        if let Some(key) = RESTRICTIONS.iter().find(restricts).filter(|_| added.allow.is_none()) {
            bail!("`{key}` is not read; name the tools that may be called in `allow` of [mcp.{name}]");
        }
        ensure!(
            added.url.is_none() && added.url_env.is_none() && added.command.is_none(),
            "[mcp.{name}] may add settings to it, but no `url` or `command`"
        );
        ensure!(!entry.others.contains_key("envFile"), "`envFile` is not read; put its variables in `env`");
        ensure!(entry.command.is_some() != entry.url.is_some(), "give either `command` or `url`");
        if let Some(url) = entry.url {
            added.url = Some(WebUrl(web_url(&self.text(&url)?).map_err(|problem| anyhow!("`url` {problem}"))?));
        }
        let command = entry.command.map(Value::from).into_iter().chain(entry.args);
        added.command =
            Some(command.map(|word| self.value(&word)).collect::<Result<_>>()?).filter(|_| added.url.is_none());
        let folder = std::path::absolute(self.folder.join(self.text(entry.cwd.as_deref().unwrap_or("."))?))?;
        ensure!(folder.is_dir(), "`cwd`: there is no folder {}", folder.display());
        added.folder = Some(folder);
        for (header, value) in entry.headers.unwrap_or_default() {
            if !added.headers.keys().chain(added.headers_env.keys()).any(|own| own.eq_ignore_ascii_case(&header)) {
                added.headers.insert(header, self.value(&value)?);
            }
        }
        let EnvEntry { inherited, templates, values } = &mut added.env;
        for (variable, value) in entry.env.unwrap_or_default() {
            if !templates.contains_key(&variable) && !inherited.contains(&variable) {
                values.insert(variable, self.value(&value)?);
            }
        }
        added.substituted.extend(self.used);
        Ok(added)
    }

    /// People write a port as a number.
    fn value(&mut self, value: &Value) -> Result<String> {
        match value {
            Value::String(text) => self.text(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => bail!("`args`, `env` and `headers` hold only text"),
        }
    }

    fn text(&mut self, text: &str) -> Result<String> {
        expand(text, self.env, self.folder, &mut self.used)
    }
}

/// Replaces `${NAME}`, `${env:NAME}` and `${NAME:-default}`, and notes each variable in `used`.
pub fn expand(text: &str, env: &Env, folder: &Path, used: &mut Vec<(String, String)>) -> Result<String> {
    let (mut expanded, mut from) = (String::new(), 0);
    for found in VARIABLE.captures_iter(text) {
        ensure!(found.get(3).is_none(), "{} has no value here; write ${{NAME}} for a variable", &found[0]);
        let value = match &found[1] {
            "workspaceFolder" => std::path::absolute(folder.join("."))?.display().to_string(),
            name => {
                let set = env.text(if name == "userHome" { "HOME" } else { name })?;
                used.extend(set.map(|value| (name.to_owned(), value.to_owned())));
                let default = found.get(2).map(|default| default.as_str());
                set.or(default).with_context(|| format!("the variable {name} is not set"))?.to_owned()
            }
        };
        expanded += &(text[from..found.get_match().start()].to_owned() + &value);
        from = found.get_match().end();
    }
    Ok(expanded + &text[from..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_written_in_each_hosts_way() {
        let mut env = Env::default();
        env.add("A", "${B}").unwrap();
        let expanded = |text| expand(text, &env, Path::new("/srv"), &mut Vec::new()).map_err(|error| error.to_string());
        assert_eq!(
            expanded("$A ${A} ${env:A} ${B:-b:c} ${B:-} ${workspaceFolder}/x").unwrap(),
            "$A ${B} ${B} b:c  /srv/x"
        );
        assert_eq!(expanded("${B}").unwrap_err(), "the variable B is not set");
        assert!(expanded("${input:key}").unwrap_err().contains("${input:key}"));
    }
}
