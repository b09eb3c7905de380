//! Short, harmless names for places in the program and for sets of ranks.

use rankle_analysis::figures::Place;

use crate::text::{cut_end, cut_start, plain_text, width};
pub(crate) use rankle_analysis::units::describe_ranks as ranks;

/// `function (file:line)` in at most `columns`, with the address where there is no line.
pub(crate) fn place(place: &Place, columns: usize) -> String {
    let position = place.source.as_deref().or(place.address.as_deref());
    let position = position.map(|path| plain_text(base_name(path)));
    match (place.function.as_deref().map(plain_text), position) {
        (Some(name), Some(position)) => {
            let room = columns.saturating_sub(" ()".len());
            let position = cut_start(&position, room - width(&name).min(room / 3));
            let name = function(&name, room.saturating_sub(width(&position)));
            format!("{name} ({position})")
        }
        (Some(name), None) => function(&name, columns),
        (None, Some(position)) => cut_start(&position, columns),
        (None, None) => cut_end("an unknown place", columns),
    }
}

/// The same for a routine and its line.
pub(crate) fn routine(function: &str, source: Option<&str>, columns: usize) -> String {
    let (function, source) = (Some(function.into()), source.map(Into::into));
    place(&Place { function, source, address: None }, columns)
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Gives up template arguments first, then scopes from the outermost, then the name's end.
pub(crate) fn function(name: &str, columns: usize) -> String {
    if width(name) <= columns {
        return name.to_owned();
    }
    let name = without_template_arguments(name);
    let mut rest = name.as_str();
    while width(rest) > columns
        && let Some((_, inner)) = rest.split_once("::")
    {
        rest = inner;
    }
    cut_end(rest, columns)
}

fn without_template_arguments(name: &str) -> String {
    let mut short = String::new();
    let mut depth = 0_usize;
    for character in name.chars() {
        match (character, depth) {
            ('<', 0) if !short.trim_end_matches('<').ends_with("operator") => {
                short.push_str("<…>");
                depth = 1;
            }
            (_, 0) => short.push(character),
            ('<', _) => depth += 1,
            ('>', _) => depth -= 1,
            _ => {}
        }
    }
    short
}

/// What stands for the program where the trace names none.
pub(crate) fn unnamed_program(run: &rankle_analysis::figures::Run) -> String {
    match &run.imported {
        Some(it) => {
            let format = match it.format.as_str() {
                "otf2" => "OTF2",
                "paraver" => "Paraver",
                "paje" | "pj_dump-csv" => "Pajé",
                "chrome" => "Chrome",
                "perfetto" => "Perfetto",
                other => other,
            };
            format!("{} trace", it.producer.as_deref().unwrap_or(format))
        }
        None => "unknown program".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_cpp_name_loses_its_least_telling_parts_first() {
        let name = "Kokkos::Impl::Halo<std::vector<double>, 3>::exchange";
        assert_eq!(function(name, 60), name);
        assert_eq!(function(name, 40), "Kokkos::Impl::Halo<…>::exchange");
        assert_eq!(function(name, 20), "Halo<…>::exchange");
        assert_eq!(function(name, 6), "excha…");
        assert_eq!(function("io::Log<char>::operator<<", 20), "Log<…>::operator<<");
    }

    #[test]
    fn a_narrow_place_keeps_its_line_number() {
        let site = Place {
            function: Some("LAMMPS_NS::CommBrick::forward_comm".into()),
            source: Some("/src/comm_brick.cpp:524".into()),
            address: None,
        };
        assert_eq!(place(&site, 50), "CommBrick::forward_comm (comm_brick.cpp:524)");
        assert_eq!(place(&site, 21), "forwa… (…ick.cpp:524)");
    }

    #[test]
    fn consecutive_ranks_form_ranges() {
        assert_eq!(ranks(&[7], 3), "rank 7");
        assert_eq!(ranks(&[0, 1, 2, 5], 3), "ranks 0-2, 5");
        assert_eq!(ranks(&[0, 2, 4, 5, 8], 2), "ranks 0, 2 and 3 more");
    }
}
