//! What the ranker looks at. Each group serves both for a candidate's values and for the weights that multiply them.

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
        /// How far it is behind the best skill, in the clause where it does best.
        clause_lead,
        /// How close each word of the name comes to some word of the message.
        name_words,
        /// The same for the name and the description.
        description_words,
        /// The same for the parameters.
        parameter_words,
        /// The log of the number of parameters: among many, a smaller share is matched.
        parameter_count,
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
        /// The best candidate's cosine to the user's earlier turns.
        best_history,
    }
}

signals! {
    /// What labelled requests say about a skill. All but the votes grow with the number of its examples.
    Taught {
        has_examples,
        /// The logit so far, which examples come to replace.
        prior_logit,
        /// The same, less the best candidate's.
        prior_lead,
        /// To the mean of the examples and the description.
        centroid,
        nearest_example,
        /// The mean cosine to the three nearest.
        near_examples,
        /// The highest cosine between a clause and the centroid.
        clause_centroid,
        /// The share of the message's terms that the examples have, by idf.
        example_keywords,
        /// The highest cosine between the message's terms and one example's.
        nearest_wording,
        /// Kernel ridge regression over the nearest labelled requests.
        vote,
        /// The log of the share of those requests that used the skill, the nearer ones counting for more.
        neighbours,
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
        request_words,
        length,
        /// The highest cosine between the message and a greeting or the like.
        small_talk,
        /// How well taught the leading candidates are, from 0 to 1. The next four are multiplied by it.
        taught,
        taught_match,
        taught_share,
        taught_length,
        taught_small_talk,
        /// The rest are the best candidate's [`Taught`] signals.
        nearest_example,
        near_examples,
        centroid,
        example_keywords,
        nearest_wording,
        vote,
    }
}
