//! Colour spaces, and the changes of colour that augmentation layers make.

use super::math::floor_mod;
use super::{Call, Outcome, Rule, invalid, one, reductions};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("AdjustContrastv2", contrast),
    one("AdjustHue", |op| adjust(op, turn_hue)),
    one("AdjustSaturation", |op| {
        adjust(op, |pixels, factor| {
            let [hue, saturation, value] = to_hsv(pixels);
            to_rgb([hue, (saturation * factor).max(0.0).min(1.0), value])
        })
    }),
    one("HSVToRGB", |op| Ok(joined(to_rgb(channels(op.arg()?)?)).cast(op.element(0)?))),
    one("RGBToHSV", |op| Ok(joined(to_hsv(channels(op.arg()?)?)).cast(op.element(0)?))),
];

type Channels<'e> = [Val<'e>; 3];

fn channels(image: Val) -> Outcome<Channels> {
    let (leading, [3]) = image.floating()?.trailing()? else {
        return invalid(format!("expected three channels, found {}", image.ty()));
    };
    Ok([0, 1, 2].map(|channel| image.widened().narrow(leading.len(), channel, 1)))
}

fn joined(channels: Channels) -> Val {
    channels[0].out.concatenate(&channels, channels[0].rank().saturating_sub(1))
}

/// The lowest channel, the highest, and the hue in sixths of a turn.
fn measure([red, green, blue]: Channels) -> [Val; 3] {
    let (lowest, highest) = (red.min(green).min(blue), red.max(green).max(blue));
    let range = highest - lowest;
    let unless_red = green.eq(highest).select((blue - red) / range + 2.0, (red - green) / range + 4.0);
    let hue = range.gt(0.0).select(red.eq(highest).select((green - blue) / range, unless_red), 0.0);
    [lowest, highest, hue.lt(0.0).select(hue + 6.0, hue)]
}

/// For a hue in sixths of a turn, where each channel lies from the lowest, at 0, to the highest, at 1.
fn shares(hue: Val) -> Channels {
    let from = |sixths: f64| (hue - sixths).abs();
    [from(3.0) - 1.0, 2.0 - from(2.0), 2.0 - from(4.0)].map(|share| share.max(0.0).min(1.0))
}

fn to_hsv(pixels: Channels) -> Channels {
    let [lowest, highest, hue] = measure(pixels);
    [hue / 6.0, highest.gt(0.0).select((highest - lowest) / highest, 0.0), highest]
}

fn to_rgb([hue, saturation, value]: Channels) -> Channels {
    shares(hue * 6.0).map(|share| (1.0 - saturation + saturation * share) * value)
}

/// Keeps each pixel's lowest and highest channel, which needs no saturation and so suits negative pixels too.
fn turn_hue<'e>(pixels: Channels<'e>, turn: Val<'e>) -> Channels<'e> {
    let [lowest, highest, hue] = measure(pixels);
    shares(floor_mod(hue + turn * 6.0, hue.scalar(6.0))).map(|share| lowest + share * (highest - lowest))
}

fn adjust<'e>(op: Call<'e>, change: fn(Channels<'e>, Val<'e>) -> Channels<'e>) -> Outcome<Val<'e>> {
    let [image, amount] = op.args()?;
    image.trailing::<3>()?;
    Ok(joined(change(channels(image)?, amount.floating()?.single()?)).cast(image.element()))
}

fn contrast(op: Call) -> Outcome<Val> {
    let [image, factor] = op.args()?;
    let first = image.floating()?.trailing::<3>()?.0.len();
    let (wide, pixels) = (image.widened(), [first, first + 1]);
    let mean = reductions::mean(wide, &pixels).reshape(&wide.dims_keeping(&pixels));
    Ok(((wide - mean) * factor.single()? + mean).cast(image.element()))
}
