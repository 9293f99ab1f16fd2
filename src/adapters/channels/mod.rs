//! Telegram and Zalo. What arrives becomes a turn, and every turn's answer leaves through the outbox.

mod arrival;
mod bot;
mod markup;
mod receiving;
mod telegram;
mod zalo;

use std::sync::Arc;

pub use bot::Bot;
use markup::Span;
pub use receiving::BotDoor;

use crate::{
    adapters::wire::why_unanswered,
    domain::{
        channel::Channel,
        content::Part,
        profile::Profile,
        record::TurnRecord,
        report::{Report, paragraphs},
        text::code_span,
    },
    ports::{Delivered, Undelivered},
};

pub const WEBHOOK_PATH: &str = "/channels/";

pub fn without_markup(markdown: &str) -> String {
    markup::plain(&markup::quote_code(markup::read(markdown)))
}

fn answer_of(report: &Report) -> Vec<Span> {
    let failure = (!report.state.is_answered()).then(|| why_unanswered(report).to_owned());
    let links = report.outputs.0.iter().filter_map(|output| match output {
        Part::Link(link) => Some(format!("{} {}", code_span(&link.name), code_span(&link.url))),
        _ => None,
    });
    // Read apart, so that a fence which the model leaves open cannot take in the engine's lines.
    let blocks = [report.reply.clone(), paragraphs(links.chain(failure)), report.notice.clone()];
    markup::join(blocks.iter().map(|block| markup::read(block)))
}

/// Sends one message of a turn's answer.
pub async fn deliver(
    bots: &[Arc<Bot>],
    profile: &Profile,
    turn: &TurnRecord,
    part: usize,
) -> Result<Delivered, Undelivered> {
    let found = bots.iter().find_map(|bot| Some((bot, bot.channel.chat_of(&turn.key)?)));
    let (bot, chat) = found.ok_or(Undelivered::ForGood("its chat service is no longer configured".into()))?;
    let answer = turn.report.as_ref().map(answer_of).unwrap_or_default();
    let parts = match bot.channel {
        Channel::Telegram => markup::split(answer, telegram::LONGEST_TEXT),
        Channel::Zalo => markup::split(markup::quote_code(answer), zalo::LONGEST_TEXT),
    };
    let Some(spans) = parts.get(part) else { return Ok(Delivered::Whole) };
    let is_last = part + 1 == parts.len();
    let message = match bot.channel {
        Channel::Telegram => telegram::answer(chat, spans, turn, is_last.then_some(profile)),
        Channel::Zalo => zalo::message(chat, &markup::plain(spans)),
    };
    bot.call("sendMessage", message).await?;
    Ok(if is_last { Delivered::Whole } else { Delivered::Part })
}
