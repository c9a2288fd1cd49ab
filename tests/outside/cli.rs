//! The commands that need no server.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::rig::{Endpoint, SKILLS, Site, names, python_skill, skill, with};

#[test]
fn route_answers_without_opening_a_database() {
    let site = Site::sqlite();
    let answer = site.run(&["route", "把 5 英里换算成公里", "--skills", SKILLS, "--json"]).json();
    assert_eq!(names(&answer["skills"])[0], "unit_convert");
    assert!(site.run(&["route", "convert miles", "--skills", SKILLS, "--model", "none"]).ok().contains("unit_convert"));
    assert!(!site.path("data").exists());
    assert!(site.run(&["route", "hi", "--skills", "absent"]).failed().contains("absent"));
}

#[test]
fn a_model_that_cannot_be_had_is_an_error_that_says_how_to_supply_it() {
    let mut command = Site::sqlite().command(&["route", "hi", "--skills", SKILLS]);
    let site = Site::sqlite();
    command
        .current_dir(site.path(""))
        .env("HF_HUB_OFFLINE", "1")
        .env("HF_HOME", site.path("hub"))
        .env_remove("HF_HUB_CACHE");
    let said = crate::rig::Ran::from(command.output().unwrap()).failed();
    assert!(said.contains("HF_HUB_OFFLINE") && said.contains("none"), "{said}");
}

#[test]
fn check_passes_the_examples_and_fails_on_a_bad_file_alone() {
    let site = Site::sqlite();
    let report = site.run(&["check", SKILLS, "--json"]).json();
    assert_eq!((&report["skills"], &report["errors"], &report["warnings"]), (&json!(21), &json!([]), &json!([])));
    site.write("skills/a.yaml", "name: a\ndescription: Does things.\ntimout: 3")
        .write("skills/b.json", skill("weather").to_string());
    let said = site.run(&["check", "skills"]).failed();
    assert!(said.contains("a.yaml:3") && said.contains("`timeout`") && said.contains("skills: 1"), "{said}");
}

#[test]
fn check_with_a_base_fails_only_what_changed() {
    let site = Site::sqlite();
    for folder in ["base", "head"] {
        site.write(&format!("{folder}/a.json"), skill("weather").to_string());
        site.write(&format!("{folder}/b.json"), with(skill("weather"), json!({"name": "old_twin"})).to_string());
    }
    assert_eq!(site.run(&["check", "head", "--json"]).json()["overlaps"][0]["skills"], json!(["old_twin", "weather"]));
    site.write("head/c.json", skill("payroll").to_string()).run(&["check", "head", "--base", "base"]).ok();
    site.write("head/d.json", with(skill("payroll"), json!({"name": "payslip"})).to_string());
    assert!(site.run(&["check", "head", "--base", "base"]).failed().contains("distinct_from"));
    site.run(&["check", "head", "--base", "base", "--confirm"]).ok();
}

#[test]
fn apply_publishes_in_dependency_order_and_skips_what_is_unchanged() {
    let site = Site::new();
    site.write("more/a.json", with(skill("flights"), json!({"dependencies": {"skills": ["weather"]}})).to_string());
    site.write("more/z.json", skill("weather").to_string());
    assert_eq!(site.run(&["skills", "apply", SKILLS, "more"]).ok().matches(": registered").count(), 23);
    assert_eq!(site.run(&["skills", "apply", SKILLS, "more"]).ok().matches(": unchanged").count(), 23);
    assert!(site.run(&["skills", "list", "--awaiting-approval"]).ok().contains("unit_convert"));
    site.run(&["skills", "approve", "unit_convert"]).ok();
    assert!(site.run(&["invoke", "unit_convert", "value=1", "from_unit=km", "to_unit=m"]).ok().contains("1000"));
    assert!(site.run(&["audit", "--subject", "unit_convert"]).ok().contains("approve"));
}

#[test]
fn a_new_skill_runs_as_the_command_says() {
    let site = Site::sqlite();
    site.run(&["new", "skills/word_count"]).ok();
    assert!(site.run(&["new", "my skills/other"]).ok().contains("--skills 'my skills/other'"));
    let answer = site.run(&["invoke", "word_count", r#"{"text": "a b=c"}"#, "--skills", "skills", "--json"]).json();
    assert_eq!(answer["data"], json!({"words": 2, "characters": 5}));
    assert!(site.run(&["invoke", "word_count", "--skills", "skills"]).failed().contains("`text`"));
    assert!(site.run(&["new", "skills/word_count"]).failed().contains("exists"));
}

#[test]
fn the_openapi_file_is_what_the_server_has() {
    let generated = Site::sqlite().run(&["openapi"]).ok();
    let committed = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json")).unwrap();
    assert!(generated == committed, "run: cargo run -- openapi > docs/openapi.json");
}

#[test]
fn a_mistyped_data_folder_is_named_and_not_made() {
    let site = Site::sqlite();
    let commands = ["skills list", "skills export all.jsonl", "audit", "report", "tokens list", "invoke weather"];
    for command in commands {
        let said = site.run(&command.split(' ').chain(["--data", "dta"]).collect::<Vec<_>>()).failed();
        assert!(said.contains("no registry in dta"), "{said}");
    }
    assert!(!site.path("dta").exists() && !site.path("all.jsonl").exists());
    site.run(&["tokens", "create", "bot", "--data", "dta"]).ok();
    assert!(site.run(&["tokens", "list", "--data", "dta"]).ok().contains("bot"));
}

#[test]
fn local_skills_are_not_passed_over_for_a_server() {
    let (site, server) = (Site::sqlite(), Endpoint::echo());
    let said = site.run(&["invoke", "word_count", "--skills", SKILLS, "--url", &server.url]).failed();
    assert!(said.contains("keep one") && server.seen().is_empty(), "{said}");
}

#[test]
fn apply_sends_every_version_and_says_what_had_no_effect() {
    let site = Site::new();
    let version = |version| python_skill(with(skill("weather"), json!({"version": version, "licence": "MIT"})), "1");
    site.write("new.tar", version("2.0.0")).write("old.tar", version("1.0.0"));
    site.write("a.json", with(skill("flights"), json!({"dependencies": ["weather"], "homepage": "x"})).to_string());
    let said = site.run(&["skills", "apply", "new.tar", "old.tar", "a.json", "--model", "none"]).ok();
    for part in ["weather 1.0.0: registered", "weather 2.0.0: registered", "`licence`", "`homepage`"] {
        assert!(said.contains(part) && !said.contains("not among"), "{said}");
    }
}

#[test]
fn an_export_is_private_and_replaces_nothing_but_a_file() {
    let site = Site::new();
    site.write("kept/all.jsonl", "old").run(&["tokens", "create", "bot"]).ok();
    std::os::unix::fs::symlink("kept/all.jsonl", site.path("link")).unwrap();
    site.run(&["skills", "export", "link"]).ok();
    assert!(std::fs::read_to_string(site.path("kept/all.jsonl")).unwrap().contains("bot"));
    assert_eq!(site.path("kept/all.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(std::process::Command::new("mkfifo").arg(site.path("pipe")).status().unwrap().success());
    assert!(site.run(&["skills", "export", "pipe"]).failed().contains("name a file"));
}

#[test]
fn a_bad_skills_text_does_not_drive_the_terminal() {
    let site = Site::sqlite();
    site.write("skills/a.json", skill("weather").to_string());
    site.write("skills/b.json", with(skill("payroll"), json!({"version": "\u{1b}[2J"})).to_string());
    let said = site.run(&["route", "weather", "--skills", "skills", "--model", "none"]).stderr;
    assert!(said.contains("\u{fffd}[2J") && !said.contains('\u{1b}'), "{said:?}");
}

#[test]
fn an_empty_weights_file_is_not_taken_for_the_shipped_weights() {
    let site = Site::sqlite();
    site.write("config.yaml", "{model: none, weights: weights.json}").write("weights.json", "");
    assert!(site.run(&["route", "convert miles", "--skills", SKILLS]).failed().contains("weights.json"));
}
