//! The figures as Markdown, and the targets that they are held to.

use std::process::ExitCode;
use std::time::Duration;

use super::measure::Measure;
use super::tenants::Subject;
use super::{JUDGED, Options, Row, Setting};

const HEADING: &str = "\
| Provider | Tenants | Route | Apply | No-change plan | Destroy | Requests: apply, plan, destroy | Provider's CPU in the plan | Provider's peak memory |
|---|---|---|---|---|---|---|---|---|";

pub fn line(row: &Row) -> String {
    let runs = [row.apply.as_ref(), Some(&row.plan), row.destroy.as_ref()];
    let each = |cell: &dyn Fn(&Measure) -> Option<String>| {
        runs.map(|run| run.and_then(cell).unwrap_or("-".to_owned()))
    };
    let times = each(&|run| Some(format!("{:.1} s", run.elapsed.as_secs_f64()))).join(" | ");
    let requests = each(&|run| run.requests.map(|count| count.to_string())).join(", ");
    let setting = match row.setting {
        Setting::Alone => String::new(),
        Setting::InTurn => ", in turn".to_owned(),
        Setting::Among(others) => format!(", among {others}"),
    };
    format!(
        "| {} | {}{setting} | {} | {times} | {} | {:.2} s | {:.0} MB |",
        row.subject.name(),
        row.tenants,
        if row.is_delayed { "+50 ms" } else { "direct" },
        if row.is_delayed { &requests } else { "-" },
        row.plan.provider_cpu.as_secs_f64(),
        runs.iter().flatten().map(|run| run.provider_peak_megabytes()).fold(0.0, f64::max),
    )
}

/// A figure, and the bound that it must keep to.
struct Target {
    what: String,
    measured: f64,
    bound: f64,
    is_ceiling: bool,
}

/// Fails if a target that this run could judge is missed.
pub fn print(rows: &[Row], stop: Duration, options: &Options) -> ExitCode {
    println!("{HEADING}");
    rows.iter().for_each(|row| println!("{}", line(row)));
    println!("\n| Target | Measured | Bound | |\n|---|---|---|---|");
    let mut outcome = ExitCode::SUCCESS;
    let what = "Seconds from Ctrl-C to the end, while writes hang".to_owned();
    let stop = Target { what, measured: stop.as_secs_f64(), bound: 2.0, is_ceiling: true };
    for Target { what, measured, bound, is_ceiling } in
        targets(rows, options).into_iter().chain([stop])
    {
        let holds = if is_ceiling { measured <= bound } else { measured >= bound };
        let (side, verdict) = (
            if is_ceiling { "at most" } else { "at least" },
            if holds { "holds" } else { "**missed**" },
        );
        println!("| {what} | {measured:.1} | {side} {bound} | {verdict} |");
        if !holds {
            outcome = ExitCode::FAILURE;
        }
    }
    outcome
}

fn targets(rows: &[Row], options: &Options) -> Vec<Target> {
    let size = JUDGED;
    let find = |wanted| {
        rows.iter().find(|row| (row.subject, row.tenants, row.setting, row.is_delayed) == wanted)
    };
    let alone = |subject| find((subject, size, Setting::Alone, false));
    let in_turn =
        |subject, tenants, is_delayed| find((subject, tenants, Setting::InTurn, is_delayed));
    let (Some(ours), Some(direct), Some(delayed)) = (
        alone(Subject::Gpufleet),
        in_turn(Subject::Gpufleet, size, false),
        in_turn(Subject::Gpufleet, size, true),
    ) else {
        return Vec::new();
    };
    let large = in_turn(Subject::Gpufleet, options.large, false);
    let among = find((Subject::Gpufleet, 1, Setting::Among(options.large), true));
    let seconds = |run: &Measure| run.elapsed.as_secs_f64();
    let requests = |row: &Row| row.plan.requests.map(|count| count as f64);
    let growth = options.large as f64 / size as f64;

    let at_least = [
        (
            format!("Plan at {size}, times faster than the peer"),
            in_turn(Subject::Peer, size, false)
                .map(|peer| seconds(&peer.plan) / seconds(&direct.plan)),
            15.0,
        ),
        (
            format!("Apply at {size}, times faster than the peer"),
            alone(Subject::Peer).and_then(|peer| {
                Some(seconds(peer.apply.as_ref()?) / seconds(ours.apply.as_ref()?))
            }),
            4.0,
        ),
    ];
    let runs = ours.apply.iter().chain([&ours.plan]).chain(&ours.destroy);
    let at_most = [
        (format!("Requests of a plan at {size}"), requests(delayed), 30.0),
        (
            "Seconds that 50 ms adds to it".to_owned(),
            Some(seconds(&delayed.plan) - seconds(&direct.plan)),
            1.0,
        ),
        (
            format!("Peak memory at {size}, in MB"),
            runs.map(|run| run.provider_peak_megabytes()).reduce(f64::max),
            50.0,
        ),
        (
            format!("A plan's CPU time, {} over {size}", options.large),
            large.map(|large| large.plan.provider_cpu.div_duration_f64(direct.plan.provider_cpu)),
            growth,
        ),
        (
            format!("A plan's memory, {} over {size}", options.large),
            large.map(|large| {
                large.plan.provider_peak_megabytes() / direct.plan.provider_peak_megabytes()
            }),
            growth,
        ),
        (
            format!("Requests of a plan of one tenant among {}", options.large),
            among.and_then(requests),
            15.0,
        ),
    ];
    let judged = |is_ceiling| {
        move |(what, measured, bound): (String, Option<f64>, f64)| {
            Some(Target { what, measured: measured?, bound, is_ceiling })
        }
    };
    at_least
        .into_iter()
        .filter_map(judged(false))
        .chain(at_most.into_iter().filter_map(judged(true)))
        .collect()
}
