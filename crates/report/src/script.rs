//! Joins the page's JavaScript modules into one script, so that building needs no bundler.
//!
//! Each module keeps its own scope. In return the modules keep to two forms, at the start of a
//! line: `import { a, b } from "./file.js";` on one line, and `export function`, `const` or
//! `class`.

use crate::names::base_name;

macro_rules! modules {
    ($($path:literal),* $(,)?) => {
        [$(($path, include_str!(concat!("../page/", $path)))),*]
    };
}

/// Each comes after those that it imports, and no two have the same file name.
const MODULES: &[(&str, &str)] = &modules![
    "dom.js",
    "units.js",
    "unpack.js",
    "theme.js",
    "places.js",
    "metrics.js",
    "charts/tooltip.js",
    "charts/colour.js",
    "charts/legend.js",
    "charts/axes.js",
    "charts/save.js",
    "charts/chart.js",
    "charts/zoom.js",
    "charts/table.js",
    "charts/bars.js",
    "charts/cells.js",
    "charts/heat-map.js",
    "charts/courses.js",
    "charts/grid-panel.js",
    "charts/lines.js",
    "charts/flames.js",
    "loop.js",
    "fold/listing.js",
    "fold/region.js",
    "timeline/lanes.js",
    "timeline/links.js",
    "timeline/words.js",
    "sections/findings.js",
    "sections/verdict.js",
    "sections/last-calls.js",
    "sections/profile.js",
    "sections/efficiency.js",
    "sections/load.js",
    "sections/iterations.js",
    "sections/grid.js",
    "sections/timeline.js",
    "sections/what-if.js",
    "sections/network.js",
    "sections/scaling.js",
    "sections/halo.js",
    "sections/waits.js",
    "sections/critical-path.js",
    "sections/matrix.js",
    "sections/sizes.js",
    "sections/mpi-time.js",
    "sections/parts.js",
    "sections/openmp.js",
    "sections/gpu.js",
    "sections/fold.js",
    "sections/io.js",
    "sections/trust.js",
    "main.js",
];

pub(crate) fn script() -> String {
    let mut script = "const modules = {};\n".to_owned();
    for (path, source) in MODULES {
        script += &scoped(base_name(path), source);
    }
    script
}

fn scoped(name: &str, source: &str) -> String {
    let mut body = String::new();
    let mut exports = Vec::new();
    for line in source.lines() {
        if let Some((names, file)) = import(line) {
            body += &format!("const {names} = modules[\"{file}\"];");
        } else if let Some(declaration) = line.strip_prefix("export ") {
            exports.extend(declaration.split([' ', '(']).nth(1));
            body += declaration;
        } else {
            body += line;
        }
        body.push('\n');
    }
    let exports = exports.join(", ");
    format!("modules[\"{name}\"] = (() => {{\n{body}return {{ {exports} }};\n}})();\n")
}

/// The braced names and the file name of an import.
fn import(line: &str) -> Option<(&str, &str)> {
    let (names, path) = line.strip_prefix("import ")?.split_once(" from \"")?;
    Some((names, base_name(path.strip_suffix("\";")?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_import_is_understood_and_comes_earlier() {
        let mut earlier = Vec::new();
        for (path, source) in MODULES {
            for line in source.lines().filter(|line| line.starts_with("import ")) {
                let is_met = |(names, file): (&str, &str)| {
                    names.starts_with('{') && !names.contains(" as ") && earlier.contains(&file)
                };
                assert!(import(line).is_some_and(is_met), "{path}: {line}");
            }
            assert!(!earlier.contains(&base_name(path)), "{path}");
            earlier.push(base_name(path));
        }
    }

    #[test]
    fn nothing_ends_the_script_element_early() {
        let script = script().to_ascii_lowercase();
        assert!(!script.contains("</script") && !script.contains("<!--"));
    }
}
