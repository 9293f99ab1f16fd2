//! What earlier releases and the Python samples have stored.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    adapters::{agentbase::checkpoint, stored},
    domain::{
        content::nests_within_limit,
        event::Event,
        markers::{NO_TEXT, marked},
        step::Step,
    },
};

/// What cannot be read back would leave its conversation stuck.
pub fn assert_storable(step: Step) {
    stored::read_events(stored::FORMAT, &stored::write_events(&[Event::Replied(step)]).unwrap()).unwrap();
}

/// Whatever is read from the first format can be stored in the present one, and stays the same.
pub fn format_1(text: &str) {
    let again = marked(&stored::result_from_markers(text));
    assert_eq!(again.replace(NO_TEXT, ""), text.replace(NO_TEXT, ""), "the model would read another result");

    if !serde_json::from_str::<Value>(text).is_ok_and(|json| nests_within_limit(&json)) {
        return;
    }
    if let Ok(events) = stored::read_events(1, text) {
        assert_eq!(stored::read_events(stored::FORMAT, &stored::write_events(&events).unwrap()).unwrap(), events);
    }
    if let Ok(ticket) = stored::read_ticket(text) {
        assert_eq!(stored::read_ticket(&stored::write_ticket(&ticket).unwrap()).unwrap(), ticket);
    }
}

/// The bytes are tried as the whole channel, and as one message in it.
pub fn python_checkpoint(bytes: &[u8]) {
    let pack = |value: rmpv::Value| {
        let mut packed = Vec::new();
        rmpv::encode::write_value(&mut packed, &value).unwrap();
        packed
    };
    let typed = |packed: &[u8]| json!({ "type": "msgpack", "data": BASE64_STANDARD.encode(packed) });
    let map = |name: &str, value| rmpv::Value::Map(vec![(name.into(), value)]);
    let versions = pack(map("channel_versions", map("messages", "1".into())));
    let one_message = pack(vec![rmpv::Value::Ext(5, bytes.to_vec())].into());
    for (checkpoint, channel) in [(&*versions, bytes), (&*versions, &*one_message), (bytes, &*one_message)] {
        let events = [
            json!({ "event_type": "checkpoint", "checkpoint_id": "1", "checkpoint_data": typed(checkpoint) }),
            json!({ "event_type": "channel_data", "channel": "messages", "version": "1", "value": typed(channel) }),
        ];
        let transcript = checkpoint::read(&events).unwrap_or_default();
        transcript.turns.into_iter().flat_map(|(_, steps)| steps).chain(transcript.cut_turn).for_each(assert_storable);
    }
}
