//! What makes routing right in real use.

use skillroute_index::{Role, Turn};

use super::*;

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| Catalog::new(&ENGINE, skills()));

fn first(request: &Request) -> Option<&'static str> {
    CATALOG.deliver(request, &RankOptions::default()).first().copied()
}

#[test]
fn requests_cross_languages() {
    for (query, skill) in [
        ("will I need an umbrella in Leeds tomorrow?", "weather_forecast"),
        ("帮我订一间上海的酒店", "reserve_hotel"),
        ("what is the exchange rate from euros to yen", "fx_rate"),
        ("我的快递到哪了", "track_parcel"),
    ] {
        assert_eq!(first(&request(query)), Some(skill), "{query}");
    }
}

#[test]
fn a_follow_up_uses_the_history_and_a_new_subject_does_not() {
    let turns = [
        (Role::User, "Find me a flight to Lisbon on Friday"),
        (Role::Assistant, "There is one at 9:10 and one at 14:30."),
    ];
    let history = Vec::from(turns.map(|(role, text)| Turn { role, text: text.into() }));
    let after = |query| first(&Request { history: history.clone(), ..request(query) });
    assert_eq!(after("ok, take the later one"), Some("book_flight"));
    assert_eq!(after("Crop this picture to a square"), Some("resize_image"));
}

#[test]
fn an_answer_belongs_to_the_task_that_is_still_open() {
    let turns = [
        (Role::User, "What is the weather forecast for Lisbon?"),
        (Role::Assistant, "Sunny in Lisbon, with little wind."),
        (Role::User, "Reserve a hotel room there"),
        (Role::Assistant, "For which dates?"),
        (Role::User, "The third to the fifth of May"),
        (Role::Assistant, "And under what name?"),
    ];
    let history = Vec::from(turns.map(|(role, text)| Turn { role, text: text.into() }));
    assert_eq!(first(&Request { history, ..request("Ana Costa") }), Some("reserve_hotel"));
}

#[test]
fn a_value_goes_to_the_skill_that_takes_its_kind() {
    let taking = |name, parameter: &str| Document {
        parameters: serde_json::json!({"properties": {parameter: {"type": "string"}}}),
        ..skill(name, "Summarizes a document.")
    };
    let catalog = Catalog::new(&ENGINE, vec![taking("summary_1", "path"), taking("summary_2", "url")]);
    assert_eq!(catalog.route("summarize ~/minutes/march")[0], "summary_1");
    assert_eq!(catalog.route("summarize https://example.org/minutes/march")[0], "summary_2");
}

#[test]
fn a_tool_result_does_not_displace_the_request() {
    let evidence = vec!["weather forecast: rain, wind and temperature by city. ".repeat(10_000); 50];
    assert_eq!(first(&Request { evidence, ..request("Email the report to Ana") }), Some("send_email"));
}

#[test]
fn each_task_gets_a_skill() {
    let delivered =
        CATALOG.route("Book a flight to Rome, reserve a hotel near the station, and then email the plan to my boss");
    assert!(
        ["book_flight", "reserve_hotel", "send_email"].iter().all(|skill| delivered.contains(skill)),
        "{delivered:?}"
    );
}

#[test]
fn a_task_at_the_end_of_a_long_message_is_found() {
    let story =
        "The committee went over last year's figures at length. Nobody could agree on what they meant. ".repeat(2_000);
    assert!(
        CATALOG.route(&format!("{story}Anyway, what's the weather forecast for Oslo?")).contains(&"weather_forecast")
    );
}

#[test]
fn a_named_skill_comes_first_and_an_ordinary_word_names_nothing() {
    assert_eq!(CATALOG.route("use fx_rate to see if it will rain in Oslo")[0], "fx_rate");
    assert_eq!(CATALOG.route("hello, try the search tool")[0], "search");
    assert!(CATALOG.rank(&request("search for a flight"), &RankOptions::default()).hits.iter().all(|hit| !hit.named));
}

#[test]
fn exclusions_turn_away_only_what_they_name() {
    for (query, skill, delivered) in [
        ("I want a refund", "invoice_lookup", false),
        ("where can I download my March invoice?", "invoice_lookup", true),
        ("我要退货", "track_parcel", false),
        ("查一下快递物流", "track_parcel", true),
    ] {
        assert_eq!(CATALOG.route(query).contains(&skill), delivered, "{query}");
    }
    let last = CATALOG.rank(&request("I want a refund"), &RankOptions::default()).hits;
    assert!(last.iter().any(|hit| hit.excluded_by.as_deref() == Some("refunds")));
}

#[test]
fn small_talk_and_empty_messages_get_nothing() {
    for query in ["hi, how's it going?", "thanks a lot", "你好", "", " \n", "???", "🙂"] {
        assert_eq!(CATALOG.route(query), [""; 0], "{query}");
    }
}

#[test]
fn hidden_skills_neither_show_nor_push_others_out() {
    let crowd = (0..150).map(|number| skill(&format!("forecast_{number}"), "Gives the weather forecast for a city."));
    let catalog = Catalog::new(&Engine::keywords_only(), skills().into_iter().chain(crowd).collect());
    let options = RankOptions { visible: Some(&|id| id < 10), ..RankOptions::default() };
    assert_eq!(catalog.deliver(&request("weather forecast for my city, forecast_7"), &options), ["weather_forecast"]);
}

#[test]
fn overlaps_cross_languages_and_ignore_exclusions() {
    let submitted = skill("currency", "Looks up the exchange rate between two currencies. Not for weather forecasts.");
    let (boundary, _) = ENGINE.overlap_thresholds();
    let similar = CATALOG.index.similar(&submitted, boundary, &|_| true).unwrap();
    assert_eq!(similar.iter().map(|&(id, _)| &CATALOG.names[id as usize]).collect::<Vec<_>>(), ["fx_rate"]);

    for engine in [ENGINE.clone(), Engine::keywords_only()] {
        let copy = skill("crop", "Crops or resizes a picture. Not for invoices.");
        let catalog = Catalog::new(&engine, [skills(), vec![copy]].concat());
        let pairs = catalog.index.overlaps(boundary, &|_| true).unwrap();
        assert_eq!(pairs.iter().map(|&(a, b, _)| (a, b)).collect::<Vec<_>>(), [(10, 8)]);
    }
}
