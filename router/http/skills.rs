//! The registry's skills over HTTP.

use axum::Json;
use axum::http::StatusCode;
use semver::Version;
use serde::{Deserialize, Serialize};
use skillroute_executor::Bundle;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::extract::{Auth, Body, Params, Path, Raw};
use super::{App, Failure, Routes};
use crate::access::Role;
use crate::catalog::blocking;
use crate::catalog::overlap::{self, Group};
use crate::error::Result;
use crate::registry::{
    Action, Approval, Changed, Diff, Page, PageQuery, Share, SkillDetail, SkillSummary, Submission, SubmitOptions,
    Submitted, VersionDetail,
};
use crate::store::registration::State;

/// A bundle at its limit, with room for an archive's headers.
const MAX_UPLOAD: usize = Bundle::MAX_BYTES as usize + (8 << 20);

type Summary = Result<Json<SkillSummary>>;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(register, list))
        .routes(routes!(get))
        .routes(routes!(version))
        .routes(routes!(diff))
        .routes(routes!(approve))
        .routes(routes!(state))
        .routes(routes!(canary))
        .routes(routes!(promote))
        .routes(routes!(rollback))
        .routes(routes!(share))
        .routes(routes!(overlaps))
}

/// Checks a skill and publishes it.
#[utoipa::path(
    post, path = "/skills", params(SubmitOptions),
    request_body(content = String, description = "A manifest in YAML or JSON, a SKILL.md file, or a zip or tar of a skill's folder"),
    responses(
        (status = 201, body = Submitted),
        (status = 200, body = Submitted, description = "A dry run, or a version that was there already"),
        Failure,
    ),
)]
async fn register(
    service: App,
    Auth(caller): Auth,
    Params(options): Params<SubmitOptions>,
    Raw(body): Raw<MAX_UPLOAD>,
) -> Result<(StatusCode, Json<Submitted>)> {
    caller.require(Role::Publisher, "register skills")?;
    let submission = blocking(move || Submission::read(&body)).await?;
    let submitted = service.registry.register(&caller, submission, options).await?;
    Ok((if submitted.created { StatusCode::CREATED } else { StatusCode::OK }, Json(submitted)))
}

/// A page of the skills that the caller may know of.
#[utoipa::path(get, path = "/skills", params(PageQuery), responses((status = 200, body = Page), Failure))]
async fn list(service: App, Auth(caller): Auth, Params(query): Params<PageQuery>) -> Json<Page> {
    Json(service.registry.list(&caller, &query))
}

/// One skill, with its versions.
#[utoipa::path(get, path = "/skills/{name}", params(Named), responses((status = 200, body = SkillDetail), Failure))]
async fn get(service: App, Auth(caller): Auth, Path(skill): Path<Named>) -> Result<Json<SkillDetail>> {
    service.registry.get(&caller, &skill.name).map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Named {
    pub name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Versioned {
    name: String,
    #[param(value_type = String)]
    version: Version,
}

/// All of one version, its files too, for review.
#[utoipa::path(
    get, path = "/skills/{name}/versions/{version}", params(Versioned),
    responses((status = 200, body = VersionDetail), Failure),
)]
async fn version(service: App, Auth(caller): Auth, Path(skill): Path<Versioned>) -> Result<Json<VersionDetail>> {
    service.registry.version(&caller, &skill.name, &skill.version).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Between {
    /// The version before `to`, by default.
    #[param(value_type = Option<String>)]
    from: Option<Version>,
    /// The candidate or else the stable version, by default.
    #[param(value_type = Option<String>)]
    to: Option<Version>,
}

/// What changed between two versions.
#[utoipa::path(get, path = "/skills/{name}/diff", params(Named, Between), responses((status = 200, body = Diff), Failure))]
async fn diff(
    service: App,
    Auth(caller): Auth,
    Path(skill): Path<Named>,
    Params(between): Params<Between>,
) -> Result<Json<Diff>> {
    service.registry.diff(&caller, &skill.name, between.from, between.to).await.map(Json)
}

/// Approves a version and grants its requests: all of them with `{}`.
#[utoipa::path(
    post, path = "/skills/{name}/approve", params(Named), request_body = Approval,
    responses((status = 200, body = SkillSummary), Failure),
)]
async fn approve(
    service: App,
    Auth(caller): Auth,
    Path(skill): Path<Named>,
    Body(approval): Body<Approval>,
) -> Summary {
    service.registry.approve(&caller, &skill.name, approval).await.map(Json)
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
struct Confirm {
    /// Go ahead although skills that depend on it will fail, or regression cases are lost.
    confirm: bool,
}

/// What every change of one skill starts with.
type Target = (Auth, Path<Named>, Params<Confirm>);

async fn change(
    service: App,
    (Auth(caller), Path(skill), Params(asked)): Target,
    action: Action,
) -> Result<Json<Changed>> {
    service.registry.change(&caller, &skill.name, action, asked.confirm).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewState {
    state: State,
}

/// Moves a skill to another state.
#[utoipa::path(
    post, path = "/skills/{name}/state", params(Named, Confirm), request_body = NewState,
    responses((status = 200, body = Changed), Failure),
)]
async fn state(service: App, target: Target, Body(body): Body<NewState>) -> Result<Json<Changed>> {
    change(service, target, Action::Enter(body.state)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Canary {
    /// Of conversations: 5 by default.
    percent: Option<f64>,
}

/// Starts a canary of the candidate version, or changes its share.
#[utoipa::path(
    post, path = "/skills/{name}/canary", params(Named, Confirm), request_body = Canary,
    responses((status = 200, body = Changed), Failure),
)]
async fn canary(service: App, target: Target, Body(body): Body<Canary>) -> Result<Json<Changed>> {
    change(service, target, Action::Canary(body.percent)).await
}

/// Makes the candidate version the stable one.
#[utoipa::path(
    post, path = "/skills/{name}/promote", params(Named, Confirm),
    responses((status = 200, body = Changed), Failure),
)]
async fn promote(service: App, target: Target) -> Result<Json<Changed>> {
    change(service, target, Action::Promote).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rollback {
    #[schema(value_type = Option<String>)]
    version: Option<Version>,
}

/// Ends a canary, or restores an earlier version's definition, code, grants and index together.
#[utoipa::path(
    post, path = "/skills/{name}/rollback", params(Named, Confirm), request_body = Rollback,
    responses((status = 200, body = Changed), Failure),
)]
async fn rollback(service: App, target: Target, Body(body): Body<Rollback>) -> Result<Json<Changed>> {
    change(service, target, Action::RollBack(body.version)).await
}

/// Changes who besides its team may browse and use a skill.
#[utoipa::path(
    post, path = "/skills/{name}/share", params(Named, Confirm), request_body = Share,
    responses((status = 200, body = Changed), Failure),
)]
async fn share(service: App, target: Target, Body(share): Body<Share>) -> Result<Json<Changed>> {
    change(service, target, Action::Share(share)).await
}

#[derive(Serialize, ToSchema)]
struct Overlaps {
    groups: Vec<Group>,
}

/// Groups of skills that resemble each other.
#[utoipa::path(get, path = "/overlaps", responses((status = 200, body = Overlaps), Failure))]
async fn overlaps(service: App, Auth(caller): Auth) -> Result<Json<Overlaps>> {
    caller.require(Role::Publisher, "list overlaps")?;
    let snapshot = service.catalog.snapshot();
    Ok(Json(Overlaps { groups: blocking(move || overlap::groups(&snapshot, &caller)).await? }))
}
