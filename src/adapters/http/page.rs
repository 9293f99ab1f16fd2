//! The pages, and the Markdown that they show.

use std::{collections::HashSet, sync::LazyLock};

use actix_web::{HttpRequest, HttpResponse, get, post, web};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::{problem::Problem, reading, site::Shared};
use crate::domain::addresses;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors";
const NOBODY: &str = "'none'";
/// The sanitiser's time grows with the square of the depth.
const DEEPEST_NESTING: usize = 32;

#[derive(rust_embed::Embed)]
#[folder = "web"]
struct Assets;

static SANITISER: LazyLock<ammonia::Builder> = LazyLock::new(|| {
    let mut rules = ammonia::Builder::default();
    rules
        .rm_tags(["img"])
        .url_schemes(HashSet::from(["http", "https", "mailto"]))
        .url_relative(ammonia::UrlRelative::Deny);
    rules.set_tag_attribute_value("a", "target", "_blank");
    rules
});

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((index, staff, asset, widget, logo, render));
}

/// `framers` are the sites that may show it in a frame.
fn file(http: &HttpRequest, path: &str, framers: &str) -> Result<HttpResponse, Problem> {
    let file = Assets::get(path).ok_or_else(|| Problem::not_found("file"))?;
    let tag = format!("\"{}\"", BASE64_URL_SAFE_NO_PAD.encode(file.metadata.sha256_hash()));
    let is_cached = reading::header(http, "If-None-Match") == Some(&tag);
    let mut head = if is_cached { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    for header in [
        ("ETag", tag.as_str()),
        ("Cache-Control", "no-cache"),
        ("Content-Security-Policy", &format!("{POLICY} {framers}")),
        ("Referrer-Policy", "no-referrer"),
    ] {
        head.insert_header(header);
    }
    head.content_type(format!("{}; charset=utf-8", file.metadata.mimetype()));
    Ok(if is_cached { head.finish() } else { head.body(file.data.into_owned()) })
}

#[get("/")]
async fn index(site: Shared, http: HttpRequest) -> Result<HttpResponse, Problem> {
    let origins = site.access.origins.join(" ");
    file(&http, "index.html", if origins.is_empty() { NOBODY } else { &origins })
}

#[get("/widget.js")]
async fn widget(http: HttpRequest) -> Result<HttpResponse, Problem> {
    file(&http, "widget.js", NOBODY)
}

#[get("/logo")]
async fn logo(site: Shared) -> Result<HttpResponse, Problem> {
    let picture = site.engine.profile().page.logo.clone().ok_or_else(|| Problem::not_found("logo"))?;
    Ok(HttpResponse::Ok()
        .content_type(picture.media_type)
        .insert_header(("Cache-Control", "max-age=300"))
        // An SVG can hold scripts.
        .insert_header(("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox"))
        .body(web::Bytes::from_owner(picture.bytes)))
}

#[get("/staff")]
async fn staff(http: HttpRequest) -> Result<HttpResponse, Problem> {
    file(&http, "staff.html", NOBODY)
}

#[get("/assets/{path:.*}")]
async fn asset(http: HttpRequest, path: web::Path<String>) -> Result<HttpResponse, Problem> {
    file(&http, &path, NOBODY)
}

#[derive(Deserialize, Validate, ToSchema)]
struct Texts {
    #[validate(length(max = 200, message = "must hold at most 200 items"))]
    texts: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Rendered {
    html: Vec<String>,
}

/// Turns Markdown into safe HTML. Raw HTML is escaped, and images become links.
#[utoipa::path(request_body = Texts, responses((status = 200, description = "One for each text", body = Rendered)))]
#[post("/api/render")]
async fn render(site: Shared, body: web::Payload) -> Result<web::Json<Rendered>, Problem> {
    let Texts { texts } = reading::json(&site, body).await?;
    let html = web::block(move || texts.iter().map(|text| to_html(text)).collect()).await;
    Ok(web::Json(Rendered {
        html: html.map_err(|error| Problem::unavailable("The text could not be rendered.", error))?,
    }))
}

/// "42." and "150000. That is all" are answers, though Markdown reads them as lists.
fn with_bare_numbers_escaped(markdown: &str) -> String {
    let (mut escaped, mut copied) = (String::new(), 0);
    for (event, place) in Parser::new(markdown).into_offset_iter() {
        if let Event::Start(Tag::List(Some(first))) = event
            && let Some(mark) = markdown[place.clone()].find(['.', ')']).map(|mark| place.start + mark)
            && (first >= 100 || markdown[mark + 1..place.end].trim().is_empty())
            && mark > copied
        {
            escaped.extend([&markdown[copied..mark], "\\"]);
            copied = mark;
        }
    }
    escaped + &markdown[copied..]
}

fn to_html(markdown: &str) -> String {
    let (markdown, mut depth) = (with_bare_numbers_escaped(markdown), 0);
    let events = Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).filter(|event| {
        depth += usize::from(matches!(event, Event::Start(_)));
        let is_kept = depth <= DEEPEST_NESTING || !matches!(event, Event::Start(_) | Event::End(_));
        depth -= usize::from(matches!(event, Event::End(_)));
        is_kept
    });
    let harmless = events.map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        Event::Start(Tag::Image { link_type, dest_url, title, id }) => {
            Event::Start(Tag::Link { link_type, dest_url, title, id })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        Event::SoftBreak => Event::HardBreak,
        other => other,
    });
    let mut in_link_or_code = 0;
    let linked = TextMergeStream::new(harmless).flat_map(|event| {
        in_link_or_code += usize::from(matches!(event, Event::Start(Tag::Link { .. } | Tag::CodeBlock(_))));
        in_link_or_code -= usize::from(matches!(event, Event::End(TagEnd::Link | TagEnd::CodeBlock)));
        match event {
            Event::Text(text) if in_link_or_code == 0 => with_links(&text),
            other => vec![other],
        }
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, linked);
    // The policy allows no inline style.
    let html =
        html.replace("<th style=\"text-align: ", "<th align=\"").replace("<td style=\"text-align: ", "<td align=\"");
    SANITISER.clean(&html).to_string()
}

fn with_links(text: &str) -> Vec<Event<'static>> {
    let (mut events, mut rest) = (Vec::new(), text);
    let plain = |text: &str| Event::Text(text.to_owned().into());
    for address in
        addresses::in_text(text).filter(|found| found.starts_with("https://") || found.starts_with("http://"))
    {
        let Some((before, after)) = rest.split_once(address) else { break };
        let link = Tag::Link {
            link_type: LinkType::Autolink,
            dest_url: address.to_owned().into(),
            title: "".into(),
            id: "".into(),
        };
        events.extend([plain(before), Event::Start(link), plain(address), Event::End(TagEnd::Link)]);
        rest = after;
    }
    events.push(plain(rest));
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_address_is_a_link_to_itself_outside_code_and_other_links() {
        let html =
            to_html("See https://a.example/x_y?b=1&c=2. `https://b.example` [https://c.example](https://d.example)");
        let address = "https://a.example/x_y?b=1&amp;c=2";
        assert!(html.contains(&format!("href=\"{address}\"")) && html.contains(&format!(">{address}</a>. ")), "{html}");
        assert_eq!(html.matches("<a ").count(), 2, "{html}");
    }

    #[test]
    fn a_number_with_a_full_stop_is_an_answer_and_not_a_list() {
        assert_eq!(to_html("42."), "<p>42.</p>\n");
        assert_eq!(
            to_html("Total:\n\n150000. That is **all**."),
            "<p>Total:</p>\n<p>150000. That is <strong>all</strong>.</p>\n"
        );
        assert_eq!(to_html("2. Hue\n3. Sapa"), "<ol start=\"2\">\n<li>Hue</li>\n<li>Sapa</li>\n</ol>\n");
        assert_eq!(to_html("```\n4711.\n```"), "<pre><code>4711.\n</code></pre>\n");
    }

    #[test]
    fn markup_stays_text_and_nothing_is_fetched() {
        let html = to_html("<script>x</script>\n\n![map](https://example.com/m.png) [go](javascript:alert(1)) <b>");
        assert!(html.contains("&lt;script&gt;") && html.contains("&lt;b&gt;") && html.contains(">map</a>"), "{html}");
        assert!(!html.contains("<img") && !html.contains("javascript"), "{html}");
        assert_eq!(to_html(&format!("{} deep", ">".repeat(5_000))).matches("<blockquote>").count(), DEEPEST_NESTING);
    }
}
