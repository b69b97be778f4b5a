//! Writes entries in the many ways that `java.util.Properties` allows.

use crate::input::Input;

const ENDINGS: [&str; 3] = ["\n", "\r\n", "\r"];

pub fn write(pairs: &[(&str, &str)], style: &mut Input) -> String {
    let mut file = String::new();
    for (key, value) in pairs {
        file += style.pick(&["", "  ", "\n\n", "# comment \\\n", "\t! a=b\r\n"]);
        escape(key, true, style, &mut file);
        let separators = ["=", ":", " = ", ": ", "\t=\\\n  ", " "];
        // A blank alone cannot mark an empty key.
        file += style.pick(&separators[..separators.len() - usize::from(key.is_empty())]);
        escape(value, false, style, &mut file);
        file += style.pick(&ENDINGS);
    }
    file
}

fn escape(text: &str, is_key: bool, style: &mut Input, file: &mut String) {
    for (index, c) in text.chars().enumerate() {
        let is_continued = index > 0 && style.byte() % 8 == 1;
        if is_continued {
            *file += &format!("\\{}   ", style.pick(&ENDINGS));
        }
        let is_first = index == 0 || is_continued;
        match c {
            '\\' => *file += "\\\\",
            '\n' => *file += "\\n",
            '\r' => *file += "\\r",
            '\t' => *file += "\\t",
            '\x0c' => *file += "\\f",
            ' ' | '=' | ':' | '#' | '!' if is_key || is_first => file.extend(['\\', c]),
            _ if "\0\u{feff}\u{fffd}".contains(c) || style.byte() % 8 == 2 => {
                file.extend(
                    c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
                );
            }
            _ => file.push(c),
        }
    }
}
