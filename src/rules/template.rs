//! Turns a branch template and a task into a valid branch name.

use kube::ResourceExt;

use crate::api::{BranchName, ExecutionWorkspace, InvalidBranchName, Task};

const DEFAULT: &str = "coppice/{{name}}";
const MAX_SLUG_BYTES: usize = 60;
/// A ref is a file, and git appends `.lock` to its name.
const MAX_BYTES: usize = 240;

/// The branch that a new workspace asks for.
pub fn first_branch(workspace: &ExecutionWorkspace) -> Result<BranchName, InvalidBranchName> {
    let (spec, namespace) = (&workspace.spec, workspace.namespace().unwrap_or_default());
    let from_template =
        || branch_name(spec.branch_template.as_deref(), &namespace, &workspace.name_any(), spec.task.as_ref());
    spec.existing_branch.clone().map_or_else(from_template, Ok)
}

pub fn branch_name(
    template: Option<&str>,
    namespace: &str,
    name: &str,
    task: Option<&Task>,
) -> Result<BranchName, InvalidBranchName> {
    let id = task.and_then(|task| task.id.as_deref()).unwrap_or_default();
    let slug = slug(task.and_then(|task| task.title.as_deref()).unwrap_or_default());

    // One pass, so that a value which looks like a variable stays text.
    let mut filled = String::new();
    let mut rest = template.unwrap_or(DEFAULT);
    while let Some((before, variable, after)) = next_variable(rest) {
        filled += before;
        filled += match variable {
            "namespace" => namespace,
            "task.id" => id.trim(),
            "slug" if !slug.is_empty() => &slug,
            _ => name,
        };
        rest = after;
    }
    filled += rest;

    let verbatim = filled.parse().ok().filter(|_| filled.len() <= MAX_BYTES);
    verbatim.map_or_else(|| mend(&filled).parse().or_else(|_| mend(&format!("coppice/{name}")).parse()), Ok)
}

fn next_variable(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("{{")?;
    let (variable, after) = rest.split_once("}}")?;
    Some((before, variable.trim(), after))
}

fn slug(title: &str) -> String {
    let ascii = deunicode::deunicode_with_tofu(title, " ").to_lowercase();
    let words: Vec<_> = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-");
    slug.truncate(MAX_SLUG_BYTES);
    slug.trim_end_matches('-').into()
}

/// Replaces what git forbids in a ref name.
fn mend(name: &str) -> String {
    let name = name.replace(BranchName::forbids, "-").replace("@{", "-").replace("..", "-");
    let name = &name[..name.floor_char_boundary(MAX_BYTES)];
    let parts = name.split('/').map(|part| part.trim_matches(['.', '-'])).filter(|part| !part.is_empty());
    let parts = parts.map(|part| part.strip_suffix(".lock").map_or(part.into(), |stem| format!("{stem}-lock")));
    parts.collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(template: &str, id: Option<&str>, title: &str) -> String {
        let task = Task { id: id.map(Into::into), title: Some(title.into()) };
        branch_name(Some(template), "team", "ws", Some(&task)).unwrap().to_string()
    }

    #[test]
    fn fills_variables() {
        assert_eq!(name("{{task.id}}-{{slug}}", Some("APP-12"), "Fix login!"), "APP-12-fix-login");
        assert_eq!(name("{{ namespace }}/{{name}}", None, ""), "team/ws");
        assert_eq!(name("{{slug}}", None, "Größe ändern\r\n"), "grosse-andern");
        assert_eq!(name("plain-", None, ""), "plain-");
    }

    #[test]
    fn missing_values_leave_no_stray_separators() {
        assert_eq!(name("{{task.id}}-{{slug}}", None, "Fix login"), "fix-login");
        assert_eq!(name("fix/{{slug}}", None, "?!"), "fix/ws");
        assert_eq!(name("{{task.id}}", None, ""), "coppice/ws");
    }

    #[test]
    fn values_stay_text() {
        assert_eq!(name("x/{{task.id}}", Some("{{name}}"), ""), "x/{{name}}");
    }
}
