//! A timeline of bounded size, written in the Trace Event format that Perfetto opens.

use std::collections::VecDeque;

use serde_json::{Value, json};
use tandem_ir::Side;
use tandem_machine::Activity;
use tandem_pipeline::Outcome;
use tandem_pipeline::internals::measurements_of;

use crate::units::{seconds, time};

/// Of a longer run, a trace keeps this many events from the start, and this many from the end.
const FIRST_EVENTS: usize = 40_000;
const LAST_EVENTS: usize = 10_000;
const NAME_BYTES: usize = 200;

#[derive(Clone, Debug)]
struct Event {
    lane: usize,
    name: String,
    start: u64,
    /// `None` for a moment.
    duration: Option<u64>,
}

/// Events in lanes. Times are picoseconds.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    title: String,
    lanes: Vec<String>,
    first: Vec<Event>,
    last: VecDeque<Event>,
    left_out: u64,
}

/// An empty trace. Neither this nor [`add_event`] is a method, since users would see that too.
pub fn new_trace(title: String) -> Trace {
    Trace { title, ..Trace::default() }
}

/// An event without a duration is a moment.
pub fn add_event(trace: &mut Trace, lane: &str, name: String, start: u64, duration: Option<u64>) {
    trace.push(lane, name, start, duration);
}

impl Trace {
    /// The modelled timeline of a run. It is empty unless `Options::trace` was set.
    pub fn of(outcome: &Outcome) -> Self {
        let (plan, stats) = measurements_of(outcome);
        let (timeline, end) = crate::analysis::complete_part(stats);
        let total = time(seconds(stats.total_time));
        let extent =
            if end < stats.total_time { format!("the first {} of {total}", time(seconds(end))) } else { total };
        let mut trace = new_trace(format!("tandem run: modelled time (an estimate), {extent}"));
        let key = |channel: tandem_machine::ChannelId| &plan.channels()[channel.0].key;
        for span in timeline {
            let side = span.strand.side;
            let (lane, name) = match span.activity {
                Activity::Compute => (side.to_string(), "compute".into()),
                Activity::HostCall => (side.to_string(), "host function".into()),
                Activity::Collective => (side.to_string(), "wait for other replicas".into()),
                Activity::Wait(channel) => (side.to_string(), format!("wait for {}", key(channel))),
                Activity::Transfer(channel) => (
                    if side == Side::Host { "link to host" } else { "link to device" }.into(),
                    key(channel).to_string(),
                ),
            };
            let lane = span.strand.replica.map_or(lane.clone(), |replica| format!("{lane}, replica {replica}"));
            trace.push(&lane, name, span.start, Some(span.end - span.start));
        }
        trace
    }

    /// Moments are rare, and are kept wherever they fall.
    fn push(&mut self, lane: &str, mut name: String, start: u64, duration: Option<u64>) {
        let lane = self.lanes.iter().position(|known| known == lane).unwrap_or_else(|| {
            self.lanes.push(lane.into());
            self.lanes.len() - 1
        });
        name.truncate(name.floor_char_boundary(NAME_BYTES));
        self.last.push_back(Event { lane, name, start, duration });
        if self.last.len() > LAST_EVENTS {
            match self.last.pop_front().filter(|event| event.duration.is_none() || self.first.len() < FIRST_EVENTS) {
                Some(event) => self.first.push(event),
                None => self.left_out += 1,
            }
        }
    }

    fn in_order(&self) -> Vec<&Event> {
        let mut events: Vec<_> = self.first.iter().chain(&self.last).collect();
        events.sort_by_key(|event| event.start);
        events
    }

    /// The last events, one to a line.
    pub fn tail(&self, count: usize, indent: &str) -> String {
        let events = self.in_order();
        let (earlier, shown) = events.split_at(events.len().saturating_sub(count));
        let width = shown.iter().map(|event| self.lanes[event.lane].len()).max().unwrap_or(0);
        let skipped =
            (!earlier.is_empty()).then(|| format!("{indent}({} earlier events)", earlier.len() as u64 + self.left_out));
        let lines = shown.iter().map(|Event { lane, name, start, .. }| {
            let name = name.replace(char::is_control, " ");
            format!("{indent}{:>10.1} µs  {:width$}  {name}", seconds(*start) * 1e6, self.lanes[*lane])
        });
        skipped.into_iter().chain(lines).collect::<Vec<_>>().join("\n")
    }

    /// The text of a file for <https://ui.perfetto.dev>.
    pub fn json(&self) -> String {
        // Whole nanoseconds, which is all that Perfetto keeps, so that rounding cannot make neighbours overlap.
        let microseconds = |picoseconds: u64| (picoseconds / 1000) as f64 / 1000.0;
        let named = |what: &str, track: usize, name: &str| json!({"ph": "M", "name": what, "pid": 1, "tid": track, "args": {"name": name}});
        let mut entries = vec![named("process_name", 0, &self.title)];
        // Events on one track must not overlap, so a lane may need several: each an id, and when it is free.
        let (mut tracks, mut count) = (vec![Vec::<(usize, u64)>::new(); self.lanes.len()], 0);
        for Event { lane, name, start, duration } in self.in_order() {
            let tracks = &mut tracks[*lane];
            let free =
                tracks.iter().position(|&(_, free_at)| duration.is_none() || free_at <= *start).unwrap_or_else(|| {
                    count += 1;
                    entries.push(named("thread_name", count, &self.lanes[*lane]));
                    tracks.push((count, 0));
                    tracks.len() - 1
                });
            let mut entry = json!({"name": name, "pid": 1, "tid": tracks[free].0, "ts": microseconds(*start)});
            if let Some(end) = duration.map(|duration| start.saturating_add(duration)) {
                tracks[free].1 = end;
                (entry["ph"], entry["dur"]) = ("X".into(), microseconds(end - start / 1000 * 1000).into());
            } else {
                (entry["ph"], entry["s"]) = ("i".into(), "t".into());
            }
            entries.push(entry);
        }
        let entries: Vec<_> = entries.iter().map(Value::to_string).collect();
        let about = json!({"title": self.title, "events_left_out": self.left_out});
        format!("{{\"otherData\":{about},\"traceEvents\":[\n{}\n]}}\n", entries.join(",\n"))
    }
}
