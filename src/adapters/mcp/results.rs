//! A tool's result, as the model reads it. It is read as plain JSON, so that one odd part cannot cost the others.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{
    adapters::credentials::Credentials,
    domain::{
        call::{CallError, CallResult, Reply, ReplyKind},
        content::Part,
        file::{Link, RawFile},
        text::one_line,
    },
};

/// `reader` is the tool that follows this server's links.
pub fn read(result: &Value, credentials: &Credentials, reader: Option<&str>) -> CallResult {
    let blocks = || result["content"].as_array().into_iter().flatten();
    let (mut pieces, mut files, mut parts) =
        (Vec::new(), Vec::new(), Vec::from_iter(blocks().filter_map(|block| link(block, credentials))));
    for block in blocks() {
        match file(block, credentials) {
            Some(file) => files.push(file),
            None => pieces.push(text_of(block)),
        }
    }
    if let Some(data) = result.get("structuredContent").filter(|data| !data.is_null() && !repeats(data, &pieces)) {
        pieces.push(data.to_string());
        parts.extend(
            serde_json::from_str(&credentials.redact(&data.to_string())).ok().and_then(|data| Part::data(&data)),
        );
    }
    if let Some(reader) = reader.filter(|_| blocks().any(|block| block["type"] == "resource_link")) {
        pieces.push(format!("({reader} reads such a link.)"));
    }
    let text = pieces.join("\n");
    match result["isError"] == true {
        true if is_denial(&text) => Err(CallError::Denied),
        true => Ok(Reply::new(ReplyKind::Failure, credentials.redact_error(&text))),
        false => {
            let mut reply = Reply { files, ..Reply::answer(credentials.redact(&text)) };
            parts.retain(|part| !matches!(part, Part::Link(link) if credentials.redact(&link.url) != link.url));
            reply.content.0.extend(parts);
            Ok(reply)
        }
    }
}

pub fn is_denial(text: &str) -> bool {
    text.to_lowercase().contains("denied by policy")
}

fn file(block: &Value, credentials: &Credentials) -> Option<RawFile> {
    let (holder, encoded) = if block["resource"].is_object() { (&block["resource"], "blob") } else { (block, "data") };
    let bytes = BASE64_STANDARD.decode(holder[encoded].as_str()?.trim()).ok()?;
    let bytes =
        String::from_utf8(bytes).map_or_else(|binary| binary.into_bytes(), |text| credentials.redact(&text).into());
    let media_type = credentials.redact(holder["mimeType"].as_str().unwrap_or_default());
    let named = holder["uri"].as_str().and_then(|uri| uri.split(['?', '#']).next());
    let named = named.map(|uri| credentials.redact(&percent_encoding::percent_decode_str(uri).decode_utf8_lossy()));
    Some(RawFile { name: named.unwrap_or_else(|| media_type.replace('/', ".")), media_type, bytes: bytes.into() })
}

fn link(block: &Value, credentials: &Credentials) -> Option<Part> {
    let url = url::Url::parse(block["uri"].as_str()?).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let text = |name: &str| block[name].as_str().map(|text| credentials.redact(&one_line(text, 200)));
    Some(Part::Link(Link { name: text("name")?, media_type: text("mimeType"), url: url.into() }))
}

/// Most servers send their data as text too. The official ones also wrap a bare value or list in one field.
fn repeats(data: &Value, pieces: &[String]) -> bool {
    let is_in = |value: &Value, piece: &String| {
        value == piece || serde_json::from_str::<Value>(piece).is_ok_and(|read| read == *value)
    };
    let is_shown = |value: &Value| {
        let is_listed = |items: &Vec<Value>| {
            !items.is_empty()
                && items.len() == pieces.len()
                && items.iter().zip(pieces).all(|(item, piece)| is_in(item, piece))
        };
        pieces.iter().any(|piece| is_in(value, piece)) || value.as_array().is_some_and(is_listed)
    };
    let wrapped = data
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.get("result").or(fields.get("content")));
    is_shown(data) || wrapped.is_some_and(is_shown)
}

fn text_of(block: &Value) -> String {
    let field = |name: &str| one_line(block[name].as_str().unwrap_or_default(), 2_000);
    match (block["text"].as_str().or(block["resource"]["text"].as_str()), block["type"].as_str()) {
        (Some(text), _) => text.to_owned(),
        (None, Some("resource_link")) => {
            format!("[{}]({}) {}", field("name"), field("uri"), field("description")).trim_end().into()
        }
        (None, _) => "[a part that cannot be read]".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_is_added_unless_the_text_holds_it() {
        for (texts, data, read_as) in [
            (vec!["Found 2 rooms."], json!({ "rooms": [1, 2] }), "Found 2 rooms.\n{\"rooms\":[1,2]}"),
            (vec!["{\"seats\": 4}"], json!({ "seats": 4 }), "{\"seats\": 4}"),
            (vec!["Open"], json!({ "result": "Open" }), "Open"),
            (vec!["a", "2"], json!({ "result": ["a", 2] }), "a\n2"),
            (vec![], json!({ "result": [] }), "{\"result\":[]}"),
        ] {
            let content = Value::from_iter(texts.iter().map(|text| json!({ "type": "text", "text": text })));
            let reply = read(&json!({ "content": content, "structuredContent": data }), &Credentials::default(), None);
            assert_eq!(reply.unwrap().content.text(), read_as);
        }
    }

    #[test]
    fn a_key_is_kept_out_of_the_names_of_links_and_files() {
        let credentials = Credentials { api_key: Some("sk-0123456789".into()), ..Credentials::default() };
        let link = json!({ "type": "resource_link", "uri": "https://a.example/", "name": "for sk-0123456789" });
        let file = json!({ "type": "resource", "resource": { "uri": "file:///sk-0123456789.txt", "blob": "aGk=" } });
        let reply = read(&json!({ "content": [link, file] }), &credentials, None).unwrap();
        assert_eq!(reply.files[0].name, "file:///[secret].txt");
        assert!(reply.content.0.iter().any(|part| matches!(part, Part::Link(link) if link.name == "for [secret]")));
    }
}
