use rand::prelude::*;
use serde_json::{Value, json};
use skillroute::import;
use skillroute::providers::{Definition, Format, count_tokens, tool_name, tools_json, tools_tokens};
use skillroute::skill::{Skill, manifest};

use crate::{FORM_2, skill_with};

pub fn value(definition: &Definition) -> Value {
    serde_json::from_str(definition.json().get()).unwrap()
}

#[test]
fn names_are_safe_stable_and_distinct() {
    let long = "a".repeat(70);
    let names = ["a.b", "a b", "a_b", "13f", "查询", "汇率", "", &long, &format!("{long}b")];
    let safe = regex::Regex::new("^[A-Za-z_][A-Za-z0-9_-]{0,63}$").unwrap();
    let sent: std::collections::BTreeSet<_> = names.iter().map(|name| tool_name(name)).collect();
    assert_eq!(sent.len(), names.len());
    assert!(sent.iter().all(|name| safe.is_match(name) && tool_name(name) == *name));
    assert_eq!(tool_name("a.b"), format!("a_b_{}", &blake3::hash(b"a.b").to_hex()[..8]));
}

#[test]
fn every_format_carries_the_schema_and_the_boundary() {
    let (skill, _) = manifest::parse(FORM_2).unwrap();
    for format in Format::ALL {
        for definition in [Definition::full(&skill, format), Definition::compact(&skill, format)] {
            let read = import::tool(&value(&definition)).unwrap().unwrap();
            assert_eq!((&read.name, &read.parameters.unpack()["required"]), (&skill.name, &json!(["invoice_id"])));
            assert!(read.description.ends_with("receipt_lookup: Receipts prove payment; this finds the invoice."));
        }
        assert_eq!(tools_json(format, &[]).get(), "[]");
    }
}

#[test]
fn geminis_built_in_tools_stand_beside_its_functions() {
    let [search, function] =
        [json!({"googleSearch": {}}), json!({"name": "f"})].map(|tool| Definition::verbatim(&tool));
    let text = tools_json(Format::Gemini, &[&search, &function]);
    assert_eq!(text.get(), r#"[{"functionDeclarations":[{"name":"f"}]},{"googleSearch":{}}]"#);
}

#[test]
fn the_compact_form_drops_prose_and_keeps_every_constraint() {
    let parameters = json!({
        "description": {"type": "string", "description": "Prose.", "maxLength": 5, "required": true},
        "title": {"enum": [{"description": "data"}], "examples": ["Prose."]},
    });
    let skill = Skill { description: "Reads a file, e.g. a log. Then more.".into(), ..skill_with(parameters) };
    let properties =
        json!({"description": {"type": "string", "maxLength": 5}, "title": {"enum": [{"description": "data"}]}});
    let schema = json!({"type": "object", "properties": properties, "required": ["description"]});
    assert_eq!(
        value(&Definition::compact(&skill, Format::Anthropic)),
        json!({"name": "sample", "description": "Reads a file, e.g. a log.", "input_schema": schema})
    );
}

#[test]
fn a_root_choice_becomes_one_object_with_no_dangling_reference() {
    let skill = skill_with(json!({
        "anyOf": [
            {"properties": {"kind": {"const": "id"}, "id": {"$ref": "#/$defs/Id"}}, "required": ["kind", "id"]},
            {"properties": {"kind": {"const": "near"}, "near": {"$ref": "#/anyOf/0/properties/id"}}, "required": ["kind"]},
        ],
        "$defs": {"Id": {"type": "integer"}},
    }));
    let schema = &value(&Definition::full(&skill, Format::Anthropic))["input_schema"];
    assert_eq!((schema.get("anyOf"), &schema["required"]), (None, &json!(["kind"])));
    let validator = jsonschema::validator_for(schema).unwrap();
    assert!(
        validator.is_valid(&json!({"kind": "id", "id": 1})) && validator.is_valid(&json!({"kind": "near", "near": 1}))
    );
    assert!(!validator.is_valid(&json!({"kind": "near", "near": "x"})));
    assert_eq!(value(&Definition::full(&skill, Format::Mcp))["inputSchema"], skill.parameters.unpack());
}

#[test]
fn what_a_provider_would_refuse_is_mended() {
    let properties = json!({"a": {"type": ["array", "null"]}, "b": {"$ref": "#/gone"}, "c": {"type": "date"}, "d": {"exclusiveMinimum": "0"}});
    let skill = import::tool(&json!({"name": "t", "inputSchema": {"properties": properties}})).unwrap().unwrap();
    let declaration = value(&Definition::full(&skill, Format::Gemini));
    let mended = json!({"a": {"anyOf": [{"type": "array", "items": {}}, {"type": "null"}]}, "b": {}, "c": {}, "d": {"exclusiveMinimum": 0}});
    assert_eq!(
        (&declaration["description"], &declaration["parametersJsonSchema"]["properties"]),
        (&json!("t"), &mended)
    );
}

#[test]
fn a_lists_tokens_equal_a_count_of_its_whole_text() {
    let pieces = [
        "a",
        "Zé",
        " ",
        "  ",
        "\n",
        "'s",
        "12345",
        "发票",
        "。",
        "\u{301}",
        "🙂",
        "_",
        "/",
        "\"",
        "}",
        "\u{a0}",
        "<|endoftext|>",
    ];
    let mut random = StdRng::seed_from_u64(1);
    let text = |random: &mut StdRng| {
        (0..random.random_range(0..5)).map(|_| *pieces.choose(random).unwrap()).collect::<String>()
    };
    let definitions: Vec<_> = (0..600)
        .map(|n| {
            let (key, word) = (text(&mut random), text(&mut random));
            match n % 6 {
                0 => Definition::verbatim(&json!({key: word})),
                1 => Definition::verbatim(&json!({"name": key, word: n})),
                2 => Definition::verbatim(&json!({key: [], "name": word})),
                3 => {
                    Definition::verbatim([json!({}), json!(n), json!(word), json!([true])].choose(&mut random).unwrap())
                }
                _ => Definition::full(&Skill { name: key, description: word, ..Skill::default() }, Format::ALL[n % 5]),
            }
        })
        .collect();
    assert!(definitions.iter().all(|definition| definition.tokens() == count_tokens(definition.json().get())));
    for round in 0..5_000 {
        let list: Vec<_> = definitions.sample(&mut random, round % 7).collect();
        let whole = tools_json(Format::ALL[round % 5], &list);
        assert_eq!(tools_tokens(Format::ALL[round % 5], &list), count_tokens(whole.get()), "{whole}");
    }
}
