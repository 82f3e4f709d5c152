//! The figures as one Markdown table, with the targets that they are held to.

use std::process::ExitCode;

use super::measure::Measure;

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
    /// The figure is only reported.
    None,
}

pub struct Table {
    rows: Vec<String>,
    /// Whether this run has the sizes for which the bounds are set.
    is_judged: bool,
    has_missed: bool,
}

impl Table {
    pub fn new(is_judged: bool) -> Self {
        Self { rows: Vec::new(), is_judged, has_missed: false }
    }

    pub fn figure(&mut self, what: impl AsRef<str>, run: &Measure) {
        let mut cells = vec![format!("{:.2} s", run.elapsed.as_secs_f64())];
        cells.extend(
            run.provider_cpu.map(|cpu| format!("provider's CPU {:.2} s", cpu.as_secs_f64())),
        );
        cells.push(format!("{:.0} MB", run.megabytes()));
        self.add([what.as_ref(), &cells.join(", "), "", ""]);
    }

    pub fn target(&mut self, what: impl AsRef<str>, measured: f64, bound: Bound) {
        let (target, holds) = match bound {
            Bound::AtLeast(bound) => (format!("at least {bound}"), measured >= bound),
            Bound::AtMost(bound) => (format!("at most {bound}"), measured <= bound),
            Bound::None => (String::new(), true),
        };
        let verdict = match holds {
            _ if target.is_empty() => "",
            _ if !self.is_judged => "not judged",
            true => "holds",
            false => "**missed**",
        };
        self.has_missed |= self.is_judged && !holds;
        let measured = format!("{measured:.2}");
        self.add([what.as_ref(), measured.trim_end_matches(".00"), &target, verdict]);
    }

    /// Fails if a target is missed.
    pub fn print(&self) -> ExitCode {
        println!("| What | Measured | Target | |\n|---|---|---|---|\n{}", self.rows.join("\n"));
        if self.has_missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }

    /// Shows the row at once too, since a run is long.
    fn add(&mut self, cells: [&str; 4]) {
        let row = format!("| {} |", cells.join(" | "));
        eprintln!("{row}");
        self.rows.push(row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_missed_past_its_bound_and_only_at_the_judged_sizes() {
        for (is_judged, measured, bound, is_missed) in [
            (true, 30.0, Bound::AtMost(30.0), false),
            (true, 1.301, Bound::AtMost(1.3), true),
            (true, 99.9, Bound::AtLeast(100.0), true),
            (true, f64::NAN, Bound::AtLeast(4.0), true),
            (true, 1.0, Bound::None, false),
            (false, 1.0, Bound::AtLeast(100.0), false),
        ] {
            let mut table = Table::new(is_judged);
            table.target("", measured, bound);
            assert_eq!(table.has_missed, is_missed, "{}", table.rows[0]);
        }
    }
}
