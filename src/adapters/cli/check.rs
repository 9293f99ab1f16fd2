//! `concierge check`: tries every dependency without changing anything, and says how to fix what fails.

use std::{collections::HashMap, sync::Arc};

use futures::future::join_all;
use serde_json::json;

use crate::{
    adapters::{
        a2a::A2aClient,
        config::{AgentConfig, Settings},
        documents,
    },
    app::{Directory, Model},
    domain::{
        call::CallError,
        catalog::{Catalog, Offer, ToolSpec},
        ids::UserId,
        language::Language,
        model::{ModelRequest, Purpose, Situation},
        profile::{ServerPolicy, is_named},
        rules::Rule,
        selection,
        text::one_line,
        thread::Thread,
    },
    ports::{Address, Embedder, Listener, RemoteAgents, ToolRequest, ToolStep, Tools, discard_text},
};

/// What was found, or what to do.
pub type Verdict = Result<String, String>;

pub struct Checker<'a> {
    pub settings: &'a Settings,
    pub config: &'a AgentConfig,
    pub models: Vec<Model>,
    pub embedder: Option<Arc<dyn Embedder>>,
    pub agents: Arc<A2aClient>,
    pub tools: Arc<dyn Tools>,
    pub user: UserId,
}

/// Prints each verdict, and says whether all are good.
pub fn report(verdicts: &[(String, Verdict)]) -> bool {
    for (subject, verdict) in verdicts {
        let (mark, text) = verdict.as_ref().map_or_else(|advice| ("FAIL", advice), |finding| ("ok  ", finding));
        println!("{mark}  {subject}: {}", one_line(text, 2_000));
    }
    verdicts.iter().all(|(_, verdict)| verdict.is_ok())
}

impl Checker<'_> {
    pub async fn run(&self) -> Vec<(String, Verdict)> {
        let servers = self
            .config
            .profile
            .servers
            .iter()
            .filter(|policy| self.config.documents.is_none() || policy.name != documents::SERVER)
            .map(async |policy| (format!("tool server {}", policy.name), self.server(policy).await));
        let models = self.models.iter().enumerate().map(async |(place, model)| {
            (format!("{} {}", if place == 0 { "model" } else { "fallback" }, model.name), self.model(place).await)
        });
        let (mut verdicts, agents, servers) = tokio::join!(join_all(models), self.agents(), join_all(servers));
        if let Some(embedder) = &self.embedder {
            let vectors = embedder
                .embed(vec!["hello".into()])
                .await
                .map(|vectors| format!("{} dimensions", vectors[0].values.len()));
            verdicts.push((
                "embeddings".into(),
                vectors.map_err(|error| format!("{error}; for embeddings these are the EMBEDDING_ variables")),
            ));
        }
        if let Some(issuer) = &self.settings.access.issuer {
            verdicts.push(("signing keys".into(), issuer.fetch_keys().await.map(|count| format!("{count} found"))));
        }
        if let Some(provider) = &self.settings.access.provider {
            verdicts
                .push(("sign-in".into(), provider.check().await.map(|count| format!("{count} signing keys found"))));
        }
        for bot in &self.config.bots {
            verdicts.push((bot.channel.name().into(), bot.check().await.map(|name| format!("the bot is {name}"))));
        }
        verdicts
            .into_iter()
            .chain(agents)
            .chain(servers)
            .chain(self.documents().await)
            .chain(self.rules().await)
            .collect()
    }

    async fn documents(&self) -> Vec<(String, Verdict)> {
        let Some(folder) = &self.config.documents else { return Vec::new() };
        let (verdict, skipped) = match folder.survey().await {
            Ok((0, _, skipped)) => {
                (Err("the folder holds no Markdown, text, HTML or PDF file that can be read".into()), skipped)
            }
            Ok((files, passages, skipped)) => (Ok(format!("{files} files, {passages} passages")), skipped),
            Err(why) => (Err(why), Vec::new()),
        };
        let skipped = skipped
            .into_iter()
            .map(|(name, why)| (format!("document {}", one_line(&name, 300)), Err(format!("skipped: {why}"))));
        [("documents".to_owned(), verdict)].into_iter().chain(skipped).collect()
    }

    async fn catalog(&self) -> Arc<Catalog> {
        let directory =
            Directory::start(Arc::new(self.config.profile.clone()), self.agents.clone(), self.tools.clone(), None);
        directory.first_round().await;
        directory.catalog().await
    }

    async fn rules(&self) -> Vec<(String, Verdict)> {
        let rules = &self.config.profile.rules;
        if rules.is_empty() {
            return Vec::new();
        }
        let catalog = self.catalog().await;
        let verdict = |rule: &Rule| {
            let covered: Vec<_> =
                catalog.tools.iter().filter(|spec| rule.covers(spec)).map(|spec| &*spec.name).collect();
            match rule.mistake(&catalog) {
                Some(_) if covered.is_empty() && catalog.has_locked_tools() => {
                    Ok("it may cover a tool behind a sign-in".into())
                }
                mistake => mistake.map_or(Ok(format!("covers {}", covered.join(", "))), Err),
            }
        };
        rules.iter().map(|rule| (rule.label(), verdict(rule))).collect()
    }

    async fn model(&self, place: usize) -> Verdict {
        let Some(endpoint) = self.config.models.get(place).map(|model| &model.endpoint) else {
            let is_alone = self.config.agents.is_empty() && self.config.profile.servers.is_empty();
            let limit = if is_alone { ", and has no agent or tool server to pass a request to" } else { "" };
            return Ok(format!("the offline planner stands in for a model{limit}"));
        };
        // A provider refuses a whole request for one tool that it dislikes, so the agent's own go too.
        let mut catalog = Catalog::clone(&*self.catalog().await);
        let own_tools = catalog.offered().count();
        catalog.add([ToolSpec::ask_user().into()]);
        let situation = Situation {
            catalog: Arc::new(catalog.clone()),
            now: jiff::ZonedDateTime::now(),
            language: Language::English,
            recalled: Vec::new(),
            pinned: Vec::new(),
            had_cards: false,
            is_only_consent: false,
            user: self.user.clone(),
        };
        let question = "Use your tool ask_user to ask me which city I live in.".into();
        let mut request = ModelRequest::single(Purpose::Converse(situation), "You use tools when asked to.", question);
        let budget = self.config.profile.conduct.context_tokens;
        request.tools = selection::fitting(catalog.offered().cloned().collect(), &request.rounds, budget);
        let taken = match request.tools.len() > own_tools {
            true => format!("the agent's {own_tools}"),
            false => format!("{} of the agent's {own_tools}, and can search for the rest", request.tools.len() - 2),
        };
        let at = endpoint.base_url.origin().ascii_serialization();
        match self.models[place].llm.complete(&request, discard_text(), Arc::new(drop)).await {
            Ok(completion) if completion.step.is_answer() => Err(format!(
                "it answers at {at} but called no tool; choose {} that can",
                if endpoint.settings.is_empty() { "an LLM_MODEL" } else { "a model" }
            )),
            Ok(_) => Ok(format!("answers at {at}, and calls tools; it took {taken}")),
            Err(error) => Err(format!("at {at}, {error}")),
        }
    }

    async fn agents(&self) -> Vec<(String, Verdict)> {
        let tried = join_all(self.config.agents.iter().map(async |agent| {
            let card = self.agents.discover(&agent.label).await?;
            let thread = Thread { context: "concierge-check".into(), task: None };
            let to = Address::new(agent.label.clone(), self.user.clone(), thread, "check".into());
            self.agents.probe(&to).await.map(|()| card)
        }));
        let mut names = HashMap::new();
        let verdicts = self.config.agents.iter().zip(tried.await).map(|(agent, card)| {
            let verdict = card.map_err(|error| error.to_string()).and_then(|card| {
                match names.insert(card.name.clone(), &agent.label) {
                    Some(other) => {
                        Err(format!("it would be skipped, since {other} is also named {}; rename one card", card.name))
                    }
                    None if card.relays => Ok(format!("{}, which asks before it changes anything", card.name)),
                    None => Ok(card.name),
                }
            });
            (format!("agent {}", agent.label), verdict)
        });
        verdicts.collect()
    }

    async fn server(&self, policy: &ServerPolicy) -> Verdict {
        let tools = self.tools.list(&policy.name).await.map_err(|error| error.to_string())?;
        if policy.is_personal {
            return Ok("it answers; each user signs in to it, so its tools cannot be checked here".into());
        }
        let names = policy
            .allow
            .iter()
            .flatten()
            .map(|name| (name, ServerPolicy { allow: Some(vec![name.clone()]), ..ServerPolicy::default() }));
        if let Some((name, _)) = names.into_iter().find(|(_, only)| !tools.iter().any(|tool| only.allows(&tool.name))) {
            return Err(format!("`allow` names {name}, which the server does not list"));
        }
        // A gateway lists tools that its policy then denies, so one that only reads is called.
        if let Some(tool) = tools.iter().find(|tool| policy.allows(&tool.name) && tool.only_reads(policy)) {
            let (server, user) = (policy.name.clone(), self.user.clone());
            let request = ToolRequest {
                server,
                tool: tool.name.clone(),
                arguments: json!({}),
                user,
                step: ToolStep::Start,
                patience: None,
            };
            match self.tools.call(&request, Listener::default()).await {
                Err(CallError::Denied) => {
                    return Err(format!(
                        "{} is denied; allow `<connector>__<tool>` for this runtime's iam:<token_sub> in the gateway's Policy Group",
                        tool.name
                    ));
                }
                Err(error @ CallError::NotConnected) => return Err(format!("{}: {error}", tool.name)),
                _ => {}
            }
        }
        if let Some(tool) = tools.iter().find(|tool| policy.is_check(&tool.name) && !tool.only_reads(policy)) {
            return Err(format!("`check` names {}, which is not read-only, so it is never asked", tool.name));
        }
        let names = policy.checks.iter().flat_map(|(tool, check)| [tool.as_str(), check]);
        let lacking: Vec<_> = names.filter(|name| !tools.iter().any(|tool| is_named(name, &tool.name))).collect();
        let tools: Vec<_> = tools.iter().filter(|tool| tool.offer == Offer::Always).collect();
        Ok(match lacking.is_empty() {
            true => format!("{} tools", tools.len()),
            false => format!(
                "{} tools; `check` names {}, which it lacks, so cards go unchecked",
                tools.len(),
                lacking.join(", ")
            ),
        })
    }
}
