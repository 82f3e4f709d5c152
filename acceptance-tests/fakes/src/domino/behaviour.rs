//! What Domino's documents leave open. The fake can play either side of each question.

#[derive(Clone, Copy, Debug)]
pub struct Behaviour {
    /// Whether a GET finds an archived tier or project, or answers 404.
    pub serves_archived: bool,
    pub revival: Revival,
    /// Whether a POST may take the id of an archived tier, or the name of an archived project.
    pub frees_archived_names: bool,
    /// Whether the fake refuses to archive a tier that is a default, is in use, or is archived already.
    pub guards_archiving: bool,
    /// Whether the fake answers in GiB whatever was sent, and leaves out a limit that equals its request.
    pub rewrites_amounts: bool,
    pub new_default_clears_the_old: bool,
    /// Whether a tier's pool must have a node.
    pub checks_node_pools: bool,
    /// Whether a page has at most ten items whatever was asked for, and no total.
    pub caps_pages: bool,
    /// Whether a new version starts at the stored size, or at that of the version that it replaces.
    pub new_version_takes_new_size: bool,
    pub masks_passwords: bool,
    /// Whether the fake stores a setting's key in lower case.
    pub folds_keys: bool,
    /// Whether a POST for a key that has a record makes a second one, or is refused.
    pub duplicates_settings: bool,
    /// Whether the list of projects has other users' private ones, as an administrator's might.
    pub lists_all_projects: bool,
}

/// What a PUT with `isArchived: false` does to an archived tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revival {
    Works,
    IsRefused,
    IsIgnored,
}

impl Behaviour {
    pub const PLAIN: Self = Self {
        serves_archived: true,
        revival: Revival::Works,
        frees_archived_names: false,
        guards_archiving: false,
        rewrites_amounts: false,
        new_default_clears_the_old: true,
        checks_node_pools: false,
        caps_pages: false,
        new_version_takes_new_size: true,
        masks_passwords: false,
        folds_keys: false,
        duplicates_settings: false,
        lists_all_projects: true,
    };

    /// The other answer to every question.
    pub const CONTRARY: Self = Self {
        serves_archived: false,
        revival: Revival::IsRefused,
        frees_archived_names: true,
        guards_archiving: true,
        rewrites_amounts: true,
        new_default_clears_the_old: false,
        checks_node_pools: true,
        caps_pages: true,
        new_version_takes_new_size: false,
        masks_passwords: true,
        folds_keys: true,
        duplicates_settings: true,
        lists_all_projects: false,
    };

    pub const BOTH: [Self; 2] = [Self::PLAIN, Self::CONTRARY];
}
