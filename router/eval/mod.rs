//! Whether routing is right: cases are routed as any request is, then scored and diagnosed.

mod compare;
mod diagnosis;
mod html;
mod learned;
mod metrics;
mod report;
mod stored;
mod threshold;
mod trial;
mod tune;

pub use self::compare::{Comparison, Difference, turned};
pub use self::diagnosis::{Confusion, Fault, SkillReport};
pub use self::learned::Learned;
pub use self::metrics::{Figures, METRICS, Metric};
pub use self::report::{Point, Report, Scored, SetReport};
pub use self::stored::{Evals, RegressionSet, Run, RunReport, SetOptions};
pub use self::threshold::{Check, Threshold};
pub use self::trial::{Bench, Exhibit, Trial};
pub use self::tune::Tuning;
