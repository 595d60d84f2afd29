//! The API server admits any 64-bit integer where `IntOrString` has room for 32. A larger one is kept as text.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::{Deserialize, Deserializer};
use serde_json::Number;

#[derive(Deserialize)]
#[serde(untagged)]
enum Admitted {
    Text(String),
    Number(Number),
}

pub fn fitting(number: &Number) -> IntOrString {
    let small = number.as_i64().and_then(|number| i32::try_from(number).ok());
    small.map_or_else(|| IntOrString::String(number.to_string()), IntOrString::Int)
}

pub fn int_or_string<'de, D: Deserializer<'de>>(input: D) -> Result<Option<IntOrString>, D::Error> {
    Ok(Option::<Admitted>::deserialize(input)?.map(|value| match value {
        Admitted::Text(text) => IntOrString::String(text),
        Admitted::Number(number) => fitting(&number),
    }))
}
