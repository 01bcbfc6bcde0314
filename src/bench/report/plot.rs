//! The report's plots, as SVG. Each is `None` if there is nothing to show.

use std::cmp::Reverse;

use itertools::Itertools;
use plotters::coord::{CoordTranslate, Shift};
use plotters::prelude::*;

use super::printable;
use super::totals::Totals;
use crate::bench::results::{Row, Scaling, Time};
use crate::error::Error;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

const WIDTH: u32 = 900;
const FONT: (&str, u32) = ("sans-serif", 15);
const FRONTS_SHOWN: usize = 3;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
fn color(index: usize) -> RGBColor {
    const COLORS: [(u8, u8, u8); 6] =
        [(0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167), (86, 180, 233), (213, 94, 0)];
    let (red, green, blue) = COLORS[index % COLORS.len()];
    RGBColor(red, green, blue)
}

fn svg(height: u32, draw: impl FnOnce(&Area) -> Drawn) -> Result<Option<String>, Error> {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, (WIDTH, height)).into_drawing_area();
    area.fill(&WHITE).and_then(|()| draw(&area)).and_then(|()| area.present()).map_err(Error::new)?;
    drop(area);
    Ok(Some(text))
}

fn frame<'a, 'b, 'c>(area: &'a Area<'c>, caption: &str) -> ChartBuilder<'a, 'b, SVGBackend<'c>> {
    let mut builder = ChartBuilder::on(area);
    builder.caption(printable(caption), FONT).margin(14).x_label_area_size(42).y_label_area_size(56);
    builder
}

fn swatch(index: usize) -> impl Fn((i32, i32)) -> Rectangle<(i32, i32)> {
    move |(x, y)| Rectangle::new([(x, y - 5), (x + 14, y + 5)], color(index).filled())
}

fn legend<'a, 'c: 'a>(
    chart: &mut ChartContext<'a, SVGBackend<'c>, impl CoordTranslate>,
    at: SeriesLabelPosition,
) -> Drawn {
    chart.configure_series_labels().position(at).label_font(FONT).background_style(WHITE.mix(0.85)).draw()
}

/// A bar for each family and target.
pub fn savings(families: &[Totals]) -> Result<Option<String>, Error> {
    let bars = families.iter().filter_map(|totals| Some((totals, totals.llvm.as_ref()?.saving))).collect_vec();
    let names = bars.iter().map(|(totals, _)| totals.group).unique().collect_vec();
    let targets = bars.iter().map(|(totals, _)| totals.target).unique().collect_vec();
    if bars.is_empty() {
        return Ok(None);
    }
    let (least, most) =
        bars.iter().fold((0.0, 10.0), |(least, most), &(_, saving)| (saving.min(least), saving.max(most)));
    // The first family is at the top, and each is centred on a whole number.
    let level = |name: &str| names.iter().rev().position(|&known| known == name).unwrap_or(0) as f64;
    let label = |level: &f64| match names.iter().rev().nth(level.round() as usize) {
        Some(name) if (level - level.round()).abs() < 0.01 => printable(name),
        _ => String::new(),
    };
    let thickness = 0.8 / targets.len() as f64;
    svg(150 + 42 * names.len() as u32, |area| {
        let mut chart = frame(area, "Instructions saved against the best of LLVM's modes")
            .y_label_area_size(150)
            .build_cartesian_2d(least * 1.1..most * 1.2, -0.5..names.len() as f64 - 0.5)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh()
            .light_line_style(TRANSPARENT)
            .label_style(FONT)
            .x_label_formatter(&|saving| format!("{saving:.0}%"));
        mesh.y_labels(names.len() + 1).y_label_formatter(&label).draw()?;
        for (index, &target) in targets.iter().enumerate() {
            let bar = |&(totals, saving): &(&Totals, f64)| {
                let top = level(totals.group) + 0.4 - thickness * index as f64;
                Rectangle::new([(0.0, top), (saving, top - thickness)], color(index).filled())
            };
            let own = bars.iter().filter(|(totals, _)| totals.target == target);
            chart.draw_series(own.map(bar))?.label(target).legend(swatch(index));
        }
        legend(&mut chart, SeriesLabelPosition::LowerRight)
    })
}

/// The longest Pareto fronts, a panel each.
pub fn fronts(rows: &[Row]) -> Result<Option<String>, Error> {
    let longest = rows.iter().filter(|row| row.front.len() > 1).sorted_by_key(|row| Reverse(row.front.len()));
    let shown = longest.unique_by(|row| &row.name).take(FRONTS_SHOWN).collect_vec();
    if shown.is_empty() {
        return Ok(None);
    }
    let around = |values: Vec<u32>| {
        let (least, most) = values.into_iter().minmax().into_option().unwrap_or_default();
        least.saturating_sub(1)..most + 1
    };
    svg(300, |area| {
        for (row, panel) in shown.iter().zip(area.split_evenly((1, shown.len()))) {
            let (instructions, registers) = row.front.iter().copied().unzip();
            let caption = format!("{} on {}", row.name, row.target);
            let mut chart = frame(&panel, &caption).build_cartesian_2d(around(registers), around(instructions))?;
            let mut mesh = chart.configure_mesh();
            mesh.light_line_style(TRANSPARENT).label_style(FONT).x_labels(6).y_labels(6);
            mesh.x_desc("VGPRs").y_desc("Instructions").draw()?;
            let points = row.front.iter().map(|&(instructions, registers)| (registers, instructions));
            chart.draw_series(LineSeries::new(points, color(0).filled().stroke_width(2)).point_size(4))?;
        }
        Ok(())
    })
}

/// Proof time and search time against width, a line for each operation.
pub fn widths(points: &[Scaling]) -> Result<Option<String>, Error> {
    let proven = points.iter().filter(|point| point.function.estimate.is_some()).collect_vec();
    let Some(widest) = proven.iter().map(|point| point.bits).max() else { return Ok(None) };
    let panel = |area: &Area, caption: &str, part: fn(Time) -> f64| {
        let time = |row: &Row| row.time.map_or(0.0, part);
        let slowest = proven.iter().map(|point| time(&point.function)).fold(1.0, f64::max);
        let mut chart = frame(area, caption).build_cartesian_2d(0..widest + widest / 20, 0.0..slowest * 1.1)?;
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT)
            .label_style(FONT)
            .x_labels(6)
            .y_labels(8)
            .y_label_formatter(&|time| format!("{time}"));
        mesh.x_desc("Bits").y_desc("Milliseconds").draw()?;
        for (index, name) in proven.iter().map(|point| &point.function.name).unique().enumerate() {
            let own = proven.iter().filter(|point| point.function.name == *name).sorted_by_key(|point| point.bits);
            let style = color(index).filled().stroke_width(2);
            let line = LineSeries::new(own.map(|point| (point.bits, time(&point.function))), style).point_size(3);
            chart.draw_series(line)?.label(name).legend(swatch(index));
        }
        legend(&mut chart, SeriesLabelPosition::UpperLeft)
    };
    svg(360, |area| {
        let (left, right) = area.split_horizontally(WIDTH / 2);
        panel(&left, "Proof", |time| time.proof_ms)?;
        panel(&right, "Search", |time| time.search_ms)
    })
}
