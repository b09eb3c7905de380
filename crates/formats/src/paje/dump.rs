//! Reads pj_dump's CSV, whose rows have five shapes, each named by its first field.

use rankle_trace::Trace;

use super::MESSAGE_LINK;
use super::fields::{Fields, number, whole_number};
use super::stage::Stage;
use crate::import::{Pair, PlaceId, What};
use crate::input::Input;
use crate::lines::Lines;
use crate::{Error, Options};

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Container,
    State,
    Link,
    Variable,
    Event,
}

const SHAPES: [(Shape, &str); 5] = [
    (Shape::State, "state"),
    (Shape::Link, "link"),
    (Shape::Variable, "variable"),
    (Shape::Event, "event"),
    (Shape::Container, "container"),
];

/// The shape, and the fields after it. R and pandas put a row number first.
#[inline]
fn shape(fields: Fields) -> Option<(Shape, Fields)> {
    (0..2).find_map(|at| {
        let first = fields.get(at)?;
        let (shape, _) = SHAPES.iter().find(|it| first.eq_ignore_ascii_case(it.1.as_bytes()))?;
        Some((*shape, fields.skip(at + 1)))
    })
}

fn has_time(fields: Fields) -> bool {
    fields.get(2).and_then(number).is_some()
}

fn separator(input: &Input) -> Option<u8> {
    let mut ranges = Vec::new();
    let mut fits = |line: &[u8], separator| {
        ranges.clear();
        Fields::split_at(separator, line, &mut ranges);
        let row = shape(Fields { line, ranges: &ranges });
        row.is_some_and(|(shape, fields)| {
            has_time(fields) && fields.get(if shape == Shape::State { 6 } else { 3 }).is_some()
        })
    };
    input.head_lines().take(20).find_map(|line| (*b";\t,|").into_iter().find(|&it| fits(line, it)))
}

pub(crate) fn is_dump(input: &Input) -> bool {
    separator(input).is_some()
}

pub(crate) fn read_dump(mut input: Input, options: Options) -> Result<Trace, Error> {
    let (mut stage, separator) =
        (Stage::new("pj_dump-csv", &input, options), separator(&input).unwrap_or(b','));
    // People keep only the rows that they need.
    stage.import.origin.lacks.messages = true;
    let mut has_rows = false;
    let split = |line: &[u8], ranges: &mut _| Fields::split_at(separator, line, ranges);
    Lines::new(&mut input).visit_split(split, |line, ranges| {
        let fields = Fields { line: line.bytes, ranges };
        let is_read = match shape(fields) {
            Some((shape, fields)) => row(&mut stage, shape, fields, line.number)?.is_some(),
            None => false,
        };
        let is_remark = || {
            let is_blank = line.bytes.iter().all(|&it| it == separator || b"\" ".contains(&it));
            let is_header =
                (0..2).filter_map(|at| fields.get(at)).any(|it| it.eq_ignore_ascii_case(b"nature"));
            !has_rows || is_blank || is_header || line.bytes.starts_with(b"#")
        };
        if !is_read && !is_remark() {
            stage.import.bad_line(line);
        }
        has_rows |= is_read;
        Ok(())
    })?;
    stage.import.end_file(&input);
    stage.finish(input.progress)
}

/// `None` if a field is missing, or is no number.
#[inline]
fn row(
    stage: &mut Stage,
    shape: Shape,
    fields: Fields,
    position: u64,
) -> Result<Option<()>, Error> {
    let (Some(container), Some(of_type)) = (fields.get(0), fields.get(1)) else { return Ok(None) };
    let mut time_ns = |at| fields.get(at).and_then(|time| stage.time_ns(time));
    let Some(start_ns) = time_ns(2) else { return Ok(None) };
    let end_ns = if shape == Shape::Event { Some(start_ns) } else { time_ns(3) };
    let Some(end_ns) = end_ns else { return Ok(None) };
    match (shape, [5, 6, 7].map(|at| fields.get(at))) {
        (Shape::Container, [Some(name), ..]) => {
            let id =
                stage.create_container((name, None), (Some(container), Some(of_type)), start_ns)?;
            stage.containers[id].destroyed_ns = Some(end_ns);
        }
        (Shape::State, [_, Some(value), _]) => {
            let (container, of_type) = (stage.container(container)?, stage.type_of(of_type)?);
            let (track, name) =
                (stage.state_track(container, of_type)?, stage.state_name(of_type, value));
            stage.import.add(
                track,
                start_ns,
                What::Span { name, place: PlaceId::NONE, end_ns },
                position,
            )?;
        }
        (Shape::Link, [Some(value), Some(from), Some(to)]) => {
            stage.import.origin.lacks.messages = false;
            if value.eq_ignore_ascii_case(MESSAGE_LINK.as_bytes()) {
                let (from, to) = (stage.container(from)?, stage.container(to)?);
                let (from, to) = (stage.own_track(from)?, stage.own_track(to)?);
                // With `-u` the size follows the key.
                let bytes = fields.get(9).and_then(whole_number);
                stage.import.origin.lacks.message_sizes |= bytes.is_none();
                let (sent_ns, received_ns, bytes) = (start_ns, end_ns, bytes.unwrap_or(0));
                let pair = Pair {
                    from,
                    sent_ns,
                    completed_ns: None,
                    to,
                    posted_ns: None,
                    received_ns,
                    tag: 0,
                    bytes,
                };
                stage.import.message(pair, position)?;
            }
        }
        (Shape::Variable, [Some(value), ..]) => {
            let Some(value) = number(value) else { return Ok(None) };
            let place = (stage.container(container)?, stage.type_of(of_type)?);
            stage.change_variable(place, start_ns, (value, false), position)?;
        }
        (Shape::Event, _) => {
            let place = (stage.container(container)?, stage.type_of(of_type)?);
            stage.add_event(place, start_ns, position)?;
        }
        _ => return Ok(None),
    }
    Ok(Some(()))
}
