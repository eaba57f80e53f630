//! Launches and replicas: `parallel_execute`, `cluster_func` and `replicate`.

use std::sync::Arc;

use tandem_ir::{Attribute, Attributes, ElementType, OpId, Symbol, Tensor, Type, Values};

use super::spans::Span;
use super::{Exporter, HOST, kind};
use crate::dialect::{dictionary, int64};

/// Bounds the list of devices that a malformed cluster can ask for.
const MOST_CORES: i64 = 256;

impl Exporter<'_> {
    /// Writes the launch that `ops` start with, up to its join, and says how many ops that was.
    pub(super) fn launch(&mut self, function: &Symbol, ops: &[OpId]) -> usize {
        let (half, launch) = (self.half, ops[0]);
        self.function = function.clone();
        let Some(span) = self.spans.take(ops[1]) else {
            self.cluster_func(function, launch, ops[1]);
            return 2;
        };
        let (join, location) = (ops[span.length + 1], half[launch].location);
        let host = self.region(self.kinds.returning.clone(), |this| this.on_host(&ops[1..], &span, true));
        let device = self.region(self.kinds.returning.clone(), |this| this.cluster_func(function, launch, join));
        let results = [&span.escaping[..], &half[join].results].concat();
        let both =
            self.push(kind("tf_device.parallel_execute", []), &[], half.types(&results), &[host, device], location);
        self.bind(&results, both);
        span.length + 2
    }

    /// If `ops` start with a replica's work outside its launch, writes that and says how many ops it was.
    pub(super) fn replica_work(&mut self, ops: &[OpId]) -> Option<usize> {
        let span = self.replicas.and_then(|_| self.spans.take(ops[0]))?;
        self.on_host(ops, &span, false);
        Some(span.length)
    }

    fn on_host(&mut self, ops: &[OpId], span: &Span, is_launched: bool) -> Values {
        let (half, location) = (self.half, self.half[ops[0]].location);
        let body = self.region(self.kinds.returning.clone(), |this| {
            if is_launched {
                let key = ("tf._XlaCompileMlirPlaceholderProgramKey", None, Type::tensor(ElementType::String, &[3]));
                let core = Some(("logical_core", int64(0)));
                let ordinal = ("tf._TPUDeviceOrdinalPlaceholder", core, Type::tensor(ElementType::I64, &[]));
                this.address.clear();
                for (name, property, ty) in [key].into_iter().chain(this.replicas.map(|_| ordinal)) {
                    let op = this.push(kind(name, property), &[], [ty], &[], location);
                    this.address.push(this.module[op].results[0]);
                }
            }
            this.block(&ops[..span.length]);
            this.all(&span.escaping)
        });
        let device =
            Attribute::string(if self.replicas.is_some() { "TPU_REPLICATED_HOST_0" } else { self.host_device() });
        let op = self.push(
            kind("tf_device.launch", [("device", device)]),
            &[],
            half.types(&span.escaping),
            &[body],
            location,
        );
        self.bind(&span.escaping, op);
        self.module[op].results.clone()
    }

    /// The CPU of the task that holds the first TPU, if the module lists its devices.
    fn host_device(&self) -> &str {
        let listed: Vec<&str> = match self.half.attributes.get("tf.devices") {
            Some(Attribute::Array(names)) => names.iter().filter_map(Attribute::as_str).collect(),
            Some(Attribute::Dictionary(names)) => names.entries().iter().map(|(name, _)| &**name).collect(),
            _ => Vec::new(),
        };
        let task = listed.iter().find_map(|name| name.strip_suffix("TPU:0"));
        listed.iter().copied().find(|name| task.is_some() && name.strip_suffix("CPU:0") == task).unwrap_or(HOST)
    }

    fn cluster_func(&mut self, function: &Symbol, launch: OpId, join: OpId) -> Values {
        let (launch, results) = (&self.half[launch], self.half[join].results.len());
        let (text, list) = (Attribute::string, |items: Vec<Attribute>| Attribute::Array(items.into()));
        let mut settings = dictionary([
            ("_replication_info", text(&format!("cluster_{}", self.launches))),
            ("allow_soft_placement", Attribute::Bool(false)),
            ("device_assignment", list(Vec::new())),
            ("num_cores_per_replica", int64(1)),
            ("step_marker_location", text("STEP_MARK_AT_ENTRY")),
            ("topology", text("")),
            ("use_spmd_for_xla_partitioning", Attribute::Bool(false)),
        ]);
        launch.attributes.entries().iter().for_each(|(name, value)| settings.set(name, value.clone()));
        settings.set("_xla_compile_device_type", text("TPU"));
        settings.set("input_sharding_configuration", list(vec![text(""); launch.operands.len()]));
        settings.set("output_sharding_configuration", list(vec![text(""); results]));
        self.cores = self.cores.max(self.replicas.unwrap_or(1) * cores_per_replica(&settings));
        self.launches += 1;

        let func = ("func", Attribute::Symbol(self.device_names[function].clone()));
        let op = self.replace(join, kind("tf_device.cluster_func", [func]), &self.all(&launch.operands), &[]);
        self.module[op].attributes = settings;
        self.module[op].results.clone()
    }

    pub(super) fn replicate(&mut self, id: OpId, replicas: usize) {
        let op = &self.half[id];
        let outer = self.replicas.replace(replicas);
        let body = self.copy_region(op.regions[0], self.kinds.returning.clone());
        self.replicas = outer;
        // TensorFlow requires each replica's operand to have exactly the argument's type.
        let mut operands = self.all(&op.operands);
        for (at, operand) in operands.iter_mut().enumerate() {
            let ty = self.module.ty(self.module[body].arguments[at / replicas]).clone();
            if *self.module.ty(*operand) != ty {
                let cast = self.push(kind("tf.Identity", []), &[*operand], [ty], &[], op.location);
                *operand = self.module[cast].results[0];
            }
        }
        let segments = Attribute::DenseArray(Arc::new(Tensor::new(&[2], &[operands.len() as i32, 0])));
        let count = Attribute::integer(replicas as i64, ElementType::I32);
        let replicate = kind("tf_device.replicate", [("n", count), ("operandSegmentSizes", segments)]);
        self.replace(id, replicate, &operands, &[body]);
    }
}

fn cores_per_replica(settings: &Attributes) -> usize {
    let cores = settings.get("num_cores_per_replica").and_then(Attribute::as_integer).unwrap_or(1);
    cores.clamp(1, MOST_CORES) as usize
}
