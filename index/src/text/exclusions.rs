//! Splits a description into what a skill does and what it says that it does not do.

use std::sync::LazyLock;

use regex::Regex;

use super::{head, normalize, terms};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?;](?:\s+|$)|[。;!?]|\n\s*\n"));

/// Opens a list of excluded items. It must start a clause: "files that are not for sale" excludes nothing.
static EXCLUSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?imx)
        (?:^|[,:(—–]|\s-\s|\bbut\b)[\s*\#-]*(?:but\s+|note:\s*)?(?:(?:it|this)(?:\s+(?:tool|skill|function))?(?:\s+is|['’]s)?\s+)?
        (?: (?:not|isn['’]t)\s+(?:(?:intended|meant|suitable|designed|used|to\s+be\s+used)\s+)?for
          | (?:not|isn['’]t)\s+(?:intended|meant|designed|to\s+be\s+used)\s+to
          | (?:do\s+not|don['’]t|never|when\s+not\s+to|(?:should|must|can)\s*not\s+be)\s+(?:use|call|trigger|invoke)e?d?
            (?:\s+(?:it|this)(?:\s+(?:tool|skill|function))?)?(?:\s+(?:for|to|when|if|on)|\**:)
          | (?:does\s+not|doesn['’]t)\s+(?:handle|cover|support|do)
          | (?:cannot|can['’]t)(?:\s+(?:handle|do))?
          | never\s+for | excluding | except\s+for | out\s+of\s+scope\**:
        )(?:\s|[:*]+|$)
        | (?:^|[,:(\s]|但是?)(?:[本此该](?:技能|工具))?
          (?:不适用(?:于|场景|范围)?|不适合(?:用于)?|(?:不[要能可得应]?|请?勿|别)用(?:于|来|它做?)|不(?:处理|负责|支持|提供|包括|包含)|不能|无法):?",
    )
});

/// Follows the excluded items: "Refunds are not supported", "(劳动合同除外)".
static DISCLAIMER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)
        ^(?<a>[^,]+?)\s+(?:is|are)\s+(?:not\s+(?:supported|handled|covered)|out\s+of\s+scope|unsupported)\W*$
        | (?:^|[,(])(?<b>[^,(]+?)(?:除外|不在.{0,6}范围之?内)\W*$",
    )
});

/// Points at another skill and says for what: "For refunds, use refund_request".
static REFERRAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)
        ^(?:for|to)\s+(?<a>.+?),?\s+(?:use|see|call)\s+(?:the\s+)?(?:`?\w+[_-][\w-]+`?(?:\s+(?:skill|tool))?(?:\s+instead)?|.+\binstead)\W*$
        | ^use\s+(?:the\s+)?\S+(?:\s+(?:skill|tool))?\s+instead\s+(?:for|to|when)\s+(?<b>.+)
        | ^use\s+`?\w+_\w+`?\s+for\s+(?<c>.+?)(?:\s+instead)?\W*$
        | ^(?:如需|如果要|若要)?(?<d>.+?),?请(?:改用|使用|用)\s*`?[a-z]\w*[_-][\w-]+",
    )
});

/// Compares with another skill, or points at it without saying for what.
static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:unlike|distinct from|differs from|not to be confused with)\s|^use\s.*\binstead\W*$|^use\s+`?\w+_\w+`?(?:\s+for th\w+)?\W*$|^(?:区别于|不同于)|^与.+(?:不同|的区别)",
    )
});

/// The advice that often trails an excluded item: "(use refund_request)".
static ADVICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\((?:use|see|请?(?:使用|改用|用|见))[^)]*\)|(?:[,:—–]|\s-)\s*(?:(?:use|see|which|that is|that's)\s|(?:请|那|这)).*",
    )
});

/// Opens a second list in the same sentence.
static REPEATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\band (?:it )?(?:is not|isn['’]t|not) (?:meant |intended )?for\b|也?不(?:适用于|用于|处理|支持|提供|能)",
    )
});

static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:,\s*(?:(?:n?or|and)\s+)?|\s+n?or\s+|\n\s*[-*]\s)(?:(?:not\s+)?for\s+|to\s+|when\s+)?|[、或和]者?|以及",
    )
});

/// Published descriptions stay far below this; the rest of a longer one is not read.
const LONGEST_DESCRIPTION: usize = 8192;

/// A description taken apart.
#[derive(Debug, Default, PartialEq)]
pub struct Description {
    /// What the skill does, without exclusions and without sentences about other skills.
    pub purpose: String,
    pub excluded: Vec<String>,
}

impl Description {
    pub fn parse(description: &str) -> Self {
        let text = normalize(head(description, LONGEST_DESCRIPTION));
        let mut parsed = Self::default();
        let mut start = 0;
        for end in SENTENCE_END.find_iter(&text).map(|found| found.end()).chain([text.len()]) {
            parsed.read(&text[start..end]);
            start = end;
        }
        parsed.purpose = parsed.purpose.split_whitespace().collect::<Vec<_>>().join(" ");
        parsed
    }

    fn read(&mut self, sentence: &str) {
        if let Some(found) = EXCLUSION.find(sentence) {
            self.keep(&sentence[..found.start()]);
            self.exclude(&sentence[found.end()..]);
        } else if let Some(found) = DISCLAIMER.captures(sentence).or_else(|| REFERRAL.captures(sentence)) {
            self.keep(&sentence[..found.get_match().start()]);
            found.iter().skip(1).flatten().for_each(|list| self.exclude(list.as_str()));
        } else if !BOUNDARY.is_match(sentence) {
            self.purpose.push_str(sentence);
        }
    }

    /// Keeps the clause before an exclusion, unless it only announces one, as "Note:" does.
    fn keep(&mut self, clause: &str) {
        if terms(clause).len() > 1 && !clause.ends_with("注意") {
            self.purpose.extend([clause.trim_end(), ". "]);
        }
    }

    fn exclude(&mut self, list: &str) {
        let list = ADVICE.replace_all(list, "");
        let list = REPEATED.replace_all(&list, ",");
        let items: Vec<&str> =
            SEPARATOR.split(&list).map(|item| item.trim_matches(|c: char| !c.is_alphanumeric())).collect();
        for (at, item) in items.iter().enumerate().filter(|(_, item)| !terms(item).is_empty()) {
            let item = shared_object(item, &items[at + 1..])
                .map_or_else(|| item.to_string(), |object| format!("{item} {object}"));
            let item = item.split_whitespace().collect::<Vec<_>>().join(" ");
            if !self.excluded.contains(&item) {
                self.excluded.push(item);
            }
        }
    }
}

/// In "creating or editing invoices", a bare verb takes the object of the next verb that has one.
fn shared_object<'a>(item: &str, later: &[&'a str]) -> Option<&'a str> {
    let is_verb = |word: &str| word.ends_with("ing") && !word.contains(' ');
    let (verb, object) = later.iter().find(|next| !is_verb(next))?.split_once(' ')?;
    (is_verb(item) && is_verb(verb)).then_some(object)
}

/// The items that `description` excludes, as in "Not for refunds or returns" and "不适用于退款".
pub fn exclusions(description: &str) -> Vec<String> {
    Description::parse(description).excluded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclusions_leave_the_purpose() {
        let cases: [(&str, &str, &[&str]); 14] = [
            (
                "Finds invoices.\nNot for refunds or for changing the\naddress.",
                "Finds invoices.",
                &["refunds", "changing the address"],
            ),
            ("Finds invoices, but not for refunds (use refund_request).", "Finds invoices.", &["refunds"]),
            (
                "Do NOT use this skill for creating or editing PDFs. Reads PDFs.",
                "Reads PDFs.",
                &["creating PDFs", "editing PDFs"],
            ),
            ("Finds invoices. For receipts, use receipt_lookup.", "Finds invoices.", &["receipts"]),
            ("Finds invoices. Unlike receipt_lookup, it needs no payment.", "Finds invoices.", &[]),
            ("查询发票。不适用于退款、修改地址。", "查询发票。", &["退款", "修改地址"]),
            ("查询发票。退款请使用 refund_request。", "查询发票。", &["退款"]),
            ("Lists charities that are not for profit.", "Lists charities that are not for profit.", &[]),
            ("Sends email.\n\nWhen NOT to use:\n- SMS\n- Invitations", "Sends email.", &["SMS", "Invitations"]),
            ("Crops images. Background removal is not supported.", "Crops images.", &["Background removal"]),
            ("搜索菜谱。注意：不能点外卖，也不提供热量计算。", "搜索菜谱。", &["点外卖", "热量计算"]),
            ("列出不能发货的订单。", "列出不能发货的订单。", &[]),
            ("Helps people who cannot sign in.", "Helps people who cannot sign in.", &[]),
            ("Use this for refunds.", "Use this for refunds.", &[]),
        ];
        for (description, purpose, excluded) in cases {
            let parsed = Description::parse(description);
            assert_eq!(parsed.purpose, purpose);
            assert_eq!(parsed.excluded, excluded, "{description}");
        }
    }
}
