//! Daily figures and the report over HTTP.

use axum::Json;
use utoipa_axum::routes;

use super::extract::{Auth, Params};
use super::{App, Failure, Routes};
use crate::error::Result;
use crate::usage::{DailyUsage, Report, UsageQuery};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(usage)).routes(routes!(report))
}

/// Figures by day, summed over replicas: of every skill for an admin, and of its team's for a publisher.
#[utoipa::path(get, path = "/usage", params(UsageQuery), responses((status = 200, body = DailyUsage), Failure))]
async fn usage(service: App, Auth(caller): Auth, Params(query): Params<UsageQuery>) -> Result<Json<DailyUsage>> {
    service.usage.daily(&caller, &query).await.map(Json)
}

/// Each skill's figures over some days, with what is off in them and the likely cause.
#[utoipa::path(get, path = "/report", params(UsageQuery), responses((status = 200, body = Report), Failure))]
async fn report(service: App, Auth(caller): Auth, Params(query): Params<UsageQuery>) -> Result<Json<Report>> {
    service.usage.report(&caller, &query).await.map(Json)
}
