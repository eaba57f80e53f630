//! The flatbuffer, after TFLite's `schema.fbs`. Every index is checked here, so that `write` can trust it.

mod buffers;
mod builtins;
mod flex;
mod operator;
mod sparse;
mod tensor;

use std::fmt::Display;

pub use buffers::Identity;
pub use operator::{Code, Operator};
use tandem_bytecode::flatbuffer::{Field, Record, Records};
use tandem_bytecode::{Budget, damaged};
use tandem_ir::{Diagnostic, Result};
pub use tensor::TensorInfo;

const SCHEMA_VERSION: u32 = 3;
/// What one table is charged to the budget, whatever it holds.
const TABLE_BYTES: usize = 128;

pub struct Model<'a> {
    pub subgraphs: Vec<Subgraph<'a>>,
    /// Never empty: without any in the file, the first subgraph is one, with the names of its tensors.
    pub signatures: Vec<Signature>,
}

pub struct Subgraph<'a> {
    pub tensors: Vec<TensorInfo<'a>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator>,
    pub offset: usize,
}

pub struct Signature {
    pub key: String,
    pub subgraph: usize,
    /// A name for each input of the subgraph, in its order, and likewise for the outputs.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

/// What the parts of a model refer to.
struct File<'a, 'b> {
    bytes: &'a [u8],
    codes: Records<'a>,
    buffers: Records<'a>,
    subgraph_count: usize,
    budget: &'b Budget,
}

/// For what a newer or another converter may well have written.
pub fn unsupported(offset: usize, what: impl Display) -> Diagnostic {
    Diagnostic::unsupported(format!("at byte {offset}, tandem does not read {what}"))
        .help("docs/tflite.md says what it reads; convert the model without that feature")
}

fn index(index: i64, count: usize, what: &str, offset: usize) -> Result<usize> {
    let within = usize::try_from(index).ok().filter(|&index| index < count);
    within.ok_or_else(|| damaged(offset, format!("there are {count} {what}, so none has the index {index}")))
}

impl<'a> Model<'a> {
    pub fn read(bytes: &'a [u8], budget: &Budget) -> Result<Self> {
        let root = Record::root(bytes)?;
        let version: u32 = root.or_default((0, "version"))?;
        if version != SCHEMA_VERSION {
            return Err(unsupported(root.offset, format!("version {version} of the schema, only {SCHEMA_VERSION}")));
        }
        let subgraphs: Records = root.required((2, "subgraphs"))?;
        let (codes, buffers) = (root.or_default((1, "operator_codes"))?, root.or_default((4, "buffers"))?);
        let file = File { bytes, codes, buffers, subgraph_count: subgraphs.count, budget };
        let subgraphs = subgraphs.map(|record| file.subgraph(record))?;
        let stated: Records = root.or_default((7, "signature_defs"))?;
        let mut signatures = stated.map(|record| file.signature(record, &subgraphs))?;
        if signatures.is_empty() {
            let first = subgraphs.first().ok_or_else(|| damaged(root.offset, "it has no subgraph"))?;
            let (inputs, outputs) = (file.names(first, &first.inputs)?, file.names(first, &first.outputs)?);
            signatures.push(Signature { key: "main".into(), subgraph: 0, inputs, outputs });
        }
        Ok(Self { subgraphs, signatures })
    }
}

impl<'a> File<'a, '_> {
    fn text(&self, record: Record<'a>, field: Field) -> Result<String> {
        let bytes: &[u8] = record.or_default(field)?;
        self.budget.spend(TABLE_BYTES + bytes.len(), record.offset)?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    fn integers(&self, record: Record<'a>, field: Field) -> Result<Vec<i64>> {
        let numbers: Vec<i32> = record.numbers(field)?;
        self.budget.spend(TABLE_BYTES + size_of::<i64>() * numbers.len(), record.offset)?;
        Ok(numbers.into_iter().map(i64::from).collect())
    }

    fn tensor_indices(&self, record: Record<'a>, field: Field, count: usize) -> Result<Vec<usize>> {
        self.integers(record, field)?.into_iter().map(|at| index(at, count, "tensors", record.offset)).collect()
    }

    fn subgraph_index(&self, at: i64, offset: usize) -> Result<usize> {
        index(at, self.subgraph_count, "subgraphs", offset)
    }

    fn subgraph(&self, record: Record<'a>) -> Result<Subgraph<'a>> {
        let tensors = record.or_default::<Records>((0, "tensors"))?.map(|tensor| self.tensor(tensor))?;
        let operators: Records = record.or_default((3, "operators"))?;
        Ok(Subgraph {
            inputs: self.tensor_indices(record, (1, "inputs"), tensors.len())?,
            outputs: self.tensor_indices(record, (2, "outputs"), tensors.len())?,
            operators: operators.map(|operator| self.operator(operator, tensors.len()))?,
            tensors,
            offset: record.offset,
        })
    }

    fn names(&self, subgraph: &Subgraph, tensors: &[usize]) -> Result<Vec<String>> {
        let names = tensors.iter().map(|&at| &subgraph.tensors[at].name);
        names.map(|name| self.budget.spend(name.len(), subgraph.offset).map(|()| name.clone())).collect()
    }

    fn signature(&self, record: Record<'a>, subgraphs: &[Subgraph]) -> Result<Signature> {
        let at = self.subgraph_index(record.or_default::<u32>((4, "subgraph_index"))?.into(), record.offset)?;
        let subgraph = &subgraphs[at];
        let named = |field: Field, tensors: &[usize]| {
            let mut names = self.names(subgraph, tensors)?;
            let mut is_named = vec![false; tensors.len()];
            for entry in record.or_default::<Records>(field)?.map(Ok)? {
                self.budget.spend(tensors.len(), entry.offset)?;
                let tensor = entry.or_default::<u32>((1, "tensor_index"))? as usize;
                let Some(place) = (0..tensors.len()).find(|&place| tensors[place] == tensor && !is_named[place]) else {
                    return Err(damaged(entry.offset, format!("tensor {tensor} is not among the {}", field.1)));
                };
                (names[place], is_named[place]) = (self.text(entry, (0, "name"))?, true);
            }
            Ok(names)
        };
        Ok(Signature {
            key: self.text(record, (2, "signature_key"))?,
            subgraph: at,
            inputs: named((0, "inputs"), &subgraph.inputs)?,
            outputs: named((1, "outputs"), &subgraph.outputs)?,
        })
    }
}
