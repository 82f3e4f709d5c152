use super::{GpuRequest, NVIDIA, System, at, baidu, pod::memory_unit, product};
use crate::{
    Problem, Quantity,
    names::{self, quoted},
};

/// Collects the problems of one request.
#[derive(Default)]
struct Refusals(Vec<Problem>);

impl Refusals {
    fn add(&mut self, attribute: &'static str, detail: impl Into<String>) {
        self.0.push(at(attribute).problem("Invalid GPU request", detail));
    }
}

impl GpuRequest {
    /// What is wrong on any cluster. Call it only when every attribute of `gpu` is known.
    pub fn validate(&self) -> Vec<Problem> {
        self.problems(self.stated_system().as_ref())
    }

    pub(super) fn problems(&self, system: Option<&System>) -> Vec<Problem> {
        let mut refusals = Refusals::default();
        self.check_names(&mut refusals);
        self.check_amounts(&mut refusals);
        if let Some(system) = system.filter(|_| refusals.0.is_empty()) {
            self.check_system(system, &mut refusals);
            self.check_units(system, &mut refusals);
        }
        refusals.0
    }

    fn check_names(&self, refuse: &mut Refusals) {
        if let Some(resource) = &self.resource {
            if let Err(error) = names::resource_name(resource) {
                refuse.add("resource", error);
            } else if !resource.contains('/') {
                refuse
                    .add("resource", format!("{resource} is not a GPU. Use a name like {NVIDIA}."));
            }
        }
        if let Some(model) = &self.model {
            let label = product::label_value(model);
            if label.is_empty() || names::label_value(&label).is_err() {
                let advice = "Write it as nvidia-smi prints it, such as \"Tesla T4\".";
                refuse.add("model", format!("{} is not a card's name. {advice}", quoted(model)));
            }
        }
        if let Some(name) = &self.process_name {
            if name.trim().is_empty() || name.contains(char::is_control) || name.contains("grep") {
                let advice = "Use one line of its command, as ps prints it, without \"grep\".";
                let detail = format!("The stop hook cannot look for {}. {advice}", quoted(name));
                refuse.add("process_name", detail);
            } else if self.compute_percent.is_none() {
                refuse.add("process_name", NEEDLESS_HOOK);
            }
        }
    }

    fn check_amounts(&self, refuse: &mut Refusals) {
        if self.count == Some(0) {
            refuse.add("count", "The count is 0. Use 1 or more, or set gpu = null for no GPU.");
        }
        if let Some(fraction) = self.fraction.filter(|f| f.is_zero() || *f > Quantity::ONE) {
            let advice = "Use more than 0 and at most 1; count asks for several cards.";
            refuse.add("fraction", format!("{fraction} is not a share of one card. {advice}"));
        }
        if let Some(percent) = self.compute_percent.filter(|p| !(1..=100).contains(p)) {
            let detail = format!("{percent}% is not a share of one card. Use 1 to 100.");
            refuse.add("compute_percent", detail);
        }
        match self.memory {
            Some(_) if self.fraction.is_some() => refuse.add(
                "memory",
                "fraction and memory both say how much of the card's memory to take. Remove one.",
            ),
            Some(memory) if memory < Quantity::from_mib(1) => refuse.add(
                "memory",
                format!("{memory} bytes is less than 1Mi. Give a unit, as in \"10Gi\"."),
            ),
            Some(memory) => self.check_card_memory(memory, self.resource.as_deref(), refuse),
            None => {}
        }
    }

    fn check_card_memory(&self, memory: Quantity, resource: Option<&str>, refuse: &mut Refusals) {
        let card = resource.and_then(baidu::memory_of);
        let card = card.or_else(|| product::stated_memory(self.model.as_deref()?));
        if let Some(card) = card.filter(|card| memory > *card) {
            let detail = format!("{memory} is more than the card's {card}. Use at most {card}.");
            refuse.add("memory", detail);
        }
    }

    fn check_system(&self, system: &System, refuse: &mut Refusals) {
        let own = system.resource();
        if let Some(resource) = self.resource.as_ref().filter(|resource| *resource != own) {
            let detail =
                format!("This sharing system uses {own}, not {resource}. Remove resource.");
            refuse.add("resource", detail);
        }
        match system {
            System::Baidu(card) => return self.check_baidu(card, refuse),
            System::Plain(resource) => {
                if let Some(share) = self.share() {
                    let advice = format!("Remove {share}, or remove resource.");
                    refuse.add(share, format!("{resource} comes only in whole units. {advice}"));
                }
                if self.model.is_some() && !resource.starts_with("nvidia.com/") {
                    let advice = "Remove model, and choose the nodes with a node group.";
                    refuse.add("model", format!("Only NVIDIA cards go by model. {advice}"));
                }
            }
            System::Fractions if self.compute_percent.is_some() => refuse.add(
                "compute_percent",
                "KAI and Run:ai divide a card's memory, not its compute. Remove compute_percent, \
                 and use fraction or memory.",
            ),
            _ => {}
        }
        if self.process_name.is_some() {
            refuse.add("process_name", NEEDLESS_HOOK);
        }
    }

    fn check_baidu(&self, card: &str, refuse: &mut Refusals) {
        let named = self.model.as_deref().and_then(baidu::resource_for);
        if let Some(named) = named.filter(|named| *named != card) {
            refuse.add("model", format!("This model is {named}, not {card}. Remove one of them."));
        }
        if let Some(memory) = self.memory {
            self.check_card_memory(memory, Some(card), refuse);
        }
        if let Some(share) = self.share().filter(|_| self.devices() > 1) {
            let advice = format!("Set count to 1, or remove {share} to take whole cards.");
            refuse.add("count", format!("Baidu cGPU shares one card at a time. {advice}"));
        }
        let Some(percent) = self.compute_percent else { return };
        if self.memory.is_none() && self.fraction.is_none() {
            let detail = "Baidu cGPU isolates compute only with memory. Add memory or fraction.";
            refuse.add("compute_percent", detail);
        } else if percent < 5 {
            let detail = format!("{percent}% is below Baidu cGPU's minimum. Use 5 or more.");
            refuse.add("compute_percent", detail);
        } else if self.process_name.is_none() {
            refuse.add(
                "process_name",
                "With compute_percent, Baidu cGPU needs a stop hook that signals the process on \
                 the GPU. Set process_name to its name, as ps prints it.",
            );
        }
    }

    fn check_units(&self, system: &System, refuse: &mut Refusals) {
        let unit = memory_unit(system);
        let name = if unit.to_gib().is_some() { "GiB" } else { "MiB" };
        let mut require_whole = |attribute, amount: Option<Quantity>, unit, name| {
            if let Some(amount) = amount.filter(|amount| amount.round_up_to(unit) != *amount) {
                let next = amount.round_up_to(unit);
                let detail = format!("This sharing system takes whole {name}, not {amount}.");
                refuse.add(attribute, format!("{detail} Use \"{next}\"."));
            }
        };
        require_whole("memory", self.memory, unit, name);
        if system.share_resources().is_some() {
            require_whole("fraction", self.fraction, Quantity::from_milli(10), "percents");
        }
    }
}

const NEEDLESS_HOOK: &str = "process_name is for the stop hook that Baidu cGPU needs with \
                             compute_percent, and does nothing here. Remove it.";
