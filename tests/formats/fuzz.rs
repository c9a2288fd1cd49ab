//! Seeded mutations of good input. No parser may panic or hang, and what one accepts must be usable.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::{Value, json};
use skillroute::providers::search::SearchCall;
use skillroute::providers::{self, Definition, Format, ToolCall};
use skillroute::skill::arguments::Validator;
use skillroute::skill::{Skill, lint, manifest};
use skillroute::{document, import};

use crate::{FORM_1, FORM_2, LIBRARY_API, SKILL_MD, archives, calls, conversations, folder_of};

/// `SKILLROUTE_FUZZ_ROUNDS` asks for a longer run.
fn rounds() -> impl Iterator<Item = StdRng> {
    (0..std::env::var("SKILLROUTE_FUZZ_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap()))
        .map(StdRng::seed_from_u64)
}

fn mutate_bytes(bytes: &[u8], random: &mut StdRng) -> Vec<u8> {
    let marks = [
        ":", "：", "\n", "\r", "---\n", "\t", "\"", "'", "[", "}", "&a ", "*a", "#", "/*", "\u{feff}", "汉", "${", "\0",
    ];
    let mut bytes = bytes.to_vec();
    for _ in 0..random.random_range(1..4) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + random.random_range(0..12));
        let filling = match random.random_range(0..3) {
            0 => marks.choose(random).unwrap().as_bytes().to_vec(),
            1 => (start..end).map(|_| random.random()).collect(),
            _ => bytes[start..end].repeat(random.random_range(0..3)),
        };
        bytes.splice(start..end, filling);
    }
    bytes
}

/// Replaces or adds one node somewhere in the value.
fn mutate_value(value: &mut Value, random: &mut StdRng) {
    let keys =
        ["$ref", "$defs", "type", "required", "items", "anyOf", "allOf", "properties", "nullable", "default", "name"];
    let odd = json!([null, true, -1, 1.5, "", "汉", "#", "array", "..", [], {}, [[]], ["null"], [{"$ref": "#"}], {"$ref": "#/anyOf/0"}]);
    let other = odd.as_array().unwrap().choose(random).unwrap().clone();
    let descend = random.random_bool(0.85);
    match value {
        Value::Object(fields) if descend && !fields.is_empty() => {
            mutate_value(fields.values_mut().choose(random).unwrap(), random)
        }
        Value::Array(items) if descend && !items.is_empty() => mutate_value(items.choose_mut(random).unwrap(), random),
        Value::Object(fields) if random.random() => _ = fields.insert(keys.choose(random).unwrap().to_string(), other),
        _ => *value = other,
    }
}

fn mutated(mut value: Value, random: &mut StdRng) -> Value {
    (0..random.random_range(1..4)).for_each(|_| mutate_value(&mut value, random));
    value
}

fn exercise(skill: &Skill, random: &mut StdRng) {
    lint::lint(skill);
    let format = *Format::ALL.choose(random).unwrap();
    let definitions = [&Definition::full(skill, format), &Definition::compact(skill, format)];
    assert_eq!(
        providers::tools_tokens(format, &definitions),
        providers::count_tokens(providers::tools_json(format, &definitions).get())
    );
    let arguments =
        json!({"invoice_id": 1, "base": "EUR", "shelf": "a", "title": "b", "name": "c", "body": {}, "tag": "d,e"});
    let prepared = Validator::new(skill).and_then(|validator| validator.prepare(mutated(arguments, random)));
    if let (Ok(arguments), Some(entry)) = (prepared, &skill.entry) {
        _ = entry.http_call(&json!({"arguments": arguments}), &BTreeMap::new());
    }
}

#[test]
fn damaged_files_are_read_or_refused() {
    let list =
        "{\"name\": \"a\", \"inputSchema\": {\"type\": \"object\"}}\n{\"name\": \"b\", \"description\": \"汉\"}\n";
    let samples = [
        ("skill.yaml", FORM_1),
        ("skill.yaml", FORM_2),
        ("SKILL.md", SKILL_MD),
        ("api.yaml", LIBRARY_API),
        ("a.jsonl", list),
    ];
    let folder = folder_of(&[]);
    for mut random in rounds() {
        let (name, text) = samples.choose(&mut random).unwrap();
        let text = String::from_utf8_lossy(&mutate_bytes(text.as_bytes(), &mut random)).into_owned();
        std::fs::write(folder.path().join(name), &text).unwrap();
        let import = import::read_file(&folder.path().join(name), true);
        assert!(!import.skills.is_empty() || !import.problems.is_empty(), "dropped silently: {text}");
        import.skills.iter().for_each(|found| exercise(&found.skill, &mut random));
        _ = manifest::parse(&text);
    }
}

#[test]
fn misshapen_documents_are_read_or_refused() {
    let mut samples = [FORM_1, FORM_2, LIBRARY_API].map(|text| document::parse::<Value>(text).unwrap()).to_vec();
    let branch = json!({"properties": {"tag": {"type": ["array", "null"]}, "body": {"$ref": "#/anyOf/0"}}});
    samples.push(json!({"name": "a", "inputSchema": {"anyOf": [branch, {"required": ["name"]}]}}));
    let folder = folder_of(&[]);
    let path = folder.path().join("a.json");
    for mut random in rounds() {
        let value = mutated(samples.choose(&mut random).unwrap().clone(), &mut random);
        std::fs::write(&path, value.to_string()).unwrap();
        import::read_file(&path, true).skills.iter().for_each(|found| exercise(&found.skill, &mut random));
    }
}

#[test]
fn damaged_archives_stay_inside_their_folder() {
    let files = [("fx/skill.yaml", FORM_1), ("fx/skill_fx.py", "def run(request): ...")];
    let samples = [archives::zip(&files), archives::tar(&files), archives::gzip(&archives::tar(&files))];
    for mut random in rounds() {
        if let Ok((_, _, bundle)) = import::archive(&mutate_bytes(samples.choose(&mut random).unwrap(), &mut random)) {
            assert!(bundle.paths().flat_map(|path| path.split('/')).all(|step| !["", ".."].contains(&step)));
        }
    }
}

#[test]
fn misshapen_messages_never_make_the_system_prompt_the_request() {
    for mut random in rounds() {
        let messages = mutated(conversations::conversations().choose(&mut random).unwrap().clone(), &mut random);
        if let Some(Ok(request)) = messages.as_array().map(|messages| providers::conversation(messages)) {
            assert!(!request.query.contains("flights"), "{messages}");
        }
        let call = mutated(calls::calls().choose(&mut random).unwrap().clone(), &mut random);
        let answers = [
            ToolCall::read(&call).map(|call| call.answer(Ok(&messages))),
            SearchCall::read(&call).ok().map(|call| call.answer(&[])),
        ];
        assert!(answers.iter().flatten().all(Value::is_object));
    }
}
