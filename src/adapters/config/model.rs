//! Which models an agent asks: those of its `[model]`, or the one of the `LLM_` variables.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::{
    env::Env,
    server_entry::WebUrl,
    settings::{Numbers, Settings},
};
use crate::{
    adapters::models::{Api, ModelEndpoint, Tuning},
    domain::spending::Price,
};

pub const NO_MODEL: &str = "no model is configured. Set LLM_API_KEY for GreenNode, LLM_BASE_URL and LLM_MODEL for another provider, or LLM_MODEL=offline";
pub const OPENAI: &str = "https://api.openai.com/v1";
pub const ANTHROPIC: &str = "https://api.anthropic.com/v1";
const GREENNODE_MODELS: &str = "https://maas-llm-aiplatform-hcm.api.vngcloud.vn/v1";
const DEFAULT_MODEL: &str = "z-ai/glm-5.3-flash";
const MOST_FALLBACKS: usize = 8;

#[derive(Clone)]
pub struct ModelConfig {
    pub endpoint: ModelEndpoint,
    pub tuning: Tuning,
    pub requests_per_minute: Option<NonZeroUsize>,
    pub price: Option<Price>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelEntry {
    provider: Option<Api>,
    name: Option<String>,
    base_url: Option<WebUrl>,
    base_url_env: Option<String>,
    api_key_env: Option<String>,
    reasoning_effort: Option<String>,
    price: Option<PriceEntry>,
    #[serde(default)]
    fallback: Vec<ModelEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PriceEntry {
    input: f64,
    cached: Option<f64>,
    output: f64,
}

/// Its own, then its fallbacks. None stands for the offline planner.
pub fn models(mut entry: ModelEntry, env: &Env, settings: &Settings) -> Result<Vec<ModelConfig>> {
    let fallbacks = std::mem::take(&mut entry.fallback);
    ensure!(fallbacks.len() <= MOST_FALLBACKS, "[model] may have {MOST_FALLBACKS} fallbacks at most");
    let Some(own) = model(entry, env, settings).context("[model]")? else { return Ok(Vec::new()) };
    let mut models = vec![own];
    for (fallback, number) in fallbacks.into_iter().zip(1..) {
        models.extend(model(fallback, env, settings).with_context(|| format!("[[model.fallback]] {number}"))?);
    }
    Ok(models)
}

fn model(entry: ModelEntry, env: &Env, settings: &Settings) -> Result<Option<ModelConfig>> {
    let ModelEntry { provider, name, base_url, base_url_env, api_key_env, reasoning_effort, price, fallback } = entry;
    ensure!(fallback.is_empty(), "a fallback has none of its own; list them all as [[model.fallback]]");
    let not_set = |name: &str| match name
        .bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
    {
        true => format!("the variable {name} is not set"),
        // It may be the key itself.
        false => "`api_key_env` and `base_url_env` each take the name of a variable that is set".to_owned(),
    };
    let base_url = match (base_url, base_url_env, provider, &api_key_env) {
        (Some(_), Some(_), ..) => bail!("give `base_url` or `base_url_env`, not both"),
        (Some(WebUrl(url)), ..) => Some(url),
        (_, Some(variable), ..) => Some(env.url(&variable)?.with_context(|| not_set(&variable))?),
        (.., None) => None,
        (.., Some(Api::Messages), Some(_)) => Some(ANTHROPIC.parse()?),
        (.., Some(_), Some(_)) => Some(OPENAI.parse()?),
        (.., None, Some(_)) => bail!("`api_key_env` needs `provider` or `base_url`, to say where the key goes"),
    };
    let mut config = match (base_url, settings.model.clone()) {
        (Some(base_url), _) => {
            let key = |variable: String| provider_key(env, &variable)?.with_context(|| not_set(&variable));
            let endpoint = ModelEndpoint {
                api: Api::default(),
                base_url,
                api_key: api_key_env.map(key).transpose()?,
                model: name.clone().context("`name` is missing")?,
                timeout: Numbers::seconds(settings.numbers.llm_timeout_seconds),
                settings: vec![("LLM_API_KEY", "the key of `api_key_env`"), ("LLM_BASE_URL", "`base_url`")],
            };
            ModelConfig { endpoint, tuning: Tuning::default(), requests_per_minute: None, price: None }
        }
        (None, Some(of_variables)) => of_variables,
        (None, None) if settings.lacks_model => bail!("it has no `base_url` or `api_key_env`, and {NO_MODEL}"),
        (None, None) => return Ok(None),
    };
    if let Some(name) = name {
        ensure!(!name.trim().is_empty(), "`name` is empty");
        // The variables' effort is for the variables' model.
        if name != config.endpoint.model || name == DEFAULT_MODEL {
            config.tuning.reasoning_effort =
                (name == DEFAULT_MODEL).then(|| config.tuning.reasoning_effort.take().unwrap_or("low".into()));
        }
        config.endpoint.model = name;
        config.endpoint.settings.extend([("LLM_MODEL", "`name`"), ("LLM_REASONING_EFFORT", "`reasoning_effort`")]);
    }
    config.endpoint.api = provider.unwrap_or_default();
    config.tuning.reasoning_effort =
        reasoning_effort.map(|effort| effort.to_lowercase()).or(config.tuning.reasoning_effort);
    if let Some(PriceEntry { input, cached, output }) = price {
        let cached = cached.unwrap_or(input);
        ensure!(
            [input, cached, output].iter().all(|price| (0.0..=1e9).contains(price)),
            "a `price` must be from 0 to a billion"
        );
        config.price = Some(Price { input, cached, output });
    }
    Ok(Some(config))
}

pub fn names_a_provider(env: &Env) -> bool {
    env.has("LLM_API_KEY") || env.has("LLM_BASE_URL")
}

/// That of the `LLM_` variables.
pub(super) fn endpoint(env: &Env, timeout: Duration) -> Result<Option<ModelEndpoint>> {
    let (base_url, api_key, model) =
        (env.url("LLM_BASE_URL")?, provider_key(env, "LLM_API_KEY")?, env.text("LLM_MODEL")?);
    if model == Some("offline") || !names_a_provider(env) {
        return Ok(None);
    }
    let base_url = base_url.unwrap_or(GREENNODE_MODELS.parse()?);
    Ok(Some(ModelEndpoint {
        api: Api::Chat,
        base_url,
        api_key,
        model: model.unwrap_or(DEFAULT_MODEL).to_owned(),
        timeout,
        settings: Vec::new(),
    }))
}

/// `docker run --env-file` keeps the quotes around a value, and no provider's key has any.
fn provider_key(env: &Env, name: &str) -> Result<Option<SecretString>> {
    Ok(env.secret(name)?.map(|key| key.expose_secret().trim_matches(['"', '\'']).trim_start_matches("Bearer ").into()))
}

pub(super) fn tuning(env: &Env) -> Result<Tuning> {
    let extra_body: serde_json::Map<_, _> =
        env.parsed("LLM_EXTRA_BODY", r#"a JSON object, such as {"top_p":0.9}"#)?.unwrap_or_default();
    ensure!(
        ["messages", "tools"].iter().all(|name| !extra_body.contains_key(*name)),
        "LLM_EXTRA_BODY cannot set `messages` or `tools`"
    );
    // Unless told otherwise, the default model reasons at its highest effort.
    let usual = env.text("LLM_MODEL")?.is_none_or(|model| model == DEFAULT_MODEL).then_some("low");
    Ok(Tuning { reasoning_effort: env.text("LLM_REASONING_EFFORT")?.or(usual).map(str::to_lowercase), extra_body })
}

pub(super) fn embeddings(env: &Env, timeout: Duration) -> Result<Option<ModelEndpoint>> {
    let Some(model) = env.text("EMBEDDING_MODEL")? else { return Ok(None) };
    let models_url = env.url("LLM_BASE_URL")?.or(env.has("LLM_API_KEY").then_some(GREENNODE_MODELS.parse()?));
    let base_url =
        env.url("EMBEDDING_BASE_URL")?.or(models_url.clone()).context("EMBEDDING_MODEL needs EMBEDDING_BASE_URL")?;
    let models_key =
        provider_key(env, "LLM_API_KEY")?.filter(|_| models_url.is_some_and(|url| url.origin() == base_url.origin()));
    Ok(Some(ModelEndpoint {
        api: Api::Chat,
        settings: Vec::new(),
        api_key: provider_key(env, "EMBEDDING_API_KEY")?.or(models_key),
        base_url,
        model: model.to_owned(),
        timeout,
    }))
}
