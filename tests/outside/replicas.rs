//! Several processes on one database.

use serde_json::json;

use crate::rig::{Endpoint, Site, eventually, python_skill, skill, sql, with};

#[test]
fn a_second_process_follows_the_first() {
    let site = Site::new();
    let (first, second) = (site.serve(&[]), site.serve(&[]));
    let sky = first.publisher("sky");
    sky.upload("/skills", python_skill(skill("weather"), "'sunny'")).expect(201);
    second.post("/skills", with(skill("weather"), json!({"name": "twin"}))).error(409, "conflict");
    first.approve("weather");
    let there = second.as_token(sky.token.as_deref());
    eventually("the approval arrived", || there.invoke("weather", json!({})).body["data"] == "sunny");
    first.post("/skills/weather/state", json!({"state": "delisted"})).ok();
    eventually("the delisting arrived", || !there.is_offered("weather"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_reuses_embeddings_that_another_computed() {
    let embeddings = || {
        Endpoint::new(|_, request| {
            let vector = |(index, text): (usize, &serde_json::Value)| json!({"index": index, "embedding": blake3::hash(text.to_string().as_bytes()).as_bytes()});
            axum::Json(
                json!({"data": request["body"]["input"].as_array().unwrap().iter().enumerate().map(vector).collect::<Vec<_>>()}),
            )
        })
    };
    let (site, model) = (Site::postgres(), embeddings());
    let other = site.replica();
    let [first, second] = [&site, &other].map(|site| {
        site.write("config.yaml", format!("model: openai:test\nembeddings: {{endpoint: '{}'}}", model.url))
            .serve(&["--cache", "cache"])
    });
    first.register(skill("weather"));
    eventually("the skill arrived", || second.get("/skills/weather").status == 200);
    assert_eq!(model.seen().iter().filter(|request| request.to_string().contains("rain and wind")).count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn routing_goes_on_while_the_database_is_away() {
    let site = Site::postgres();
    let other = site.replica();
    let (first, second) = (site.serve(&[]), other.serve(&[]));
    let sky = first.publisher("sky");
    sky.register(skill("weather"));

    let (cluster, name) = (
        std::env::var("SKILLROUTE_TEST_DATABASE").unwrap(),
        site.database.as_ref().unwrap().rsplit('/').next().unwrap(),
    );
    sql(&cluster, &format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false"));
    sql(&cluster, &format!("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"));
    sky.post("/skills", skill("payroll")).error(503, "storage_unavailable");
    assert!(sky.is_offered("weather") && !sky.is_offered("payroll"));
    first.get("/readyz").ok();

    sql(&cluster, &format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true"));
    sky.register(skill("payroll"));
    eventually("the other replica caught up", || second.is_offered("payroll"));
}
