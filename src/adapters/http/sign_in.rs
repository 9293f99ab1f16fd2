//! Where a tool server's sign-in sends the user's browser back to.

use actix_web::{HttpResponse, http::StatusCode, web};

use super::{plain_page::plain_page, site::Shared};
use crate::{
    adapters::{
        credentials::NoToken,
        oauth::{CALLBACK_PATH, Callback},
    },
    domain::text::title,
};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.route(CALLBACK_PATH, web::get().to(callback));
}

/// Public: its `state` is the secret that names the user.
async fn callback(site: Shared, query: web::Query<Callback>) -> HttpResponse {
    let team = site.sign_ins.lock().clone();
    // In a task of its own, since the code is good only once.
    let finishing = actix_web::rt::spawn(async move {
        for agent in team {
            match agent.finish(query.0.clone()).await {
                Err(NoToken::SignedOut) => {}
                finished => return finished,
            }
        }
        Err(NoToken::SignedOut)
    });
    let finished = finishing.await.unwrap_or(Err(NoToken::SignedOut));
    let (status, heading, advice) = match finished {
        Ok((user, server)) => (
            StatusCode::OK,
            format!("Signed in to {}", title(&server)),
            format!("The agent now acts there for {user}. You can close this tab and go back to the chat."),
        ),
        Err(NoToken::SignedOut) => (
            StatusCode::BAD_REQUEST,
            "Not signed in".into(),
            "The sign-in was declined, or its link is old or used. Ask again in the chat for a new one.".into(),
        ),
        Err(NoToken::Failed(why)) => {
            tracing::error!("a user's sign-in failed: {why}");
            (
                StatusCode::BAD_GATEWAY,
                "Not signed in".into(),
                "It failed, and the cause is in the agent's log. Ask again in the chat.".into(),
            )
        }
    };
    plain_page(status, &heading, &advice, None)
}
