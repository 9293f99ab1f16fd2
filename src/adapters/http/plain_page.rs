//! A page of two lines, for the end of a sign-in.

use actix_web::{HttpResponse, http::StatusCode};

pub fn plain_page(status: StatusCode, heading: &str, advice: &str, back_to: Option<&str>) -> HttpResponse {
    let [heading, advice] = [heading, advice].map(ammonia::clean);
    let link = back_to.map(|url| format!("<p><a href=\"{}\">Try again</a></p>", ammonia::clean_text(url)));
    let page = format!(
        "<!doctype html><html lang=\"en\"><meta name=\"viewport\" content=\"width=device-width\">\
        <meta name=\"color-scheme\" content=\"light dark\"><title>{heading}</title><h1>{heading}</h1><p>{advice}</p>{}",
        link.unwrap_or_default()
    );
    HttpResponse::build(status)
        .content_type("text/html; charset=utf-8")
        .insert_header(("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"))
        .insert_header(("Referrer-Policy", "no-referrer"))
        .body(page)
}
