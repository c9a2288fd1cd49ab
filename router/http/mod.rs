//! The HTTP door. Handlers parse, call the service and print; the OpenAPI file is generated from them.

mod admin;
mod eval;
mod extract;
mod invoke;
mod learn;
mod mcp;
mod route;
mod server;
mod skills;
mod telemetry;
mod usage;

use std::sync::{Arc, LazyLock};

use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::{IntoResponses, OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::extract::{Auth, Exposure};
pub use self::server::Server;
use crate::error::{Code, Error};
use crate::service::Service;

type App = axum::extract::State<Arc<Service>>;
type Routes = OpenApiRouter<Arc<Service>>;

#[derive(OpenApi)]
#[openapi(info(title = "skillroute"), security(("token" = [])), components(schemas(ErrorBody)))]
struct Api;

/// The body of every error.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: Error,
}

/// Stands for every error in the OpenAPI file.
#[derive(IntoResponses)]
#[response(status = "default", description = "An error")]
struct Failure(#[expect(dead_code, reason = "only its type is read")] ErrorBody);

fn routes() -> Routes {
    Routes::with_openapi(Api::openapi())
        .routes(routes!(alive))
        .routes(routes!(ready))
        .routes(routes!(description))
        .merge(route::routes())
        .merge(invoke::routes())
        .merge(skills::routes())
        .merge(learn::routes())
        .merge(eval::routes())
        .merge(admin::routes())
        .merge(usage::routes())
        .merge(telemetry::routes())
}

/// The OpenAPI description of this door.
pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut api = routes().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", bearer);
    api
}

fn app(service: Arc<Service>, exposure: Exposure) -> Router {
    Router::from(routes())
        .route("/mcp", mcp::endpoint(service.clone()))
        .merge(crate::console::routes())
        .fallback(async |uri: Uri| Code::NotFound.error(format!("there is nothing at {}", uri.path())))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Code::MethodNotAllowed.error(format!("{} does not take {method}", uri.path()))
        })
        .layer(axum::middleware::from_fn(telemetry::observe))
        .layer(Extension(exposure))
        .with_state(service)
}

/// Answers while the process runs.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200)))]
async fn alive() -> Json<Value> {
    Json(json!({"status": "ok"}))
}

/// Answers 200 once everything given at start can be routed, and 503 until then.
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200), Failure))]
async fn ready() -> Json<Value> {
    Json(json!({"status": "ready"}))
}

/// This description.
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, body = Object), Failure))]
async fn description(_: Auth) -> Json<&'static utoipa::openapi::OpenApi> {
    static API: LazyLock<utoipa::openapi::OpenApi> = LazyLock::new(openapi);
    Json(&API)
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let body = ErrorBody { error: self };
        failure(&body.error, &body)
    }
}

/// `body`, under the status and headers that `error` calls for.
fn failure(error: &Error, body: &impl Serialize) -> Response {
    if matches!(error.code, Code::Internal | Code::StorageUnavailable | Code::ModelUnavailable) {
        tracing::error!("{error}");
    }
    let status = StatusCode::from_u16(error.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let wait =
        error.details.get("retry_after").and_then(Value::as_u64).or((error.code == Code::Overloaded).then_some(1));
    let wait = wait.map(|seconds| [(header::RETRY_AFTER, seconds)]);
    let challenge = (error.code == Code::Unauthenticated).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, wait, challenge, Json(body)).into_response()
}
