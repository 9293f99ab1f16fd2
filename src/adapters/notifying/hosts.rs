//! The hosts that `PUSH_ALLOWED_HOSTS` lists.

use anyhow::{Context, Result};
use url::Url;

/// Each is a host, perhaps with `*.` before it, and its port unless any will do.
#[derive(Clone, Default)]
pub struct PushHosts(Vec<(String, Option<u16>)>);

impl PushHosts {
    pub fn read(list: &str) -> Result<Self> {
        let entry = |written: &str| {
            let (prefix, rest) = written.strip_prefix("*.").map_or(("", written), |rest| ("*.", rest));
            let url = Url::parse(&format!("http://{rest}"))
                .ok()
                .filter(|_| !rest.contains(['*', '/', '@', '?', '#', '\\']))?;
            let has_port = rest.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let host =
                url.host_str().filter(|_| prefix.is_empty() || url.domain().is_some_and(|name| name.contains('.')))?;
            Some((format!("{prefix}{host}"), url.port_or_known_default().filter(|_| has_port)))
        };
        let written = list.split(',').map(str::trim).filter(|one| !one.is_empty());
        let read = |one| {
            entry(one).with_context(|| format!("`{one}` must be like example.com, example.com:8443 or *.example.com"))
        };
        written.map(read).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn admit(&self, url: &str) -> Option<Url> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@'))?;
        let fits = |(host, port): &(String, Option<u16>)| {
            let is_its_host = match host.strip_prefix('*') {
                Some(ending) => url.domain().is_some_and(|name| name.ends_with(ending)),
                None => url.host_str() == Some(host),
            };
            is_its_host && port.is_none_or(|port| url.port_or_known_default() == Some(port))
        };
        self.0.iter().any(fits).then_some(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_host_is_admitted() {
        let hosts = PushHosts::read("Hooks.example.com, *.example.org:8443,[::1]:80").unwrap();
        for (url, is_admitted) in [
            ("https://hooks.example.com:9/a", true),
            ("https://a.b.example.org:8443", true),
            ("http://[::1]/", true),
            ("http://[::1]:81/", false),
            ("https://example.org:8443", false),
            ("https://a.example.org", false),
            ("https://badexample.org:8443", false),
            ("https://hooks.example.com.other.test", false),
            ("https://hooks.example.com@other.test", false),
            ("https://a:b@hooks.example.com", false),
            ("ftp://hooks.example.com", false),
        ] {
            assert_eq!(hosts.admit(url).is_some(), is_admitted, "{url}");
        }
    }

    #[test]
    fn an_entry_that_would_admit_too_much_is_refused() {
        for entry in ["*", "*.com", "a.*.com", "https://example.com", "example.com/hooks", "*.127.0.0.1"] {
            assert!(PushHosts::read(entry).is_err(), "{entry}");
        }
    }
}
