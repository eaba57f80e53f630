//! Reports on the programs that ran, for code that never names tandem.
//!
//! While a profile is open, a program runs as a twin that also records its timeline. A report is made from that run, so
//! nothing runs twice.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use tandem::{Executable, Options, Outcome, Program, ReadOptions, Report, Result, Runtime};
use tandem_ir::Source;
use tandem_pipeline::internals::{files_of, measurements_of, program_from_files};

/// The profiles that are open. Each sees every run of the process.
static OPEN: Mutex<Vec<Arc<Mutex<Runs>>>> = Mutex::new(Vec::new());
static IS_ANY_OPEN: AtomicBool = AtomicBool::new(false);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What it takes to make a program's twin, and its report.
struct Recipe {
    name: String,
    sources: Vec<Arc<Source>>,
    read_options: ReadOptions,
    options: Options,
}

impl Recipe {
    fn program(&self) -> Result<Program> {
        let files = self.sources.iter().map(|source| (source.name.clone(), source.text.clone().into_bytes()));
        program_from_files(files.collect(), &self.read_options)
    }
}

/// An executable whose runs count in any open profile.
pub struct Profiled {
    executable: Executable,
    runtime: Runtime,
    recipe: Arc<Recipe>,
    twin: OnceLock<Result<Executable>>,
}

impl Profiled {
    pub fn load(name: &str, runtime: &Runtime, program: Program, options: &Options) -> Result<Self> {
        let (sources, read_options) = files_of(&program);
        let (sources, read_options) = (sources.to_vec(), read_options.clone());
        let recipe = Arc::new(Recipe { name: name.into(), sources, read_options, options: options.clone() });
        Ok(Self {
            executable: runtime.load(program, options)?,
            runtime: runtime.clone(),
            recipe,
            twin: OnceLock::new(),
        })
    }

    pub fn executable(&self) -> &Executable {
        &self.executable
    }

    /// Calls `run` with the executable or its twin. `outcome` finds the outcome in what that returns.
    pub fn run<T>(&self, run: impl FnOnce(&Executable) -> Result<T>, outcome: fn(&T) -> &Outcome) -> Result<T> {
        if !IS_ANY_OPEN.load(Ordering::Relaxed) {
            return run(&self.executable);
        }
        let twin = self.twin.get_or_init(|| {
            let mut options = self.recipe.options.clone();
            options.trace = true;
            self.runtime.load(self.recipe.program()?, &options)
        });
        let returned = run(twin.as_ref().map_err(Clone::clone)?)?;
        lock(&OPEN).iter().for_each(|runs| lock(runs).add(&self.recipe, outcome(&returned)));
        Ok(returned)
    }
}

/// By the address of each program's recipe.
#[derive(Default)]
struct Runs(FxHashMap<usize, Tally>);

struct Tally {
    recipe: Arc<Recipe>,
    /// How many programs ran before this one first did.
    order: usize,
    calls: u64,
    picoseconds: u64,
    /// The run that took longest, without its results.
    longest: Outcome,
}

impl Runs {
    fn add(&mut self, recipe: &Arc<Recipe>, outcome: &Outcome) {
        let time = |outcome| measurements_of(outcome).1.total_time;
        let kept = || {
            let mut kept = outcome.clone();
            kept.results.clear();
            kept
        };
        let order = self.0.len();
        let first = || Tally { recipe: recipe.clone(), order, calls: 0, picoseconds: 0, longest: kept() };
        let tally = self.0.entry(Arc::as_ptr(recipe).addr()).or_insert_with(first);
        tally.calls += 1;
        tally.picoseconds = tally.picoseconds.saturating_add(time(outcome));
        if time(outcome) > time(&tally.longest) {
            tally.longest = kept();
        }
    }
}

/// One program that ran while a profile was open.
pub struct ProgramProfile {
    pub name: String,
    pub calls: u64,
    /// Modelled, and so an estimate: of all the calls, each from its start to its results.
    pub seconds: f64,
    /// Of the call that took longest.
    pub report: Report,
}

/// Counts the runs of the process from [`Profile::open`] until it is closed or dropped.
pub struct Profile(Arc<Mutex<Runs>>);

impl Profile {
    pub fn open() -> Self {
        let runs = Arc::default();
        let mut open = lock(&OPEN);
        open.push(Arc::clone(&runs));
        IS_ANY_OPEN.store(true, Ordering::Relaxed);
        Self(runs)
    }

    /// The programs that ran, costliest first.
    pub fn close(self) -> Result<Vec<ProgramProfile>> {
        let mut tallies: Vec<_> = std::mem::take(&mut lock(&self.0).0).into_values().collect();
        drop(self);
        tallies.sort_by_key(|tally| (std::cmp::Reverse(tally.picoseconds), tally.order));
        let profile = |Tally { recipe, calls, picoseconds, longest, .. }| {
            let (program, types) = (recipe.program()?, measurements_of(&longest).0.argument_types().to_vec());
            let report = tandem_report::explain_run(&recipe.name, program, &recipe.options, &types, longest)?;
            Ok(ProgramProfile { name: recipe.name.clone(), calls, seconds: picoseconds as f64 / 1e12, report })
        };
        tallies.into_iter().map(profile).collect()
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        let mut open = lock(&OPEN);
        open.retain(|runs| !Arc::ptr_eq(runs, &self.0));
        IS_ANY_OPEN.store(!open.is_empty(), Ordering::Relaxed);
    }
}
