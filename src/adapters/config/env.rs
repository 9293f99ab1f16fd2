//! The environment, after `./.env` has filled its gaps.

use std::{collections::HashMap, io::ErrorKind, str::FromStr, sync::LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::{Captures, Regex};
use secrecy::SecretString;
use serde::de::{DeserializeOwned, IntoDeserializer};
use url::Url;

#[derive(Clone, Default)]
pub struct Env(HashMap<String, String>);

impl Env {
    /// Call it before any thread starts: it sets variables, which libraries read too.
    pub fn load() -> Result<Self> {
        match std::fs::read_to_string(".env") {
            Ok(text) => {
                let text = as_the_samples_read_it(text.trim_start_matches('\u{feff}'));
                check_unambiguous(&text)?;
                dotenvy::from_read(text.as_bytes()).map_err(|_| anyhow!(".env cannot be read"))?;
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {}
            Err(error) => bail!(".env cannot be read ({error}); save it as UTF-8 text"),
        }
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Ok(Self(std::env::vars_os().filter_map(text).collect()))
    }

    /// As if `.env` had held it.
    pub fn add(&mut self, name: &str, value: &str) -> Result<()> {
        let earlier = self.0.insert(name.to_owned(), value.to_owned());
        let differs = earlier.is_some_and(|earlier| earlier != value);
        ensure!(!differs, "{name} is set in your shell, which wins over .env; unset it first. Nothing was written");
        Ok(())
    }

    pub fn unset(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| !is_unwanted(name));
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(|name| self.has(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| !value.trim().is_empty())
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        let value = self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
        ensure!(
            !value.is_some_and(|value| value.starts_with("change-me")),
            "{name} is still a placeholder; set it, or remove it"
        );
        Ok(value)
    }

    /// One that can go into a header.
    pub fn secret(&self, name: &str) -> Result<Option<SecretString>> {
        let value = self.text(name)?;
        let is_printable = value.unwrap_or_default().bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
        ensure!(is_printable, "{name} holds a line break or a character outside ASCII; paste it again");
        Ok(value.map(SecretString::from))
    }

    pub fn switch(&self, name: &str) -> Result<Option<bool>> {
        let parse = |value: &str| match value.to_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Ok(true),
            "0" | "false" | "no" | "off" => Ok(false),
            _ => bail!("{name} must be 1 or 0"),
        };
        self.text(name)?.map(parse).transpose()
    }

    pub fn is_on(&self, name: &str) -> Result<bool> {
        Ok(self.switch(name)? == Some(true))
    }

    pub fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        self.text(name)?
            .map(|value| value.parse().ok().with_context(|| format!("{name} must be {expected}")))
            .transpose()
    }

    /// One of the variants of `T`.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parse = |value: &str| T::deserialize(value.to_lowercase().into_deserializer());
        self.text(name)?.map(parse).transpose().map_err(|error: serde::de::value::Error| anyhow!("{name}: {error}"))
    }

    pub fn url(&self, name: &str) -> Result<Option<Url>> {
        self.text(name)?.map(web_url).transpose().map_err(|problem| anyhow!("{name} {problem}"))
    }
}

pub fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url.ok_or("must be a URL that starts with http:// or https://")? {
        url if !url.username().is_empty() || url.password().is_some() => Err("must hold no user name or password"),
        url => Ok(url),
    }
}

/// python-dotenv expands only `${NAME}`, and takes an unquoted value as it stands. dotenvy does so only if told by quotes.
fn as_the_samples_read_it(text: &str) -> String {
    let mut set_above = Vec::new();
    let quote = |line: &str| {
        let Some((name, value)) = line.split_once('=').filter(|(name, _)| !name.trim_start().starts_with('#')) else {
            return format!("{line}\n");
        };
        let value =
            with_defaults(value, |name| set_above.iter().any(|set| set == name) || std::env::var_os(name).is_some());
        set_above.extend(name.split_whitespace().last().map(str::to_owned));
        let quoted = match value.trim_start().chars().next() {
            Some('\'') => return format!("{line}\n"),
            Some('"') => value.trim_start().replace("\\$", "$"),
            _ => {
                let bare = value.split(" #").next().unwrap_or_default().split("\t#").next().unwrap_or_default().trim();
                format!("\"{}\"", bare.replace('\\', "\\\\").replace('"', "\\\""))
            }
        };
        format!("{name}={}\n", quoted.replace('$', "\\$").replace("\\${", "${"))
    };
    text.lines().map(quote).collect()
}

/// dotenvy would read `${NAME:-default}` as empty.
fn with_defaults(value: &str, is_set: impl Fn(&str) -> bool) -> String {
    static DEFAULT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{([^}:]+):-([^}]*)\}").expect("a test uses it"));
    let choose = |found: &Captures| if is_set(&found[1]) { format!("${{{}}}", &found[1]) } else { found[2].to_owned() };
    DEFAULT.replace_all(value, choose).into_owned()
}

/// Tools disagree on a name set twice, so it is not guessed at. No message quotes a value.
fn check_unambiguous(text: &str) -> Result<()> {
    ensure!(!text.contains('\r'), ".env has a carriage return with no line feed; save it with LF or CRLF line endings");
    let mut seen = HashMap::new();
    for setting in dotenvy::from_read_iter(text.as_bytes()) {
        let (name, value) = setting.map_err(|error| {
            let broken =
                if let dotenvy::Error::LineParse(broken, _) = &error { broken.trim().lines().next() } else { None };
            let is_broken =
                |line: &str| !line.trim_start().starts_with('#') && broken.is_some_and(|broken| line.contains(broken));
            let place =
                text.lines().position(is_broken).map(|index| format!(" line {}", index + 1)).unwrap_or_default();
            anyhow!(".env{place}: expected NAME=value, with any quotes closed")
        })?;
        let differs = seen.insert(name.clone(), value.clone()).is_some_and(|earlier| earlier != value);
        ensure!(!differs, ".env sets {name} twice, to different values; keep one");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_stands_in_for_a_name_that_is_not_set() {
        let text =
            as_the_samples_read_it("export ONE_=1\nA=a${ONE_:-z}b\nB=\"a${TWO_:-z}b\"\nC=${TWO_:-}\nD='${TWO_:-z}'");
        let values: Vec<_> = dotenvy::from_read_iter(text.as_bytes()).map(|pair| pair.unwrap().1).collect();
        assert_eq!(values, ["1", "a1b", "azb", "", "${TWO_:-z}"]);
    }
}
