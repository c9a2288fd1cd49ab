//! Regression sets and their reports over HTTP.

use axum::Json;
use axum::http::header;
use axum::response::{Html, IntoResponse};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::{Auth, Body, Params, Path, Raw};
use super::learn::InProject;
use super::{App, Failure, Routes};
use crate::case::Case;
use crate::error::{Code, Error, Result};
use crate::eval::{RegressionSet, Run, RunReport, SetOptions};

/// The most cases that a set may hold, at 6 kB each.
const MAX_SET: usize = 32 << 20;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(put_cases, cases, delete_cases))
        .routes(routes!(run_eval, evals))
        .routes(routes!(eval_report))
        .routes(routes!(eval_page))
}

/// Stores a project's regression set, given as JSON Lines. Every release of a skill is replayed against it.
#[utoipa::path(
    put, path = "/projects/{project}/cases", params(InProject, SetOptions), request_body = String,
    responses((status = 200, body = RegressionSet), Failure),
)]
async fn put_cases(
    service: App,
    Auth(caller): Auth,
    Path(path): Path<InProject>,
    Params(options): Params<SetOptions>,
    body: Raw<MAX_SET>,
) -> Result<Json<RegressionSet>> {
    let cases = Case::parse(body.text()?).map_err(|error: Error| error.in_file("cases".as_ref()))?;
    service.evals.put_set(&caller, &path.project, cases, options).await.map(Json)
}

/// A project's regression set.
#[utoipa::path(get, path = "/projects/{project}/cases", params(InProject), responses((status = 200, body = RegressionSet), Failure))]
async fn cases(service: App, Auth(caller): Auth, Path(path): Path<InProject>) -> Result<Json<RegressionSet>> {
    service.evals.set(&caller, &path.project).await.map(Json)
}

/// Deletes a project's regression set, and its reports.
#[utoipa::path(delete, path = "/projects/{project}/cases", params(InProject), responses((status = 200, body = RegressionSet), Failure))]
async fn delete_cases(service: App, Auth(caller): Auth, Path(path): Path<InProject>) -> Result<Json<RegressionSet>> {
    service.evals.delete_set(&caller, &path.project).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRun {
    /// The token's own by default.
    project: Option<String>,
}

/// Scores a project's regression set on the live catalog, and keeps the report.
#[utoipa::path(post, path = "/evals", request_body = NewRun, responses((status = 200, body = RunReport), Failure))]
async fn run_eval(service: App, Auth(caller): Auth, Body(asked): Body<NewRun>) -> Result<Json<RunReport>> {
    let project = caller.project(asked.project.as_deref())?;
    let project =
        project.ok_or_else(|| Code::InvalidRequest.error("name the `project` whose regression set to run"))?;
    service.evals.run(&caller, project).await.map(Json)
}

#[derive(Serialize, ToSchema)]
struct Runs {
    evals: Vec<Run>,
}

/// Each project's last ten runs, newest first.
#[utoipa::path(get, path = "/evals", responses((status = 200, body = Runs), Failure))]
async fn evals(service: App, Auth(caller): Auth) -> Result<Json<Runs>> {
    Ok(Json(Runs { evals: service.evals.runs(&caller).await? }))
}

/// A run, with its whole report.
#[utoipa::path(get, path = "/evals/{id}", params(("id" = String, Path)), responses((status = 200, body = RunReport), Failure))]
async fn eval_report(service: App, Auth(caller): Auth, Path(id): Path<String>) -> Result<Json<RunReport>> {
    service.evals.report(&caller, &id).await.map(Json)
}

/// A run's report as one page, with no scripts or outside assets.
#[utoipa::path(
    get, path = "/evals/{id}/html", params(("id" = String, Path)),
    responses((status = 200, body = String, content_type = "text/html"), Failure),
)]
async fn eval_page(service: App, Auth(caller): Auth, Path(id): Path<String>) -> Result<impl IntoResponse> {
    let page = service.evals.report(&caller, &id).await?.report.html()?;
    Ok(([(header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'")], Html(page)))
}
