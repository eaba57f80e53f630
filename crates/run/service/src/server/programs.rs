//! The calls that take a program: split, check, explain and load.

use std::sync::Arc;

use prost::Message;
use tandem_check::Verdict;
use tandem_driver::Host;
use tandem_ir::{Diagnostic, Location, Result, Side};
use tandem_pipeline::compile_memory::reading_bytes;
use tandem_pipeline::internals::{binary_as_text, explained_split, explanation_of, halves_of, program_from_files};
use tandem_pipeline::{Executable, Options, ReadOptions, Split};

use super::job::Job;
use super::loaded::Loaded;
use crate::outbox::Parcel;
use crate::proto;
use crate::wire::errors::{self, encode_place};
use crate::wire::packets::{encode_side, type_names};
use crate::wire::programs::{decode_options, encode_options, file_chunks};

/// What a loaded program is counted as, however small it is.
const BYTES_PER_PROGRAM: u64 = 64 << 10;
const NAME_BYTES: usize = 1024;
/// How many entries of a list one response holds.
const ENTRIES: usize = 256;

impl Parcel for proto::SplitProgramResponse {}
impl Parcel for proto::CheckProgramResponse {}
impl Parcel for proto::ExplainProgramResponse {}
impl Parcel for proto::LoadProgramResponse {}

/// A program as it was sent.
struct Text {
    files: Vec<(String, Vec<u8>)>,
    options: Options,
    read: ReadOptions,
}

impl Text {
    fn receive<In: Send + 'static, Out: Parcel>(
        job: &mut Job<In, Out>,
        mut chunk_of: impl FnMut(In) -> Option<proto::ProgramChunk>,
    ) -> Result<Self> {
        let (mut files, mut options) = (Vec::<(String, Vec<u8>)>::new(), None);
        let (mut size, limit) = (0, job.shared.limits.program_bytes);
        while let Some(request) = job.receive()? {
            let chunk = chunk_of(request).unwrap_or_default();
            options.get_or_insert(chunk.options);
            for proto::FileChunk { name, text, data } in chunk.files {
                size += (text.len() + data.len()) as u64;
                if size > limit {
                    return Err(Diagnostic::limit(format!(
                        "the program has more than the server's limit of {limit} bytes"
                    ))
                    .help("pass large arrays as arguments, or raise the server's `Limits::program_bytes`"));
                }
                // Whichever field they came in, bytes may turn out to be text.
                job.account.charge((reading_bytes(text.as_bytes()) + reading_bytes(&data)) as u64)?;
                let mut contents = text.into_bytes();
                contents.extend_from_slice(&data);
                let is_full = files.len() == 2 || name.len() > NAME_BYTES;
                match files.last_mut() {
                    Some((last, bytes)) if *last == name => bytes.extend(contents),
                    _ if is_full => {
                        return Err(Diagnostic::invalid(format!(
                            "a program has one or two files, with names of up to {NAME_BYTES} bytes"
                        )));
                    }
                    _ => files.push((name, contents)),
                }
            }
        }
        job.step_aside();
        for (name, bytes) in &mut files {
            if let Some(text) = binary_as_text(name, bytes, limit.try_into().unwrap_or(usize::MAX))? {
                job.account.charge(reading_bytes(text.as_bytes()) as u64)?;
                *bytes = text.into_bytes();
            }
        }
        let (options, read) = decode_options(options.flatten().unwrap_or_default(), &job.shared.defaults)?;
        Ok(Self { files, options, read })
    }

    fn key(&self, device_half_only: bool) -> String {
        let options = encode_options(&self.options, &self.read).encode_to_vec();
        let files = self.files.iter().flat_map(|(name, text)| [name.as_bytes(), text]);
        let mut hasher = blake3::Hasher::new();
        for part in [&[device_half_only.into()], &options[..]].into_iter().chain(files) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        hasher.finalize().to_string()
    }

    fn split(self) -> Result<Split> {
        program_from_files(self.files, &self.read)?.split(&self.options)
    }
}

fn push_all<In, Out: Parcel, T>(job: &Job<In, Out>, entries: impl Iterator<Item = T>, response: fn(Vec<T>) -> Out) {
    let mut entries = entries.peekable();
    while entries.peek().is_some() {
        job.outbox.push(response(entries.by_ref().take(ENTRIES).collect()));
    }
}

pub(super) fn split(job: &mut Job<proto::SplitProgramRequest, proto::SplitProgramResponse>) -> Result<()> {
    let text = Text::receive(job, |request| request.program)?;
    let (unchecked, split) = (text.options.unchecked, text.split()?);
    if !unchecked {
        split.check()?;
    }
    let keys = split.keys().into_iter().map(|key| proto::Key {
        name: key.name,
        receiver: encode_side(key.to),
        types: type_names(&key.types),
        place: Some(encode_place(&key.place)),
    });
    let files = split.files()?;
    job.account.charge(files.iter().map(|(_, text)| text.len() as u64).sum())?;
    push_all(job, keys, |keys| proto::SplitProgramResponse { keys, files: Vec::new() });
    for chunk in files.iter().flat_map(|(name, text)| file_chunks(name, text)) {
        job.outbox.push(proto::SplitProgramResponse { keys: Vec::new(), files: vec![chunk] });
    }
    Ok(())
}

pub(super) fn check(job: &mut Job<proto::CheckProgramRequest, proto::CheckProgramResponse>) -> Result<()> {
    let split = Text::receive(job, |request| request.program)?.split()?;
    let (verdict, diagnostic) = match tandem_check::check(halves_of(&split)) {
        Verdict::Proved => (proto::Verdict::Proved, None),
        Verdict::Wrong(why) => (proto::Verdict::Wrong, Some(errors::encode(&why))),
        Verdict::NotProved(why) => (proto::Verdict::NotProved, Some(errors::encode(&why))),
    };
    job.outbox.push(proto::CheckProgramResponse { verdict: verdict.into(), diagnostic });
    Ok(())
}

pub(super) fn explain(job: &mut Job<proto::ExplainProgramRequest, proto::ExplainProgramResponse>) -> Result<()> {
    use proto::ExplainProgramResponse as Response;
    let Text { files, options, read } = Text::receive(job, |request| request.program)?;
    let program = program_from_files(files, &read)?;
    let split = explained_split(program.clone(), &options)?;
    let explanation = explanation_of(&split).ok_or_else(|| {
        Diagnostic::invalid("this program is already split, so the reasons are not known")
            .help("give the program that it was split from")
    })?;
    let place = |location: Location| Some(encode_place(&halves_of(&split).host.source.place(location)));
    let site = |name: &str, location| Some(proto::Site { op: name.into(), place: place(location) });

    let host_ops = explanation.host_ops.iter().map(|op| proto::HostOp {
        site: site(&op.site.name, op.site.location),
        reason: op.reason.to_string(),
        stage: op.stage.to_string(),
    });
    let values = explanation.keys.iter().flat_map(|key| key.values.iter().map(move |value| (key, value)));
    let crossings = values.map(|(key, value)| proto::Crossing {
        key: key.name.to_string(),
        receiver: encode_side(key.to),
        purpose: key.purpose.to_string(),
        loop_depth: key.loop_depth as u32,
        r#type: value.ty.to_string(),
        bytes: value.ty.bytes().map(|bytes| bytes as u64),
        made_by: site(&value.made_by.name, value.made_by.location),
        needed_by: site(&value.needed_by.name, value.needed_by.location),
    });
    let notes =
        explanation.notes.iter().map(|note| proto::Label { place: place(note.site.location), text: note.text.clone() });
    push_all(job, host_ops, |host_ops| Response { host_ops, ..Response::default() });
    push_all(job, crossings, |crossings| Response { crossings, ..Response::default() });
    push_all(job, notes, |notes| Response { notes, ..Response::default() });
    // Without arguments the host is not used: a short trial on zeros has one of its own.
    // No source is quoted: the paths in a client's program must not make a server read its own files.
    let report = tandem_report::explain(program, &options, None, &mut Host::new())?.details();
    file_chunks("", &report).for_each(|chunk| job.outbox.push(Response { report: chunk.text, ..Response::default() }));
    Ok(())
}

pub(super) fn load(job: &mut Job<proto::LoadProgramRequest, proto::LoadProgramResponse>) -> Result<()> {
    let mut device_half_only = false;
    let text = Text::receive(job, |request| {
        device_half_only |= request.device_half_only;
        request.program
    })?;
    let (key, shared) = (text.key(device_half_only), &job.shared);
    if let Ok(loaded) = shared.cache.get(&key) {
        shared.metrics.cache_hits.inc();
        job.outbox.push(describe(key, &loaded.executable, true));
        return Ok(());
    }
    // The text is counted with the program from here on.
    let text_bytes = job.account.used() + BYTES_PER_PROGRAM;
    job.account.close();
    let loaded = Arc::new(Loaded::new(&shared.memory, text_bytes, device_half_only, || {
        let program = program_from_files(text.files, &text.read)?;
        job.check()?;
        let sides: &[Side] = if device_half_only { &[Side::Device] } else { &[Side::Host, Side::Device] };
        Executable::for_sides(program, &text.options, sides)
    })?);
    shared.cache.add(&key, &loaded);
    job.outbox.push(describe(key, &loaded.executable, false));
    Ok(())
}

fn describe(program_key: String, executable: &Executable, cached: bool) -> proto::LoadProgramResponse {
    let parameter_types = executable.parameters().iter().map(|parameter| parameter.ty.to_string()).collect();
    let response = proto::LoadProgramResponse { program_key, cached, parameter_types, ..Default::default() };
    let Some(plan) = executable.fixed().map(|prepared| &prepared.plan) else {
        return proto::LoadProgramResponse { needs_argument_types: true, ..response };
    };
    let keys = plan.channels().iter().map(|channel| proto::Key {
        name: channel.key.to_string(),
        receiver: encode_side(channel.to),
        types: type_names(&channel.types),
        place: None,
    });
    proto::LoadProgramResponse {
        device_count: plan.devices() as u32,
        keys: keys.collect(),
        launched_functions: plan.launches().map(|(name, _)| name.to_string()).collect(),
        callbacks: plan.function_names().iter().map(ToString::to_string).collect(),
        ..response
    }
}
