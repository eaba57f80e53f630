//! The host half outside its launches: finds each launch with its join, and has the stretch between them proved.

use rustc_hash::FxHashSet;
use tandem_ir::{OpId, OpKind, RegionId, Side::Device, Side::Host};

use crate::findings::{Finding, doing};
use crate::pairing::{self, types_differ};
use crate::survey::{Survey, inner_regions};
use crate::terms::Terms;
use crate::{Checked, keys};

struct Launches<'a> {
    survey: &'a Survey<'a>,
    terms: Terms<'a>,
    /// A function that launches is proved once, for any arguments.
    visited: FxHashSet<RegionId>,
}

pub fn check(survey: &Survey) -> Checked {
    for side in [Device, Host] {
        if let Some((op, text)) = survey.fault(side) {
            let finding = Finding::wrong(text).at(survey.module(side), op, format!("in the {side} half"));
            return Err(keys::with_counterpart(survey, finding, side, op));
        }
    }
    let entry = survey.module(Host).entry().map_err(|error| Finding::wrong(error.message.clone()))?;
    Launches { survey, terms: Terms::new(survey), visited: FxHashSet::default() }.region(entry.body)
}

impl<'a> Launches<'a> {
    fn region(&mut self, region: RegionId) -> Checked {
        if !self.visited.insert(region) {
            return Ok(());
        }
        let (survey, host) = (self.survey, self.survey.module(Host));
        let mut rest = &host[region].ops[..];
        while let Some(at) = rest.iter().position(|&op| survey.talks(Host, op)) {
            let op = rest[at];
            rest = &rest[at + 1..];
            match &host[op].kind {
                OpKind::Launch { function } => {
                    let Some(end) = rest.iter().position(|&op| host[op].kind == OpKind::Join) else {
                        return Err(Finding::wrong(
                            "the host launches the device, and has no join after it in that block",
                        )
                        .showing(survey, Host, op));
                    };
                    self.launch(op, function, &rest[..end], rest[end])?;
                    rest = &rest[end + 1..];
                }
                OpKind::Send { .. } | OpKind::Recv { .. } | OpKind::Join => {
                    let message = format!("the host {} without a launch before it", doing(survey, Host, op));
                    return Err(Finding::wrong(message).showing(survey, Host, op));
                }
                kind if kind.is_control_flow() || kind.callee().is_some() => {
                    inner_regions(host, op).try_for_each(|inner| self.region(inner))?;
                }
                _ => return Err(pairing::cannot_follow(survey, Host, op)),
            }
        }
        Ok(())
    }

    fn launch(&mut self, launch: OpId, name: &str, between: &'a [OpId], join: OpId) -> Checked {
        let (survey, host, device) = (self.survey, self.survey.module(Host), self.survey.module(Device));
        let Some(function) = device.function(name) else {
            let message = format!("the host launches @{}, which the device half lacks", name.escape_debug());
            return Err(Finding::wrong(message).showing(survey, Host, launch));
        };
        let body = &device[function.body];
        let ends = [
            (launch, "launch", &host[launch].operands, "takes", &body.arguments),
            (join, "join", &host[join].results, "returns", &body.results),
        ];
        for (op, noun, of_host, verb, of_device) in ends {
            if types_differ((host, of_host), (device, of_device)) {
                let (found, expected) = (host.types(of_host), device.types(of_device));
                return Err(Finding::wrong(format!("the {noun} has {found:?}, but the device {verb} {expected:?}"))
                    .showing(survey, Host, op)
                    .note(format!("the device's function is at {}", device.source.place(function.location))));
            }
        }
        let halves = [between, &body.ops];
        // A key that lacks one of its ends is the plainest account of whatever went wrong.
        pairing::prove(survey, &mut self.terms, launch, halves)
            .map_err(|finding| keys::unmatched(survey, halves).unwrap_or(finding))
    }
}
