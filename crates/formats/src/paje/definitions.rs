//! The `%EventDef` blocks, which say what each numbered event is and where its fields are.

use super::word_map::WordMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    DefineType,
    DefineValue,
    CreateContainer,
    DestroyContainer,
    SetState,
    PushState,
    PopState,
    ResetState,
    SetVariable,
    AddVariable,
    SubVariable,
    StartLink,
    EndLink,
    NewEvent,
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) enum Field {
    Time,
    Alias,
    Name,
    Type,
    Container,
    Value,
    /// The container at that end of a link.
    End,
    Key,
    Size,
    Tag,
    /// SimGrid's place of a call.
    File,
    Line,
    /// The rest are Rankle's.
    Place,
    Count,
    Effect,
    Bytes,
    Communicator,
    Root,
    /// When a send was completed, a receive posted, or a process began or ended.
    OtherTime,
}

#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub kind: Kind,
    /// By field, its place on a line, where 0 is the event's number and so means none.
    columns: [u16; Field::OtherTime as usize + 1],
    count: u16,
}

impl Definition {
    #[inline]
    pub fn column(&self, field: Field) -> Option<usize> {
        Some(self.columns[field as usize].into()).filter(|&column| column > 0)
    }
}

#[derive(Default)]
pub(super) struct Definitions {
    by_number: WordMap<Definition>,
    /// With its number.
    current: Option<(Box<[u8]>, Definition)>,
}

impl Definitions {
    #[inline]
    pub fn get(&self, number: &[u8]) -> Option<&Definition> {
        self.by_number.get(number)
    }

    /// Takes a line without its `%`.
    pub fn add(&mut self, line: &[u8]) {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let mut word = || String::from_utf8_lossy(words.next().unwrap_or_default()).to_lowercase();
        match word().as_str() {
            "eventdef" => {
                let definition =
                    Definition { kind: kind(&word()), columns: Default::default(), count: 0 };
                self.current = words.next().map(|number| (number.into(), definition));
            }
            "endeventdef" => self.current = None,
            "" => {}
            name => {
                if let Some((number, it)) = &mut self.current {
                    it.count = it.count.saturating_add(1);
                    field(name, it.kind)
                        .into_iter()
                        .for_each(|field| it.columns[field as usize] = it.count);
                    self.by_number.insert(number, *it);
                }
            }
        }
    }
}

fn kind(name: &str) -> Kind {
    match name.strip_prefix("paje").unwrap_or(name) {
        "defineentityvalue" => Kind::DefineValue,
        name if name.starts_with("define") => Kind::DefineType,
        "createcontainer" => Kind::CreateContainer,
        "destroycontainer" => Kind::DestroyContainer,
        "setstate" => Kind::SetState,
        "pushstate" => Kind::PushState,
        "popstate" => Kind::PopState,
        "resetstate" => Kind::ResetState,
        "setvariable" => Kind::SetVariable,
        "addvariable" => Kind::AddVariable,
        "subvariable" => Kind::SubVariable,
        "startlink" => Kind::StartLink,
        "endlink" => Kind::EndLink,
        "newevent" => Kind::NewEvent,
        _ => Kind::Unknown,
    }
}

/// Older files have other names for some.
fn field(name: &str, kind: Kind) -> Option<Field> {
    Some(match (name, kind) {
        ("time", _) => Field::Time,
        ("alias", _) => Field::Alias,
        ("name", _) => Field::Name,
        ("type" | "entitytype" | "containertype", _) => Field::Type,
        ("container", _) => Field::Container,
        ("value", _) => Field::Value,
        ("startcontainer" | "sourcecontainer", Kind::StartLink) => Field::End,
        ("endcontainer" | "destcontainer", Kind::EndLink) => Field::End,
        ("key", _) => Field::Key,
        ("size", _) => Field::Size,
        ("tag", _) => Field::Tag,
        ("fname", _) => Field::File,
        ("lnumber", _) => Field::Line,
        ("rankleplace", _) => Field::Place,
        ("ranklecount", _) => Field::Count,
        ("rankleeffect", _) => Field::Effect,
        ("ranklebytes", _) => Field::Bytes,
        ("ranklecommunicator", _) => Field::Communicator,
        ("rankleroot", _) => Field::Root,
        ("ranklecompleted" | "rankleposted" | "ranklealive", _) => Field::OtherTime,
        _ => return None,
    })
}
