//! However a program is sharded, it gives the answer of the same program without shardings.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem::{Host, Tensor};

use crate::{cpu, every_way, load};

const MATRIX: &str = "tensor<8x8xi32>";
const AXES: [&str; 3] = ["a", "b", "c"];
const ON_HOST: &str = r#"{mhlo.frontend_attributes = {_xla_compute_type = "host"}}"#;

/// The axes that cut the rows, and those that cut the columns. Each has the size 2.
type Cuts = [Vec<&'static str>; 2];

/// Writes one computation on matrices twice: with random shardings, and without any.
struct Writer {
    random: Pcg64,
    sharded: String,
    plain: String,
}

fn quoted(axes: &[&str]) -> String {
    axes.iter().map(|axis| format!("{axis:?}")).collect::<Vec<_>>().join(", ")
}

fn sharding([rows, columns]: &Cuts, unreduced: &[&str]) -> String {
    let unreduced = if unreduced.is_empty() { String::new() } else { format!(", unreduced={{{}}}", quoted(unreduced)) };
    format!("<@mesh, [{{{}}}, {{{}}}]{unreduced}>", quoted(rows), quoted(columns))
}

fn shard([rows, columns]: &Cuts) -> String {
    format!("tensor<{}x{}xi32>", 8 >> rows.len(), 8 >> columns.len())
}

fn product(lhs: &str, rhs: &str, [a, b, result]: [&str; 3]) -> String {
    format!("stablehlo.dot_general {lhs}, {rhs}, contracting_dims = [1] x [0] : ({a}, {b}) -> {result}")
}

impl Writer {
    /// Deals the axes out to three lists, and leaves some over.
    fn deal(&mut self) -> [Vec<&'static str>; 3] {
        let (mut axes, mut lists) = (AXES, [Vec::new(), Vec::new(), Vec::new()]);
        axes.shuffle(&mut self.random);
        for axis in axes {
            if let Some(list) = lists.get_mut(self.random.random_range(0..4)) {
                list.push(axis);
            }
        }
        lists
    }

    fn any_sharding(&mut self) -> String {
        let [rows, columns, _] = self.deal();
        let text = sharding(&[rows, columns], &[]);
        match self.random.random_range(0..3) {
            0 => text.replacen("{}", "{?}", 1),
            1 => text.replacen("\"}", "\", ?}p1", 1),
            _ => text,
        }
    }

    /// Defines `%v{index}` from earlier values.
    fn step(&mut self, index: usize) {
        let (name, x) = (format!("%v{index}"), format!("%v{}", index - 1));
        let y = format!("%v{}", self.random.random_range(0..index));
        let mark = *["", ON_HOST].choose(&mut self.random).unwrap();
        let same = |text: String| (format!("{name} = {text}"), text);
        let (sharded, plain) = match self.random.random_range(0..6) {
            0 => same(product(&x, &y, [MATRIX; 3])),
            1 => same(format!("stablehlo.subtract {x}, {y} {mark} : {MATRIX}")),
            2 => same(format!("stablehlo.transpose {x}, dims = [1, 0] : ({MATRIX}) -> {MATRIX}")),
            3 => (
                format!("{name} = sdy.sharding_constraint {x} {} : {MATRIX}", self.any_sharding()),
                format!("stablehlo.convert {x} : {MATRIX}"),
            ),
            4 => (self.sum_of_shards(&name, &x, &y, mark), format!("stablehlo.add {x}, {y} : {MATRIX}")),
            _ => (self.product_of_shards(&name, &x, &y), product(&x, &y, [MATRIX; 3])),
        };
        self.sharded += &format!("{sharded}\n");
        self.plain += &format!("{name} = {plain}\n");
    }

    fn sum_of_shards(&mut self, name: &str, x: &str, y: &str, mark: &str) -> String {
        let [rows, columns, unused] = self.deal();
        let manual = quoted(&[&rows[..], &columns, &unused].concat());
        let cuts = [rows, columns];
        let (spec, part) = (sharding(&cuts, &[]), shard(&cuts));
        format!(
            "{name} = sdy.manual_computation({x}, {y}) in_shardings=[{spec}, {spec}] out_shardings=[{spec}]
               manual_axes={{{manual}}} (%x: {part}, %y: {part}) {{
               %sum = stablehlo.add %x, %y {mark} : {part}
               sdy.return %sum : {part}
             }} : ({MATRIX}, {MATRIX}) -> {MATRIX}"
        )
    }

    /// The first manual computation leaves partial sums. Half of the time, a second takes them in and adds them.
    fn product_of_shards(&mut self, name: &str, x: &str, y: &str) -> String {
        let [rows, columns, inner] = self.deal();
        let manual = quoted(&[&rows[..], &columns, &inner].concat());
        let cuts = [[rows.clone(), inner.clone()], [inner.clone(), columns.clone()], [rows, columns]];
        let [lhs, rhs, part] = cuts.each_ref().map(shard);
        let [of_x, of_y, summed] = cuts.each_ref().map(|cuts| sharding(cuts, &[]));
        let (partial, multiply) = (sharding(&cuts[2], &inner), product("%x", "%y", [&lhs, &rhs, &part]));
        let terms = format!(
            "{name}_terms = sdy.manual_computation({x}, {y}) in_shardings=[{of_x}, {of_y}] out_shardings=[{partial}]
               manual_axes={{{manual}}} (%x: {lhs}, %y: {rhs}) {{
               %term = {multiply}
               sdy.return %term : {part}
             }} : ({MATRIX}, {MATRIX}) -> {MATRIX}\n"
        );
        if self.random.random() {
            return format!("{terms}{name} = sdy.reshard {name}_terms {summed} : {MATRIX}");
        }
        let axes: Vec<_> = inner.iter().map(|axis| format!("#stablehlo.axis_ref<name = {axis:?}>")).collect();
        format!(
            r#"{terms}{name} = sdy.manual_computation({name}_terms) in_shardings=[{partial}] out_shardings=[{summed}]
               manual_axes={{{manual}}} (%term: {part}) {{
               %sum = "stablehlo.all_reduce"(%term) <{{use_global_device_ids,
                 channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
                 replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [{}]>}}> ({{
               ^add(%p: tensor<i32>, %q: tensor<i32>):
                 %r = stablehlo.add %p, %q : tensor<i32>
                 stablehlo.return %r : tensor<i32>
               }}) : ({part}) -> {part}
               sdy.return %sum : {part}
             }} : ({MATRIX}) -> {MATRIX}"#,
            axes.join(", ")
        )
    }
}

/// The steps are the body of a loop.
fn program(mesh: &str, argument: &str, steps: &str, count: usize) -> String {
    format!(
        "{mesh}
         func.func @main(%start: {MATRIX} {argument}) -> {MATRIX} {{
           %zero = stablehlo.constant dense<0> : tensor<i32>
           %one = stablehlo.constant dense<1> : tensor<i32>
           %end:2 = stablehlo.while(%i = %zero, %v0 = %start) : tensor<i32>, {MATRIX} cond {{
             %more = stablehlo.compare LE, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
             stablehlo.return %more : tensor<i1>
           }} do {{
             {steps}
             %next = stablehlo.add %i, %one : tensor<i32>
             %mixed = stablehlo.xor %v{count}, %start : {MATRIX}
             stablehlo.return %next, %mixed : tensor<i32>, {MATRIX}
           }}
           return %end#1 : {MATRIX}
         }}"
    )
}

#[test]
fn random_programs_under_random_shardings_give_the_unsharded_answer() {
    const STEPS: usize = 5;
    let ways: Vec<_> = every_way().into_iter().chain([tandem::Options::default()]).collect();
    for seed in 0..30 {
        let mut writer = Writer { random: Pcg64::seed_from_u64(seed), sharded: String::new(), plain: String::new() };
        (1..=STEPS).for_each(|index| writer.step(index));
        let argument = format!("{{sdy.sharding = #sdy.sharding{}}}", writer.any_sharding());
        let mut devices: Vec<_> = (0..8).collect();
        devices.shuffle(&mut writer.random);
        let mesh = format!(r#"sdy.mesh @mesh = <["a"=2, "b"=2, "c"=2], device_ids={devices:?}>"#);
        let sharded = program(&mesh, &argument, &writer.sharded, STEPS);

        let start = Tensor::new(&[8, 8], &(0..64).map(|_| writer.random.random()).collect::<Vec<i32>>());
        let run = |text: &str, options| load(text, options).run(vec![start.clone()], &mut Host::new()).unwrap().results;
        let (unsharded, options) = (cpu(), &ways[seed as usize % ways.len()]);
        let expected = run(&program("", "", &writer.plain, STEPS), &unsharded);
        assert_eq!(run(&sharded, options), expected, "seed {seed}:\n{sharded}");
    }
}
