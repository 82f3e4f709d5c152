//! Import ids.

use crate::{Problem, Result};

/// Splits an id into the `N` parts that `format` names, such as `"PROJECT/NAME"`.
pub fn split_import_id<'a, const N: usize>(id: &'a str, format: &str) -> Result<[&'a str; N]> {
    let parts: Vec<&str> = id.split('/').collect();
    let is_invisible = |it: char| it.is_control() || it == '\u{feff}';
    let is_part = |part: &&str| {
        !matches!(*part, "" | "." | "..") && part.trim() == *part && !part.contains(is_invisible)
    };
    <[&str; N]>::try_from(parts).ok().filter(|parts| parts.iter().all(is_part)).ok_or_else(|| {
        Problem::new("Invalid import id", format!("Expected {format}, but got {id:?}."))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_a_well_formed_id() {
        assert_eq!(split_import_id("vision/detect", "PROJECT/NAME"), Ok(["vision", "detect"]));
    }

    #[test]
    fn a_malformed_id_gets_the_format() {
        for id in
            ["", "detect", "a/b/c", "/b", "a/", "a/..", " a/b", "a/b\n", "a/b\nc", "\u{feff}a/b"]
        {
            let problem = split_import_id::<2>(id, "PROJECT/NAME").unwrap_err();
            assert!(problem.to_string().contains("Expected PROJECT/NAME"), "{id:?}");
        }
    }
}
