//! Tokens, roles, teams, and what is open without a token.

use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use serde_json::json;

use crate::rig::{Answer, SKILLS, Server, Site, names, skill, with};

#[test]
fn without_a_token_only_health_and_local_routing_answer() {
    let site = Site::new();
    let server = site.serve(&["--skills", SKILLS]);
    server.register(skill("weather"));
    let nobody = server.as_token(None);
    nobody.get("/healthz").ok();
    assert!(nobody.is_offered("unit_convert") && !nobody.is_offered("weather") && server.is_offered("weather"));

    let api = server.get("/openapi.json").ok();
    let open = ["/healthz", "/readyz", "/route", "/route/search"];
    for (path, methods) in api["paths"].as_object().unwrap().iter().filter(|(path, _)| !open.contains(&path.as_str())) {
        for method in methods.as_object().unwrap().keys() {
            let request = nobody.request(method.to_uppercase().parse().unwrap(), &path.replace(['{', '}'], ""));
            Answer::from(request).error(401, "unauthenticated");
        }
    }
    let route = || nobody.request(Method::POST, "/route").json(&json!({"query": "miles to km"}));
    for (name, value) in [
        ("host", "shop.example"),
        ("x-forwarded-for", "127.0.0.1"),
        ("origin", "http://shop.example"),
        ("authorization", "Bearer wrong"),
    ] {
        let answer = Answer::from(route().header(name, value));
        assert!(!answer.headers.contains_key("access-control-allow-origin"));
        answer.error(401, "unauthenticated");
    }
}

#[test]
fn the_first_start_makes_an_admin_token_that_the_command_line_finds() {
    let site = Site::sqlite();
    let server = Server::start(&mut site.command(&["serve"]));
    let file = site.path("data/admin.token");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let admin = std::fs::read_to_string(file).unwrap();
    assert!(!server.log().contains(admin.trim()));

    let secret = site.run(&["tokens", "create", "bot"]).ok();
    let bot = server.as_token(Some(secret.trim()));
    assert_eq!(bot.get("/whoami").ok()["role"], "agent");
    bot.post("/skills", skill("weather")).error(403, "permission_denied");
    bot.post("/tokens", json!({"name": "boss", "role": "admin"})).error(403, "permission_denied");
    site.run(&["skills", "export", "all.jsonl"]).ok();
    let stored = std::fs::read_to_string(site.path("all.jsonl")).unwrap();
    assert!(stored.contains("bot") && !stored.contains(secret.trim()) && !stored.contains(admin.trim()));
    site.run(&["tokens", "revoke", "bot"]).ok();
    bot.get("/whoami").error(401, "unauthenticated");
}

#[test]
fn a_private_skill_appears_nowhere_until_it_is_shared_and_granted() {
    let site = Site::new();
    let server = site.serve(&[]);
    let (owner, other) = (server.publisher("sky"), server.publisher("sea"));
    owner.register(with(skill("weather"), json!({"examples": ["will it rain tomorrow?"]})));

    assert!(owner.is_offered("weather") && !other.is_offered("weather"));
    other.get("/skills/weather").error(404, "skill_not_found");
    other.post("/skills/weather/rollback", json!({})).error(404, "skill_not_found");
    assert!(names(&other.get("/skills").ok()["skills"]).is_empty());
    assert_eq!(other.get("/audit").ok()["events"], json!([]));
    let twin = other.post("/skills?dry_run=true", with(skill("weather"), json!({"name": "sky_report"}))).ok();
    assert_eq!((&twin["conflicts"], &twin["takes"]), (&json!([]), &json!([])));
    let taken = other.post("/skills", skill("weather")).error(409, "name_taken");
    assert!(!taken.to_string().contains("sky"));

    owner.post("/skills/weather/share", json!({"sharing": "shared"})).ok();
    assert_eq!(other.get("/skills/weather").ok()["team"], "sky");
    assert!(!other.is_offered("weather"));
    other.invoke("weather", json!({})).error(403, "permission_denied");
    other.post("/skills/weather/share", json!({"grant": ["sea"]})).error(403, "permission_denied");
    owner.post("/skills/weather/share", json!({"grant": ["sea"]})).ok();
    assert!(other.is_offered("weather"));
}

#[test]
fn an_admin_does_not_let_one_maintainer_overwrite_another_by_accident() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.register(with(skill("weather"), json!({"maintainer": "sky"})));
    let theirs = with(skill("weather"), json!({"maintainer": "sea", "version": "2.0.0"}));
    server.post("/skills", theirs.clone()).error(409, "name_taken");
    assert_eq!(server.post("/skills?team=sea", theirs).expect(201)["team"], "sea");
}

#[test]
fn coming_into_view_is_checked_for_duplicates_and_for_private_names() {
    let site = Site::new();
    let server = site.serve(&[]);
    let (sky, public) = (server.publisher("sky"), json!({"sharing": "public"}));
    sky.post("/skills?state=draft&sharing=public", skill("weather")).expect(201);
    server.publisher("sea").post("/skills?sharing=public", with(skill("weather"), json!({"name": "twin"}))).expect(201);
    sky.post("/skills/weather/promote", json!({})).error(409, "conflict");

    sky.register(skill("payroll"));
    sky.register(with(skill("recipes"), json!({"dependencies": {"skills": ["payroll"]}})));
    sky.post("/skills/recipes/share?confirm=true", public.clone()).error(422, "invalid_skill");
    sky.post("/skills/payroll/share", public.clone()).ok();
    sky.post("/skills/recipes/share", public).ok();
}
