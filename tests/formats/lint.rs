use skillroute::skill::lint::lint;
use skillroute::skill::{Skill, manifest};

use crate::FORM_2;

fn rules(description: &str) -> Vec<&'static str> {
    lint(&Skill { description: description.into(), ..Skill::default() }).iter().map(|lint| lint.rule).collect()
}

#[test]
fn a_good_description_has_no_lint() {
    assert_eq!(lint(&manifest::parse(FORM_2).unwrap().0), []);
    assert_eq!(
        rules("Converts currencies at today's rate. Use when the user asks for a rate. Not for transfers."),
        [""; 0]
    );
    assert_eq!(rules("查询已开具的发票。当用户索要发票时使用。不适用于退款。"), [""; 0]);
}

#[test]
fn each_rule_holds_in_both_languages() {
    for vague in ["A helpful tool that handles various tasks.", "处理各种相关任务的工具"] {
        assert_eq!(rules(vague), ["too_vague", "no_trigger", "no_exclusions"]);
    }
    for untriggered in
        ["Finds issued invoices by number. Do not use for refunds.", "按号码查询已开具的发票。不适用于退款。"]
    {
        assert_eq!(rules(untriggered), ["no_trigger"]);
    }
    for word in ["invoice ", "票"] {
        assert!(!rules(&word.repeat(150)).contains(&"too_long"));
        assert!(rules(&word.repeat(151)).contains(&"too_long"));
    }
}
