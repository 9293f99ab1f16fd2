//! The code flow with PKCE, against the provider that `OIDC_ISSUER` names.

use jiff::{SignedDuration, Timestamp};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken,
    RequestTokenError, Scope, StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl, basic,
};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    adapters::{
        jwt::{ClaimNames, Issuer, NotVerified},
        outbound::{AUTH_TIMEOUT, LARGEST_AUTH_REPLY, cause, client_for, may_follow, read_body, whole_reply},
    },
    domain::{ids::UserId, rules::Identity, text::one_line},
    ports::StoreError,
};

/// Those of them that the provider has.
const USUAL_SCOPES: [&str; 5] = ["profile", "email", "roles", "groups", "offline_access"];
/// So that a withdrawn role or account is noticed, however long the provider's tokens live.
const LONGEST_UNCHECKED: SignedDuration = SignedDuration::from_mins(15);

#[derive(Debug, thiserror::Error)]
pub enum SignInError {
    /// Only a new sign-in helps. The texts are for the operator.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("the provider refuses this client; check OIDC_CLIENT_ID and OIDC_CLIENT_SECRET")]
    WrongClient,
}

pub struct Registration {
    pub issuer: Url,
    pub client_id: String,
    pub client_secret: Option<SecretString>,
    pub scopes: Option<Vec<String>>,
    pub claims: ClaimNames,
}

pub struct Provider {
    registration: Registration,
    /// At the first use, so that the agent starts while its provider is down.
    found: OnceCell<(Metadata, Issuer)>,
    /// The standard gives a refresh token only with `prompt=consent`. Most providers need none, and some would then
    /// ask an administrator, so it is sent only once it has been found wanting.
    needs_consent: Mutex<Option<bool>>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    end_session_endpoint: Option<Url>,
    scopes_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// What the browser keeps while it is at the provider.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    verifier: String,
    nonce: String,
    /// `None` if it asked for no refresh token.
    has_consent: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Grant {
    claims: Value,
    id_token: String,
    refresh_token: Option<RefreshToken>,
    pub good_until: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
struct WithIdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for WithIdToken {}

type Tokens = StandardTokenResponse<WithIdToken, basic::BasicTokenType>;
type Client<Auth = EndpointSet, Token = EndpointSet> = oauth2::Client<
    basic::BasicErrorResponse,
    Tokens,
    basic::BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    basic::BasicRevocationErrorResponse,
    Auth,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    Token,
>;

impl From<NotVerified> for SignInError {
    fn from(error: NotVerified) -> Self {
        match error {
            NotVerified::Invalid => Self::Refused("its ID token was refused".into()),
            NotVerified::NoKeys => Self::Unavailable("its signing keys cannot be fetched".into()),
        }
    }
}

impl From<StoreError> for SignInError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<reqwest::Error> for SignInError {
    fn from(error: reqwest::Error) -> Self {
        Self::Unavailable(format!("the provider did not answer ({}); check OIDC_ISSUER", cause(&error.without_url())))
    }
}

impl From<RequestTokenError<SignInError, basic::BasicErrorResponse>> for SignInError {
    fn from(error: RequestTokenError<SignInError, basic::BasicErrorResponse>) -> Self {
        match error {
            RequestTokenError::Request(error) => error,
            RequestTokenError::ServerResponse(refusal)
                if *refusal.error() == basic::BasicErrorResponseType::InvalidClient =>
            {
                Self::WrongClient
            }
            RequestTokenError::ServerResponse(refusal) => Self::Refused(one_line(&refusal.to_string(), 300)),
            _ => Self::Unavailable("the provider's token reply cannot be read".into()),
        }
    }
}

async fn post(request: HttpRequest) -> Result<HttpResponse, SignInError> {
    let mut request = reqwest::Request::try_from(request)?;
    *request.timeout_mut() = Some(AUTH_TIMEOUT);
    let mut response = client_for(request.url())?.execute(request).await?;
    if response.status().is_server_error() || response.status() == 429 {
        response = response.error_for_status()?;
    }
    Ok(whole_reply(response).await?)
}

async fn get(url: &Url, token: Option<&str>) -> Result<Value, SignInError> {
    let request = token.into_iter().fold(client_for(url)?.get(url.clone()), reqwest::RequestBuilder::bearer_auth);
    let body = read_body(request.timeout(AUTH_TIMEOUT).send().await?.error_for_status()?, LARGEST_AUTH_REPLY).await?;
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}

impl Provider {
    pub fn new(registration: Registration) -> Self {
        Self { registration, found: OnceCell::new(), needs_consent: Mutex::default() }
    }

    async fn found(&self) -> Result<&(Metadata, Issuer), SignInError> {
        self.found.get_or_try_init(|| self.discover()).await
    }

    async fn discover(&self) -> Result<(Metadata, Issuer), SignInError> {
        let Registration { issuer, client_id, claims, .. } = &self.registration;
        let (mut address, wrong) =
            (issuer.clone(), |what: &str| SignInError::Unavailable(format!("OIDC_ISSUER {what}")));
        address.set_path(&format!("{}/.well-known/openid-configuration", issuer.path().trim_end_matches('/')));
        let about: Metadata = serde_json::from_value(get(&address, None).await?)
            .map_err(|error| wrong(&format!("is not an OpenID provider ({error})")))?;
        if about.issuer.trim_end_matches('/') != issuer.as_str().trim_end_matches('/') {
            return Err(wrong(&format!("calls itself {}; set it to that", one_line(&about.issuer, 200))));
        }
        let needed = [&about.authorization_endpoint, &about.token_endpoint, &about.jwks_uri].into_iter();
        if !needed.chain(&about.userinfo_endpoint).chain(&about.end_session_endpoint).all(|url| may_follow(issuer, url))
        {
            return Err(wrong("names an address that is not https"));
        }
        let variables = ["OIDC_ISSUER", "OIDC_ISSUER", "OIDC_CLIENT_ID"];
        let keys = Issuer::new(about.jwks_uri.clone(), &about.issuer, client_id, claims.clone(), variables)?;
        Ok((about, keys))
    }

    /// Gives how many signing keys it has.
    pub async fn check(&self) -> Result<usize, String> {
        let (_, issuer) = self.found().await.map_err(|error| error.to_string())?;
        // A provider looks at the client before it finds that the code is made up.
        let client = self.client().await.map_err(|error| error.to_string())?;
        match client
            .exchange_code(AuthorizationCode::new("check".into()))
            .request_async(&post)
            .await
            .map_err(SignInError::from)
        {
            Err(error @ SignInError::WrongClient) => Err(error.to_string()),
            _ => issuer.fetch_keys().await,
        }
    }

    async fn client(&self) -> Result<Client, SignInError> {
        let (about, _) = self.found().await?;
        let mut methods = about.token_endpoint_auth_methods_supported.iter();
        let takes_basic = methods.all(|methods| methods.iter().any(|method| method == "client_secret_basic"));
        let client = Client::new(ClientId::new(self.registration.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(about.authorization_endpoint.clone()))
            .set_token_uri(TokenUrl::from_url(about.token_endpoint.clone()))
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody });
        let secret =
            self.registration.client_secret.iter().map(|secret| ClientSecret::new(secret.expose_secret().into()));
        Ok(secret.fold(client, Client::set_client_secret))
    }

    /// Gives the page to send the browser to.
    pub async fn begin(&self, callback: Url, must_log_in: bool) -> Result<(Url, Attempt), SignInError> {
        let offered = self.found().await?.0.scopes_supported.clone();
        let offered = offered.unwrap_or_else(|| vec!["profile".into(), "email".into()]);
        let usual = || offered.into_iter().filter(|scope| USUAL_SCOPES.contains(&scope.as_str())).collect();
        let scopes =
            self.registration.scopes.clone().unwrap_or_else(usual).into_iter().filter(|scope| scope != "openid");
        let ((challenge, verifier), nonce) =
            (PkceCodeChallenge::new_random_sha256(), CsrfToken::new_random().into_secret());
        let client = self.client().await?.set_redirect_uri(RedirectUrl::from_url(callback));
        let request =
            client.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge).add_extra_param("nonce", &nonce);
        let scopes: Vec<_> = ["openid".to_owned()].into_iter().chain(scopes).collect();
        let has_consent =
            scopes.iter().any(|scope| scope == "offline_access").then(|| *self.needs_consent.lock() == Some(true));
        let (mut link, state) = request.add_scopes(scopes.into_iter().map(Scope::new)).url();
        let prompts = [must_log_in.then_some("login"), (has_consent == Some(true)).then_some("consent")];
        let prompts: Vec<_> = prompts.into_iter().flatten().collect();
        if !prompts.is_empty() {
            link.query_pairs_mut().append_pair("prompt", &prompts.join(" "));
        }
        Ok((link, Attempt { state: state.into_secret(), verifier: verifier.into_secret(), nonce, has_consent }))
    }

    /// `None` if it must be begun once more, with the consent.
    pub(super) async fn finish(
        &self,
        callback: Url,
        attempt: Attempt,
        code: String,
    ) -> Result<Option<Grant>, SignInError> {
        let client = self.client().await?.set_redirect_uri(RedirectUrl::from_url(callback));
        let exchange = client.exchange_code(AuthorizationCode::new(code));
        let tokens = exchange.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier)).request_async(&post).await?;
        let grant = self.grant(tokens, None).await?;
        if grant.claims["nonce"] != attempt.nonce {
            return Err(SignInError::Refused("its ID token is from another sign-in".into()));
        }
        let mut needs_consent = self.needs_consent.lock();
        match attempt.has_consent.filter(|_| grant.refresh_token.is_none()) {
            Some(false) if *needs_consent.get_or_insert(true) => return Ok(None),
            Some(true) => *needs_consent = Some(false),
            _ => {}
        }
        Ok(Some(grant))
    }

    pub(super) async fn renew(&self, old: Grant) -> Result<Grant, SignInError> {
        let token = old.refresh_token.as_ref().ok_or(SignInError::Refused("it has no refresh token".into()))?;
        let tokens = self.client().await?.exchange_refresh_token(token).request_async(&post).await?;
        self.grant(tokens, Some(old)).await
    }

    async fn grant(&self, tokens: Tokens, old: Option<Grant>) -> Result<Grant, SignInError> {
        let ((about, issuer), now) = (self.found().await?, Timestamp::now());
        let (id_token, mut claims) = match (tokens.extra_fields().id_token.clone(), &old) {
            (Some(token), _) => (token.clone(), issuer.claims_of(&token).await?),
            (None, Some(old)) => (old.id_token.clone(), old.claims.clone()),
            (None, None) => return Err(SignInError::Refused("it gave no ID token".into())),
        };
        if old.as_ref().is_some_and(|old| old.claims["sub"] != claims["sub"]) {
            return Err(SignInError::Refused("its renewed ID token is another user's".into()));
        }
        // Many providers give the name only here. A failure must not lose a refresh token that has just been rotated.
        if let Some(url) = &about.userinfo_endpoint
            && let Ok(Value::Object(more)) = get(url, Some(tokens.access_token().secret())).await
            && more.get("sub") == claims.get("sub")
        {
            let is_fresh = tokens.extra_fields().id_token.is_some();
            for (name, value) in more {
                if !is_fresh || claims.get(&name).is_none() {
                    claims[name] = value;
                }
            }
        }
        let refresh_token = tokens.refresh_token().cloned().or(old.and_then(|old| old.refresh_token));
        let expires =
            claims["exp"].as_i64().and_then(|second| Timestamp::from_second(second).ok()).filter(|end| *end > now);
        let by_lifetime = tokens.expires_in().and_then(|lifetime| now.checked_add(lifetime).ok());
        let checked = refresh_token.as_ref().map(|_| now + LONGEST_UNCHECKED);
        let good_until = [expires, by_lifetime, checked].into_iter().flatten().min().unwrap_or(now + LONGEST_UNCHECKED);
        Ok(Grant { claims, id_token, refresh_token, good_until })
    }

    pub(super) async fn identify(&self, grant: &Grant) -> Result<(UserId, Identity), SignInError> {
        Ok(self.found().await?.1.identify(&grant.claims)?)
    }

    /// The page that ends the provider's own session, if it has one.
    pub(super) async fn sign_out_page(&self, grant: &Grant, back_to: &str) -> Option<Url> {
        let mut page = self.found().await.ok()?.0.end_session_endpoint.clone()?;
        (page.query_pairs_mut())
            .append_pair("client_id", &self.registration.client_id)
            .append_pair("id_token_hint", &grant.id_token)
            .append_pair("post_logout_redirect_uri", back_to);
        Some(page)
    }
}
