//! Whose a session's state is, and when an import may replace it.

use crate::api::SessionIdentity;

/// Names the first of the eight fields that differs.
pub fn mismatch(known: &SessionIdentity, offered: &SessionIdentity) -> Option<String> {
    let show = |value: Option<&str>| value.map_or("not set".into(), |value| format!("{value:?}"));
    let ((field, known), (_, offered)) = known.fields().into_iter().zip(offered.fields()).find(|(a, b)| a != b)?;
    Some(format!("{field} is {}, but the session's is {}", show(offered), show(known)))
}

/// State that a keeper has. The strings are digests of content.
pub struct Existing<'a> {
    pub identity: &'a SessionIdentity,
    /// Absent while a run has changed it since its last checkpoint.
    pub current: Option<&'a str>,
    pub last_imported: Option<&'a str>,
    pub in_use: bool,
}

#[derive(Debug, PartialEq)]
pub enum Admission {
    Import,
    Unchanged,
}

/// `exported` is the content that the folder had when it was exported, if it was.
pub fn admit(
    existing: &Existing,
    identity: &SessionIdentity,
    content: &str,
    exported: Option<&str>,
) -> Result<Admission, String> {
    match existing {
        _ if let Some(why) = mismatch(existing.identity, identity) => Err(why),
        Existing { current, last_imported, .. } if [current, last_imported].contains(&&Some(content)) => {
            Ok(Admission::Unchanged)
        }
        Existing { in_use: true, .. } => Err("a run has the session; import it again afterwards".into()),
        Existing { current: current @ Some(_), last_imported, .. } if [last_imported, &exported].contains(&current) => {
            Ok(Admission::Import)
        }
        _ => {
            Err("runs have changed the session since, and their work would be lost; export it, or delete it first"
                .into())
        }
    }
}
