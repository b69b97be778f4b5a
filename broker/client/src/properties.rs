//! The syntax of `java.util.Properties`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::str::Chars;

const LARGEST_FILE: usize = 1 << 20;
const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub value: String,
    /// Where the entry starts, counted from 1.
    pub line: usize,
}

/// It never quotes the line, which may hold a password.
#[derive(Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: usize,
    pub fault: &'static str,
}

/// Reads a file of settings or of certificates, neither of which is ever large.
pub fn read_small_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST_FILE {
        return Err(io::Error::other("it is larger than 1 MiB, which no such file is"));
    }
    Ok(bytes)
}

/// The entries in the order of the file, repeated keys included.
///
/// The text is UTF-8, or UTF-16 with a byte order mark. Comments may be in any encoding.
pub fn parse(bytes: &[u8]) -> Result<Vec<Entry>, SyntaxError> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(|l| l.trim_start_matches(BLANKS)).zip(1..);
    let mut entries = Vec::new();
    let mut logical = String::new();
    let mut start = 0;
    while let Some((text, line)) = lines.next() {
        if logical.is_empty() {
            if text.is_empty() || text.starts_with(['#', '!']) {
                continue;
            }
            start = line;
        }
        if text.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            return Err(SyntaxError { line, fault: "this is not UTF-8: save the file as UTF-8" });
        }
        logical.push_str(text);
        let is_continued = (text.len() - text.trim_end_matches('\\').len()) % 2 == 1;
        if is_continued {
            logical.pop();
        }
        let is_complete = !is_continued || lines.clone().next().is_none();
        if is_complete && !logical.is_empty() {
            entries.push(entry(&logical, start)?);
            logical.clear();
        }
    }
    Ok(entries)
}

/// The key ends at the first blank, `=` or `:` that is not escaped.
fn entry(text: &str, line: usize) -> Result<Entry, SyntaxError> {
    let mut escaped = false;
    let key_length = text.find(|c| {
        let ends_key = !escaped && (c == '=' || c == ':' || BLANKS.contains(&c));
        escaped = !escaped && c == '\\';
        ends_key
    });
    let (key, rest) = text.split_at(key_length.unwrap_or(text.len()));
    let rest = rest.trim_start_matches(BLANKS);
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANKS);
    let unescape = |text| unescape(text).map_err(|fault| SyntaxError { line, fault });
    Ok(Entry { key: unescape(key)?, value: unescape(value)?, line })
}

fn unescape(text: &str) -> Result<String, &'static str> {
    // Java's escapes are UTF-16 units, so one character may take two of them.
    let mut units = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(mut c) = chars.next() {
        if c == '\\' {
            c = match chars.next() {
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some('u') => {
                    units.push(hexadecimal_unit(&mut chars)?);
                    continue;
                }
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).map_err(|_| "a \\u escape is half of a surrogate pair")
}

fn hexadecimal_unit(chars: &mut Chars) -> Result<u16, &'static str> {
    (0..4)
        .try_fold(0, |unit, _| Some(unit * 16 + chars.next()?.to_digit(16)?))
        .and_then(|unit| u16::try_from(unit).ok())
        .ok_or("\\u needs four hexadecimal digits; write \\\\ for a backslash")
}
