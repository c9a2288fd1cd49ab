//! Tokens, rules, the audit log, export and import over HTTP.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::{Auth, Body, MAX_JSON, Params, Path, Raw};
use super::skills::Named;
use super::{App, Failure, Routes};
use crate::access::{Caller, Role};
use crate::error::{Code, Result};
use crate::registry::{IssuedToken, TokenInfo};
use crate::settings::rules::Rules;
use crate::store::{AuditEvent, AuditQuery, Imported};

/// An export of 100,000 skills is about 300 MB, before their code.
const MAX_IMPORT: usize = 2 << 30;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(whoami))
        .routes(routes!(issue_token, tokens))
        .routes(routes!(revoke_token))
        .routes(routes!(rules, apply_rules, reset_rules))
        .routes(routes!(audit))
        .routes(routes!(export))
        .routes(routes!(import))
}

/// Whom the token stands for.
#[utoipa::path(get, path = "/whoami", responses((status = 200, body = Caller), Failure))]
async fn whoami(Auth(caller): Auth) -> Json<Caller> {
    Json(caller)
}

/// Makes a token. Its secret is shown this once.
#[utoipa::path(post, path = "/tokens", request_body = Caller, responses((status = 201, body = IssuedToken), Failure))]
async fn issue_token(service: App, Auth(caller): Auth, Body(holder): Body<Caller>) -> Result<impl IntoResponse> {
    Ok((StatusCode::CREATED, Json(service.registry.issue_token(&caller, holder).await?)))
}

#[derive(Serialize, ToSchema)]
struct Tokens {
    tokens: Vec<TokenInfo>,
}

/// Every token, without its secret.
#[utoipa::path(get, path = "/tokens", responses((status = 200, body = Tokens), Failure))]
async fn tokens(service: App, Auth(caller): Auth) -> Result<Json<Tokens>> {
    Ok(Json(Tokens { tokens: service.registry.tokens(&caller)? }))
}

/// Revokes a token, on every replica.
#[utoipa::path(delete, path = "/tokens/{name}", params(Named), responses((status = 200, body = TokenInfo), Failure))]
async fn revoke_token(service: App, Auth(caller): Auth, Path(token): Path<Named>) -> Result<Json<TokenInfo>> {
    service.registry.revoke_token(&caller, &token.name).await.map(Json)
}

/// The routing rules in force.
#[utoipa::path(get, path = "/rules", responses((status = 200, body = Rules), Failure))]
async fn rules(service: App, Auth(caller): Auth) -> Result<Json<Rules>> {
    service.registry.rules(&caller).map(Json)
}

/// Stores routing rules, which every replica then uses in place of its config file's.
#[utoipa::path(put, path = "/rules", request_body = Rules, responses((status = 200, body = Rules), Failure))]
async fn apply_rules(service: App, Auth(caller): Auth, body: Raw<MAX_JSON>) -> Result<Json<Rules>> {
    // Unlike elsewhere, an empty body is not `{}`: that would clear every rule.
    let rules = crate::document::parse::<Option<Rules>>(body.text()?)?;
    let rules = rules.ok_or_else(|| Code::InvalidRequest.error("the body is empty; to have no rules, send {}"))?;
    service.registry.apply_rules(&caller, Some(rules)).await.map(Json)
}

/// Returns every replica to its config file's rules.
#[utoipa::path(delete, path = "/rules", responses((status = 200, body = Rules), Failure))]
async fn reset_rules(service: App, Auth(caller): Auth) -> Result<Json<Rules>> {
    service.registry.apply_rules(&caller, None).await.map(Json)
}

#[derive(Serialize, ToSchema)]
struct Audit {
    events: Vec<AuditEvent>,
}

/// The audit log, newest first.
#[utoipa::path(get, path = "/audit", params(AuditQuery), responses((status = 200, body = Audit), Failure))]
async fn audit(service: App, Auth(caller): Auth, Params(query): Params<AuditQuery>) -> Result<Json<Audit>> {
    Ok(Json(Audit { events: service.registry.audit(&caller, &query).await? }))
}

/// The whole registry, as JSON Lines.
#[utoipa::path(get, path = "/export", responses((status = 200, body = String), Failure))]
async fn export(service: App, Auth(caller): Auth) -> Result<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], service.registry.export(&caller).await?))
}

/// Brings an export into a registry that has no skills.
#[utoipa::path(post, path = "/import", request_body = String, responses((status = 200, body = Imported), Failure))]
async fn import(service: App, Auth(caller): Auth, request: Request) -> Result<Json<Imported>> {
    // Before the body is read, so that no one else can make the server hold that much.
    caller.require(Role::Admin, "import a registry")?;
    let body = Raw::<MAX_IMPORT>::from_request(request, &()).await?;
    service.registry.import(&caller, body.text()?).await.map(Json)
}
