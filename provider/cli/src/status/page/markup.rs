//! The pieces that all parts of the page share.

use std::fmt::{self, Display, Write};

use gpufleet_rules::usage::Gpus;

use crate::printing::printable;

/// Text of the cluster's, escaped for an element or a quoted attribute.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(out, "&#{};", u32::from(character)),
            _ => out.write_char(character),
        })
    }
}

/// A cell for a figure, in which zero and none recede.
pub fn figure(out: &mut String, figure: Option<&str>) -> fmt::Result {
    match figure {
        Some(number) if number != "0" => write!(out, "<td>{number}"),
        other => write!(out, "<td class=nil>{}", other.unwrap_or("–")),
    }
}

/// A part of a bar, whose whole length stands for `scale`.
pub fn segment(
    out: &mut String,
    class: &str,
    start: Gpus,
    length: Gpus,
    scale: Gpus,
) -> fmt::Result {
    if length.is_zero() {
        return Ok(());
    }
    let (left, width) = (percent(start, scale), percent(length, scale));
    write!(out, "<i class={class} style=\"left:{left:.2}%;width:{width:.2}%\"></i>")
}

pub fn percent(part: Gpus, whole: Gpus) -> f64 {
    100.0 * part.0.to_milli() as f64 / whole.0.to_milli().max(1) as f64
}

/// What the marks of these classes mean.
pub fn legend(out: &mut String, marks: &[(&str, &str)]) -> fmt::Result {
    write!(out, "<ul class=legend>")?;
    marks.iter().try_for_each(|(class, word)| write!(out, "<li><i class={class}></i>{word}"))?;
    write!(out, "</ul>")
}

/// Writes the first `shown` items, and the rest behind a disclosure.
pub fn folded<T>(
    out: &mut String,
    items: &[T],
    shown: usize,
    write_items: impl Fn(&mut String, &[T]) -> fmt::Result,
) -> fmt::Result {
    // A disclosure for one or two would take the room of what it hides.
    let (first, rest) = items.split_at(if items.len() > shown + 2 { shown } else { items.len() });
    write_items(out, first)?;
    if !rest.is_empty() {
        write!(out, "<details><summary>{} more</summary>", rest.len())?;
        write_items(out, rest)?;
        write!(out, "</details>")?;
    }
    Ok(())
}
