use std::collections::BTreeMap;

use serde_json::{Value, json};
use skillroute::error::{Code, Error};
use skillroute::skill::arguments::Validator;
use skillroute::skill::{Skill, manifest};
use skillroute_executor::Runner;

use crate::{LIBRARY_API, assert_says, import_of, names};

fn operation(document: &str, name: &str) -> Skill {
    import_of(&[("api.yaml", document)]).skills.into_iter().find(|found| found.skill.name == name).unwrap().skill
}

/// The request as it would go over the wire.
fn request(skill: &Skill, arguments: Value, env: &[(&str, &str)]) -> Result<String, Error> {
    let request = json!({"skill_id": skill.name, "arguments": Validator::new(skill)?.prepare(arguments)?});
    let env: BTreeMap<_, _> = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let Some(Runner::Http { method, url, headers, body }) = skill.entry.as_ref().unwrap().http_call(&request, &env)?
    else {
        panic!("{} is not called over HTTP", skill.name);
    };
    let headers = headers.iter().map(|(name, value)| format!("{name}: {value}"));
    Ok([format!("{method} {url}")].into_iter().chain(headers).chain(body).collect::<Vec<_>>().join("\n"))
}

#[test]
fn each_operation_is_a_valid_skill() {
    let import = import_of(&[("api.yaml", LIBRARY_API)]);
    assert_eq!(names(&import), ["listBooks", "addBook", "put_topics_name", "lend", "review"]);
    assert_eq!(import.problems, []);
    assert!(import.skills.iter().all(|found| found.skill.validate().is_ok()));
    let list = &import.skills[0];
    assert_eq!((list.line, list.skill.read_only), (11, true));
    assert_eq!(Vec::from_iter(&list.skill.permissions.env_vars), ["TOWN_LIBRARY_KEY", "TOWN_LIBRARY_STAFF"]);
}

#[test]
fn parameters_go_where_the_document_says() {
    let arguments = json!({
        "shelf": "a/b c?", "tag": ["x&y", "z"], "ids": [1, 2], "filter": {"year": 1999}, "page_size": 5,
        "Accept-Language": "zh", "seat": "1; admin=1", "X-Api-Key": "mine", "Host": "other.example",
    });
    assert_eq!(
        request(&operation(LIBRARY_API, "listBooks"), arguments, &[("TOWN_LIBRARY_KEY", "secret")]).unwrap(),
        "GET https://main.library.example/v1/shelves/a%2Fb%20c%3F/books\
         ?tag=x%26y&tag=z&ids=1%2C2&filter%5Byear%5D=1999&page%5Bsize%5D=5\n\
         Accept-Language: zh\nX-Api-Key: secret\nCookie: seat=1%3B%20admin%3D1"
    );
}

#[test]
fn bodies_are_sent_in_their_media_type() {
    let book = json!({"shelf": "a", "title": "Emma", "subtitle": null, "topic": {"narrower": [{"rank": "1"}]}});
    assert_eq!(
        request(&operation(LIBRARY_API, "addBook"), book, &[("TOWN_LIBRARY_STAFF", "ann:pw")]).unwrap(),
        "POST https://main.library.example/v1/shelves/a/books\nAuthorization: Basic YW5uOnB3\n\
         Content-Type: application/json\n{\"title\":\"Emma\",\"subtitle\":null,\"topic\":{\"narrower\":[{\"rank\":1}]}}"
    );
    let clashing =
        request(&operation(LIBRARY_API, "put_topics_name"), json!({"name": "old", "body": {"name": "new"}}), &[]);
    assert_says(clashing.unwrap(), "/topics/old\nContent-Type: application/json\n{\"name\":\"new\"}");
    let form = request(
        &operation(LIBRARY_API, "lend"),
        json!({"reader": "A B", "books": [1, 2]}),
        &[("TOWN_LIBRARY_KEY", "k")],
    );
    assert_says(form.unwrap(), "/loans\nContent-Type: application/x-www-form-urlencoded\nreader=A+B&books=1&books=2");
    let multipart = request(&operation(LIBRARY_API, "review"), json!({"text": "Good"}), &[]);
    assert_says(multipart.unwrap(), "Content-Disposition: form-data; name=\"text\"\r\n\r\nGood\r\n--");
}

#[test]
fn arguments_cannot_leave_the_path_or_add_a_header() {
    let skill = operation(LIBRARY_API, "listBooks");
    for shelf in ["..", ".", "", "../admin", "a\\..\\b"] {
        assert_eq!(request(&skill, json!({"shelf": shelf}), &[]).unwrap_err().details["field"], "shelf");
    }
    for shelf in ["%2e%2e", "@other.example", "//other.example", "a#b", "{shelf}"] {
        let sent = request(&skill, json!({"shelf": shelf}), &[]).unwrap();
        let segment =
            sent.strip_prefix("GET https://main.library.example/v1/shelves/").and_then(|it| it.strip_suffix("/books"));
        assert_eq!(percent_encoding::percent_decode_str(segment.unwrap()).decode_utf8().unwrap(), shelf);
        assert!(!segment.unwrap().contains(['/', '#', '@']));
    }
    let injected = request(&skill, json!({"shelf": "a", "Accept-Language": "en\r\nX-Admin: 1"}), &[]);
    assert_eq!(injected.unwrap_err().code, Code::InvalidArguments);
}

#[test]
fn a_document_without_a_host_takes_it_from_a_variable() {
    let skill =
        operation("openapi: 3.1.0\ninfo: {title: Notes}\nservers: [{url: /v2}]\npaths: {/ping: {get: {}}}", "get_ping");
    assert_says(request(&skill, json!({}), &[]).unwrap_err(), "NOTES_BASE_URL");
    let sent = request(&skill, json!({}), &[("NOTES_BASE_URL", "https://notes.example/v2")]);
    assert_eq!(sent.unwrap(), "GET https://notes.example/v2/ping");
}

#[test]
fn a_reference_loop_costs_only_its_operation() {
    let document = "openapi: 3.1.0\nservers: [{url: 'https://a.example'}]\npaths:\n\
        \x20 /a: {get: {parameters: [{$ref: '#/x/p'}]}}\n\
        \x20 /b: {get: {parameters: [{name: q, in: query, schema: {$ref: '#/x/p'}}]}}\n\
        \x20 /c: {get: {}}\nx: {p: {$ref: '#/x/q'}, q: {$ref: '#/x/p'}}";
    let import = import_of(&[("api.yaml", document)]);
    assert_eq!(names(&import), ["get_c"]);
    assert_eq!(import.problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), [Some(4), Some(5)]);
    import.problems.iter().for_each(|problem| assert_says(problem, "loop"));
    assert_says(&import_of(&[("old.yaml", "swagger: '2.0'")]).problems[0], "convert");
}

#[test]
fn an_http_entry_sends_a_query_or_a_body_with_granted_variables() {
    let skill = |entry: &str| {
        manifest::parse(&format!("{{name: a, description: b, parameters: {{type: object}}, entry: {entry}}}"))
            .unwrap()
            .0
    };
    let get = skill(
        "{type: http, method: get, endpoint: 'https://a.example/find?tenant=7', headers: {Authorization: 'Bearer ${KEY}'}}",
    );
    let sent = request(&get, json!({"q": "${KEY} &", "n": [1, 2]}), &[("KEY", "k")]);
    assert_eq!(
        sent.unwrap(),
        "GET https://a.example/find?tenant=7&q=%24%7BKEY%7D+%26&n=1&n=2\nAuthorization: Bearer k"
    );
    assert_eq!(request(&get, json!({}), &[]).unwrap_err().code, Code::PermissionDenied);
    assert_eq!(request(&get, json!({"tenant": 8}), &[("KEY", "k")]).unwrap_err().code, Code::InvalidArguments);
    let posted = |entry| request(&skill(entry), json!({"q": 1}), &[]).unwrap();
    assert_says(posted("{type: http, endpoint: 'https://a.example'}"), "json\n{\"q\":1}");
    assert_says(
        posted("{type: webhook, url: 'https://a.example'}"),
        "json\n{\"skill_id\":\"a\",\"arguments\":{\"q\":1}}",
    );
}
