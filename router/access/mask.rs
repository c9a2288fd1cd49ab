//! Masking phone, identity-card and bank-card numbers and e-mail addresses. Order numbers and the like stay whole.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// An e-mail address, or a run of digit groups with any word that is glued to it.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          (?<user>[0-9._%+'\p{Latin}-]+|\p{Han}{1,4}) @ (?<host>[A-Za-z0-9-]+ (?:\.[A-Za-z0-9-]+)* \.[A-Za-z]{2,})
        | (?<prefix>[A-Za-z]+ (?:[A-Za-z0-9]*[A-Za-z_-])? )?
          (?<number>\+?\(?[0-9]+ (?: (?:\)\ ?|\ ?\(|[\ .-]) [0-9]+ )* (?:[Xx](?-u:\b))? )
          (?: (?:x|ext\.?) [0-9]{1,5} (?-u:\b) )?
          (?<suffix>[A-Za-z][A-Za-z0-9]*)?",
    )
});

/// The ways in which phone numbers are written.
static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(?:
          \+ [0-9][0-9\ ().-]{6,20}[0-9]                                 # with a country code
        | (?:(?:00)?86[\ -]?)? 1[3-9][0-9] [\ -]?[0-9]{4} [\ -]?[0-9]{4} # a Chinese mobile
        | \(? 0[0-9]{2,4} (?:\)\ ?|[\ -]) [0-9]{3,4} [\ -]?[0-9]{3,4}    # with a trunk prefix
        | (?:1[\ .-])? \(? [2-9][0-9]{2} (?:\)\ ?|[\ .-]) [0-9]{3} [\ .-] [0-9]{4} # North American
        )$",
    )
});

/// A Chinese identity card (region, date of birth, serial), or a US social security number.
static IDENTITY: LazyLock<Regex> = LazyLock::new(|| {
    let birthday = "[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])";
    let card = format!("[1-8][1-7][0-9]{{4}} ?(?:(?:19|20){birthday} ?[0-9]{{3}}[0-9Xx]|{birthday}[0-9]{{3}})");
    pattern(&format!("^(?:{card}|[0-9]{{3}}-[0-9]{{2}}-[0-9]{{4}})$"))
});

/// A key or a word that announces a personal number, or one that merely looks like it.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) (?:
          (?<personal> phone|mobile|(?-u:\b)tel|fax|card|ssn|passport|identity|电话|手机|卡|身份证|证件|护照 )
        | order|tracking|invoice|serial|sku|transaction|ticket|waybill|timestamp|订单|运单|工单|单号|流水|发票
        ) (?: [\ _-]? (?:number|num|no\.?|id|is|号码|编号|号|是|为) )* s? [\ :：\#=_-]* $",
    )
});

/// `text` with its personal data masked.
pub fn text(text: &str) -> String {
    labelled("", text)
}

/// Masks every string and number within `value`, taking each key as a hint of what it holds.
pub fn value(value: &mut Value) {
    within("", value);
}

fn within(key: &str, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let masked = |(key, mut inner): (String, Value)| {
                within(&key, &mut inner);
                (text(&key), inner)
            };
            *fields = std::mem::take(fields).into_iter().map(masked).collect();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| within(key, item)),
        Value::String(text) => *text = labelled(key, text),
        Value::Number(number) => {
            let written = number.to_string();
            let written = written.strip_suffix(".0").unwrap_or(&written);
            let masked = labelled(key, written);
            if masked != written {
                *value = masked.into();
            }
        }
        _ => {}
    }
}

fn labelled(key: &str, written: &str) -> String {
    let narrow = |c| if ('０'..='９').contains(&c) { char::from(b'0' + (c as u32 - '０' as u32) as u8) } else { c };
    let text: &str = &written.chars().map(narrow).collect::<String>();
    let replace = |found: &Captures| {
        let Some(number) = found.name("number") else {
            return format!("{}***@{}", found["user"].chars().take(1).collect::<String>(), &found["host"]);
        };
        let before = &text[text.floor_char_boundary(number.start().saturating_sub(40))..number.start()];
        let label = LABEL.captures(before).or_else(|| LABEL.captures(key).filter(|_| found[0].len() == text.len()));
        // SO-123 and SF123 are codes, where wx123 and ID123 only say what follows.
        let is_code = |prefix: &str| prefix != "ID" && !prefix.chars().all(|c| c.is_ascii_lowercase());
        let glued =
            found.name("prefix").is_some_and(|prefix| is_code(prefix.as_str())) || found.name("suffix").is_some();
        let masked = match label.map(|label| label.name("personal").is_some()) {
            Some(true) if digits(number.as_str()).count() >= 7 => hide(number.as_str()),
            Some(false) if !number.as_str().contains(' ') => return found[0].into(),
            _ if glued && !number.as_str().contains(' ') => return found[0].into(),
            _ => groups(number.as_str()),
        };
        found[0].replacen(number.as_str(), &masked, 1)
    };
    let masked = CANDIDATE.replace_all(text, replace);
    if masked == text { written.into() } else { masked.into() }
}

/// Masks each personal number in a run of groups, since a space may also part two numbers.
fn groups(run: &str) -> String {
    /// No personal number has more groups than a French phone number.
    const MOST: usize = 6;
    let parts: Vec<_> = run.split(' ').collect();
    let (mut masked, mut at) = (Vec::new(), 0);
    while at < parts.len() {
        let spans = (at + 1..=parts.len().min(at + MOST)).rev().map(|end| (end, parts[at..end].join(" ")));
        let personal = spans.into_iter().find(|(_, span)| is_personal(span));
        masked.push(personal.as_ref().map_or_else(|| hyphenated(parts[at]), |(_, span)| hide(span)));
        at = personal.map_or(at + 1, |(end, _)| end);
    }
    masked.join(" ")
}

/// Masks the personal numbers among some that hyphens join.
fn hyphenated(run: &str) -> String {
    run.split('-').map(|part| if is_personal(part) { hide(part) } else { part.into() }).collect::<Vec<_>>().join("-")
}

fn is_personal(number: &str) -> bool {
    PHONE.is_match(number) || IDENTITY.is_match(number) || is_bank_card(number)
}

fn is_bank_card(number: &str) -> bool {
    let digits: Vec<_> = digits(number).collect();
    let doubled = |(place, digit): (usize, &u32)| if place % 2 == 1 { digit * 2 / 10 + digit * 2 % 10 } else { *digit };
    let passes_luhn = digits.iter().rev().enumerate().map(doubled).sum::<u32>() % 10 == 0;
    !number.contains('.')
        && match digits[..] {
            // Some UnionPay cards have no check digit.
            [6, 2, ..] => (16..=19).contains(&digits.len()),
            [3..=6, ..] | [2, 2..=7, ..] => (13..=19).contains(&digits.len()) && passes_luhn,
            _ => false,
        }
}

fn digits(number: &str) -> impl Iterator<Item = u32> {
    number.chars().filter_map(|c| c.to_digit(10))
}

/// Leaves the last four digits, by which people tell their numbers apart, and of a long number the first three.
fn hide(number: &str) -> String {
    let count = digits(number).count();
    let (head, mut seen) = (if count >= 11 { 3 } else { 0 }, 0);
    let shown = |c: char| {
        seen += usize::from(c.is_ascii_digit());
        if c.is_ascii_digit() && seen > head && seen + 4 <= count { '*' } else { c }
    };
    number.chars().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn personal_data_is_masked_as_people_write_it() {
        for (written, masked) in [
            ("请联系13812345678谢谢", "请联系138****5678谢谢"),
            ("138-1234-5678 or 13912345678 13712345678", "138-****-5678 or 139****5678 137****5678"),
            ("+86 138 1234 5678", "+86 1** **** 5678"),
            ("call (415) 555-0132.", "call (***) ***-0132."),
            ("座机 010-12345678", "座机 010-****5678"),
            ("tel13812345678", "tel138****5678"),
            ("11010119900307123X", "110**********7123X"),
            ("123-45-6789", "***-**-6789"),
            ("4111 1111 1111 1111", "411* **** **** 1111"),
            ("转到6222021234567890123。", "转到622************0123。"),
            ("发到li.si+x@example.com.cn吧", "发到l***@example.com.cn吧"),
            ("客户名单：wx13812345678", "客户名单：wx138****5678"),
            ("ID110101199003071234", "ID110***********1234"),
            ("13812345678x12, 13812345678-13912345678", "138****5678x12, 138****5678-139****5678"),
            ("１３８１２３４５６７８ 张三@example.com", "138****5678 张***@example.com"),
            ("order 12 13812345678", "order 12 138****5678"),
        ] {
            assert_eq!(super::text(written), masked);
        }
    }

    #[test]
    fn other_numbers_stay_whole() {
        let others = "202401151234567890, SO-13812345678, SF13812345678, ２０２４年, 订单号：13812345678, order #4111111111111111, 2024-01-15 10:30, \
                      1700000000000, 1234567890, 3.14159265358979, 192.168.100.200, v1.2.3, 4111111111111112";
        assert_eq!(super::text(others), others);
    }

    #[test]
    fn keys_say_what_a_bare_number_is() {
        let mut user = json!({"phone": "4155550132", "order_id": 13812345678_u64, "friends": [{"n": 13812345678_u64}]});
        super::value(&mut user);
        assert_eq!(
            user,
            json!({"phone": "******0132", "order_id": 13812345678_u64, "friends": [{"n": "138****5678"}]})
        );
    }
}
