//! The MessagePack encoding in which values travel.

use std::collections::BTreeMap;
use std::io;

use rmp::encode;
use rmpv::ValueRef;

use crate::schema::{Attribute, Primitive, Shape};
use crate::{Data, Decimal, Problem, Result};

/// Reads an object. No bytes at all is null.
pub fn decode(attributes: &[Attribute], mut bytes: &[u8]) -> Result<Data> {
    if bytes.is_empty() {
        return Ok(Data::Null);
    }
    let value = rmpv::decode::read_value_ref_with_max_depth(&mut bytes, super::DEEPEST).map_err(
        |error| Problem::bug(format!("The CLI sent a value that is not MessagePack: {error}")),
    )?;
    read_object(attributes, &value)
}

/// Writes an object, with exactly the declared attributes.
pub fn encode(attributes: &[Attribute], data: &Data) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Writing to a vector cannot fail.
    let _ = write_object(&mut bytes, attributes, data);
    bytes
}

fn read_object(attributes: &[Attribute], value: &ValueRef<'_>) -> Result<Data> {
    let ValueRef::Map(entries) = value else { return read_absent(value) };
    let mut object = Data::Map(BTreeMap::new());
    for (key, value) in entries {
        let name = text(key)?;
        let attribute =
            attributes.iter().find(|attribute| attribute.name == name).ok_or_else(mismatch)?;
        let data = read(&attribute.shape, value).map_err(|problem| problem.at(attribute.path()))?;
        object.set(name, data);
    }
    Ok(object)
}

fn read(shape: &Shape, value: &ValueRef<'_>) -> Result<Data> {
    match (shape, value) {
        (Shape::Object(attributes), _) => read_object(attributes, value),
        (Shape::List(element) | Shape::Set(element), ValueRef::Array(values)) => {
            values.iter().map(|value| read(element, value)).collect::<Result<_>>().map(Data::List)
        }
        (Shape::Map(element), ValueRef::Map(entries)) => entries
            .iter()
            .map(|(key, value)| Ok((text(key)?.to_owned(), read(element, value)?)))
            .collect::<Result<_>>()
            .map(Data::Map),
        (Shape::Leaf(leaf), _) => read_primitive(leaf.primitive, value),
        _ => read_absent(value),
    }
}

fn read_primitive(primitive: Primitive, value: &ValueRef<'_>) -> Result<Data> {
    let float = |value| {
        Decimal::from_f64(value).ok_or_else(|| Problem::invalid("A number must be finite."))
    };
    Ok(match (primitive, value) {
        (Primitive::Bool, ValueRef::Boolean(value)) => Data::Bool(*value),
        (Primitive::String, ValueRef::String(_)) => Data::String(text(value)?.to_owned()),
        (Primitive::Number, ValueRef::String(_)) => {
            Data::Number(text(value)?.parse().map_err(Problem::invalid)?)
        }
        (Primitive::Number, ValueRef::F32(value)) => Data::Number(float(f64::from(*value))?),
        (Primitive::Number, ValueRef::F64(value)) => Data::Number(float(*value)?),
        (Primitive::Number, ValueRef::Integer(value)) => {
            let whole = value.as_i64().map(Decimal::from).or(value.as_u64().map(Decimal::from));
            Data::Number(whole.ok_or_else(mismatch)?)
        }
        _ => read_absent(value)?,
    })
}

fn read_absent(value: &ValueRef<'_>) -> Result<Data> {
    match value {
        ValueRef::Nil => Ok(Data::Null),
        // Extension 0 is a plain unknown. Extension 12 adds hints about it, which we do not use.
        ValueRef::Ext(..) => Ok(Data::Unknown),
        _ => Err(mismatch()),
    }
}

fn text<'a>(value: &'a ValueRef<'_>) -> Result<&'a str> {
    let ValueRef::String(text) = value else { return Err(mismatch()) };
    text.as_str().ok_or_else(mismatch)
}

fn mismatch() -> Problem {
    Problem::bug("The CLI sent a value that does not match the schema.")
}

fn write_object(bytes: &mut Vec<u8>, attributes: &[Attribute], data: &Data) -> io::Result<()> {
    if !matches!(data, Data::Map(_)) {
        return write_primitive(bytes, data);
    }
    encode::write_map_len(bytes, attributes.len() as u32)?;
    attributes.iter().try_for_each(|attribute| {
        encode::write_str(bytes, attribute.name)?;
        write(bytes, &attribute.shape, data.get(attribute.name))
    })
}

fn write(bytes: &mut Vec<u8>, shape: &Shape, data: &Data) -> io::Result<()> {
    match (shape, data) {
        (Shape::Object(attributes), _) => write_object(bytes, attributes, data),
        (Shape::List(element) | Shape::Set(element), Data::List(elements)) => {
            encode::write_array_len(bytes, elements.len() as u32)?;
            elements.iter().try_for_each(|data| write(bytes, element, data))
        }
        (Shape::Map(element), Data::Map(entries)) => {
            encode::write_map_len(bytes, entries.len() as u32)?;
            entries.iter().try_for_each(|(key, data)| {
                encode::write_str(bytes, key)?;
                write(bytes, element, data)
            })
        }
        _ => write_primitive(bytes, data),
    }
}

fn write_primitive(bytes: &mut Vec<u8>, data: &Data) -> io::Result<()> {
    let digits;
    let value = match data {
        Data::Unknown => ValueRef::Ext(0, &[0]),
        Data::Bool(value) => ValueRef::Boolean(*value),
        Data::String(text) => text.as_str().into(),
        Data::Number(number) => match number.to_integer::<i64>() {
            Some(whole) => whole.into(),
            None => {
                digits = number.to_string();
                digits.as_str().into()
            }
        },
        Data::Null | Data::List(_) | Data::Map(_) => ValueRef::Nil,
    };
    Ok(rmpv::encode::write_value_ref(bytes, &value)?)
}
