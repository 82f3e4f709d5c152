//! What to say, apart from how it is laid out. A `&'static str` here is ours, and a `String` may hold the cluster's text.

pub struct Document {
    /// What it is about.
    pub subject: String,
    /// Lines of figures, with no text of the cluster's.
    pub summary: Vec<String>,
    pub sections: Vec<Section>,
}

pub enum Section {
    Table(Table),
    List(List),
}

/// Figures by name.
pub struct Table {
    pub title: &'static str,
    /// The first is that of the names.
    pub columns: &'static [&'static str],
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    /// How far the name is indented.
    pub depth: usize,
    /// Numbers, with `None` where there is no such figure.
    pub figures: Vec<Option<String>>,
}

pub struct List {
    pub title: &'static str,
    pub tone: Tone,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Warning,
    Fault,
}

#[derive(Default)]
pub struct Entry {
    pub subject: String,
    /// A few words to follow the subject.
    pub facts: String,
    /// Sentences, on one line or several.
    pub detail: String,
}

impl Section {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Table(table) => table.rows.is_empty(),
            Self::List(list) => list.entries.is_empty(),
        }
    }
}
