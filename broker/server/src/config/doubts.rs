//! What a file says by the rules, and its author most likely did not mean.
//!
//! Kafka reads these the same way without a word, so they are warnings and change no value.

use klamm_client::properties::Entry;
use klamm_metadata::settings::{SettingError, validate_static_broker_setting};

/// Why a value may not be what was meant, as a clause.
pub(super) fn about_value(value: &str) -> Option<&'static str> {
    let value = value.trim();
    if value.starts_with(['"', '\'']) || value.contains(" #") || value.contains("\t#") {
        Some("quotes, and a # after the start of a line, are part of the value")
    } else if value.starts_with('=') {
        Some("a second = is part of the value")
    } else if value.split(',').any(|item| item.trim().contains(char::is_control)) {
        Some("\\t, \\n, \\r and \\f are escapes; write \\\\ for a backslash")
    } else {
        None
    }
}

/// Each with its line. None quotes a value.
pub(super) fn about_lines(file: &[u8], entries: &[Entry]) -> Vec<(usize, String)> {
    let text = String::from_utf8_lossy(file).replace("\r\n", "\n");
    let lines: Vec<_> = text.split(['\n', '\r']).collect();
    let is_continued = |line: &str| (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
    let mut doubts = Vec::new();
    for Entry { key, line: first, .. } in entries.iter().filter(|it| is_setting(&it.key)) {
        for (line, text) in (*first..).zip(lines.iter().skip(first - 1)) {
            let name = text.trim_start().split(['=', ':']).next().unwrap_or_default().trim_end();
            if line > *first && name.contains('.') && is_setting(name) {
                doubts.push((
                    line,
                    format!(
                        "{name} is part of the value of {key}, since the line before ends in \\"
                    ),
                ));
            }
            if !is_continued(text) {
                if is_continued(text.trim_end()) {
                    doubts.push((line, format!("{key} ends here, since a blank follows its \\")));
                }
                break;
            }
        }
    }
    doubts
}

fn is_setting(name: &str) -> bool {
    !matches!(validate_static_broker_setting(name, ""), Err(SettingError::Unknown { .. }))
}
