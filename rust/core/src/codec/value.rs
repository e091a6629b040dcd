//! Values as plain Rust data.

use std::convert::Infallible;
use std::fmt;

use super::Fault;
use super::plan::{NameId, Plan};
use super::unpack::{Failure, Maker};

/// What [`Plan::pack`] takes and [`Plan::unpack_value`] gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Signed(i128),
    Unsigned(u128),
    Bool(bool),
    Float(f64),
    /// An enumerator's name, or text for a `char` array.
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Record(Vec<(String, Value)>),
    /// Something that fits no type, described so that the fault can name its place.
    Unfit(String),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(value) => write!(f, "{value}"),
            Self::Unsigned(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Bool(_) => f.write_str("a bool"),
            Self::Text(_) => f.write_str("a str"),
            Self::Bytes(_) => f.write_str("bytes"),
            Self::List(_) => f.write_str("a list"),
            Self::Record(_) => f.write_str("a dict"),
            Self::Unfit(description) => f.write_str(description),
        }
    }
}

impl Plan {
    /// [`Plan::unpack`], into a [`Value`].
    pub fn unpack_value(&self, data: &[u8]) -> Result<Value, Box<Fault>> {
        self.unpack(&ValueMaker(self), data).map_err(|failure| match failure {
            Failure::Fault(fault) => fault,
            Failure::Maker(never) => match *never {},
        })
    }
}

struct ValueMaker<'a>(&'a Plan);

impl Maker for ValueMaker<'_> {
    type Value = Value;
    type Record = Vec<(String, Value)>;
    type Error = Infallible;

    fn unsigned(&self, value: u128) -> Result<Value, Infallible> {
        Ok(Value::Unsigned(value))
    }

    fn signed(&self, value: i128) -> Result<Value, Infallible> {
        Ok(Value::Signed(value))
    }

    fn bool(&self, value: bool) -> Value {
        Value::Bool(value)
    }

    fn float(&self, value: f64) -> Value {
        Value::Float(value)
    }

    fn enumerator(&self, name: NameId) -> Value {
        Value::Text(self.0.names[name].clone())
    }

    fn text(&self, bytes: &[u8]) -> Result<Value, Infallible> {
        self.bytes(bytes)
    }

    fn bytes(&self, bytes: &[u8]) -> Result<Value, Infallible> {
        Ok(Value::Bytes(bytes.to_vec()))
    }

    fn list(&self, items: Vec<Value>) -> Result<Value, Infallible> {
        Ok(Value::List(items))
    }

    fn new_record(&self) -> Self::Record {
        Vec::new()
    }

    fn set(&self, record: &mut Self::Record, name: NameId, value: Value) -> Result<(), Infallible> {
        record.push((self.0.names[name].clone(), value));
        Ok(())
    }

    fn finish_record(&self, record: Self::Record) -> Value {
        Value::Record(record)
    }
}
