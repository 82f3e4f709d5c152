//! Kubernetes' rules for names. Each validator's error is a sentence for the user.

/// An RFC 1123 label: the name of a namespace, a container or a volume.
pub fn dns_label(name: &str) -> Result<(), String> {
    let rule = "lower-case letters, digits and \"-\", with a letter or digit at each end";
    check(name, "name", 63, is_dns_label(name), rule)
}

/// An RFC 1035 label, which starts with a letter: the name of a Service.
pub fn dns_1035_label(name: &str) -> Result<(), String> {
    let valid = is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase());
    let rule = "lower-case letters, digits and \"-\", with a letter first and no \"-\" last";
    check(name, "name", 63, valid, rule)
}

/// An RFC 1123 subdomain: the name of most objects.
pub fn dns_subdomain(name: &str) -> Result<(), String> {
    let rule = "lower-case letters, digits, \"-\" and \".\", with a letter or digit at each end \
                and on both sides of every \".\"";
    check(name, "name", 253, name.split('.').all(is_dns_label), rule)
}

/// The key of a label or a taint: a name with an optional prefix, as in `example.com/team`.
pub fn label_key(key: &str) -> Result<(), String> {
    qualified_name(key, "key", dns_subdomain)
}

/// The key of an annotation, which unlike a label's may have capitals in its prefix.
pub fn annotation_key(key: &str) -> Result<(), String> {
    qualified_name(key, "key", |prefix| dns_subdomain(&prefix.to_ascii_lowercase()))
}

/// The value of a label, which may be empty.
pub fn label_value(value: &str) -> Result<(), String> {
    check(value, "label value", 63, value.is_empty() || is_word(value), WORD_RULE)
}

/// The name of an environment variable, as every supported version of Kubernetes takes it.
pub fn env_name(name: &str) -> Result<(), String> {
    let valid = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(is_word_character)
        && name != "."
        && !name.starts_with("..");
    let rule = "letters, digits, \"_\", \"-\" and \".\", and do not start with a digit or \"..\"";
    check(name, "environment variable name", usize::MAX, valid, rule)
}

/// A key of a Secret or a ConfigMap.
pub fn data_key(key: &str) -> Result<(), String> {
    let valid =
        !matches!(key, "" | ".") && !key.starts_with("..") && key.chars().all(is_word_character);
    check(key, "key", 253, valid, "letters, digits, \"-\", \"_\" and \".\"")
}

/// The name of a container's port.
pub fn port_name(name: &str) -> Result<(), String> {
    let valid = is_dns_label(name) && !name.contains("--") && name.contains(char::is_alphabetic);
    let rule = "lower-case letters, digits and single \"-\" between them, with at least one letter";
    check(name, "port name", 15, valid, rule)
}

/// A container image, as a runtime parses it: `[HOST/]PATH[:TAG][@DIGEST]`.
pub fn image(image: &str) -> Result<(), String> {
    let (tagged, digest) =
        image.split_once('@').map_or((image, None), |(it, digest)| (it, Some(digest)));
    let tag = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let name = tag.map_or(tagged, |(name, _)| name);
    let is_host = |first: &str| first.contains(['.', ':']) || first.contains(char::is_uppercase);
    let (host, path) =
        name.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or(("", name));
    let is_digest = |digest: &str| {
        let hash = digest.split_once(':').map_or("", |(_, hash)| hash);
        hash.len() >= 32 && hash.chars().all(|c| c.is_ascii_hexdigit())
    };
    let is_tag = |tag: &str| {
        tag.len() <= 128
            && !tag.is_empty()
            && !tag.starts_with(['.', '-'])
            && tag.chars().all(is_word_character)
    };
    let is_well_formed = host.chars().all(|c| is_word_character(c) || ":[]".contains(c))
        && path.split('/').all(is_word)
        && tag.is_none_or(|(_, tag)| is_tag(tag))
        && digest.is_none_or(is_digest);
    if !is_well_formed {
        Err(format!(
            "{} is not an image. Write it as in \"example.com/team/model:1.4\".",
            quoted(image)
        ))
    } else if path.contains(char::is_uppercase) {
        Err(format!("An image's path has no capitals. Write {}.", quoted(&path.to_lowercase())))
    } else {
        Ok(())
    }
}

/// The name of a resource that a container can ask for: `cpu`, `memory`, `ephemeral-storage`,
/// `hugepages-SIZE`, or a name with a domain, such as `nvidia.com/gpu`.
pub fn resource_name(name: &str) -> Result<(), String> {
    const STANDARD: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
    qualified_name(name, "resource name", dns_subdomain)?;
    if let Some(bare) = name.strip_prefix("requests.").or_else(|| name.strip_prefix("limits.")) {
        return Err(format!("{} is not a resource name. Write {}.", quoted(name), quoted(bare)));
    }
    if name.contains('/') || name.starts_with("hugepages-") || STANDARD.contains(&name) {
        return Ok(());
    }
    let hint = match nearest(name, STANDARD.into_iter().chain(["gpu"])) {
        Some("gpu") => did_you_mean(Some("nvidia.com/gpu")),
        other => did_you_mean(other),
    };
    Err(format!(
        "{} is not a resource name. Use cpu, memory, ephemeral-storage, hugepages-SIZE, or a name \
         with a domain, such as nvidia.com/gpu.{hint}",
        quoted(name)
    ))
}

/// The candidate that `name` is most likely a typo for, if any is close. Case is ignored, and a
/// candidate that contains the name is close, so that `H100` finds `NVIDIA-H100-80GB-HBM3`.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.to_lowercase().chars().take(320).collect();
    let scored = candidates.into_iter().map(|candidate| {
        let lower = candidate.to_lowercase();
        let likeness = strsim::normalized_damerau_levenshtein(&name, &lower);
        let contains = name.len() > 1 && lower.contains(&name);
        (if contains { 0.6 + 0.4 * likeness } else { likeness }, candidate)
    });
    let close = scored.filter(|(score, _)| *score >= 0.5);
    close.min_by(|(a, _), (b, _)| b.total_cmp(a)).map(|(_, candidate)| candidate)
}

/// A question to append to a sentence, with its leading space; nothing without a suggestion.
pub fn did_you_mean(suggestion: Option<&str>) -> String {
    suggestion.map(|name| format!(" Did you mean {}?", quoted(name))).unwrap_or_default()
}

/// Gives `Display` and `FromStr` to an enum that has `ALL` and `as_str`.
macro_rules! named_choice {
    ($choice:ty, $what:literal) => {
        impl std::fmt::Display for $choice {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $choice {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $crate::names::choose(text, $what, &Self::ALL, Self::as_str)
            }
        }
    };
}
pub(crate) use named_choice;

/// The option that `text` names.
pub(crate) fn choose<T: Copy>(
    text: &str,
    what: &str,
    options: &[T],
    name: fn(T) -> &'static str,
) -> Result<T, String> {
    options.iter().copied().find(|option| name(*option) == text).ok_or_else(|| {
        let names: Vec<_> = options.iter().copied().map(name).collect();
        let hint = did_you_mean(nearest(text, names.iter().copied()));
        format!("{} is not {what}. Use one of: {}.{hint}", quoted(text), names.join(", "))
    })
}

/// A user's text in quotes, escaped, and cut short if it would swamp the message.
pub(crate) fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(80).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}

const WORD_RULE: &str =
    "letters, digits, \"-\", \"_\" and \".\", with a letter or digit at each end";

fn qualified_name(
    text: &str,
    what: &str,
    check_prefix: fn(&str) -> Result<(), String>,
) -> Result<(), String> {
    let Some((prefix, name)) = text.split_once('/') else {
        return check(text, what, 63, is_word(text), WORD_RULE);
    };
    check_prefix(prefix)
        .and_then(|()| check(name, "name", 63, is_word(name), WORD_RULE))
        .map_err(|error| format!("In the {what} {}, {error}", quoted(text)))
}

fn check(text: &str, what: &str, longest: usize, valid: bool, rule: &str) -> Result<(), String> {
    if !valid {
        Err(format!("{} is not a valid {what}. Use {rule}.", quoted(text)))
    } else if text.len() > longest {
        Err(format!("{} has {} characters. Use at most {longest}.", quoted(text), text.len()))
    } else {
        Ok(())
    }
}

fn is_dns_label(text: &str) -> bool {
    is_word(text) && !text.contains(|c: char| c.is_ascii_uppercase() || c == '_' || c == '.')
}

fn is_word(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(is_word_character)
}

pub(crate) fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn judges(validate: fn(&str) -> Result<(), String>, good: &[&str], bad: &[&str]) {
        good.iter().for_each(|name| assert_eq!(validate(name), Ok(())));
        bad.iter().for_each(|name| assert!(validate(name).is_err(), "{name}"));
    }

    #[test]
    fn validators_follow_kubernetes() {
        let (longest, long) = (&"a".repeat(63), &"a".repeat(64));
        judges(dns_label, &["a", "1-a", longest], &["", "A", "a_b", "a.b", "-a", "a-", "é", long]);
        judges(dns_1035_label, &["a-1"], &["1-a"]);
        judges(dns_subdomain, &["a.b-c", long], &["", "a..b", "a.-b", &"a".repeat(254)]);
        judges(label_key, &["A_b", "a.io/B"], &["", "/a", "a/", "a/b/c", "A.io/b", long]);
        judges(annotation_key, &["A.io/b"], &["a b"]);
        judges(label_value, &["", "BM.GPU.H100.8"], &["a b", "a,b", "_a", long]);
        judges(env_name, &["_A1", "a.b-c"], &["", "1A", "A=B", "..a"]);
        judges(data_key, &["hub.token", "A_1"], &["", "my key", "a/b", ".."]);
        judges(port_name, &["metrics", "h2-c"], &["", "80", "A", "a--b", "a-name-too-long-1"]);
        let pinned = format!("a/b:V1@sha256:{}", "0f".repeat(32));
        judges(
            image,
            &["vllm", "Registry.io:5000/a_b/c.d:V1.0-rc", "[::1]:5000/a", "localhost/a", &pinned],
            &[
                "",
                "a b",
                "https://a.io/b",
                "a.io/Team/b",
                "Model",
                "a:",
                "a.io/b/",
                "a@sha256:1",
                "a:b:c",
            ],
        );
        judges(resource_name, &["cpu", "hugepages-2Mi", "rdma/ib"], &["gpus", "limits.a.io/gpu"]);
    }

    #[test]
    fn nearest_finds_typos_and_parts_but_not_strangers() {
        let names = ["nvidia.com/gpu", "amd.com/gpu", "NVIDIA-H100-80GB-HBM3"];
        assert_eq!(nearest("nvidia.com/gpus", names), Some("nvidia.com/gpu"));
        assert_eq!(nearest("h100", names), Some("NVIDIA-H100-80GB-HBM3"));
        assert_eq!(nearest("memory", names), None);
    }

    #[test]
    fn a_mistyped_choice_gets_the_nearest() {
        let error = "Volcano".parse::<crate::Scheduler>().unwrap_err();
        assert!(error.ends_with(r#"runai, native. Did you mean "volcano"?"#), "{error}");
    }
}
