//! What was acknowledged is kept: through SIGKILL, an export, and later releases.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::json;

use crate::rig::{Client, Site, names, python_skill, skill, sql, with};

/// Registers versions until the server is gone, and returns the last that was acknowledged.
fn write_until_killed(client: &Client, mut version: u64) -> u64 {
    loop {
        let next = version + 1;
        let upload = python_skill(with(skill("weather"), json!({"version": format!("{next}.0.0")})), &next.to_string());
        match client.request(Method::POST, "/skills").body(upload).send() {
            Ok(response) => assert_eq!(response.status(), 201),
            Err(_) => return version,
        }
        version = next;
    }
}

#[test]
fn sigkill_during_writes_loses_nothing_acknowledged_and_leaves_nothing_half_made() {
    let (site, mut random) = (Site::new(), StdRng::seed_from_u64(3));
    let mut acknowledged = 0;
    for _ in 0..12 {
        let mut server = site.serve(&["--model", "none"]);
        let skill = server.get("/skills/weather").body;
        let stored = skill["versions"].as_object().map_or(0, |versions| versions.len() as u64);
        assert!(stored == acknowledged || stored == acknowledged + 1, "{stored} stored, {acknowledged} acknowledged");
        if stored > 0 {
            let files = server.get(&format!("/skills/weather/versions/{stored}.0.0")).ok()["files"].take();
            assert!(files["main.py"].as_str().unwrap().ends_with(&format!("return {stored}\n")));
            assert_eq!(server.get("/audit?limit=1").ok()["events"][0]["id"], stored);
            assert_eq!(
                server.route(json!({"query": "weather", "min_score": 0}))["skills"][0]["version"],
                format!("{stored}.0.0")
            );
        }
        let client = Client::clone(&server);
        let writer = std::thread::spawn(move || write_until_killed(&client, stored));
        std::thread::sleep(Duration::from_millis(random.random_range(50..250)));
        server.process.kill().unwrap();
        acknowledged = writer.join().unwrap();
    }
    assert!(acknowledged > 0);
}

#[test]
fn an_export_moves_everything_to_the_other_database_and_back() {
    let (first, second, third) = (Site::sqlite(), Site::new(), Site::sqlite());
    let server = first.serve(&[]);
    let sky = server.publisher("sky");
    sky.upload("/skills", python_skill(skill("weather"), "'晴'")).expect(201);
    server.approve("weather");
    let export = server.get("/export").ok();
    let export = export.as_str().unwrap();
    server.upload("/import", export).error(409, "invalid_state");

    let middle = second.serve(&[]);
    middle.upload("/import", &export[..export.trim_end().rfind('\n').unwrap()]).error(400, "invalid_request");
    let lacking: Vec<_> = export.lines().filter(|line| !line.contains(r#""kind":"release""#)).collect();
    middle.upload("/import", lacking.join("\n")).error(400, "invalid_request");
    assert!(names(&middle.get("/skills").ok()["skills"]).is_empty());
    assert_eq!(middle.upload("/import", export.replace('\n', "\r\n")).ok(), json!({"skills": 1, "versions": 1}));
    third.write("all.jsonl", middle.get("/export").ok().as_str().unwrap()).run(&["skills", "import", "all.jsonl"]).ok();

    let last = third.serve(&[]);
    assert_eq!(last.get("/skills/weather").ok(), server.get("/skills/weather").ok());
    assert_eq!(last.as_token(sky.token.as_deref()).invoke("weather", json!({})).ok()["data"], "晴");
    assert_eq!(last.get("/audit?subject=weather").ok(), server.get("/audit?subject=weather").ok());
}

#[test]
fn a_data_folder_from_a_newer_release_is_refused_untouched() {
    let site = Site::sqlite();
    site.run(&["tokens", "create", "bot"]).ok();
    let database = site.path("data/registry.db");
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (99, '', 1, x'', 0);
                 PRAGMA wal_checkpoint(TRUNCATE)";
    sql(&format!("sqlite://{}", database.display()), newer);
    let before = std::fs::read(&database).unwrap();
    assert!(site.run(&["serve", "--listen", "127.0.0.1:0"]).failed().contains("newer release"));
    assert!(std::fs::read(&database).unwrap() == before && !site.path("data/admin.token").exists());
}

/// The fixture was written by the release that introduced its format. It is never regenerated.
#[test]
fn a_data_folder_of_format_1_opens_whole() {
    let site = Site::sqlite();
    let server = site.write("data/registry.db", include_bytes!("../data/format-1/registry.db")).serve(&[]);
    let weather = server.get("/skills/weather").ok();
    assert_eq!([&weather["stable"], &weather["team"], &weather["granted_teams"][0]], ["2.0.0", "sky", "sea"]);
    assert_eq!((&weather["candidate"]["percent"], &weather["grants"]["scopes"]), (&json!(5.0), &json!(["user:read"])));
    assert_eq!(server.get("/skills/recipes").ok()["state"], "delisted");
    assert_eq!(server.get("/audit").ok()["events"].as_array().unwrap().len(), 12);
    assert_eq!(server.get("/projects/shop/cases").ok()["cases"][0]["query"], "会下雨吗");

    let bot = server.as_token(Some(include_str!("../data/format-1/agent.txt").trim()));
    assert_eq!(bot.picks(json!({"query": "hello", "flow": "trips"})), ["weather"]);
    assert_eq!(bot.invoke("weather", json!({})).ok()["data"], "晴 2");
    server.post("/skills/weather/rollback", json!({"version": "1.0.0"})).ok();
    assert_eq!(bot.invoke("weather", json!({})).ok()["data"], "晴 1");
}
