//! Faults drawn from a seed, for the sandbox's proxy and the vendors' fakes.
//!
//! ```text
//! proxy.set_weather(Weather::new(7).one_in(5).with(Hazard::ExpiredToken));
//! stack.apply(hcl);
//! assert!(!proxy.mishaps().is_empty());
//! ```
//!
//! A seed fixes the sequence of draws. Requests that race may meet it in another order.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;

/// What a gateway sends in place of the API's answer.
pub const GATEWAY_PAGE: &str =
    "<html><head><title>Gateway error</title></head><body>No healthy upstream</body></html>";

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    /// A 429 with `Retry-After: 0`.
    Throttling,
    /// The API's own 500 or 503, before it acted.
    ServerError,
    /// A web page with 502, 503 or 504, before the API acted.
    GatewayPage,
    /// The connection breaks before the API acted.
    LostRequest,
    /// The API acts. Then the connection breaks, or a gateway answers 504.
    LostReply,
    /// The request arrives up to 0.3 seconds late.
    Stall,
    /// A watch breaks within 0.3 seconds.
    CutWatch,
    /// A 410 for the next page of a Kubernetes list.
    ExpiredList,
    /// A 401 for a bearer token, which only renewable credentials survive.
    ExpiredToken,
    /// A write to a scheduler's objects fails, since its admission webhook does not serve yet.
    WebhookNotReady,
}

impl Hazard {
    /// Those that pass if the client tries again: all but [`ExpiredToken`](Self::ExpiredToken).
    pub const PASSING: [Self; 9] = [
        Self::Throttling,
        Self::ServerError,
        Self::GatewayPage,
        Self::LostRequest,
        Self::LostReply,
        Self::Stall,
        Self::CutWatch,
        Self::ExpiredList,
        Self::WebhookNotReady,
    ];

    /// What has just been renewed does not expire again at once.
    fn strikes_once(self) -> bool {
        matches!(self, Self::ExpiredList | Self::ExpiredToken)
    }
}

/// A fault that happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mishap {
    pub hazard: Hazard,
    pub method: String,
    pub path: String,
    luck: usize,
}

impl Mishap {
    /// One of the forms that the fault can take.
    pub fn one_of<T: Clone, const N: usize>(&self, forms: [T; N]) -> T {
        forms[self.luck % N].clone()
    }

    /// How long a stall lasts, or a watch before it is cut.
    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.one_of([0, 20, 100, 300]))
    }
}

impl fmt::Display for Mishap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {} {}", self.hazard, self.method, self.path)
    }
}

/// Which faults happen, and how often.
#[derive(Clone, Debug)]
pub struct Weather {
    rng: Rng,
    one_in: u32,
    hazards: Vec<Hazard>,
}

impl Weather {
    /// One request in five meets one of [`Hazard::PASSING`]. A single apply is promised to survive that.
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), one_in: 5, hazards: Hazard::PASSING.to_vec() }
    }

    /// Of the requests to which one of the hazards can happen.
    #[must_use]
    pub fn one_in(self, requests: u32) -> Self {
        Self { one_in: requests, ..self }
    }

    #[must_use]
    pub fn only(self, hazards: &[Hazard]) -> Self {
        Self { hazards: hazards.to_vec(), ..self }
    }

    #[must_use]
    pub fn with(mut self, hazard: Hazard) -> Self {
        self.hazards.push(hazard);
        self
    }

    #[must_use]
    pub fn without(mut self, hazard: Hazard) -> Self {
        self.hazards.retain(|it| *it != hazard);
        self
    }
}

/// The weather over one server, and what it has done so far.
#[derive(Default)]
pub struct Sky {
    weather: Option<Weather>,
    mishaps: Vec<Mishap>,
}

impl Sky {
    pub fn set(&mut self, weather: Weather) {
        self.weather = Some(weather);
    }

    pub fn clear(&mut self) {
        self.weather = None;
    }

    pub fn mishaps(&self) -> &[Mishap] {
        &self.mishaps
    }

    /// What befalls a request, of the hazards that `can_happen` to it.
    pub fn draw(
        &mut self,
        method: &str,
        path: &str,
        can_happen: impl Fn(Hazard) -> bool,
    ) -> Option<Mishap> {
        let Weather { rng, one_in, hazards } = self.weather.as_mut()?;
        // Every request takes the same draws, so that one which differs does not shift the rest.
        let (is_hit, choice, luck) = (rng.u32(..*one_in) == 0, rng.usize(..), rng.usize(..));
        let has_struck = |hazard: Hazard| {
            self.mishaps
                .iter()
                .any(|it| (it.hazard, &*it.method, &*it.path) == (hazard, method, path))
        };
        let is_spent = |hazard: Hazard| hazard.strikes_once() && has_struck(hazard);
        let possible: Vec<_> = hazards
            .iter()
            .copied()
            .filter(|it| is_hit && can_happen(*it) && !is_spent(*it))
            .collect();
        let hazard = possible[choice.checked_rem(possible.len())?];
        let mishap = Mishap { hazard, method: method.to_owned(), path: path.to_owned(), luck };
        self.mishaps.push(mishap.clone());
        Some(mishap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hazards(weather: Weather, can_happen: fn(Hazard) -> bool) -> Vec<Hazard> {
        let mut sky = Sky::default();
        sky.set(weather);
        (0..1000).filter_map(|_| Some(sky.draw("GET", "/", can_happen)?.hazard)).collect()
    }

    #[test]
    fn a_seed_fixes_the_faults_and_one_request_in_five_meets_one() {
        let drawn = hazards(Weather::new(1), |_| true);
        assert_eq!(drawn, hazards(Weather::new(1), |_| true));
        assert_ne!(drawn, hazards(Weather::new(2), |_| true));
        assert!((150..250).contains(&drawn.len()), "{}", drawn.len());
        assert!(Hazard::PASSING.iter().all(|hazard| drawn.contains(hazard)));
    }

    #[test]
    fn a_request_meets_only_what_can_happen_to_it_and_an_expiry_only_once() {
        let always = Weather::new(1).one_in(1).with(Hazard::ExpiredToken);
        assert_eq!(hazards(always, |it| it == Hazard::ExpiredToken), [Hazard::ExpiredToken]);
    }
}
