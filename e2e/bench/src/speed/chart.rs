//! An SVG bar chart, with a panel and a scale for each figure.

use crate::report::{Figures, number};

const WIDTH: f64 = 800.0;
const PANEL_WIDTH: f64 = WIDTH / 2.0;
const LINE_HEIGHT: f64 = 24.0;
const LABEL_WIDTH: f64 = 56.0;
const LONGEST_BAR: f64 = 270.0;
/// There is no background, and this grey has a contrast above 4 on both white and near-black.
const INK: &str = "#747c86";

#[derive(Default)]
pub struct Chart {
    panels: Vec<Panel>,
}

struct Panel {
    title: String,
    bars: Vec<(String, f64)>,
}

impl Chart {
    /// A bar for the median of `figure` in each column that has it.
    pub fn add(&mut self, title: &str, figure: &str, columns: &[(&str, Figures)]) {
        let bars = columns.iter().map(|(name, it)| (name.to_string(), it.get(figure).median()));
        let bars = bars.filter(|(_, value)| value.is_finite()).collect();
        self.panels.push(Panel { title: title.to_owned(), bars });
    }

    pub fn svg(&self) -> String {
        let (mut body, mut top) = (String::new(), 0.0);
        for row in self.panels.chunks(2) {
            for (panel, left) in row.iter().zip([0.0, PANEL_WIDTH]) {
                body += &panel.svg(left, top);
            }
            let bars = row.iter().map(|panel| panel.bars.len()).max().unwrap_or(0);
            top += (bars + 2) as f64 * LINE_HEIGHT;
        }
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{top}' \
             viewBox='0 0 {WIDTH} {top}' font-family='sans-serif' font-size='14' fill='{INK}' \
             role='img'>\n<title>CPU, memory and latency; shorter is better</title>\n{body}</svg>\n"
        )
    }
}

impl Panel {
    fn svg(&self, left: f64, top: f64) -> String {
        let largest = self.bars.iter().map(|bar| bar.1).fold(f64::MIN_POSITIVE, f64::max);
        let mut svg = format!("<g transform='translate({left} {top})'>\n");
        svg += &format!("<text y='18' font-weight='bold'>{}</text>\n", self.title);
        for ((name, value), line) in self.bars.iter().zip(1..) {
            let (y, width) = (f64::from(line) * LINE_HEIGHT + 4.0, value / largest * LONGEST_BAR);
            let (baseline, end) = (y + 14.0, LABEL_WIDTH + width + 6.0);
            let (colour, value) = (colour(name), number(*value));
            svg += &format!(
                "<text y='{baseline}'>{name}</text>\
                 <rect x='{LABEL_WIDTH}' y='{y}' width='{width:.1}' height='18' fill='{colour}'/>\
                 <text x='{end:.1}' y='{baseline}'>{value}</text>\n"
            );
        }
        svg + "</g>\n"
    }
}

fn colour(name: &str) -> &'static str {
    match name {
        "Klamm" => "#2f81f7",
        "Kafka" => "#d9822b",
        _ => INK,
    }
}
