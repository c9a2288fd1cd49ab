//! Registration's five steps, conflicts, listing and the audit log.

use serde_json::{Value, json};

use crate::rig::{Site, names, python_skill, skill, tar, with};

#[test]
fn each_failure_names_its_step_and_field() {
    let site = Site::new();
    let server = site.write("config.yaml", "allow: {network: false, scopes: ['order:*']}").serve(&[]);
    server.register(skill("translate"));
    for (change, step, field) in [
        (json!({"name": "two words!"}), "format", "name"),
        (json!({"descripton": "x"}), "format", "descripton"),
        (json!({"entry": {"type": "local", "module": "absent", "function": "run"}}), "format", "entry"),
        (json!({"entry": {"type": "container", "image": "skill:latest"}}), "format", "entry.image"),
        (json!({"permissions": {"allow_network": true}}), "format", "permissions.network"),
        (json!({"permissions": {"scope": "user:read"}}), "format", "permissions.scopes"),
        (json!({"permissions": {"env_vars": ["SKILLROUTE_ADMIN_TOKEN"]}}), "format", "permissions.env_vars"),
        (json!({"schema_version": 3}), "schema_version", "schema_version"),
        (json!({"dependencies": {"skills": ["absent"]}}), "dependencies", "dependencies"),
        (json!({"dependencies": {"skills": ["translate@^2"]}}), "dependencies", "dependencies"),
        (json!({"fallback": "absent"}), "dependencies", "fallback"),
    ] {
        let error = server.post("/skills", with(skill("weather"), change)).error(422, "invalid_skill");
        assert_eq!((error["step"].as_str(), error["field"].as_str()), (Some(step), Some(field)), "{error}");
    }
    assert_eq!(server.post("/skills?dry_run=true", skill("weather")).ok()["created"], false);
    assert_eq!(names(&server.get("/skills").ok()["skills"]), ["translate"]);
}

#[test]
fn versions_never_change() {
    let site = Site::new();
    let server = site.serve(&[]);
    let published =
        server.upload("/skills", "\u{feff}name: weather\r\ndescription: 查询城市的天气预报\r\n").expect(201);
    assert_eq!((&published["version"], &published["state"]), (&json!("1.0.0"), &json!("published")));
    assert_eq!(
        server.post("/skills", json!({"description": "查询城市的天气预报", "name": "weather"})).ok()["created"],
        false
    );
    server.post("/skills", skill("weather")).error(409, "version_exists");
    server.register(with(skill("weather"), json!({"version": "1.1.0"})));
    let changes = server.get("/skills/weather/diff").ok()["changes"].take();
    assert_eq!(
        changes[0],
        json!({"field": "description", "before": "查询城市的天气预报", "after": skill("weather")["description"]})
    );
}

#[test]
fn the_deepest_manifest_is_read_back() {
    let site = Site::new();
    let mut server = site.serve(&["--model", "none"]);
    // With the manifest's own two levels, this is as deep as JSON is read.
    let nested = (0..125).fold(json!(1), |inner, _| json!([inner]));
    server.register(with(skill("weather"), json!({"mcp": {"_meta": nested}})));
    server.terminate();
    assert!(site.serve(&["--model", "none"]).is_offered("weather"));
}

#[test]
fn a_deep_manifest_with_a_mistake_is_refused_and_the_server_lives() {
    let site = Site::new();
    let server = site.serve(&["--model", "none"]);
    for depth in [60, 125] {
        let nested = (0..depth).fold(json!(1), |inner, _| json!({"next": inner}));
        server.post("/skills", with(skill("weather"), json!({"timeout": nested}))).expect(422);
    }
    server.register(skill("weather"));
}

#[test]
fn a_duplicate_needs_confirming_and_a_neighbour_needs_a_boundary() {
    let site = Site::new();
    let server = site.write("config.yaml", "overlap: {boundary: 0.5, confirm: 0.97}").serve(&[]);
    server.register(with(skill("weather"), json!({"examples": ["how strong is the wind for sailing today?"]})));

    let near =
        json!({"name": "sailing", "description": "Gives the wind forecast for sailing: how strong the wind is today."});
    let error = server.post("/skills?confirm=true", near.clone()).error(409, "conflict");
    assert_eq!((names(&error["conflicts"]), &error["conflicts"][0]["needs"]), (vec!["weather"], &json!("boundary")));
    assert_eq!(error["takes"], json!([{"skill": "weather", "example": "how strong is the wind for sailing today?"}]));
    let line = error["conflicts"][0]["distinct_from"].as_str().unwrap();
    let manifest = |line: &str| format!("name: sailing\ndescription: {}\n{line}\n", near["description"]);
    server.upload("/skills", manifest(line)).error(409, "conflict");
    server.upload("/skills", manifest(&line.replace("<how the two differ>", "Only at sea."))).expect(201);
    assert!(server.route(json!({"query": "sailing", "min_score": 0}))["tools"].to_string().contains("Only at sea."));

    let twin = with(skill("payroll"), json!({"name": "payslip"}));
    server.register(skill("payroll"));
    server.post("/skills", twin.clone()).error(409, "conflict");
    server.post("/skills?confirm=true", twin.clone()).expect(201);
    server.register(with(twin, json!({"version": "1.0.1", "tags": ["hr"]})));
    assert_eq!(server.get("/overlaps").ok()["groups"][0]["skills"], json!(["payroll", "payslip"]));
}

#[test]
fn conflicts_cross_languages_and_end_with_delisting() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.register(skill("weather"));
    let chinese = json!({"name": "tianqi", "description": "提供一个城市的天气预报：气温、降雨和风力。"});
    server.post("/skills", chinese.clone()).error(409, "conflict");
    server.post("/skills/weather/state", json!({"state": "delisted"})).ok();
    server.register(chinese);
    server.post("/skills/weather/state", json!({"state": "published"})).error(409, "conflict");
}

#[test]
fn of_rivals_submitted_together_one_gets_in() {
    let site = Site::new();
    let server = site.serve(&[]);
    let submit = |n| server.post("/skills", with(skill("weather"), json!({"name": format!("weather_{n}")}))).status;
    let mut statuses: Vec<_> = std::thread::scope(|scope| {
        let running: Vec<_> = (0..6).map(|n| scope.spawn(move || submit(n))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    statuses.sort();
    assert_eq!(statuses, [201, 409, 409, 409, 409, 409]);
}

#[test]
fn a_skill_that_others_need_cannot_leave_unnoticed() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.register(skill("translate"));
    server.register(with(skill("recipes"), json!({"dependencies": {"skills": ["translate@^1"]}})));
    server.register(with(skill("flights"), json!({"fallback": "translate"})));

    let cycle = with(skill("translate"), json!({"version": "1.1.0", "dependencies": {"skills": ["recipes"]}}));
    assert!(
        server
            .post("/skills", cycle)
            .error(422, "invalid_skill")
            .to_string()
            .contains("translate -> recipes -> translate")
    );
    let breaking = server.post("/skills", with(skill("translate"), json!({"version": "2.0.0"})));
    assert_eq!(breaking.error(409, "in_use")["dependents"], json!(["recipes"]));
    let delist = |query| server.post(&format!("/skills/translate/state{query}"), json!({"state": "delisted"}));
    assert_eq!(delist("").error(409, "in_use")["dependents"], json!(["flights", "recipes"]));
    delist("?confirm=true").ok();
    let late = with(skill("payroll"), json!({"dependencies": {"skills": ["translate"]}}));
    assert!(server.post("/skills", late).error(422, "invalid_skill").to_string().contains("delisted"));
}

#[test]
fn an_archive_must_hold_its_entry() {
    let site = Site::new();
    let server = site.serve(&[]);
    let manifest = with(skill("weather"), json!({"entry": {"type": "local", "module": "main", "function": "run"}}));
    server.upload("/skills", tar(&[("skill.yaml", &manifest.to_string())])).error(422, "invalid_skill");
    server.upload("/skills", python_skill(skill("weather"), "1")).expect(201);
    assert!(
        server.get("/skills/weather/versions/1.0.0").ok()["files"]["main.py"].as_str().unwrap().contains("return 1")
    );
}

#[test]
fn lists_are_filtered_and_paged_across_both_kinds_of_source() {
    let site = Site::new();
    let server = site.write("skills/a.json", skill("recipes").to_string()).serve(&["--skills", "skills"]);
    server.register(with(skill("weather"), json!({"tags": ["travel"], "maintainer": "sky"})));
    server.register(with(skill("flights"), json!({"tags": ["Travel"]})));
    server.post("/skills?state=draft", skill("payroll")).expect(201);
    server.post("/skills", skill("recipes")).error(409, "name_taken");
    let page = |query: &str| server.get(&format!("/skills?{query}")).ok();
    for (query, expected, next) in [
        ("limit=3", &["flights", "payroll", "recipes"][..], json!("recipes")),
        ("limit=3&after=recipes", &["weather"], Value::Null),
        ("tag=travel", &["flights", "weather"], Value::Null),
        ("team=sky", &["weather"], Value::Null),
        ("state=draft", &["payroll"], Value::Null),
    ] {
        assert_eq!((names(&page(query)["skills"]), &page(query)["next"]), (expected.to_vec(), &next), "{query}");
    }
}

#[test]
fn the_audit_log_says_who_changed_what_from_what() {
    let site = Site::new();
    let server = site.serve(&[]);
    let sky = server.publisher("sky");
    sky.register(skill("weather"));
    sky.register(with(skill("weather"), json!({"version": "2.0.0"})));
    server.post("/skills/weather/rollback", json!({})).ok();
    let events = sky.get("/audit").ok()["events"].take();
    let told: Vec<_> = events.as_array().unwrap().iter().map(|it| json!([it["who"], it["action"]])).collect();
    assert_eq!(json!(told), json!([["operator", "rollback"], ["sky", "register"], ["sky", "register"]]));
    assert!(
        events[0]["changes"]
            .as_array()
            .unwrap()
            .contains(&json!({"field": "stable", "before": "2.0.0", "after": "1.0.0"}))
    );
    assert_eq!(server.get("/audit?subject=sky").ok()["events"][0]["action"], "issue_token");
}
