//! `--skills` folders are followed while the server runs.

use serde_json::json;

use crate::rig::{Site, eventually, skill, with};

#[test]
fn edits_take_effect_and_a_broken_one_leaves_the_last_good_version() {
    let site = Site::new();
    let server = site.write("skills/weather/skill.yaml", skill("weather").to_string()).serve(&["--skills", "skills"]);
    let version = || server.get("/skills/weather").body["version"].take();

    site.write("skills/deep/down/SKILL.md", "---\nname: poems\ndescription: Writes poems.\n---\nRhyme.");
    eventually("the new skill was routed", || server.is_offered("poems"));
    site.write("next", with(skill("weather"), json!({"version": "2.0.0"})).to_string());
    std::fs::rename(site.path("next"), site.path("skills/weather/skill.yaml")).unwrap();
    eventually("the edit was seen", || version() == "2.0.0");

    site.write("skills/weather/skill.yaml", "name: weather\ndescription: [unclosed");
    eventually("the broken edit was reported", || server.log().contains("skill.yaml:2"));
    assert!(version() == "2.0.0" && server.is_offered("weather"));

    std::fs::remove_dir_all(site.path("skills/weather")).unwrap();
    eventually("the removal was seen", || !server.is_offered("weather"));
    server.register(with(skill("weather"), json!({"name": "forecast"})));
}
