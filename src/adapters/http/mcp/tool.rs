//! The tool `ask`.
//!
//! Invariant: its arguments are a model's and approve nothing. Only the answer to an elicitation is a decision.

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ElicitRequest, Implementation,
        InputRequest, InputRequiredResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
        ServerRequest, Tool,
    },
    service::{PeerRequestOptions, RequestContext},
};
use rmcp_actix_web::transport::on_request_extensions;
use serde_json::{Value, json};
use uuid::Uuid;

use super::wording::{self, Question};
use crate::{
    adapters::http::{
        problem::{Problem, STORE_IS_DOWN},
        site::Site,
    },
    app::Update,
    domain::{
        approval::ReceiptStatus,
        ids::{ConversationKey, UserId},
        language::Language,
        report::Report,
        request::{Caller, Input, TurnRequest},
        rules::Identity,
        schedule::given,
    },
};

const NAME: &str = "ask";
const QUESTION: &str = "decision";
/// Turns in one call. Clients give up after ten rounds.
const MOST_TURNS: usize = 8;

#[derive(Clone)]
pub struct Agent(pub Arc<Site>);

#[derive(Clone)]
pub struct Asker {
    pub user: UserId,
    pub identity: Identity,
    pub language: Option<Language>,
    pub base_url: String,
}

/// One call, with the turns that it has taken so far.
struct Call<'a> {
    site: &'a Site,
    asker: &'a Asker,
    context: &'a RequestContext<RoleServer>,
    key: ConversationKey,
    turns: Vec<(String, Report)>,
}

impl ServerHandler for Agent {
    fn get_info(&self) -> ServerConfig {
        let identity = Implementation::new(&*self.0.engine.profile().name, env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(identity)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let profile = self.0.engine.profile();
        let properties = json!({
            "message": { "type": "string", "description": "What the user wants, with all the details." },
            "conversation": { "type": "string", "description": "From an earlier result, to go on from there." },
        });
        let schema = json!({ "type": "object", "properties": properties, "required": ["message"] });
        let description = format!(
            "Asks {}. {} It has the user confirm any change itself; you cannot confirm for them.",
            profile.title(),
            profile.description
        );
        Ok(ListToolsResult::with_all_items(vec![Tool::new(
            NAME,
            description,
            schema.as_object().cloned().unwrap_or_default(),
        )]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let asker = on_request_extensions(&context.extensions).and_then(|own| own.get::<Asker>());
        let asker = asker.ok_or(ErrorData::invalid_request("It names no user.", None))?;
        if request.name != NAME {
            return Err(ErrorData::invalid_params(format!("The only tool is `{NAME}`."), None));
        }
        let refusal = |problem: Problem| CallToolResult::error(vec![ContentBlock::text(problem.message)]).into();
        Ok(self.answer(request, asker, &context).await.unwrap_or_else(refusal))
    }
}

impl Agent {
    async fn answer(
        &self,
        request: CallToolRequestParams,
        asker: &Asker,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Problem> {
        let (site, arguments) = (&*self.0, Value::from(request.arguments.unwrap_or_default()));
        let session =
            given(&arguments, "conversation").map_or_else(|| format!("mcp-{}", Uuid::new_v4().simple()), Into::into);
        let session = session.try_into().map_err(|rule| Problem::invalid(format!("conversation {rule}.")))?;
        let mut call = Call {
            site,
            asker,
            context,
            key: ConversationKey { user: asker.user.clone(), session },
            turns: Vec::new(),
        };
        let mut reply = None;
        if let Some(state) = request.request_state {
            call.take_up(&state).await?;
            reply = Some(request.input_responses.and_then(|mut all| all.remove(QUESTION)).unwrap_or_default());
        } else {
            let message = Input::message(
                given(&arguments, "message").unwrap_or_default(),
                Vec::new(),
                site.engine.profile().conduct.message_chars,
            );
            call.recall_doubts().await?;
            call.run(message.map_err(|why| Problem::invalid(why.to_string()))?).await?;
        }
        let has_sessions = context.protocol_version().is_none_or(|version| version.has_initialize());
        while let Some(question) = call.question() {
            let answer = match reply.take() {
                Some(reply) => reply,
                None if has_sessions => call.elicit(&question).await.unwrap_or_default(),
                None => return Ok(call.come_back_with(&question).map_or_else(|| call.result().into(), Into::into)),
            };
            let Some(decisions) = question.decisions(&answer) else { break };
            if let Err(problem) = call.run(Input::Decisions(decisions)).await {
                // An earlier round may have acted, so its receipts must not be lost.
                let mut so_far = call.result();
                so_far.content.push(ContentBlock::text(problem.message));
                return Ok(so_far.into());
            }
        }
        Ok(call.result().into())
    }
}

impl Call<'_> {
    /// The state names only the user's own turns, and a card is decided once, so it needs no seal and no store.
    async fn take_up(&mut self, state: &str) -> Result<(), Problem> {
        for id in state.split(',').take(MOST_TURNS) {
            let turn = self.site.engine.turn(&self.asker.user, id).await?;
            let (key, report) =
                turn.and_then(|turn| Some((turn.key, turn.report?))).ok_or_else(|| Problem::not_found("request"))?;
            self.key = key;
            self.turns.push((id.to_owned(), report));
        }
        Ok(())
    }

    /// The call that sent a write may have been cut off, and its host never told.
    async fn recall_doubts(&mut self) -> Result<(), Problem> {
        let last = self
            .site
            .engine
            .turns(&self.key, u64::MAX, 1)
            .await?
            .pop()
            .filter(|turn| turn.ticket.request.input.text().is_none());
        let has_doubt =
            |report: &Report| report.receipts.iter().any(|receipt| receipt.status == ReceiptStatus::Unknown);
        self.turns.extend(last.and_then(|turn| Some((turn.ticket.request.id, turn.report.filter(has_doubt)?))));
        Ok(())
    }

    async fn run(&mut self, input: Input) -> Result<(), Problem> {
        let (engine, Asker { identity, language, .. }) = (&self.site.engine, self.asker.clone());
        let request = TurnRequest {
            caller: Caller::Relay,
            detached: true,
            identity,
            accept_language: language,
            ..engine.request(input)
        };
        let mut following = engine.submit(self.key.clone(), request).await?;
        let id = following.id.clone();
        let Some(outcome) = self.context.ct.run_until_cancelled(following.outcome()).await else {
            return Err(Problem::invalid("The call was given up. Its turn goes on in the conversation."));
        };
        let Update::Ended(report) = outcome else {
            return Err(Problem::invalid(format!(
                "{STORE_IS_DOWN} The request may still be carried out: {}",
                self.link()
            )));
        };
        self.turns.push((id, *report));
        Ok(())
    }

    fn question(&self) -> Option<Question> {
        let elicitation = self.context.client_capabilities()?.elicitation?;
        let takes_forms = elicitation.form.is_some() || elicitation.url.is_none();
        let (_, report) = self.turns.last().filter(|_| takes_forms && self.turns.len() < MOST_TURNS)?;
        Question::of(report, &self.site.engine.profile())
    }

    fn request_for(question: &Question) -> Option<ElicitRequest> {
        Some(ElicitRequest::new(serde_json::from_value(question.parameters()).ok()?))
    }

    async fn elicit(&self, question: &Question) -> Option<Value> {
        let patience = PeerRequestOptions::with_timeout(self.site.engine.profile().conduct.approval_lifetime);
        let asked = self
            .context
            .peer
            .send_request_with_option(ServerRequest::ElicitRequest(Self::request_for(question)?), patience);
        let answer =
            self.context.ct.run_until_cancelled(async { asked.await.ok()?.await_response().await.ok() }).await??;
        Some(json!(answer))
    }

    fn come_back_with(&self, question: &Question) -> Option<InputRequiredResult> {
        let requests = [(QUESTION.to_owned(), InputRequest::Elicitation(Self::request_for(question)?))];
        let state: Vec<_> = self.turns.iter().map(|(id, _)| id.as_str()).collect();
        Some(InputRequiredResult::new(Some(requests.into()), Some(state.join(","))))
    }

    fn link(&self) -> String {
        let mut place = url::form_urlencoded::Serializer::new(String::new());
        place.append_pair("user", &self.key.user).append_pair("session", &self.key.session);
        format!("{}/#{}", self.asker.base_url, place.finish())
    }

    fn result(&self) -> CallToolResult {
        let reports: Vec<_> = self.turns.iter().map(|(_, report)| report).collect();
        wording::result(&reports, &self.site.engine.profile(), &self.key.session, &self.link())
    }
}
