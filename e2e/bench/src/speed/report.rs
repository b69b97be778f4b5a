//! Markdown tables of repeated figures.

use std::fmt;
use std::time::Duration;

/// The values that one figure took. It shows as their median and range.
#[derive(Clone, Debug, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, value: f64) {
        self.0.insert(self.0.partition_point(|it| *it < value), value);
    }

    pub fn median(&self) -> f64 {
        match self.0.len() {
            0 => f64::NAN,
            count => self.0[(count - 1) / 2].midpoint(self.0[count / 2]),
        }
    }

    /// The ratio of the medians.
    pub fn over(&self, other: &Self) -> String {
        let ratio = self.median() / other.median();
        if ratio.is_finite() { number(ratio) } else { String::new() }
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let median = number(self.median());
        match self.0[..] {
            [] => Ok(()),
            [_] => f.write_str(&median),
            [least, .., most] => write!(f, "{median} ({} to {})", number(least), number(most)),
        }
    }
}

/// Figures by name, in the order in which they first came.
#[derive(Debug, Default)]
pub struct Figures(Vec<(String, Samples)>);

impl Figures {
    pub fn add(&mut self, name: &str, value: f64) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, samples)) => samples.push(value),
            None => self.0.push((name.to_owned(), Samples(vec![value]))),
        }
    }

    /// Empty if it was never added.
    pub fn get(&self, name: &str) -> Samples {
        self.0.iter().find(|(known, _)| known == name).map(|it| it.1.clone()).unwrap_or_default()
    }
}

/// A row for each figure of the first column. Each of `ratios` divides one column by another.
pub fn print_table(title: &str, note: &str, columns: &[(&str, Figures)], ratios: &[[usize; 2]]) {
    println!("## {title}\n\n{note}\n");
    let names = columns.iter().map(|(name, _)| name.to_string());
    let quotients = ratios.iter().map(|&[a, b]| format!("{} / {}", columns[a].0, columns[b].0));
    print_row("Figure", names.chain(quotients));
    print_row("---", (0..columns.len() + ratios.len()).map(|_| "---".to_owned()));
    for (name, _) in columns.iter().take(1).flat_map(|(_, figures)| &figures.0) {
        let cells: Vec<_> = columns.iter().map(|(_, figures)| figures.get(name)).collect();
        let quotients = ratios.iter().map(|&[a, b]| cells[a].over(&cells[b]));
        print_row(name, cells.iter().map(Samples::to_string).chain(quotients));
    }
    println!();
}

/// With the ratio of the first column to each other one.
pub fn print_comparison(title: &str, note: &str, columns: &[(&str, Figures)]) {
    print_table(title, note, columns, &Vec::from_iter((1..columns.len()).map(|other| [0, other])));
}

fn print_row(name: &str, cells: impl Iterator<Item = String>) {
    println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
}

/// About three significant digits.
pub fn number(value: f64) -> String {
    let decimals = match value {
        _ if value.fract() == 0.0 => 0,
        100.0.. => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn gigabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e9
}
