//! Which conversation a request belongs to, and whether it has been answered before.
//!
//! Invariant: a yes counts only for a card in the history that came with it, and the same history is one turn.

use actix_web::HttpRequest;
use uuid::Uuid;

use super::request::{Chat, EXCHANGES_READ, MARK_DIGITS};
use crate::{
    adapters::{
        SESSION_HEADER,
        http::{
            problem::Problem,
            reading::{LONGEST_LIST, header, parse_name},
            site::Site,
        },
    },
    app::{Refusal, StoreError},
    domain::{
        ids::{ConversationKey, UserId},
        record::TurnRecord,
        report::{Report, paragraphs},
        retold,
        text::one_line,
        thread::sha256_hex,
    },
};

const CHAT_HEADERS: [&str; 3] = [SESSION_HEADER, "X-OpenWebUI-Chat-Id", "X-Conversation-Id"];
const PREFIX: &str = "chat-";
/// Begins the retry key of a request that came with a history.
const RESENT: &str = "resent-";
const CHATS_COMPARED: usize = 20;
/// Of a first message, in characters.
const OPENING_COMPARED: usize = 200;

/// A chat, its last turns, and the number of the one that the history ends with.
type Placed = (ConversationKey, Vec<TurnRecord>, u64);

pub struct Placement {
    pub key: ConversationKey,
    pub last_seen: Option<u64>,
    pub retry_key: Option<String>,
    pub answered_in: Option<String>,
    /// What reminders and work in the background have said since. These clients cannot be told of it sooner.
    pub unseen: String,
    /// Without a chat header, it tells this chat from another with the same words.
    pub mark: Option<String>,
}

pub async fn find(site: &Site, http: &HttpRequest, user: UserId, chat: &Chat) -> Result<Placement, Problem> {
    let given_key = header(http, "Idempotency-Key");
    let named = CHAT_HEADERS.iter().find_map(|name| Some(parse_name(name, Some(header(http, name)?))));
    let is_named = named.is_some();
    let found = if !is_named { by_history(site, &user, chat).await? } else { None };
    let (key, turns, ends_with) = match found {
        Some((key, turns, turn)) => (key, turns, Some(turn)),
        None => {
            let fresh = given_key.map_or_else(|| Uuid::new_v4().simple().to_string(), sha256_hex);
            let session = named.unwrap_or_else(|| parse_name("", Some(&format!("{PREFIX}{}", &fresh[..32]))))?;
            let key = ConversationKey { user, session };
            let turns = site.engine.turns(&key, u64::MAX, EXCHANGES_READ).await?;
            let ends_with = retold::place(&chat.history, &turns).map(|place| place.turn);
            (key, turns, ends_with)
        }
    };
    // Otherwise the client sends only what is new. With one that resends, no history means the first message again.
    let has_resent =
        |turn: &TurnRecord| turn.ticket.request.retry_key.as_ref().is_some_and(|key| key.starts_with(RESENT));
    let resends = !chat.history.is_empty() || turns.iter().any(has_resent);
    let last_seen = ends_with.or(resends.then_some(0));
    let own_turns = turns.iter().filter(|turn| turn.ticket.request.input.is_from_user()).count();
    let said = chat.history.iter().flat_map(|one| [&one.message, &one.answer]).chain(&chat.message);
    let files: Vec<_> = chat.files.iter().map(|file| file.bytes.len()).collect();
    let wish = match given_key {
        Some(given) => Some(given.to_owned()),
        None if chat.history.is_empty() && own_turns > 1 => None,
        None => Some(format!("{} {:?} {files:?}", key.session, Vec::from_iter(said))),
    };
    let wish = wish.map(|wish| format!("{}{}", if chat.history.is_empty() { "" } else { RESENT }, sha256_hex(&wish)));
    let is_attempt = |turn: &&TurnRecord| {
        turn.ticket.request.retry_key.as_ref().zip(wish.as_ref()).is_some_and(|(key, wish)| key.starts_with(wish))
    };
    let attempts: Vec<_> = turns.iter().filter(is_attempt).collect();
    if attempts.iter().any(|turn| turn.ticket.request.input.text().as_deref() != chat.message.as_deref().map(str::trim))
    {
        return Err(Refusal::KeyReused.into());
    }
    // One that failed with nothing sent may be tried again.
    let stands = |turn: &&&TurnRecord| turn.report.as_ref().is_none_or(Report::has_an_outcome);
    let answered = attempts.last().filter(stands);
    let earlier =
        turns.iter().rev().skip_while(|turn| answered.is_some_and(|own| own.ticket.number <= turn.ticket.number));
    let news = earlier.take_while(|turn| !turn.ticket.request.input.is_from_user() || !turn.state.is_answered());
    let news = news.filter(|turn| turn.ticket.request.input.is_unprompted()).filter_map(|turn| turn.report.as_ref());
    let news: Vec<_> = news.map(|report| report.response()).collect();
    // Only a message that the user writes after reading those can answer a card that they raised.
    let last_own = turns.iter().rfind(|turn| turn.ticket.request.input.is_from_user()).map(|turn| turn.ticket.number);
    Ok(Placement {
        last_seen: last_seen.or(last_own),
        retry_key: wish.map(|wish| format!("{wish}.{}", attempts.len())),
        answered_in: answered.map(|turn| turn.ticket.request.id.clone()),
        mark: (!is_named).then(|| key.session[key.session.len().saturating_sub(MARK_DIGITS)..].to_owned()),
        unseen: paragraphs(news.into_iter().rev()),
        key,
    })
}

/// Of the user's latest chats, the one that holds most of the history, and of those the newest.
async fn by_history(site: &Site, user: &UserId, chat: &Chat) -> Result<Option<Placed>, Problem> {
    let Some(first) = chat.history.first().map(|first| one_line(&first.message, OPENING_COMPARED)) else {
        return Ok(None);
    };
    let mut sessions = site.engine.sessions(user, "", None, LONGEST_LIST).await?;
    sessions
        .retain(|session| session.id.starts_with(PREFIX) && chat.mark.iter().all(|mark| session.id.ends_with(mark)));
    sessions.sort_by_key(|session| !first.starts_with(&session.title));
    let (mut best, mut most) = (None, 0);
    for session in sessions.into_iter().take(CHATS_COMPARED) {
        let key = ConversationKey { user: user.clone(), session: session.id };
        let turns = match site.engine.turns(&key, u64::MAX, EXCHANGES_READ).await {
            Err(StoreError::Unreadable(_)) => continue,
            read => read?,
        };
        if let Some(place) = retold::place(&chat.history, &turns).filter(|place| place.matches > most) {
            (best, most) = (Some((key, turns, place.turn)), place.matches);
        }
        if most == chat.history.len() {
            break;
        }
    }
    Ok(best)
}
