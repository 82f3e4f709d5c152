//! Waiting for a version, and stopping and starting one.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gpufleet_plugin::{Context, Problem, Progress, Result};

use super::status::{Status, is_deployed};
use crate::domino::Domino;
use crate::domino::api::{Log, Model, STILL_RUNNING, Version};
use crate::http::{Error, sanitize};
use crate::names::gone;

/// What uWSGI prints when a synchronous Python model has loaded, and when it could not.
const LOADED: &str = "WSGI app 0 (mountpoint='') ready";
const CRASHED: &str = "no app loaded. GAME OVER";

/// A model that crashes shows `Running` between restarts. So without word in its log, it must stay so for a while.
const STEADY_READINGS: u32 = 3;

const LOG_LINES: usize = 20;

/// One version of one Model API.
pub struct Rollout<'a> {
    pub domino: &'a Domino,
    pub cx: &'a Context,
    pub model: &'a Model,
    pub version: &'a Version,
}

impl Rollout<'_> {
    fn what(&self) -> String {
        format!("version {} of the Model API {:?}", self.version.number, self.model.name)
    }

    /// Waits until the version runs and is the active one. `from` is its last known status.
    pub async fn until_ready(&self, from: &Status) -> Result<Status> {
        let Self { domino, cx, model, version } = *self;
        let steady = AtomicU32::new(0);
        cx.watch(&self.what(), || async {
            let version = domino.version(&model.id, &version.id, cx).await?;
            let live = domino.model(&model.id, cx).await?;
            let status = from.next(&live.ok_or_else(|| gone("Model API", &model.name))?, &version);
            if status.has_failed() {
                return Err(self.failure().await);
            }
            let has_loaded = status.has_instances() && self.has_loaded().await?;
            if let Some(reason) = &status.reason {
                steady.store(0, Relaxed);
                return Ok(Progress::Waiting(reason.clone()));
            }
            if has_loaded || steady.fetch_add(1, Relaxed) + 1 >= STEADY_READINGS {
                return Ok(Progress::Done(status));
            }
            Ok(Progress::Waiting("It has only just come up.".to_owned()))
        })
        .await
    }

    /// Whether the log says that the model has loaded. Fails if the last attempt to load crashed.
    async fn has_loaded(&self) -> Result<bool> {
        let Ok(log) = self.domino.instance_log(&self.model.id, &self.version.id, self.cx).await
        else {
            return Ok(false);
        };
        match log.lines().filter(|line| line.contains(LOADED) || line.contains(CRASHED)).last() {
            Some(line) if line.contains(CRASHED) => {
                let problem = Problem::new(
                    "The model crashes on start",
                    format!("The code of {} does not load.", self.what()),
                );
                Err(problem.note(end_of("instance log", Ok(log))))
            }
            verdict => Ok(verdict.is_some()),
        }
    }

    async fn failure(&self) -> Problem {
        let Self { domino, cx, model, version } = *self;
        let problem = Problem::new(
            "The Model API's version failed",
            format!("Domino reports {} as Failed.", self.what()),
        );
        let problem =
            problem.note(end_of("build log", domino.build_log(&model.id, &version.id, cx).await));
        match domino.instance_log(&model.id, &version.id, cx).await {
            Ok(log) if log.lines().next().is_some() => {
                problem.note(end_of("instance log", Ok(log)))
            }
            _ => problem,
        }
    }

    pub async fn stop(&self) -> Result<()> {
        Ok(self.domino.stop(&self.model.id, &self.version.id, self.cx).await?)
    }

    /// Domino refuses a start until the last stop has settled.
    pub async fn start(&self) -> Result<Status> {
        let Self { domino, cx, model, version } = *self;
        let what = format!("Domino to start {}", self.what());
        let started = cx.wait(&what, || async {
            match domino.start(&model.id, &version.id, cx).await {
                Ok(()) => Ok(Progress::Done(())),
                Err(error) if error.status() == Some(400) => {
                    Ok(Progress::Waiting(error.message().to_owned()))
                }
                Err(error) => Err(error.into()),
            }
        });
        started.await.map_err(|problem| {
            problem.note("The Model API is stopped. Apply again to start it.")
        })?;
        Ok(Status::starting(model, &Version { deployment: None, ..version.clone() }, false))
    }
}

fn end_of(name: &str, log: Result<Log, Error>) -> String {
    let log = match log {
        Ok(log) => log,
        Err(error) => return format!("Its {name} could not be read. {}", Problem::from(error)),
    };
    let lines: Vec<_> = log.lines().collect();
    let end = lines.iter().skip(lines.len().saturating_sub(LOG_LINES));
    let end: String = end.map(|line| format!("\n  {}", sanitize(line))).collect();
    if end.is_empty() {
        format!("Its {name} is empty.")
    } else {
        format!("The end of its {name}:{end}")
    }
}

/// Domino archives a Model API only once none of its versions runs.
pub async fn stop_and_archive(id: &str, domino: &Domino, cx: &Context) -> Result<()> {
    cx.wait("the Model API to stop, so that it can be archived", || async {
        if domino.model(id, cx).await?.is_none() {
            return Ok(Progress::Done(()));
        }
        for version in domino.versions(id, cx).await?.iter().filter(|version| is_deployed(version))
        {
            match domino.stop(id, &version.id, cx).await {
                // The version may be building, or stopping already. The archive call tells whether that matters.
                Err(error) if error.status() == Some(400) => {}
                outcome => outcome?,
            }
        }
        match domino.archive_model(id, cx).await {
            Err(error) if error.is(500, STILL_RUNNING) => {
                Ok(Progress::Waiting(error.message().to_owned()))
            }
            outcome => Ok(outcome.map(Progress::Done)?),
        }
    })
    .await
}
