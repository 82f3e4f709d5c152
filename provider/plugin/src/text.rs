//! The one place where files and other bytes from a user become text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The limit for a kubeconfig, a certificate, a token or a configuration file.
pub const FILE_LIMIT_MIB: usize = 8;

const SMALL_INPUT: usize = 1 << 20;

/// A key in base64 is longer than this, and few paths are.
const LONGEST_PATH_SHOWN: usize = 150;

/// Why there is no text. Each continues a sentence that names the input, and none quotes it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system's refusal.
    #[error("cannot be read: {0}")]
    Io(io::Error),
    /// Past this many MiB.
    #[error("is larger than the limit of {0} MiB")]
    TooLarge(usize),
    /// Malformed in its encoding.
    #[error("is cut off, or is neither UTF-8 nor UTF-16 with a byte order mark. Save it as UTF-8")]
    Malformed,
}

/// Decodes UTF-8, or the UTF-16 that a byte order mark announces.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed { Err(Error::Malformed) } else { Ok(text) }
}

/// [`decode`], which makes no copy of UTF-8.
pub fn decode_owned(mut bytes: Vec<u8>) -> Result<String, Error> {
    let length = match decode(&bytes)? {
        Cow::Owned(text) => return Ok(text),
        Cow::Borrowed(text) => text.len(),
    };
    // What the text lacks is the byte order mark.
    bytes.drain(..bytes.len() - length);
    String::from_utf8(bytes).map_err(|_| Error::Malformed)
}

/// A setting without the space around it, or the byte order mark that the CLIs' `file()` keeps.
pub fn trim(setting: &str) -> &str {
    setting.trim_start_matches('\u{feff}').trim()
}

/// Reads to the end, or stops just past the limit.
pub fn read_bytes(mut source: impl Read, limit_mib: usize) -> Result<Vec<u8>, Error> {
    let limit = limit_mib << 20;
    let mut bytes = Vec::new();
    source.by_ref().take(SMALL_INPUT as u64).read_to_end(&mut bytes).map_err(Error::Io)?;
    if bytes.len() == SMALL_INPUT {
        // Growing step by step would copy it all, while room that stays unwritten takes no memory.
        bytes.reserve_exact(limit);
        let rest = (limit + 1).saturating_sub(bytes.len());
        source.take(rest as u64).read_to_end(&mut bytes).map_err(Error::Io)?;
    }
    if bytes.len() > limit { Err(Error::TooLarge(limit_mib)) } else { Ok(bytes) }
}

pub(crate) fn read_blocking(path: &Path) -> Result<String, Error> {
    decode_owned(read_bytes(File::open(path).map_err(Error::Io)?, FILE_LIMIT_MIB)?)
}

/// The text of a file that a setting names. The error is a sentence about `what`, such as `the token file`.
pub async fn read_file(what: &str, path: &Path) -> Result<String, String> {
    let owned = path.to_owned();
    let read = tokio::task::spawn_blocking(move || read_blocking(&owned)).await;
    read.unwrap_or_else(|error| Err(Error::Io(error.into()))).map_err(|error| {
        let shown = path.to_string_lossy();
        if shown.len() > LONGEST_PATH_SHOWN || shown.contains('\n') {
            format!(
                "{what} {error}. Its path is not shown, since it looks like the content of a file, \
                 where the path belongs."
            )
        } else {
            format!("{what} {shown} {error}.")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_promised_encoding_gives_the_same_text() {
        let marked = "\u{feff}Zürich 🗼\r\n";
        let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
        let saved: [Vec<u8>; 4] =
            [marked[3..].into(), marked.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for bytes in saved {
            assert_eq!(decode(&bytes).unwrap(), &marked[3..]);
            assert_eq!(decode_owned(bytes).unwrap(), &marked[3..]);
        }
        assert!(matches!(decode(b"Z\xfcrich"), Err(Error::Malformed)));
    }

    #[test]
    fn input_may_reach_the_limit_and_input_without_end_is_refused() {
        assert_eq!(read_bytes(io::repeat(b' ').take(1 << 20), 1).unwrap().len(), 1 << 20);
        assert!(matches!(read_bytes(io::repeat(b' '), 1), Err(Error::TooLarge(1))));
    }
}
