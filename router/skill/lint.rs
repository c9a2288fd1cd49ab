//! Faults in a description that make routing, or the model's choice among tools, worse.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::Skill;

/// In words, with each Chinese character counted as one.
const MAX_WORDS: usize = 150;
/// An action, its object and one detail.
const MIN_TELLING_WORDS: usize = 3;

/// Words that could describe any tool.
const FILLER: &str = "a an the and or of to for with in on it is this that can will you your use used uses useful when \
    tool tools skill function helper utility utilities service api assistant help helps do does handle handles process \
    processes manage manages perform performs provide provides various many some all any other general generic misc \
    miscellaneous common different related stuff thing things task tasks data information request requests operation \
    operations user users need needs needed anything everything etc purpose kinds";
const CHINESE_FILLER: &str = "工具 技能 功能 助手 服务 接口 帮助 处理 管理 执行 提供 进行 各种 各类 一些 一个 所有 其他 通用 相关 \
    事情 东西 任务 数据 信息 请求 操作 问题 用户 需要 可以 用于 使用 这是 的 和 等";

static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\p{Han}|[\w&&\P{Han}]+(?:['’.-][\w&&\P{Han}]+)*").expect("a valid pattern"));
static TRIGGER: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"\b(?:when(?:ever)?|if (?:the|a) user|(?:use[ds]?|useful|call|best)(?: \w+){0,2} (?:for|to|if|before|after)|trigger\w*)\b";
    let chinese = "当.{1,60}时|时(?:使用|调用)|适用|适合|用于|用来|触发|场景|如果用户";
    Regex::new(&format!("(?i){english}|{chinese}")).expect("a valid pattern")
});
/// "Do not use when..." and "不适用于..." say when not to, so they are no trigger.
static NEGATED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:\b(?:not|never|don['’]t)\b|不适|不要|不用于|不可|不能|请勿)[^.。;；\n]*")
        .expect("a valid pattern")
});

/// One piece of advice about a skill.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Lint {
    /// `too_long`, `too_vague`, `no_trigger` or `no_exclusions`.
    pub rule: &'static str,
    pub message: String,
}

/// What could be better in a skill's description. None of it stops the skill from being routed.
pub fn lint(skill: &Skill) -> Vec<Lint> {
    let description = &skill.description;
    let mut lints = Vec::new();
    let mut advise = |rule, message: &str| lints.push(Lint { rule, message: message.to_owned() });
    let words = WORD.find_iter(description).count();
    if words > MAX_WORDS {
        let message =
            format!("the description is too long: {words} words or Chinese characters; keep it to {MAX_WORDS}");
        advise("too_long", &message);
    }
    if telling_words(description) < MIN_TELLING_WORDS {
        advise("too_vague", "the description is too vague; name the action, what it acts on and what comes back");
    }
    if skill.examples.is_empty() && !TRIGGER.is_match(&NEGATED.replace_all(description, "")) {
        advise("no_trigger", "nothing says when to use it; add a trigger such as \"Use when ...\", or `examples`");
    }
    if skill.not_for.is_empty()
        && skill.distinct_from.is_empty()
        && skillroute_index::exclusions(description).is_empty()
    {
        advise(
            "no_exclusions",
            "nothing says what it is not for; add exclusions such as \"Not for ...\", or `not_for`",
        );
    }
    lints
}

/// The words that are not filler. A Chinese word is taken to have two characters.
fn telling_words(description: &str) -> usize {
    let text = CHINESE_FILLER.split(' ').fold(description.to_lowercase(), |text, filler| text.replace(filler, " "));
    let telling =
        WORD.find_iter(&text).map(|word| word.as_str()).filter(|word| !FILLER.split(' ').any(|it| it == *word));
    let halves: usize = telling.map(|word| if word.chars().count() == 1 { 1 } else { 2 }).sum();
    halves / 2
}
