//! What the ranker looks at. Each group serves both for a candidate's values and for the weights that multiply them.
//!
//! Logits and logs are divided by 3 or 5, so that all signals span about one and one pull toward zero suits them all.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

pub trait Signals: Pod {
    const NAMES: &[&str];

    fn values(&self) -> &[f32] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    fn values_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(std::slice::from_mut(self))
    }

    /// Each signal's name, and its value times its weight.
    fn shares(&self, weights: &Self) -> impl Iterator<Item = (&'static str, f32)> {
        let products = self.values().iter().zip(weights.values()).map(|(value, weight)| value * weight);
        Self::NAMES.iter().copied().zip(products)
    }

    fn logit(&self, weights: &Self) -> f32 {
        self.shares(weights).map(|(_, share)| share).sum()
    }
}

macro_rules! signals {
    ($(#[$doc:meta])* $group:ident { $($(#[$about:meta])* $signal:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[repr(C)]
        pub struct $group {
            $($(#[$about])* pub $signal: f32,)*
        }

        impl Signals for $group {
            const NAMES: &[&str] = &[$(stringify!($signal)),*];
        }
    };
}

signals! {
    /// How well a skill matches the last message.
    Match {
        /// Between the message and the skill's name and description.
        cosine,
        /// The same for its description alone.
        gist,
        /// BM25 over all fields, as a share of the best candidate's.
        keywords,
        /// The same for the name alone.
        name_keywords,
        /// The same for the parameters and the body.
        detail_keywords,
        /// The share of the name's terms that the message has.
        name_covered,
        /// The log of the skill's shares of each clause, summed.
        clause_share,
        /// `keywords` again, in the measure that the candidates have the message's terms: in another language they do not.
        familiar_keywords,
        /// `cosine` again, in the measure that no candidate matches by keyword.
        lone_cosine,
        /// `cosine` again, in the measure that the message is short: a long one's vector blurs its task with its details.
        short_cosine,
        /// The links, addresses, paths and times in the message that the skill has parameters for.
        values,
        /// How close each word of the name comes to some word of the message.
        name_words,
        /// The same within a few adjacent words of the message.
        name_phrase,
        /// The same as `name_words` for the name and the description.
        description_words,
        /// The same for the parameters.
        parameter_words,
        /// The log of the description's number of words: among many, a smaller share is matched.
        description_length,
        /// How close each word of the message comes to some word of the skill.
        request_words,
        /// The log of the skill's shares of the message's words, when the candidates compete for each.
        words_won,
        /// The same without parameters.
        description_words_won,
    }
}

signals! {
    /// How well a skill matches the earlier turns, the older ones counting for less.
    History {
        /// Its match with the turn that suits it best: a task is stated once, and the turns after it supply details.
        best_turn,
        /// Its logit for the last message, which says less about a follow-up than about a new task.
        last_message,
        user_cosine,
        user_keywords,
        user_name_words,
        assistant_cosine,
        assistant_keywords,
        assistant_name_words,
        /// The same for the user's latest turn alone.
        latest_cosine,
        latest_keywords,
        latest_name_words,
    }
}

signals! {
    /// Whether the last message leans on the earlier turns, and does not start a task of its own.
    FollowUp {
        bias,
        /// The best logit without history.
        best_match,
        /// The log of the message's number of terms.
        length,
        /// The highest cosine between the message and an earlier turn.
        continuity,
        /// Whether the assistant has just asked a question.
        was_asked,
    }
}

signals! {
    /// What labelled requests say about a skill. All but the votes grow with the number of its examples.
    Taught {
        has_examples,
        /// The logit so far, which examples come to replace.
        prior_logit,
        /// To the mean of the examples and the description.
        centroid,
        nearest_example,
        /// The mean cosine to the three nearest.
        near_examples,
        /// The highest cosine between a clause and the centroid.
        clause_centroid,
        /// How much likelier the message's terms are in the examples than in all labelled requests.
        term_odds,
        /// Kernel ridge regression over the nearest labelled requests.
        vote,
        /// The vote, compressed so that small ones count, in the measure that all candidates have examples.
        covered_vote,
        /// The mean logit of the best group of skills that one of those requests used it in, less its own.
        together,
    }
}

signals! {
    /// Turns a candidate's place in its list into the probability that it is needed.
    Calibration {
        bias,
        /// The log of its softmax share.
        share,
        best_share,
        best_match,
        /// The logs of the numbers of clauses and of terms: longer requests need more skills.
        clauses,
        length,
    }
}

signals! {
    /// Whether anything fits, judged by the message and by the best candidate.
    Gate {
        bias,
        /// What the earlier turns add to the best candidate.
        history,
        /// The log of the number of visible skills: among many, something always comes close.
        catalog_size,
        /// From here to `small_talk`, the signals fade as `taught` grows.
        best_match,
        best_share,
        cosine,
        keywords,
        name_words,
        description_words,
        request_words,
        length,
        /// The highest cosine between the message and a greeting or the like.
        small_talk,
        /// How well taught the leading candidates are, from 0 to 1. The next five are multiplied by it.
        taught,
        taught_size,
        taught_share,
        taught_length,
        taught_small_talk,
        /// The share of the message's terms that no labelled request has.
        new_terms,
        /// The rest are the best candidate's [`Taught`] signals.
        nearest_example,
        centroid,
        term_odds,
        vote,
    }
}
