//! A2A push notifications. A caller chooses the address, so it must be on the operator's list.

use super::{Clients, PushHosts, Refusal, send};
use crate::{
    adapters::a2a::{
        model::{Event, Version},
        view,
    },
    domain::{notice::PushTarget, record::TurnRecord},
    ports::Undelivered,
};

pub(super) async fn post(
    clients: &Clients,
    hosts: &PushHosts,
    to: &PushTarget,
    turns: &[TurnRecord],
) -> Result<(), Undelivered> {
    let url = hosts.admit(&to.url).ok_or(Undelivered::ForGood("PUSH_ALLOWED_HOSTS no longer has its host".into()))?;
    let Some(last) = turns.last() else { return Ok(()) };
    let version = if to.is_0_3 { Version::V0_3 } else { Version::V1 };
    let body = version.event(&Event::Task(view::task(turns, last, false, Some(0))));
    let mut request =
        clients.post(&url)?.header("Content-Type", version.pick("application/json", "application/a2a+json"));
    if let Some(token) = &to.token {
        request = request.header("X-A2A-Notification-Token", token);
    }
    if let Some((scheme, Some(credentials))) = &to.authorization {
        request = request.header("Authorization", format!("{scheme} {credentials}"));
    }
    send(request.body(body.to_string())).await.map_err(|refusal| match refusal {
        Refusal::Gone => Undelivered::ForGood("its receiver answered 410 Gone".into()),
        Refusal::Other(failure) => failure,
    })
}
