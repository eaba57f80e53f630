//! What a caller needs to know to call a model as TFLite's interpreter does.

use tandem_ir::{Attribute, Attributes, Module};

/// On a signature's function: the names of the variables.
pub(crate) const VARIABLES: &str = "tandem.variables";
pub(crate) const INITIAL_VARIABLES: &str = "tandem.initial_variables";
/// Where the rest of tandem looks for the name of a result.
pub(crate) const RESULT_NAME: &str = "jax.result_info";

pub(crate) fn with_variables(key: &str) -> String {
    format!("{key}.with_variables")
}

pub struct Signature {
    pub result_names: Vec<String>,
    /// What the interpreter keeps from one call to the next. The signature's own function starts them afresh.
    pub variable_names: Vec<String>,
    /// If there are variables, the function of the text that gives their first values.
    pub initial_variables: String,
    /// Likewise, the signature's function with the variables as its last arguments and its last results.
    pub with_variables: String,
}

impl Signature {
    /// Of an imported module, if it was made from a model.
    pub fn of(module: &Module) -> Option<Self> {
        let entry = module.entry().ok().filter(|_| crate::is_model(module))?;
        let text = |attribute: Option<&Attribute>| attribute.and_then(Attribute::as_str).unwrap_or_default().to_owned();
        let result_name = |attributes: &Attributes| text(attributes.get(RESULT_NAME));
        let variables = entry.attributes.get(VARIABLES).and_then(Attribute::as_array).unwrap_or_default();
        Some(Self {
            result_names: entry.result_attributes.iter().map(result_name).collect(),
            variable_names: variables.iter().map(Some).map(text).collect(),
            initial_variables: INITIAL_VARIABLES.into(),
            with_variables: with_variables(&entry.name),
        })
    }
}
