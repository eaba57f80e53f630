//! The devices: who has each, and who waits for which.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use rustc_hash::FxHashSet;
use tandem_ir::{Diagnostic, Result};
use tonic::Code;

use super::ServerOptions;
use super::quota::Quota;
use super::selector::Selector;
use crate::wire::errors::coded;
use crate::{lock, proto};

const FIELDS: [&str; 3] = ["id", "chip", "state"];
const PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

pub(super) struct Device {
    pub id: String,
    labels: BTreeMap<String, String>,
    /// What buffers take of the chip's memory.
    pub memory: Quota,
}

pub(super) struct Devices {
    pub all: Vec<Device>,
    chip: String,
    queue_limit: usize,
    state: Mutex<State>,
}

struct State {
    /// By device.
    holders: Vec<Option<Holder>>,
    queue: VecDeque<(Wish, Option<Waker>)>,
    /// For each run that a host function started: the runs that wait for it.
    nested: BTreeMap<String, Vec<String>>,
}

#[derive(Clone)]
pub(super) struct Holder {
    pub run: String,
    pub session: String,
}

/// What a run asks for.
pub(super) struct Wish {
    pub holder: Holder,
    pub count: usize,
    /// The devices that would do, best first.
    pub candidates: Vec<usize>,
    pub waiting_runs: Vec<String>,
}

/// A place in the queue, and then the devices. Dropping it gives up either.
pub(super) struct Claim<'d> {
    devices: &'d Devices,
    run: String,
}

impl Devices {
    pub(super) fn new(options: &ServerOptions) -> Self {
        let device = |index: usize| {
            let labels = options.labels.iter().filter(|label| label.devices.iter().all(|range| range.contains(&index)));
            Device {
                id: index.to_string(),
                labels: labels.map(|label| (label.key.clone(), label.value.clone())).collect(),
                memory: Quota::new(options.defaults.chip.memory_bytes()),
            }
        };
        let state = State { holders: vec![None; options.devices], queue: VecDeque::new(), nested: BTreeMap::new() };
        Self {
            all: (0..options.devices).map(device).collect(),
            chip: options.defaults.chip.name().into(),
            queue_limit: options.limits.queued_runs,
            state: Mutex::new(state),
        }
    }

    /// Without `states`, that field cannot be selected by.
    fn select(&self, labels: &str, fields: &str, states: Option<&[proto::DeviceState]>) -> Result<Vec<usize>> {
        let (labels, fields) = (Selector::parse(labels)?, Selector::parse(fields)?);
        let known = &FIELDS[..if states.is_some() { 3 } else { 2 }];
        if let Some(field) = fields.keys().find(|field| !known.contains(field)) {
            return Err(Diagnostic::invalid(format!("devices cannot be selected by the field `{field}` here"))
                .help(format!("the fields are {}", known.join(", "))));
        }
        let matches = |&index: &usize| {
            let device = &self.all[index];
            let field = |name: &str| match (name, states.map(|states| states[index])) {
                ("id", _) => Some(device.id.as_str()),
                ("chip", _) => Some(self.chip.as_str()),
                (_, Some(proto::DeviceState::Free)) => Some("free"),
                (_, Some(proto::DeviceState::Busy)) => Some("busy"),
                _ => Some("draining"),
            };
            labels.matches(|key| device.labels.get(key).map(String::as_str)) && fields.matches(field)
        };
        Ok((0..self.all.len()).filter(matches).collect())
    }

    /// The devices that match, of which there have to be at least `count`.
    pub(super) fn candidates(&self, labels: &str, fields: &str, count: usize) -> Result<Vec<usize>> {
        let candidates = self.select(labels, fields, None)?;
        if candidates.len() >= count {
            return Ok(candidates);
        }
        let (matching, all) = (candidates.len(), self.all.len());
        let error =
            Diagnostic::invalid(format!("this needs {count} device(s), but {matching} of the server's {all} match"))
                .help("widen the selectors, use more servers, or start the server with more devices");
        Err(coded(Code::FailedPrecondition, error))
    }

    pub(super) fn list(
        &self,
        request: &proto::ListDevicesRequest,
        draining: bool,
    ) -> Result<proto::ListDevicesResponse> {
        let holders = lock(&self.state).holders.clone();
        let idle = if draining { proto::DeviceState::Draining } else { proto::DeviceState::Free };
        let states: Vec<_> =
            holders.iter().map(|holder| holder.as_ref().map_or(idle, |_| proto::DeviceState::Busy)).collect();
        let selected = self.select(&request.label_selector, &request.field_selector, Some(&states))?;

        // A token names the next device and the query, so a page is right even if states have changed.
        let query = blake3::hash(format!("{}\n{}", request.label_selector, request.field_selector).as_bytes());
        let suffix = format!("-{}", &query.to_hex()[..8]);
        let first: usize = match request.page_token.as_str() {
            "" => 0,
            token => (token.strip_suffix(&suffix).and_then(|first| first.parse().ok()))
                .ok_or_else(|| Diagnostic::invalid("the page token is not one that was given for these selectors"))?,
        };
        let size = match usize::try_from(request.page_size) {
            Ok(0) => PAGE,
            Ok(size) => size.min(LARGEST_PAGE),
            Err(_) => return Err(Diagnostic::invalid("the page size is negative")),
        };
        let describe = |index: usize| {
            let own = holders[index]
                .as_ref()
                .filter(|holder| !holder.session.is_empty() && holder.session == request.session_id);
            let Device { id, labels, memory } = &self.all[index];
            proto::Device {
                id: id.clone(),
                chip: self.chip.clone(),
                memory_bytes: memory.limit(),
                used_bytes: memory.used(),
                state: states[index].into(),
                labels: labels.clone(),
                run_id: own.map(|holder| holder.run.clone()).unwrap_or_default(),
            }
        };
        let mut rest = selected.into_iter().filter(|&index| index >= first);
        let devices = rest.by_ref().take(size).map(describe).collect();
        let next_page_token = rest.next().map(|next| format!("{next}{suffix}")).unwrap_or_default();
        Ok(proto::ListDevicesResponse { devices, next_page_token })
    }

    pub(super) fn claim(&self, wish: Wish) -> Result<Claim<'_>> {
        // Made first, so that a refusal undoes everything, once the lock is free again.
        let claim = Claim { devices: self, run: wish.holder.run.clone() };
        let mut state = lock(&self.state);
        if state.holders.iter().flatten().any(|holder| wish.waiting_runs.contains(&holder.run)) {
            state.nested.insert(claim.run.clone(), wish.waiting_runs.clone());
            state.require_no_cycle(&wish)?;
            // Those in the queue may be waiting for the very run that waits for this one.
            state.queue.push_front((wish, None));
        } else {
            state.queue.push_back((wish, None));
        }
        state.grant();
        if state.queue.len() > self.queue_limit {
            return Err(Diagnostic::limit(format!(
                "the devices are busy, and {} runs already wait for them",
                self.queue_limit
            ))
            .help("try again later, or raise the server's `Limits::queued_runs`"));
        }
        Ok(claim)
    }

    /// How many devices are busy, and how many runs wait.
    pub(super) fn load(&self) -> (usize, usize) {
        let state = lock(&self.state);
        (state.holders.iter().flatten().count(), state.queue.len())
    }
}

impl State {
    /// A run that waits for another keeps its devices, so a nested run can count only on the rest.
    fn require_no_cycle(&self, wish: &Wish) -> Result<()> {
        let is_queued =
            |run: &String| *run == wish.holder.run || self.queue.iter().any(|(wish, _)| wish.holder.run == *run);
        let stuck: FxHashSet<_> =
            self.nested.iter().filter(|(run, _)| is_queued(run)).flat_map(|(_, runs)| runs).collect();
        let will_be_free =
            |&&device: &&usize| self.holders[device].as_ref().is_none_or(|holder| !stuck.contains(&holder.run));
        if wish.candidates.iter().filter(will_be_free).count() >= wish.count {
            return Ok(());
        }
        let error = Diagnostic::new(
            tandem_ir::ErrorKind::Deadlock,
            "a host function launched on a device that is waiting for it",
        )
        .help("run the inner program on other devices, or in this process");
        Err(coded(Code::FailedPrecondition, error))
    }

    /// First come, first served: a run passes an earlier one only with devices that the earlier has no use for.
    /// A nested run is never held back for another, since the other may be waiting for its parent's devices.
    fn grant(&mut self) {
        let Self { holders, queue, nested } = self;
        let mut spoken_for = vec![false; holders.len()];
        queue.retain_mut(|(wish, waker)| {
            let is_nested = nested.contains_key(&wish.holder.run);
            let is_free = |device: &usize| holders[*device].is_none() && (is_nested || !spoken_for[*device]);
            let free: Vec<_> = wish.candidates.iter().copied().filter(is_free).take(wish.count).collect();
            if free.len() < wish.count {
                free.into_iter().for_each(|device| spoken_for[device] = true);
                return true;
            }
            free.into_iter().for_each(|device| holders[device] = Some(wish.holder.clone()));
            waker.take().into_iter().for_each(Waker::wake);
            false
        });
    }
}

impl Claim<'_> {
    /// Ready with the devices.
    pub(super) fn poll(&self, context: &Context) -> Poll<Vec<usize>> {
        let mut state = lock(&self.devices.state);
        if let Some((_, waker)) = state.queue.iter_mut().find(|(wish, _)| wish.holder.run == self.run) {
            *waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        let is_ours = |&device: &usize| state.holders[device].as_ref().is_some_and(|holder| holder.run == self.run);
        Poll::Ready((0..state.holders.len()).filter(is_ours).collect())
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.devices.state);
        state.queue.retain(|(wish, _)| wish.holder.run != self.run);
        state.nested.remove(&self.run);
        state.holders.iter_mut().for_each(|holder| drop(holder.take_if(|holder| holder.run == self.run)));
        state.grant();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn devices(count: usize) -> Devices {
        Devices::new(&ServerOptions { devices: count, ..ServerOptions::default() })
    }

    fn claim<'d>(devices: &'d Devices, run: &str, count: usize, from: &[usize], waiting: &[&str]) -> Result<Claim<'d>> {
        let holder = Holder { run: run.into(), session: String::new() };
        devices.claim(Wish {
            holder,
            count,
            candidates: from.into(),
            waiting_runs: waiting.iter().map(|&run| run.into()).collect(),
        })
    }

    fn granted(claim: &Claim) -> Poll<Vec<usize>> {
        claim.poll(&Context::from_waker(Waker::noop()))
    }

    #[test]
    fn a_wide_run_takes_all_or_nothing_and_is_not_starved() {
        let devices = devices(3);
        let first = claim(&devices, "first", 1, &[0, 1], &[]).unwrap();
        let wide = claim(&devices, "wide", 2, &[0, 1], &[]).unwrap();
        let late = claim(&devices, "late", 1, &[0, 1], &[]).unwrap();
        let elsewhere = claim(&devices, "elsewhere", 1, &[1, 2], &[]).unwrap();
        assert_eq!([&wide, &late, &elsewhere].map(granted), [Poll::Pending, Poll::Pending, Poll::Ready(vec![2])]);
        drop(first);
        assert_eq!([&wide, &late].map(granted), [Poll::Ready(vec![0, 1]), Poll::Pending]);
        drop(wide);
        assert_eq!(granted(&late), Poll::Ready(vec![0]));
    }

    #[test]
    fn nested_runs_that_would_wait_for_each_other_are_refused() {
        let devices = devices(2);
        let _a = claim(&devices, "a", 1, &[0, 1], &[]).unwrap();
        let b = claim(&devices, "b", 1, &[0, 1], &[]).unwrap();
        let _queued = claim(&devices, "queued", 2, &[0, 1], &[]).unwrap();
        let in_a = claim(&devices, "in a", 1, &[0, 1], &["a"]).unwrap();
        assert!(claim(&devices, "in b", 1, &[0, 1], &["b"]).is_err());
        drop(b);
        assert_eq!(granted(&in_a), Poll::Ready(vec![1]));
    }
}
