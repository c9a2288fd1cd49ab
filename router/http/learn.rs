//! Feedback and recorded routes over HTTP.

use axum::Json;
use axum::http::header;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::extract::{Auth, Body, Params, Path};
use super::{App, Failure, Routes};
use crate::case;
use crate::error::Result;
use crate::learn::{Feedback, Label, LessonPage, LessonQuery, Recording, RecordingQuery, Taught};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(feedback, lessons, forget))
        .routes(routes!(forget_one))
        .routes(routes!(recordings))
        .routes(routes!(export_recordings))
        .routes(routes!(label, erase))
}

/// Teaches the ranker which skills a request needed, and which it did not. The next route reflects it.
#[utoipa::path(post, path = "/feedback", request_body = Feedback, responses((status = 200, body = Taught), Failure))]
async fn feedback(service: App, Auth(caller): Auth, Body(feedback): Body<Feedback>) -> Result<Json<Taught>> {
    service.feedback(&caller, feedback).await.map(Json)
}

/// What feedback has taught.
#[utoipa::path(get, path = "/feedback", params(LessonQuery), responses((status = 200, body = LessonPage), Failure))]
async fn lessons(service: App, Auth(caller): Auth, Params(query): Params<LessonQuery>) -> Json<LessonPage> {
    Json(service.learner.lessons(&caller, &query))
}

#[derive(Serialize, ToSchema)]
struct Deleted {
    deleted: usize,
}

/// Deletes every lesson that matches.
#[utoipa::path(delete, path = "/feedback", params(LessonQuery), responses((status = 200, body = Deleted), Failure))]
async fn forget(service: App, Auth(caller): Auth, Params(query): Params<LessonQuery>) -> Result<Json<Deleted>> {
    Ok(Json(Deleted { deleted: service.learner.forget(&caller, &query).await? }))
}

/// Deletes one lesson.
#[utoipa::path(delete, path = "/feedback/{id}", params(("id" = u64, Path)), responses((status = 200, body = Deleted), Failure))]
async fn forget_one(service: App, caller: Auth, Path(id): Path<u64>) -> Result<Json<Deleted>> {
    forget(service, caller, Params(LessonQuery { id: Some(id), ..LessonQuery::default() })).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct InProject {
    pub project: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Recorded {
    project: String,
    route_id: String,
}

#[derive(Serialize, ToSchema)]
struct Recordings {
    recordings: Vec<Recording>,
}

/// A project's recorded routes, newest first.
#[utoipa::path(
    get, path = "/projects/{project}/recordings", params(InProject, RecordingQuery),
    responses((status = 200, body = Recordings), Failure),
)]
async fn recordings(
    service: App,
    Auth(caller): Auth,
    Path(path): Path<InProject>,
    Params(query): Params<RecordingQuery>,
) -> Result<Json<Recordings>> {
    Ok(Json(Recordings { recordings: service.learner.recordings(&caller, &path.project, &query).await? }))
}

/// The recordings that have a label, as cases in JSON Lines.
#[utoipa::path(
    get, path = "/projects/{project}/recordings/export", params(InProject),
    responses((status = 200, body = String), Failure),
)]
async fn export_recordings(service: App, Auth(caller): Auth, Path(path): Path<InProject>) -> Result<impl IntoResponse> {
    let cases = service.learner.export(&caller, &path.project).await?;
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], case::to_lines(&cases)))
}

/// Says what a recorded route should have answered.
#[utoipa::path(
    put, path = "/projects/{project}/recordings/{route_id}", params(Recorded), request_body = Label,
    responses((status = 200, body = Recording), Failure),
)]
async fn label(
    service: App,
    Auth(caller): Auth,
    Path(path): Path<Recorded>,
    Body(label): Body<Label>,
) -> Result<Json<Recording>> {
    service.learner.label(&caller, &path.project, &path.route_id, label).await.map(Json)
}

/// Deletes a recorded route before it expires.
#[utoipa::path(
    delete, path = "/projects/{project}/recordings/{route_id}", params(Recorded),
    responses((status = 200, body = Deleted), Failure),
)]
async fn erase(service: App, Auth(caller): Auth, Path(path): Path<Recorded>) -> Result<Json<Deleted>> {
    service.learner.erase(&caller, &path.project, &path.route_id).await.map(|()| Json(Deleted { deleted: 1 }))
}
