//! Refuses what cannot run, before anything is allocated.

use rankle_conv::{ElementType, Shape};

use super::Settings;
use super::place::Place;
use crate::{Problem, host};

const LONGEST_DURATION_S: f64 = 3600.0;

pub fn check_settings(settings: &Settings, cases: &[(Shape, ElementType)]) -> Result<(), Problem> {
    if !(0.0..=LONGEST_DURATION_S).contains(&settings.duration_s) {
        return Err(Problem::new(
            format!("a duration of {:?} s is out of range", settings.duration_s),
            format!("give --seconds 0 to {LONGEST_DURATION_S}"),
        ));
    }
    if settings.uses_gpu && settings.threads.is_some() {
        return Err(Problem::new("--threads is for the CPU", "leave it out with --device gpu"));
    }
    cases.iter().try_for_each(|(shape, element)| Ok(shape.sizes(*element).map(drop)?))
}

/// The host holds the three arrays. A GPU holds them too, and then as much for its copy.
pub fn check_memory(
    place: &Place,
    cases: &[(Shape, ElementType)],
    ranks_on_host: u32,
) -> Result<(), Problem> {
    let gib = |bytes: f64| bytes / f64::from(1 << 30);
    let mut rooms = vec![("this host, which has", host::memory_gib())];
    rooms.extend(
        place.free_gpu_bytes()?.map(|it| ("the GPU, whose free memory is", gib(it as f64))),
    );
    for (shape, element) in cases {
        let sizes = shape.sizes(*element)?;
        let arrays = [sizes.input_bytes, sizes.weights_bytes, sizes.output_bytes];
        let needed_gib = gib(arrays.map(|it| it as f64).iter().sum()) * f64::from(ranks_on_host);
        if let Some((whose, room_gib)) = rooms.iter().find(|room| needed_gib > room.1) {
            return Err(Problem::new(
                format!("the arrays need {needed_gib:.2} GiB on {whose} {room_gib:.2} GiB"),
                "give a smaller --size or --batch, or fewer --channels or --filters",
            ));
        }
    }
    Ok(())
}
