//! What must hold for every version of every object, in every test.

use super::Object;

pub fn check(object: &Object) -> Result<(), String> {
    let status = &object["status"];
    let observed = status["observedGeneration"].as_i64().ok_or("observedGeneration is missing")?;
    let conditions = status["conditions"].as_array().cloned().unwrap_or_default();
    let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
    if observed == -1 {
        return require(conditions.is_empty(), "an unobserved object has no conditions");
    }
    require(Some(observed) <= object["metadata"]["generation"].as_i64(), "observedGeneration is not ahead")?;
    require(object.condition("Ready").is_some(), "Ready is always there")?;
    for condition in &conditions {
        let (reason, message) = (condition["reason"].as_str().unwrap(), condition["message"].as_str().unwrap());
        require(condition["observedGeneration"] == observed, "conditions are of the observed generation")?;
        require(!reason.is_empty() && reason.chars().all(|c| c.is_ascii_alphabetic()), "a reason is a token")?;
        require(!message.is_empty() && !message.contains(char::is_control), "a message is printable")?;
    }
    let postures = ["Ready", "Reconciling", "Stalled"].map(|name| object.is(name));
    require(
        postures.iter().filter(|holds| **holds).count() == 1,
        "exactly one of Ready, Reconciling and Stalled is true",
    )?;
    for name in ["Reconciling", "Stalled"] {
        let agrees =
            |condition: &serde_json::Value| condition["status"] == "True" && condition["reason"] == object.reason();
        require(object.condition(name).is_none_or(agrees), "Reconciling and Stalled are absent, or agree with Ready")?;
    }
    require(!object.is("Stalled") || object.message().contains(". "), "a stall names a cause and a next action")?;
    require(!(object.is("Finished") && object.is("Reconciling")), "a finished intent is not reconciling")?;
    require(status["fingerprint"].is_null() || !object.is("Ready"), "only a refusal has a fingerprint")
}
