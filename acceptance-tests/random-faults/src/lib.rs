//! Faults drawn from a seed, for the sandbox's proxy and the vendors' fakes.
//!
//! ```text
//! proxy.set_random_faults(RandomFaults::new(7).one_in(5).with(FaultKind::ExpiredToken));
//! stack.apply(hcl);
//! assert!(!proxy.injected().is_empty());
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
pub enum FaultKind {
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

impl FaultKind {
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
pub struct InjectedFault {
    pub kind: FaultKind,
    pub method: String,
    pub path: String,
    form: usize,
}

impl InjectedFault {
    /// One of the forms that the fault can take.
    pub fn one_of<T: Clone, const N: usize>(&self, forms: [T; N]) -> T {
        forms[self.form % N].clone()
    }

    /// How long a stall lasts, or a watch before it is cut.
    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.one_of([0, 20, 100, 300]))
    }
}

impl fmt::Display for InjectedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {} {}", self.kind, self.method, self.path)
    }
}

/// Which faults happen, and how often.
#[derive(Clone, Debug)]
pub struct RandomFaults {
    rng: Rng,
    one_in: u32,
    kinds: Vec<FaultKind>,
}

impl RandomFaults {
    /// One request in five meets one of [`FaultKind::PASSING`]. A single apply is promised to survive that.
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), one_in: 5, kinds: FaultKind::PASSING.to_vec() }
    }

    /// Of the requests to which one of the kinds can happen.
    #[must_use]
    pub fn one_in(self, requests: u32) -> Self {
        Self { one_in: requests, ..self }
    }

    #[must_use]
    pub fn only(self, kinds: &[FaultKind]) -> Self {
        Self { kinds: kinds.to_vec(), ..self }
    }

    #[must_use]
    pub fn with(mut self, kind: FaultKind) -> Self {
        self.kinds.push(kind);
        self
    }

    #[must_use]
    pub fn without(mut self, kind: FaultKind) -> Self {
        self.kinds.retain(|it| *it != kind);
        self
    }
}

/// The random faults of one server, and those that it has injected so far.
#[derive(Default)]
pub struct FaultInjector {
    faults: Option<RandomFaults>,
    injected: Vec<InjectedFault>,
}

impl FaultInjector {
    pub fn set(&mut self, faults: RandomFaults) {
        self.faults = Some(faults);
    }

    pub fn clear(&mut self) {
        self.faults = None;
    }

    pub fn injected(&self) -> &[InjectedFault] {
        &self.injected
    }

    /// The fault that a request meets, of the kinds that `can_happen` to it.
    pub fn draw(
        &mut self,
        method: &str,
        path: &str,
        can_happen: impl Fn(FaultKind) -> bool,
    ) -> Option<InjectedFault> {
        let RandomFaults { rng, one_in, kinds } = self.faults.as_mut()?;
        // Every request takes the same draws, so that one which differs does not shift the rest.
        let (is_hit, choice, form) = (rng.u32(..*one_in) == 0, rng.usize(..), rng.usize(..));
        let has_struck = |kind: FaultKind| {
            self.injected.iter().any(|it| (it.kind, &*it.method, &*it.path) == (kind, method, path))
        };
        let is_spent = |kind: FaultKind| kind.strikes_once() && has_struck(kind);
        let possible: Vec<_> = kinds
            .iter()
            .copied()
            .filter(|it| is_hit && can_happen(*it) && !is_spent(*it))
            .collect();
        let kind = possible[choice.checked_rem(possible.len())?];
        let fault = InjectedFault { kind, method: method.to_owned(), path: path.to_owned(), form };
        self.injected.push(fault.clone());
        Some(fault)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(faults: RandomFaults, can_happen: fn(FaultKind) -> bool) -> Vec<FaultKind> {
        let mut injector = FaultInjector::default();
        injector.set(faults);
        (0..1000).filter_map(|_| Some(injector.draw("GET", "/", can_happen)?.kind)).collect()
    }

    #[test]
    fn a_seed_fixes_the_faults_and_one_request_in_five_meets_one() {
        let drawn = kinds(RandomFaults::new(1), |_| true);
        assert_eq!(drawn, kinds(RandomFaults::new(1), |_| true));
        assert_ne!(drawn, kinds(RandomFaults::new(2), |_| true));
        assert!((150..250).contains(&drawn.len()), "{}", drawn.len());
        assert!(FaultKind::PASSING.iter().all(|kind| drawn.contains(kind)));
    }

    #[test]
    fn a_request_meets_only_what_can_happen_to_it_and_an_expiry_only_once() {
        let always = RandomFaults::new(1).one_in(1).with(FaultKind::ExpiredToken);
        assert_eq!(kinds(always, |it| it == FaultKind::ExpiredToken), [FaultKind::ExpiredToken]);
    }
}
