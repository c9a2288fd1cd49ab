//! The web console: static files that hold no data. The page asks for a token and uses the same HTTP calls as any client.

use axum::Router;
use axum::http::header;
use axum::response::Redirect;
use axum::routing::get;

/// Only our own scripts run, and nothing is loaded from elsewhere. Inline styles are for the evaluation report's frame.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! assets {
    ($($kind:literal: $($file:literal),+;)+) => {
        [$($((concat!("/console/", $file), concat!($kind, "; charset=utf-8"), include_str!(concat!("assets/", $file)))),+),+]
    };
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let assets = assets! {
        "text/html": "index.html";
        "text/css": "console.css";
        "image/svg+xml": "icon.svg";
        "text/javascript": "main.js", "api.js", "dom.js", "chart.js", "playground.js", "catalog.js", "skill.js",
            "approvals.js", "overlaps.js", "usage.js", "evals.js";
    };
    // The redirects are relative, so that a proxy may serve the console under a prefix.
    let entrance = || get(async || Redirect::temporary("console/"));
    let entrances = Router::new().route("/", entrance()).route("/console", entrance());
    assets.into_iter().fold(entrances, |router, (path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path.trim_end_matches("index.html"), get(async move || (headers, text)))
    })
}
