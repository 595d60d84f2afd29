//! The API server admits any 64-bit integer where `IntOrString` has room for 32. A larger one is kept as text.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
#[serde(untagged)]
enum Admitted {
    Fitting(IntOrString),
    Large(serde_json::Number),
}

impl From<Admitted> for IntOrString {
    fn from(value: Admitted) -> IntOrString {
        match value {
            Admitted::Fitting(value) => value,
            Admitted::Large(number) => IntOrString::String(number.to_string()),
        }
    }
}

pub fn one<'de, D: Deserializer<'de>>(input: D) -> Result<Option<IntOrString>, D::Error> {
    Ok(Option::<Admitted>::deserialize(input)?.map(Into::into))
}

pub fn by_name<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<BTreeMap<String, IntOrString>>, D::Error> {
    let values = Option::<BTreeMap<String, Admitted>>::deserialize(input)?;
    Ok(values.map(|values| values.into_iter().map(|(name, value)| (name, value.into())).collect()))
}
