//! A picture of a plan: time runs to the right and offsets run up.

use std::cmp::Reverse;
use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, Write};

use crate::{Buffer, Placement, Plan, Problem};

/// Viewers refuse or crawl through pictures with many more shapes than this.
const MAX_SHAPES: usize = 50_000;
const LEFT: f64 = 90.0;
const TOP: f64 = 50.0;
const WIDTH: f64 = 1070.0;
const HEIGHT: f64 = 600.0;
const COLOURS: [&str; 8] =
    ["#8ecae6", "#ffd07a", "#a7d8a0", "#f4a9a0", "#c5b3e6", "#f6bfdc", "#9fdcd3", "#d9c7a3"];

/// Draws `plan` as SVG, with its arenas stacked. Each rectangle has a tooltip with its figures.
/// Of more than 50,000 buffers, the largest in area are drawn, and the heading says so.
///
/// # Errors
/// Those of `output`, and [`io::ErrorKind::InvalidInput`] if the plan has another number of buffers
/// than `problem`.
pub fn write(problem: &Problem, plan: &Plan, output: impl Write) -> io::Result<()> {
    plan.require_buffers(problem.buffers().len())?;
    let mut shapes: Vec<_> =
        problem.buffers().iter().zip(plan.placements()).filter(|(b, _)| b.takes_room()).collect();
    let start = shapes.iter().map(|(buffer, _)| buffer.lifetime.start).min().unwrap_or(0);
    let end = shapes.iter().map(|(buffer, _)| buffer.lifetime.end).max().unwrap_or(1);
    let mut heading = format!("{} buffers", problem.buffers().len());
    if shapes.len() > MAX_SHAPES {
        shapes.sort_by_key(|(Buffer { lifetime, size, .. }, _)| {
            Reverse(u128::from(*size) * u128::from(lifetime.end.abs_diff(lifetime.start)))
        });
        shapes.truncate(MAX_SHAPES);
        heading += &format!(" (the largest {MAX_SHAPES} are drawn)");
    }
    let bases = plan.arena_sizes().iter().scan(0, |sum, size| {
        *sum += size;
        Some(*sum - size)
    });
    let mut canvas = Canvas {
        out: BufWriter::new(output),
        start,
        duration: end.abs_diff(start),
        bytes: plan.height().max(1),
        bases: bases.collect(),
    };
    canvas.frame(&heading, plan)?;
    for (index, (buffer, placement)) in shapes.into_iter().enumerate() {
        canvas.buffer(buffer, *placement, COLOURS[index % COLOURS.len()])?;
    }
    canvas.levels(plan)?;
    writeln!(canvas.out, "</svg>")?;
    canvas.out.flush()
}

struct Canvas<W> {
    out: W,
    start: i64,
    duration: u64,
    bytes: u64,
    /// Where each arena begins in the stack of arenas.
    bases: Vec<u64>,
}

impl<W: Write> Canvas<W> {
    fn x(&self, time: i64) -> f64 {
        LEFT + WIDTH * time.abs_diff(self.start) as f64 / self.duration as f64
    }

    fn y(&self, offset: u64) -> f64 {
        TOP + HEIGHT * (1.0 - offset as f64 / self.bytes as f64)
    }

    fn text(&mut self, x: f64, y: f64, anchor: &str, text: impl Display) -> io::Result<()> {
        writeln!(self.out, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#)
    }

    fn frame(&mut self, heading: &str, plan: &Plan) -> io::Result<()> {
        let bottom = TOP + HEIGHT;
        writeln!(
            self.out,
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="700" viewBox="0 0 1200 700" font-family="sans-serif" font-size="12">
<rect width="1200" height="700" fill="#fff"/>
<rect x="{LEFT}" y="{TOP}" width="{WIDTH}" height="{HEIGHT}" fill="#f4f4f4" stroke="#555"/>"##
        )?;
        let (height, bound) = (plan.height(), plan.lower_bound());
        let proof = if plan.is_optimal() { "optimal" } else { "not proved optimal" };
        let heading = format!("{heading} in {height} bytes, {proof}; lower bound {bound} (dashed)");
        self.text(LEFT + WIDTH / 2.0, TOP - 22.0, "middle", heading)?;
        self.text(LEFT + WIDTH / 2.0, bottom + 40.0, "middle", "time")?;
        self.text(LEFT - 8.0, TOP - 22.0, "end", "offset")?;

        let step = 10_u64.pow((self.duration / 2).max(1).ilog10());
        let step = match self.duration / step {
            ..5 if step > 1 => step / 2,
            11.. => step * 2,
            _ => step,
        };
        let first = (-i128::from(self.start)).rem_euclid(step.into()) as u64;
        for elapsed in (0..=20).filter_map(|n| step.checked_mul(n)?.checked_add(first)) {
            if elapsed <= self.duration {
                let time = self.start.wrapping_add_unsigned(elapsed);
                let x = self.x(time);
                writeln!(self.out, r##"<path d="M{x:.1} {bottom}v5" stroke="#555"/>"##)?;
                self.text(x, bottom + 19.0, "middle", time)?;
            }
        }
        let step = (self.bytes / 8).next_power_of_two();
        let unit = step.ilog2() / 10;
        let name = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit as usize];
        for offset in (0..=self.bytes / step).map(|n| n * step) {
            let y = self.y(offset);
            writeln!(self.out, r##"<path d="M{LEFT} {y:.1}h-5" stroke="#555"/>"##)?;
            self.text(LEFT - 8.0, y + 4.0, "end", format!("{} {name}", offset >> (10 * unit)))?;
        }
        Ok(())
    }

    fn buffer(&mut self, buffer: &Buffer, placement: Placement, colour: &str) -> io::Result<()> {
        let Buffer { id, lifetime, size, .. } = buffer;
        let Placement { arena, offset } = placement;
        let base = self.bases[arena] + offset;
        let (x, y) = (self.x(lifetime.start), self.y(base.saturating_add(*size)));
        let (width, height) = (self.x(lifetime.end) - x, self.y(base) - y);
        // A full outline would hide a thin buffer's colour.
        let outline = (width.min(height) / 6.0).min(0.5);
        writeln!(
            self.out,
            r##"<rect x="{x:.3}" y="{y:.3}" width="{width:.3}" height="{height:.3}" fill="{colour}" stroke="#333" stroke-width="{outline:.2}"><title>{}: {size} bytes at offset {offset}, time {} to {}</title></rect>"##,
            Escaped(id),
            lifetime.start,
            lifetime.end,
        )?;
        if height >= 13.0 && width >= 8.0 * id.chars().count() as f64 + 4.0 {
            self.text(x + width / 2.0, y + height / 2.0 + 4.0, "middle", Escaped(id))?;
        }
        Ok(())
    }

    /// Marks the lower bound and the borders between arenas.
    fn levels(&mut self, plan: &Plan) -> io::Result<()> {
        if self.bases.len() > 1 {
            for arena in 0..self.bases.len().min(MAX_SHAPES) {
                let y = self.y(self.bases[arena]);
                writeln!(self.out, r##"<path d="M{LEFT} {y:.1}h{WIDTH}" stroke="#000"/>"##)?;
                if y - self.y(self.bases[arena] + plan.arena_sizes()[arena]) >= 16.0 {
                    self.text(LEFT + WIDTH - 4.0, y - 4.0, "end", format!("arena {arena}"))?;
                }
            }
        }
        let y = self.y(plan.lower_bound());
        writeln!(
            self.out,
            r##"<path d="M{LEFT} {y:.1}h{WIDTH}" stroke="#c1121f" stroke-width="1.5" stroke-dasharray="6 4"/>"##
        )
    }
}

/// Text as the content of an XML element.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '\t' | '\n' | '\r' => f.write_char(' '),
            // XML has no way to write these.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(c),
        })
    }
}
