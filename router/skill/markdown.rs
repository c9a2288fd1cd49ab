//! SKILL.md: front matter, then instructions. Other agents' readers are lenient, so published files often need it.

use serde_json::{Map, Value};

use super::written::{self, Text, Texts};
use super::{Entry, Skill, invalid, manifest, validate};
use crate::document;
use crate::error::Result;

/// The front matter with its opening fence, so that its lines keep their numbers, and the trimmed body.
pub(crate) fn split(text: &str) -> Option<(&str, &str)> {
    let text = document::without_bom(text);
    let mut end = 0;
    let mut lines = text.split_inclusive('\n').map(|line| {
        end += line.len();
        (end - line.len(), line)
    });
    lines.find(|(_, line)| !line.trim().is_empty()).filter(|(_, line)| line.trim() == "---")?;
    let (start, fence) = lines.find(|(_, line)| line.trim_end() == "---")?;
    Some((&text[..start], text[start + fence.len()..].trim()))
}

/// Reads a SKILL.md text. `folder` names the skill when the text does not.
pub(crate) fn parse(text: &str, folder: Option<&str>) -> Result<(Skill, Vec<String>)> {
    manifest::check_size(text)?;
    let text = document::with_unix_lines(document::without_bom(text).into());
    let mut warnings = Vec::new();
    let (fields, body) = match split(&text) {
        Some((front, body)) => (front_matter(front, &mut warnings), body),
        None if text.trim_start().starts_with("---") => {
            return Err(invalid("description", "the front matter is never closed; end it with a line of `---`"));
        }
        None => (Map::new(), text.trim()),
    };
    let field = |key: &str| fields.get(key).or_else(|| fields.get("metadata")?.get(key));
    let text_of = |key: &str| Some(Text::try_from(field(key)?.clone()).ok()?.0).filter(|text| !text.is_empty());

    let stated = text_of("name").or_else(|| {
        warnings.push("the front matter has no `name`, so the folder's name is used".into());
        folder.map(str::to_owned)
    });
    let stated = stated.ok_or_else(|| invalid("name", "is required in the front matter"))?;
    let name = if validate::is_name(&stated) { stated.clone() } else { validate::to_name(&stated, '-').to_lowercase() };
    if name.is_empty() {
        return Err(invalid("name", "needs a letter or a digit"));
    } else if name != stated {
        warnings.push(format!("`{stated}` is not a valid name, so the skill is called `{name}`"));
    }
    let description = text_of("description").or_else(|| {
        warnings.push("the front matter has no `description`, so the first paragraph is used".into());
        first_paragraph(body)
    });
    let mut skill = Skill {
        title: text_of("title").or((name != stated).then_some(stated)),
        name,
        description: description.ok_or_else(|| invalid("description", "is required in the front matter"))?,
        body: body.to_owned(),
        entry: Some(Entry::Instructions),
        parameters: serde_json::json!({"type": "object", "properties": {"file": {"type": "string"}}}).into(),
        maintainer: text_of("maintainer").or_else(|| text_of("author")),
        idempotent: true,
        read_only: true,
        ..Skill::default()
    };
    skill.version = text_of("version").and_then(|text| written::version(&text)).unwrap_or(skill.version);
    skill.take_routing_hints(field);
    Ok((skill, warnings))
}

impl Skill {
    /// Takes what helps routing from a format that is not ours. There a key may mean something else, so a value of
    /// another shape is passed over.
    pub(crate) fn take_routing_hints<'a>(&mut self, field: impl Fn(&str) -> Option<&'a Value>) {
        let texts = |key| field(key).and_then(|value| Texts::try_from(value.clone()).ok()).unwrap_or_default();
        self.examples = ["examples", "triggers", "when_to_use"].into_iter().flat_map(|key| texts(key).0).collect();
        self.not_for = texts("not_for").0;
        self.tags = texts("tags").names().collect();
        let boundaries = field("distinct_from").and_then(|value| serde_json::from_value(value.clone()).ok());
        self.distinct_from = boundaries.unwrap_or_default();
    }
}

/// The front matter's keys, in lower case. A key that was written in lower case wins over its other spellings.
fn front_matter(front: &str, warnings: &mut Vec<String>) -> Map<String, Value> {
    let mut written = match document::parse::<Option<Map<String, Value>>>(front) {
        Ok(fields) => fields.unwrap_or_default(),
        Err(error) => {
            let place = error.line().map(|line| format!(" on line {line}")).unwrap_or_default();
            warnings.push(format!("the front matter was read key by key, because of a fault{place}: {error}"));
            key_by_key(front)
        }
    };
    manifest::keep_as_written(&mut written, front);
    let mut fields = Map::new();
    for (key, value) in written {
        let lower = key.to_lowercase();
        if lower == key || !fields.contains_key(&lower) {
            fields.insert(lower, value);
        }
    }
    fields
}

/// Reads each top-level key as YAML on its own, and where that fails takes its value as plain text.
fn key_by_key(front: &str) -> Map<String, Value> {
    let mut blocks: Vec<String> = Vec::new();
    for line in front.lines() {
        let is_key = |key: &str| key.starts_with(char::is_alphabetic) && !key.trim_end().contains(' ');
        match blocks.last_mut() {
            _ if line.split_once([':', '：']).is_some_and(|(key, _)| is_key(key)) => blocks.push(line.to_owned()),
            Some(block) if !line.starts_with('#') => *block += &format!("\n{line}"),
            _ => {}
        }
    }
    let read = |block: &String| {
        let (key, rest) = block.split_once([':', '：'])?;
        // Aliases are left as text: each block would otherwise get an expansion budget of its own.
        let parsed = (!rest.contains('&')).then(|| document::parse::<Map<String, Value>>(block).ok()).flatten();
        let value =
            parsed.and_then(|mut fields| fields.remove(key)).filter(|value| key != "description" || value.is_string());
        let plain = || {
            let words: Vec<_> =
                rest.split_whitespace().skip_while(|word| ["|", "|-", ">", ">-"].contains(word)).collect();
            let text = words.join(" ");
            let unquoted = ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote));
            unquoted.unwrap_or(&text).into()
        };
        Some((key.trim_end().to_owned(), value.unwrap_or_else(plain)))
    };
    blocks.iter().filter_map(read).collect()
}

fn first_paragraph(body: &str) -> Option<String> {
    let is_prose = |line: &&str| !line.is_empty() && !line.starts_with(['#', '`', '<', '!']);
    let lines: Vec<_> = body.lines().map(str::trim).skip_while(|line| !is_prose(line)).take_while(is_prose).collect();
    (!lines.is_empty()).then(|| lines.join(" "))
}
