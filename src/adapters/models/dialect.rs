//! The parameters that one provider takes, learnt from its refusals.

use std::collections::BTreeSet;

use super::endpoint::Api;

/// One departure from the request that we would rather send.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quirk {
    RenamesMaxTokens,
    ToolsNeedNoReasoning,
    TakesNoImages,
    /// On the calls that another provider made, too.
    NeedsSignatures,
    /// On every message of the model's, those that another provider or the engine wrote too.
    NeedsReasoning,
    /// Its signed reasoning no longer fits the conversation, as after a summary or a new prompt.
    RefusesBlocks,
    Refuses(&'static str),
}

pub type Dialect = BTreeSet<Quirk>;

/// Each optional parameter, and the words by which a refusal may name it.
const PARAMETERS: [(&str, &[&str]); 7] = [
    ("max_completion_tokens", &["max_completion_tokens", "completion tokens"]),
    (
        "max_tokens",
        &[
            "max_tokens",
            "max tokens",
            "max_new_tokens",
            "max_output_tokens",
            "maxoutputtokens",
            "max_completion_tokens",
            "in the completion",
            "in the output",
            "output tokens",
        ],
    ),
    ("temperature", &["temperature"]),
    ("stream_options", &["stream_options", "include_usage"]),
    (
        "reasoning_effort",
        &[
            "reasoning_effort",
            "reasoning effort",
            "reasoningeffort",
            "reasoning value",
            "support thinking",
            "reasoning.effort",
            "effort parameter",
            "output_config.effort",
            "adaptive",
        ],
    ),
    ("include", &["encrypted content is not supported", "'include'"]),
    // Refusals of a schema have no common wording, and the prompt asks for the same JSON.
    ("response_format", &[""]),
];

impl Quirk {
    pub const NO_SCHEMA: Self = Self::Refuses("response_format");

    /// What `refusal` suggests trying. `has` says whether we chose to send a parameter.
    pub fn suggested_by(refusal: &str, has: impl Fn(&str) -> bool, tools: usize, known: &Dialect) -> Option<Self> {
        let refusal = refusal.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| refusal.contains(word));
        let is_too_large = says(&["too large", "context length"]);
        let special = [
            (Self::RenamesMaxTokens, has("max_tokens") && says(&["max_completion_tokens"]) && !is_too_large),
            (
                Self::RefusesBlocks,
                says(&["thinking"]) && says(&["signature", "cannot be modified"])
                    || says(&["invalid_encrypted_content"]),
            ),
            (Self::NeedsSignatures, says(&["missing a thought_signature"])),
            (Self::NeedsReasoning, says(&["must be passed back", "missing `reasoning_content`"])),
            (Self::ToolsNeedNoReasoning, tools > 0 && says(&["reasoning_effort"]) && says(&["tools"])),
        ];
        let refused = PARAMETERS.map(|(name, words)| (Self::Refuses(name), has(name) && says(words)));
        special.into_iter().chain(refused).find(|(quirk, fits)| *fits && !known.contains(quirk)).map(|(quirk, _)| quirk)
    }

    /// Whether a refusal says that pictures are not taken at all, and not that this one is wrong.
    pub fn blames_images(refusal: &str) -> bool {
        let refusal = refusal.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| refusal.contains(word));
        says(&["must be a string", "expected a string", "unknown variant `image_url`"])
            || says(&["image", "vision", "multimodal"])
                && says(&["support", "not a multimodal", "not enabled"])
                && !says(&["format", "size"])
    }

    /// For the log.
    pub fn advice(self, api: Api) -> String {
        match self {
            Self::Refuses(name) if api != Api::Chat => format!("the provider refuses its form of {name}, so it is left out"),
            Self::RenamesMaxTokens => "the provider wants max_completion_tokens for max_tokens; to skip this first refusal, set \
                 LLM_EXTRA_BODY={\"max_tokens\":null,\"max_completion_tokens\":8000}"
                .into(),
            Self::ToolsNeedNoReasoning => {
                "the provider takes tools only without reasoning; to skip this first refusal, set LLM_REASONING_EFFORT=none".into()
            }
            Self::RefusesBlocks => "the provider refused its own earlier reasoning".into(),
            Self::TakesNoImages => "the model takes no images, so it and its users are told what it cannot see".into(),
            Self::NeedsSignatures => "the provider wants every call signed, so unsigned ones get its stand-in".into(),
            Self::NeedsReasoning => "the provider wants reasoning_content on every reply, so it is sent even if empty".into(),
            Self::Refuses(name) => format!(
                "the provider refuses {name}, so it is left out; to skip this first refusal, set LLM_EXTRA_BODY={{\"{name}\":null}}"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Quirk::*, *};

    #[test]
    fn a_refusal_suggests_a_change_only_to_what_was_sent() {
        let has = |name: &str| ["max_tokens", "temperature"].contains(&name);
        for (refusal, tools, quirk) in [
            ("'max_tokens' is not supported with this model. Use 'max_completion_tokens'", 0, Some(RenamesMaxTokens)),
            ("'max_tokens' or 'max_completion_tokens' is too large: 8000", 0, Some(Refuses("max_tokens"))),
            ("`temperature` is deprecated for this model.", 0, Some(Refuses("temperature"))),
            ("Function tools with reasoning_effort are not supported", 1, Some(ToolsNeedNoReasoning)),
            ("Unknown field stream_options", 0, None),
            ("invalid_request", 150, None),
        ] {
            assert_eq!(Quirk::suggested_by(refusal, has, tools, &Dialect::new()), quirk, "{refusal}");
        }
    }
}
