//! The proxy variables, which awc does not read. They are matched as for our other requests.

use std::{io, sync::LazyLock};

use actix_service::Service;
use actix_tls::connect::{ConnectError, ConnectInfo, Connection, Connector};
use awc::{ClientRequest, http::Uri};
use hyper_util::client::proxy::matcher::Matcher;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use url::Url;

use crate::adapters::outbound::is_loopback;

const LARGEST_HEAD: usize = 16 << 10;

static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

struct Proxy {
    address: Uri,
    login: Option<String>,
}

fn proxy_for(url: &Url) -> Option<Proxy> {
    let found = PROXIES.intercept(&url.as_str().parse().ok()?).filter(|_| !is_loopback(url))?;
    let login = found.basic_auth().and_then(|login| login.to_str().ok()).map(Into::into);
    Some(Proxy { address: found.uri().to_string().parse().ok()?, login })
}

/// A plain request goes to the proxy with its whole URL as the path. Proxies refuse tunnels to port 80.
pub fn route(request: ClientRequest, url: &str) -> ClientRequest {
    let Some(url) = Url::parse(url).ok().filter(|url| url.scheme() == "http") else { return request };
    let Some(Proxy { address, login }) = proxy_for(&url) else { return request };
    let mut parts = address.into_parts();
    parts.path_and_query = url.as_str().parse().ok();
    let request = request.uri(parts).insert_header(("Host", &url[url::Position::BeforeHost..url::Position::AfterPort]));
    login.into_iter().fold(request, |request, login| request.insert_header(("Proxy-Authorization", login)))
}

/// For https, through a tunnel. awc adds the TLS.
pub async fn connect(to: ConnectInfo<Uri>) -> Result<Connection<Uri, TcpStream>, ConnectError> {
    let (target, direct) = (to.request().clone(), Connector::default().service());
    let url = Url::parse(&target.to_string()).ok().filter(|url| url.scheme() == "https");
    let Some(Proxy { address, login }) = url.and_then(|url| proxy_for(&url)) else { return direct.call(to).await };
    if address.scheme_str() != Some("http") {
        tracing::error!("agents can be reached only through a proxy whose address begins with http://");
        return Err(ConnectError::Io(io::ErrorKind::Unsupported.into()));
    }
    let (mut stream, _) = direct.call(ConnectInfo::new(address)).await?.into_parts();
    tunnel(&mut stream, &format!("{}:{}", to.hostname(), to.port()), login).await.map_err(ConnectError::Io)?;
    Ok(Connection::new(target, stream))
}

async fn tunnel(stream: &mut TcpStream, place: &str, login: Option<String>) -> io::Result<()> {
    let login = login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default();
    stream.write_all(format!("CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{login}\r\n").as_bytes()).await?;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < LARGEST_HEAD {
        head.push(stream.read_u8().await?);
    }
    let is_open = head.split(|byte| *byte == b' ').nth(1).is_some_and(|status| status.starts_with(b"2"));
    if is_open { Ok(()) } else { Err(io::ErrorKind::ConnectionRefused.into()) }
}
