//! Whether routing is right: cases are routed as any request is, then scored and diagnosed.

mod compare;
mod diagnosis;
mod learned;
mod metrics;
mod report;
mod threshold;
mod trial;

pub use self::compare::{Comparison, Difference, turned};
pub use self::diagnosis::{Confusion, Fault, SkillReport};
pub use self::learned::Learned;
pub use self::metrics::{Figures, METRICS, Metric};
pub use self::report::{Point, Report, Scored, SetReport};
pub use self::threshold::{Check, Threshold};
pub use self::trial::{Bench, Exhibit, Trial};
