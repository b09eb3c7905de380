//! What the names of a table's columns say about them.

use super::rows::Row;
use super::values::{label, unit_named};
use crate::TimeUnit;

// Each list has the likeliest first, without the words that `stem` takes off.
const RANK: &str =
    "rank myrank worldrank globalrank irank process proc iproc pe myid me processor worker pid";
/// These mean the rank only where nothing else gives it.
const MAYBE_RANK: &str = "task node cpu core id r p";
const THREAD: &str = "thread tid ompthread";
const START: &str = "start begin enter entry started beg t0 tic from timestamp ts";
const END: &str = "end stop finish exit leave ended finished toc to";
const DURATION: &str = "duration dur elapsed length runtime delta";
const ITERATION: &str = "iteration iter step timestep it istep cycle epoch round sweep frame";
const LOAD: &str = "load workload work compute computation comp busy useful cost weight";
/// Plain words for a time, whose meaning follows from the other columns. A bare one may be the
/// simulated time.
const TIME: &str = "walltime wall wtime wallclock cputime time t value dt";
const NAME: &str = "name region function func call event label phase section timer kernel routine \
    operation op task activity state what stage type kind category";

/// A column of times.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Times {
    pub at: usize,
    pub unit: Option<TimeUnit>,
    /// What its heading has in brackets, if that is no unit of time.
    pub odd_unit: Option<String>,
}

impl Times {
    pub fn at(at: usize) -> Self {
        Self { at, unit: None, odd_unit: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    StartEnd(Times, Times),
    StartDuration(Times, Times),
    EndDuration(Times, Times),
    Load(Times),
    /// A column of loads for each rank.
    ByRank(Vec<(u64, Times)>),
    /// A column of loads for each iteration.
    ByIteration(Vec<(u64, Times)>),
}

impl Shape {
    pub fn is_loads(&self) -> bool {
        matches!(self, Self::Load(_) | Self::ByRank(_) | Self::ByIteration(_))
    }

    pub fn times(&self) -> Vec<&Times> {
        match self {
            Self::StartEnd(a, b) | Self::StartDuration(a, b) | Self::EndDuration(a, b) => {
                vec![a, b]
            }
            Self::Load(load) => vec![load],
            Self::ByRank(all) | Self::ByIteration(all) => all.iter().map(|it| &it.1).collect(),
        }
    }

    pub fn times_mut(&mut self) -> Vec<&mut Times> {
        match self {
            Self::StartEnd(a, b) | Self::StartDuration(a, b) | Self::EndDuration(a, b) => {
                vec![a, b]
            }
            Self::Load(load) => vec![load],
            Self::ByRank(all) | Self::ByIteration(all) => {
                all.iter_mut().map(|it| &mut it.1).collect()
            }
        }
    }
}

/// Which column holds what.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layout {
    pub shape: Shape,
    pub rank: Option<usize>,
    pub thread: Option<usize>,
    pub iteration: Option<usize>,
    pub name: Option<usize>,
    /// Gives the unit of each row's times.
    pub unit: Option<usize>,
    /// What to call each column in a message.
    pub headings: Vec<String>,
    /// The headings that mean nothing here.
    pub unused: Vec<String>,
}

struct Heading {
    /// Its letters and digits in lower case, without the unit.
    key: String,
    times: Times,
    is_used: bool,
}

impl Heading {
    fn new(at: usize, text: &str) -> Self {
        let (text, bracketed) = match text.split_once(['(', '[']) {
            Some((text, rest)) => (text, rest.trim_end_matches([')', ']']).trim()),
            None => (text, ""),
        };
        let (mut words, mut times) = (words(text), Times::at(at));
        if !bracketed.is_empty() {
            times.unit = unit_named(bracketed.trim_start_matches("in "));
            times.odd_unit = times.unit.is_none().then(|| bracketed.into());
        } else if let Some(unit) = words.last().and_then(|it| unit_named(it)) {
            times.unit = Some(unit);
            words.pop();
            words.pop_if(|word| word == "in");
            if words.is_empty() {
                words.push("time".into());
            }
        }
        Self { key: words.concat(), times, is_used: false }
    }

    /// Whether it is `word`, perhaps with a word like "time" or "id" around it.
    fn is(&self, word: &str) -> bool {
        let before = ["", "mpi", "time", "t", "ts", "wall", "total"];
        let after = [
            "",
            "time",
            "id",
            "name",
            "number",
            "num",
            "no",
            "nr",
            "index",
            "idx",
            "timestamp",
            "ts",
            "at",
            "t",
        ];
        let is_short = word.len() < 3 && self.key != word;
        let mut rests =
            before.iter().filter_map(|it| self.key.strip_prefix(it)?.strip_prefix(word));
        !is_short && rests.any(|rest| after.contains(&rest) && (rest != "name" || names_text(word)))
    }
}

fn names_text(word: &str) -> bool {
    NAME.split_whitespace().chain(["thread"]).any(|it| it == word)
}

/// The words of a heading in lower case, also where only their case parts them.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for letter in text.chars() {
        if letter.is_alphanumeric() {
            if !last.is_alphanumeric() || (last.is_ascii_lowercase() && letter.is_uppercase()) {
                words.push(String::new());
            }
            words.last_mut().into_iter().for_each(|word| word.extend(letter.to_lowercase()));
        }
        last = letter;
    }
    words
}

struct Headings<'a> {
    all: Vec<Heading>,
    row: &'a Row,
}

impl Headings<'_> {
    fn take(&mut self, synonyms: &str) -> Result<Option<Times>, String> {
        for word in synonyms.split_whitespace() {
            let mut found = self.all.iter_mut().filter(|it| !it.is_used && it.is(word));
            let Some(first) = found.next() else { continue };
            if let Some(second) =
                found.find(|it| it.key == first.key && it.times.unit == first.times.unit)
            {
                return Err(format!("the column \"{}\" twice", self.row.cell(second.times.at)));
            }
            first.is_used = true;
            return Ok(Some(first.times.clone()));
        }
        Ok(None)
    }

    fn place(&mut self, synonyms: &str) -> Result<Option<usize>, String> {
        Ok(self.take(synonyms)?.map(|times| times.at))
    }

    /// Takes the columns that are numbered, as "rank 0", "rank 1" are, if there are several.
    fn take_numbered(&mut self, synonyms: &[&str], may_be_bare: bool) -> Option<Vec<(u64, Times)>> {
        let known: Vec<_> = synonyms.iter().flat_map(|it| it.split_whitespace()).collect();
        let number = |heading: &Heading| {
            let (word, number) = label(&heading.key).filter(|_| !heading.is_used)?;
            let is_whole = label(self.row.cell(heading.times.at)).is_some() || !word.is_empty();
            let word = word.trim_start_matches("load").trim_start_matches("time");
            (is_whole && (known.contains(&word) || (may_be_bare && word.is_empty())))
                .then_some(number)
        };
        let found: Vec<_> =
            self.all.iter().filter_map(|it| Some((number(it)?, it.times.clone()))).collect();
        let is_rising = found.len() > 1 && {
            let mut numbers: Vec<_> = found.iter().map(|it| it.0).collect();
            numbers.sort_unstable();
            numbers.windows(2).all(|pair| pair[0] < pair[1])
        };
        found.iter().filter(|_| is_rising).for_each(|it| self.all[it.1.at].is_used = true);
        is_rising.then_some(found)
    }
}

/// Whether any cell names a column that is known.
pub(super) fn has_known_heading(row: &Row) -> bool {
    let known = [RANK, THREAD, START, END, DURATION, ITERATION, LOAD, NAME];
    let words = || known.iter().flat_map(|it| it.split_whitespace());
    let mut headings = row.cells().take(64).map(|cell| Heading::new(0, cell));
    let is_numbered = |it: &Heading, word| label(&it.key).is_some_and(|(start, _)| start == word);
    // One such cell would be a row's rank.
    let numbered = headings.clone().filter(|it| words().any(|word| is_numbered(it, word))).count();
    numbered == row.width().min(64) || headings.any(|heading| words().any(|word| heading.is(word)))
}

/// Such as "Load per rank", which would pass for a header where blanks part the cells.
pub(super) fn is_title(row: &Row) -> bool {
    let words = ["per", "of", "for", "the", "by", "each", "and"];
    row.cells().any(|cell| words.iter().any(|word| cell.eq_ignore_ascii_case(word)))
}

impl Layout {
    /// The layout that `row` describes, or what it lacks. A file that is one rank's needs no ranks.
    pub fn of_header(row: &Row, is_one_ranks: bool) -> Result<Self, String> {
        let all: Vec<_> = row.cells().enumerate().map(|(at, it)| Heading::new(at, it)).collect();
        let mut headings = Headings { all, row };
        let mut rank = headings.place(RANK)?;
        let (thread, iteration) = (headings.place(THREAD)?, headings.place(ITERATION)?);
        let by_rank = rank
            .is_none()
            .then(|| headings.take_numbered(&[RANK, MAYBE_RANK], iteration.is_some()));
        let by_rank = by_rank.flatten();
        if rank.is_none() && by_rank.is_none() && !is_one_ranks {
            rank = headings.place(MAYBE_RANK)?;
        }
        let shape = match by_rank {
            Some(loads) => Shape::ByRank(loads),
            None => shape(&mut headings, rank.is_some(), iteration.is_some())?,
        };
        let (name, unit) = (headings.place(NAME)?, headings.place("unit units")?);
        let is_unused = |it: &&Heading| !it.is_used && !it.key.is_empty();
        let unused: Vec<_> = headings
            .all
            .iter()
            .filter(is_unused)
            .map(|it| row.cell(it.times.at).to_owned())
            .collect();
        // One process needs no ranks, but an unknown column might hold them.
        let is_one_process = unused.is_empty() && (!shape.is_loads() || thread.is_some());
        if rank.is_none() && !is_one_ranks && !is_one_process && !matches!(shape, Shape::ByRank(_))
        {
            return Err("no column of ranks".into());
        }
        let headings = row.cells().map(str::to_owned).collect();
        Ok(Self { shape, rank, thread, iteration, name, unit, headings, unused })
    }
}

fn shape(headings: &mut Headings, has_ranks: bool, has_iterations: bool) -> Result<Shape, String> {
    let (mut start, mut end) = (headings.take(START)?, headings.take(END)?);
    // These two are t0 and t1, or t1 and t2.
    if end.is_none() {
        start = if start.is_none() { headings.take("t1")? } else { start };
        end = headings.take("t1 t2")?;
    }
    let duration = headings.take(DURATION)?;
    if start.is_none() || end.is_none() {
        let numbered =
            (has_ranks && !has_iterations).then(|| headings.take_numbered(&[ITERATION], true));
        if let Some(loads) = numbered.flatten() {
            return Ok(Shape::ByIteration(loads));
        }
        if duration.is_none()
            && end.is_none()
            && let Some(load) = headings.take(LOAD)?
        {
            return Ok(Shape::Load(load));
        }
    }
    let lacks = |what: &str| format!("no column of {what}");
    Ok(match (start, end, duration) {
        (Some(start), Some(end), _) => Shape::StartEnd(start, end),
        (Some(start), None, Some(duration)) => Shape::StartDuration(start, duration),
        (None, Some(end), Some(duration)) => Shape::EndDuration(end, duration),
        (Some(start), None, None) => {
            let duration = headings.take(TIME)?.ok_or_else(|| lacks("ends or durations"))?;
            Shape::StartDuration(start, duration)
        }
        (None, Some(_), None) => return Err(lacks("starts or durations")),
        (None, None, Some(duration)) => match headings.take(LOAD)? {
            Some(load) => Shape::Load(load),
            // Beside iterations, "time" is likely the simulated one.
            None if has_iterations => Shape::Load(duration),
            None => match headings.take("time")? {
                Some(start) => Shape::StartDuration(start, duration),
                None => Shape::Load(duration),
            },
        },
        (None, None, None) => {
            Shape::Load(headings.take(TIME)?.ok_or_else(|| lacks("starts and ends, or of loads"))?)
        }
    })
}
