//! What has to wait until every mesh is known: meshes that were written out, and replica groups given as mesh axes.

use std::sync::Arc;

use tandem_ir::op::{AxisRef, Mesh};
use tandem_ir::{Attribute, Diagnostic, Location, Module, OpKind, Result, Symbol, limits};

use super::{Parser, fragment};
use crate::properties::{GROUPS_BY_AXES, UNRESOLVED_GROUPS, numbers};

pub(super) fn add_globals(module: &mut Module, meshes: impl IntoIterator<Item = Mesh>) {
    for mesh in meshes {
        let op = module.new_op(OpKind::Mesh(Arc::new(mesh)), &[], [], &[], Location::default());
        module.globals.push(op);
    }
}

/// Gives each collective whose groups are mesh axes the lists of devices that they stand for.
pub(super) fn resolve_groups(module: &mut Module) -> Result<()> {
    if memchr::memmem::find(module.source.text.as_bytes(), GROUPS_BY_AXES.as_bytes()).is_none() {
        return Ok(());
    }
    for op in module.all_ops() {
        let Some(Attribute::Opaque(text)) = module[op].attributes.remove(UNRESOLVED_GROUPS) else { continue };
        let groups = fragment(&text, |parser| parser.groups_by_axes(module)).map_err(|error| {
            Diagnostic::new(error.kind, format!("in `replica_groups`, {}", error.message)).at(module.place(op))
        })?;
        if let OpKind::Collective(collective) = &mut module[op].kind {
            Arc::make_mut(collective).groups = groups;
        }
    }
    Ok(())
}

impl Parser<'_> {
    /// `#stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "x">]>`
    fn groups_by_axes(&mut self, module: &Module) -> Result<Vec<Vec<i64>>> {
        let (mut mesh, mut axes) = (None, Vec::new());
        self.fields(GROUPS_BY_AXES, &mut |parser, field| {
            match field {
                "mesh" if parser.peek() == b'@' => mesh = module.mesh(&parser.symbol()?).cloned(),
                "mesh" => mesh = Some(parser.stablehlo_mesh()?),
                "axes" => axes = parser.list(b'[', b']', &mut Self::stablehlo_axis)?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        let mesh = mesh.ok_or_else(|| Diagnostic::invalid("the mesh is not defined"))?;
        let (devices, ids) = (mesh.devices(), mesh.device_ids.len());
        if !(1..=limits::REPLICAS).contains(&devices) {
            let message = format!("the mesh has {devices} devices, but a run has 1 to {}", limits::REPLICAS);
            return Err(Diagnostic::limit(message));
        }
        if ids != 0 && ids != devices {
            return Err(Diagnostic::invalid(format!("expected {devices} device_ids, found {ids}")));
        }
        Ok(mesh.groups(&mesh.spans(&axes).map_err(Diagnostic::invalid)?))
    }

    /// `#stablehlo.mesh<axes = [#stablehlo.mesh_axis<name = "x", size = 2>], device_ids = dense<...>>`
    fn stablehlo_mesh(&mut self) -> Result<Mesh> {
        let mut mesh = Mesh::default();
        self.fields("#stablehlo.mesh", &mut |parser, field| {
            match field {
                "axes" => mesh.axes = parser.list(b'[', b']', &mut Self::stablehlo_mesh_axis)?,
                "device_ids" => {
                    let ids = numbers(&parser.attribute()?);
                    mesh.device_ids = ids.ok_or_else(|| Diagnostic::invalid("expected integers for `device_ids`"))?;
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(mesh)
    }

    fn stablehlo_mesh_axis(&mut self) -> Result<(Symbol, usize)> {
        let (mut name, mut size) = (Symbol::default(), 0);
        self.fields("#stablehlo.mesh_axis", &mut |parser, field| {
            match field {
                "name" => name = parser.name("the name of an axis")?,
                "size" => size = parser.size()?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok((name, size))
    }

    /// `#stablehlo.axis_ref<name = "x", sub_axis_info = (1)2>`
    fn stablehlo_axis(&mut self) -> Result<AxisRef> {
        let mut axis = AxisRef::from(Symbol::default());
        self.fields("#stablehlo.axis_ref", &mut |parser, field| {
            match field {
                "name" => axis.name = parser.name("the name of an axis")?,
                "sub_axis_info" => axis.part = Some(parser.sub_axis()?),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(axis)
    }

    /// `#name<field = value, ...>`, whose name MLIR leaves out where it is implied. `read` says if it knows the field.
    fn fields(&mut self, name: &str, read: &mut dyn FnMut(&mut Self, &str) -> Result<bool>) -> Result<()> {
        self.eat_token(name);
        self.list(b'<', b'>', &mut |parser| {
            let field = parser.word();
            parser.expect(b'=')?;
            if read(parser, field)? {
                Ok(())
            } else {
                Err(Diagnostic::invalid(format!("{name} has no field {field:?}")))
            }
        })?;
        Ok(())
    }
}
