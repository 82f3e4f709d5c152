//! Durations that a vendor counts in whole seconds.

use std::time::Duration;

use gpufleet_plugin::{AttributeValue, Data, format_duration};

/// The most that a signed 32-bit field holds.
pub const MOST: u64 = i32::MAX as u64;

/// The `check` of such a duration, as in `check = seconds::within::<300, 3600>`.
pub fn within<const FROM: u64, const TO: u64>(text: &str) -> Result<(), String> {
    // What is no duration at all is refused by the attribute's type.
    let Ok(duration) = Duration::decode(&Data::String(text.to_owned())) else { return Ok(()) };
    let (least, most) = (Duration::from_secs(FROM), Duration::from_secs(TO));
    if duration.subsec_nanos() != 0 {
        Err(format!("This is counted in whole seconds, which {text:?} is not."))
    } else if duration < least {
        Err(format!("Give at least {}, or leave it out.", format_duration(least)))
    } else if duration > most {
        Err(format!("Give at most {}, not {text:?}.", format_duration(most)))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_whole_and_within_its_bounds() {
        for text in ["1m", "3600s", "no duration"] {
            assert_eq!(within::<60, 3600>(text), Ok(()), "{text}");
        }
        for (text, reason) in [("59s", "least 1m"), ("61m", "most 1h"), ("90.5s", "whole seconds")]
        {
            assert!(within::<60, 3600>(text).is_err_and(|it| it.contains(reason)), "{text}");
        }
    }
}
