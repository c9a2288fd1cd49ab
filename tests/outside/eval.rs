//! `skillroute eval` and `tune`.

use serde_json::{Value, json};

use crate::rig::{SKILLS, Site, names, skill};

const EVALSETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/evalsets");

pub fn lines(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

pub fn case(query: &str, expect: &[&str]) -> Value {
    json!({"query": query, "expect": expect})
}

/// A site with three skills, and a set in which one case of four is labelled so that it must fail.
fn site() -> Site {
    let site = Site::sqlite();
    site.write("set/tools.jsonl", lines(["weather", "translate", "payroll"].map(skill)));
    let cases = [
        case("weather forecast for Paris: rain and wind?", &["weather"]),
        case("translate this text into another language", &["translate"]),
        case("show my monthly salary slip", &["payroll"]),
        json!({"id": "<b>", "query": "<script>天气</script> weather forecast, temperature", "expect": ["payroll"], "reject": ["weather"]}),
    ];
    site.write("set/cases.jsonl", lines(cases));
    site
}

#[test]
fn the_shipped_sets_stay_above_their_floors() {
    let site = Site::sqlite();
    let (skills, exclusions) = (format!("{EVALSETS}/skills"), format!("{EVALSETS}/exclusions"));
    let floors =
        ["--min", "recall@5=97", "--min", "hit@1=81", "--min", "delivered_recall=95", "--max", "false_call_rate=50"];
    site.run(&[&["eval", &skills, "--skills", SKILLS], &floors[..]].concat()).ok();
    let floors =
        ["--min", "recall@5=90", "--min", "hit@1=83", "--min", "delivered_recall=85", "--max", "false_call_rate=58"];
    site.run(&[&["eval", &exclusions], &floors[..]].concat()).ok();
}

#[test]
fn eval_scores_and_diagnoses_without_a_database() {
    let site = site();
    let report = site.run(&["eval", "set", "--json"]).json();
    assert_eq!(["hit@1", "precision", "false_call_rate"].map(|name| report["mean"][name].clone()), [75.0, 75.0, 100.0]);
    let confusion = &report["sets"][0]["confusions"][0];
    assert_eq!(
        [&confusion["expected"], &confusion["picked"], &confusion["cases"][0]["id"]],
        ["payroll", "weather", "<b>"]
    );
    assert_eq!(names(&report["sets"][0]["skills"]), ["payroll", "weather", "translate"]);
    assert!(!site.path("data").exists());
}

#[test]
fn a_threshold_fails_the_job_however_it_is_written() {
    let site = site();
    let eval = |flag, threshold| site.run(&["eval", "set", "--model", "none", flag, threshold]);
    assert!(eval("--min", "Hit@1=75").ok().contains("ok: hit@1 is 75.00"));
    assert!(eval("--min", "hit@1=76").failed().contains("FAILED: hit@1 is 75.00, and must be at least 76"));
    eval("--min", "hit@1=0.76").failed();
    eval("--max", "false_call_rate=99").failed();
    assert!(eval("--min", "abstention=1").failed().contains("no case bears on abstention"));
    let slip = eval("--min", "recal@5=1");
    assert!(slip.code == Some(2) && slip.stderr.contains("recall@5"), "{slip:?}");
}

#[test]
fn several_sets_give_an_unweighted_mean_and_each_its_own_catalog() {
    let site = site();
    site.write("own/skill.yaml", skill("recipes").to_string());
    site.write("cooking.jsonl", lines([case("cooking recipes for these ingredients", &["recipes"])]));
    let report = site.run(&["eval", "set", "cooking.jsonl", "--skills", "own", "--model", "none", "--json"]).json();
    assert_eq!(names(&report["sets"]), ["set", "cooking"]);
    assert_eq!([&report["mean"]["hit@1"], &report["mean"]["false_call_rate"]], [87.5, 100.0]);

    let overruled = site.run(&["eval", "set", "--skills", "own", "--model", "none"]).ok();
    assert!(overruled.contains("not in the catalog: payroll, translate, weather"), "{overruled}");
    site.write("cooking.jsonl", "{\"query\": \"a\", \"expect\": []}\n{\"query\": \"b\"}");
    assert!(site.run(&["eval", "cooking.jsonl"]).failed().contains("cooking.jsonl:2: missing field `expect`"));
}

#[test]
fn examples_teach_and_are_never_scored() {
    let site = site();
    let taught = ["is the blue form ready", "has my blue form come", "where is the blue form", "blue form for March"];
    site.write("examples.jsonl", lines(taught.map(|query| case(query, &["payroll"]))));
    site.write(
        "set/cases.jsonl",
        lines([case("Is the BLUE form ready?", &["payroll"]), case("is my blue form ready yet", &["payroll"])]),
    );
    let report = site.run(&["eval", "set", "--examples", "examples.jsonl", "--base-examples", "--json"]).json();
    assert_eq!([&report["sets"][0]["cases"], &report["sets"][0]["learned"]], [1, 1]);
    assert_eq!(report["comparison"]["won"][0]["query"], "is my blue form ready yet");

    let refused = site.run(&["eval", "set", "--examples", "set/cases.jsonl", "--model", "none"]).failed();
    assert!(refused.contains("has learned from all 2 cases"), "{refused}");
    let server = site.serve(&["--skills", "set/tools.jsonl", "--examples", "examples.jsonl"]);
    assert_eq!(server.picks(json!({"query": "is my blue form ready yet"}))[0], "payroll");
    assert_eq!(server.get("/feedback").ok()["total"], 0);
}

#[test]
fn two_catalogs_are_compared_and_the_page_keeps_text_as_text() {
    let site = site();
    site.write("before.jsonl", lines(["weather", "payroll"].map(skill)));
    let arguments = ["eval", "set", "--base", "before.jsonl", "--html", "report.html", "--model", "none", "--json"];
    let comparison = site.run(&arguments).json()["comparison"].take();
    let hit = &comparison["differences"][0];
    assert_eq!([&hit["base"], &hit["change"], &hit["low"]], [50.0, 25.0, 0.0]);
    assert_eq!(
        (&hit["better"], &comparison["won"][0]["id"], &comparison["lost"]),
        (&Value::Null, &json!("2"), &json!([]))
    );

    let page = std::fs::read_to_string(site.path("report.html")).unwrap();
    assert!(page.contains("&lt;script&gt;天气") && page.contains("<polyline") && page.contains("class=\"matrix\""));
    assert!(["<script", "<link", "src=", "url(", "http"].iter().all(|outside| !page.contains(outside)), "{page}");
}

#[test]
fn tune_keeps_weights_only_if_they_win_on_cases_held_back() {
    let site = Site::sqlite();
    let cases = std::fs::read_to_string(format!("{EVALSETS}/skills/cases.jsonl")).unwrap();
    let cases = cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    site.write("cases.jsonl", lines(cases.filter(|case| case["expect"] != json!([]))));
    let tune =
        |more: &[&str]| site.run(&[&["tune", "cases.jsonl", "--skills", SKILLS, "--json"], more].concat()).json();

    // Against weights whose signs are turned round, fitted ones must win.
    fn negate(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(negate),
            Value::Number(number) => *value = json!(-0.1 * number.as_f64().unwrap()),
            _ => {}
        }
    }
    let mut poor = json!(skillroute_index::Engine::keywords_only().weights());
    ["matching", "taught"].into_iter().for_each(|stage| negate(&mut poor[stage]));
    site.write("poor.json", poor.to_string()).write("poor.yaml", "weights: poor.json\nmodel: none");
    let won = tune(&["--config", "poor.yaml", "--out", "tuned.json"]);
    assert_eq!(won["kept"], true, "{:#}", won["merit"]);
    assert!(won["fitted_on"].as_u64() > won["held_back"].as_u64());

    site.write("tuned.yaml", "weights: tuned.json\nmodel: none");
    let compared =
        ["eval", "cases.jsonl", "--skills", SKILLS, "--config", "tuned.yaml", "--base-config", "poor.yaml", "--json"];
    assert_eq!(site.run(&compared).json()["comparison"]["differences"][0]["better"], true);
}

#[test]
fn tune_writes_nothing_where_there_is_nothing_to_gain() {
    let site = site();
    assert!(site.run(&["tune", "set", "--model", "none"]).failed().contains("4 cases"));
    let easy = (0..60).map(|day| case(&format!("weather forecast for day {day}: rain and wind"), &["weather"]));
    site.write("set/cases.jsonl", lines(easy)).write("set/tools.jsonl", lines([skill("weather")]));
    assert!(site.run(&["tune", "set", "--model", "none"]).ok().contains("nothing was written"));
    assert!(!site.path("weights.json").exists());
}
