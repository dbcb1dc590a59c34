//! Lays out a kernel's arguments as its metadata asks, the hidden ones too.

use super::code_object::{Arg, Kernel};
use super::launch::{Argument, Launch};

const BUFFER: &str = "global_buffer";
const SCALAR: &str = "by_value";
const LDS_POINTER: &str = "dynamic_shared_pointer";

/// The widest LDS access, for a pointer whose metadata gives no alignment.
const LDS_ALIGN: u32 = 16;
const HIDDEN_ALIGN: u32 = 8;
/// The size of the hidden arguments from version 5 on. There is always room for them, because a
/// device library reads them whether or not the metadata lists them.
const HIDDEN_SIZE: u32 = 256;
/// This is far more than any runtime passes, so only corrupt metadata asks for more.
const MAX_SEGMENT_SIZE: u32 = 1 << 24;

/// The hidden arguments of version 5 that need not be zero, with offset and size, for a kernel
/// without metadata. Those of older versions are all zero.
const STANDARD_HIDDEN: [(&str, u32, u32); 14] = [
    ("hidden_block_count_x", 0, 4),
    ("hidden_block_count_y", 4, 4),
    ("hidden_block_count_z", 8, 4),
    ("hidden_group_size_x", 12, 2),
    ("hidden_group_size_y", 14, 2),
    ("hidden_group_size_z", 16, 2),
    ("hidden_remainder_x", 18, 2),
    ("hidden_remainder_y", 20, 2),
    ("hidden_remainder_z", 22, 2),
    ("hidden_grid_dims", 64, 2),
    ("hidden_dynamic_lds_size", 120, 4),
    ("hidden_private_base", 192, 4),
    ("hidden_shared_base", 196, 4),
    ("hidden_queue_ptr", 200, 8),
];

/// Completes the launch from the kernel's metadata, and checks it. The error says how they disagree.
pub fn fit(kernel: &Kernel, launch: &Launch) -> Result<Launch, String> {
    let mut launch = launch.clone();
    drop_spare_null_pointers(kernel, &mut launch);
    default_workgroup(kernel, &mut launch)
        .and_then(|()| check_workgroup(kernel, &launch))
        .and_then(|()| check_arguments(kernel, &launch))
        .map_err(|reason| format!("kernel `{}` {reason}", kernel.name))?;
    Ok(launch)
}

/// Some compilers add pointers after the kernel's own arguments, and how many depends on their
/// version. This lets one launch serve them all.
fn drop_spare_null_pointers(kernel: &Kernel, launch: &mut Launch) {
    let Some(declared) = &kernel.args else { return };
    let taken = declared.iter().filter(|arg| !arg.is_hidden()).count();
    if launch.args.iter().skip(taken).all(|arg| *arg == Argument::NullPointer) {
        launch.args.truncate(taken);
    }
}

fn default_workgroup(kernel: &Kernel, launch: &mut Launch) -> Result<(), String> {
    if launch.workgroup != Launch::REQUIRED_WORKGROUP {
        return Ok(());
    }
    let Some(required) = kernel.required_workgroup_size.filter(|size| *size != [0; 3]) else {
        let limit = kernel.max_workgroup_size.filter(|max| *max != 0);
        let limit = limit.map(|max| format!(", with at most {max} work-items")).unwrap_or_default();
        return Err(format!("requires no particular size, so `workgroup` must be given{limit}"));
    };
    launch.workgroup = required.map(|size| u16::try_from(size).unwrap_or(u16::MAX));
    let last_used = required.iter().rposition(|size| *size > 1).unwrap_or(0);
    launch.dimensions = launch.dimensions.max(last_used as u16 + 1);
    Ok(())
}

fn check_workgroup(kernel: &Kernel, launch: &Launch) -> Result<(), String> {
    let workgroup = launch.workgroup.map(u32::from);
    let items: u64 = workgroup.into_iter().map(u64::from).product();
    match (kernel.required_workgroup_size, kernel.max_workgroup_size) {
        _ if items == 0 => Err("cannot run with an empty workgroup".into()),
        (Some(required), _) if required != [0; 3] && required != workgroup => {
            Err(format!("requires a workgroup of {required:?}, but `workgroup` is {workgroup:?}"))
        }
        (_, Some(max)) if max != 0 && items > max.into() => {
            Err(format!("allows {max} work-items in a workgroup, but `workgroup` has {items}"))
        }
        _ => Ok(()),
    }
}

fn check_arguments(kernel: &Kernel, launch: &Launch) -> Result<(), String> {
    let declared = slots(kernel, launch);
    let size = end_of(&declared).max(kernel.kernarg_size);
    if size > MAX_SEGMENT_SIZE {
        return Err(format!("claims {size} bytes of arguments"));
    }
    if kernel.args.is_none() && kernel.kernarg_size != 0 && size > kernel.kernarg_size {
        let room = kernel.kernarg_size;
        return Err(format!("takes {room} bytes of arguments, but `args` needs {size}"));
    }
    let explicit: Vec<&Arg> = declared.iter().filter(|arg| !arg.is_hidden()).collect();
    if explicit.len() != launch.args.len() {
        let takes = explicit.len();
        let given = launch.args.len();
        let plural = if takes == 1 { "" } else { "s" };
        let kinds: Vec<_> = explicit.iter().map(|arg| describe(&arg.kind, arg.size)).collect();
        let kinds =
            if takes == 0 { String::new() } else { format!("; it takes {}", kinds.join(", ")) };
        return Err(format!("takes {takes} argument{plural}, but `args` has {given}{kinds}"));
    }
    for (index, (slot, argument)) in explicit.into_iter().zip(&launch.args).enumerate() {
        let (kind, size) = kind_and_size(argument);
        // Early compilers gave an LDS pointer 8 bytes.
        if slot.kind != kind || (slot.size != size && kind != LDS_POINTER) {
            let name = slot.name.as_ref().map(|name| format!(" for `{name}`")).unwrap_or_default();
            let takes = describe(&slot.kind, slot.size);
            let given = match argument {
                Argument::NullPointer => "a null pointer".into(),
                _ => describe(kind, size),
            };
            return Err(format!("takes {takes}{name}, but args[{index}] is {given}"));
        }
    }
    Ok(())
}

/// The kind and the size that metadata would give this argument.
fn kind_and_size(argument: &Argument) -> (&'static str, u32) {
    match argument {
        Argument::Buffer(_) | Argument::NullPointer => (BUFFER, 8),
        Argument::Scalar(bytes) => (SCALAR, bytes.len() as u32),
        Argument::Lds(_) => (LDS_POINTER, 4),
    }
}

fn describe(kind: &str, size: u32) -> String {
    match kind {
        BUFFER if size == 8 => "a buffer".into(),
        SCALAR => format!("a scalar of {size} bytes"),
        LDS_POINTER => "a pointer to LDS".into(),
        _ => format!("`{kind}` of {size} bytes"),
    }
}

/// The arguments as the metadata lists them. If it lists none, the launch's arguments are laid out
/// at their natural alignment, as in C.
fn slots(kernel: &Kernel, launch: &Launch) -> Vec<Arg> {
    if let Some(args) = &kernel.args {
        return args.clone();
    }
    let mut args = Vec::new();
    let mut end = 0u32;
    for argument in &launch.args {
        let (kind, size) = kind_and_size(argument);
        let offset = end.next_multiple_of(size.next_power_of_two());
        end = offset + size;
        args.push(Arg { offset, size, kind: kind.into(), ..Arg::default() });
    }
    args
}

fn end_of<'a>(args: impl IntoIterator<Item = &'a Arg>) -> u32 {
    args.into_iter().map(|arg| arg.offset.saturating_add(arg.size)).max().unwrap_or(0)
}

/// What a launch cannot know until the kernel is loaded and its buffers exist.
#[derive(Default)]
pub struct Placement<'a> {
    pub code_object_version: Option<u8>,
    /// The address of each [`Argument::Buffer`], in order.
    pub buffers: &'a [u64],
    /// The LDS that the kernel's own variables take.
    pub static_lds: u32,
    pub queue: Queue,
}

/// gfx8 has no registers for the apertures, so its kernels get them as arguments.
#[derive(Default)]
pub struct Queue {
    pub address: u64,
    pub shared_base: u32,
    pub private_base: u32,
}

/// The block of memory from which a kernel reads its arguments.
pub struct Segment {
    pub bytes: Vec<u8>,
    /// Where the caller's own arguments end.
    pub explicit_size: usize,
    /// All the LDS that a workgroup needs.
    pub group_segment_size: u32,
}

/// The launch must come from [`fit`].
pub fn segment(kernel: &Kernel, launch: &Launch, placement: &Placement) -> Segment {
    let (mut hidden, explicit): (Vec<Arg>, Vec<Arg>) =
        slots(kernel, launch).into_iter().partition(Arg::is_hidden);
    let explicit_size = end_of(&explicit);
    let hidden_start = explicit_size.next_multiple_of(HIDDEN_ALIGN);
    if kernel.args.is_none() && placement.code_object_version >= Some(5) {
        hidden.extend(STANDARD_HIDDEN.map(|(kind, offset, size)| Arg {
            offset: hidden_start + offset,
            size,
            kind: kind.into(),
            ..Arg::default()
        }));
    }
    let size = kernel.kernarg_size.max(end_of(&hidden)).max(hidden_start + HIDDEN_SIZE);
    let mut bytes = vec![0; size as usize];

    // `extern __shared__` begins where the kernel's own variables end, so it comes first.
    let mut lds = u64::from(placement.static_lds) + u64::from(launch.dynamic_lds);
    let mut buffers = placement.buffers.iter().copied();
    for (slot, argument) in explicit.iter().zip(&launch.args) {
        match argument {
            Argument::Buffer(_) => {
                put(&mut bytes, slot, &buffers.next().unwrap_or(0).to_le_bytes())
            }
            Argument::NullPointer => put(&mut bytes, slot, &0_u64.to_le_bytes()),
            Argument::Scalar(value) => put(&mut bytes, slot, value),
            Argument::Lds(size) => {
                lds = lds.next_multiple_of(slot.pointee_align.unwrap_or(LDS_ALIGN).max(1).into());
                put(&mut bytes, slot, &lds.to_le_bytes());
                lds += u64::from(*size);
            }
        }
    }
    let group_segment_size = u32::try_from(lds).unwrap_or(u32::MAX);
    let dynamic_lds = group_segment_size - placement.static_lds;
    for slot in &hidden {
        let value = hidden_value(&slot.kind, launch, dynamic_lds, &placement.queue);
        put(&mut bytes, slot, &value.to_le_bytes());
    }
    Segment { bytes, explicit_size: explicit_size as usize, group_segment_size }
}

fn put(segment: &mut [u8], slot: &Arg, value: &[u8]) {
    let size = value.len().min(slot.size as usize);
    segment[slot.offset as usize..][..size].copy_from_slice(&value[..size]);
}

/// Any hidden argument that is not named here is 0. That includes the global offsets, and the
/// pointers to services of a language's runtime, such as `printf`.
fn hidden_value(kind: &str, launch: &Launch, dynamic_lds: u32, queue: &Queue) -> u64 {
    match kind {
        "hidden_grid_dims" => launch.dimensions.into(),
        "hidden_dynamic_lds_size" => dynamic_lds.into(),
        "hidden_private_base" => queue.private_base.into(),
        "hidden_shared_base" => queue.shared_base.into(),
        "hidden_queue_ptr" => queue.address,
        _ => hidden_value_for_axis(kind, launch).unwrap_or(0).into(),
    }
}

fn hidden_value_for_axis(kind: &str, launch: &Launch) -> Option<u32> {
    let (name, axis) = kind.rsplit_once('_')?;
    let axis = ["x", "y", "z"].iter().position(|letter| *letter == axis)?;
    let grid = launch.grid[axis];
    let workgroup = u32::from(launch.workgroup[axis]);
    match name {
        // A partial workgroup is not counted.
        "hidden_block_count" => grid.checked_div(workgroup),
        "hidden_group_size" => Some(workgroup),
        "hidden_remainder" => grid.checked_rem(workgroup),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::amdgpu::launch::{Buffer, Element};

    fn kernel(args: &[(&str, u32, u32)]) -> Kernel {
        let arg = |&(kind, offset, size): &(&str, u32, u32)| Arg {
            kind: kind.into(),
            offset,
            size,
            ..Arg::default()
        };
        Kernel { name: "k".into(), args: Some(args.iter().map(arg).collect()), ..Kernel::default() }
    }

    fn launch(args: &[Argument]) -> Launch {
        let (grid, workgroup) = ([200, 6, 1], [64, 2, 1]);
        Launch { dimensions: 2, grid, workgroup, dynamic_lds: 0, args: args.to_vec() }
    }

    fn buffer() -> Argument {
        Argument::Buffer(Buffer {
            element: Element::U8,
            len: 1,
            data: None,
            expect: None,
            tolerance: 0.0,
        })
    }

    #[test]
    fn arguments_go_where_the_metadata_says() {
        let kernel = kernel(&[
            (SCALAR, 0, 2),
            (BUFFER, 16, 8),
            ("hidden_block_count_x", 24, 4),
            ("hidden_remainder_x", 28, 2),
            ("hidden_group_size_y", 30, 2),
            ("hidden_global_offset_x", 32, 8),
            ("hidden_grid_dims", 40, 2),
        ]);
        let launch = launch(&[Argument::Scalar(vec![7, 9]), buffer()]);
        assert_eq!(fit(&kernel, &launch).as_ref(), Ok(&launch));
        let placement = Placement { buffers: &[0x2211], ..Placement::default() };
        let Segment { bytes, explicit_size, .. } = segment(&kernel, &launch, &placement);
        assert_eq!(
            (&bytes[..2], &bytes[16..19], explicit_size),
            (&[7, 9][..], &[0x11, 0x22, 0][..], 24)
        );
        assert_eq!(bytes[24..42], [3, 0, 0, 0, 8, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0]);
    }

    #[test]
    fn without_metadata_the_layout_is_natural_and_the_hidden_part_is_the_versions() {
        let launch = launch(&[Argument::Scalar(vec![1]), buffer(), Argument::Scalar(vec![2; 4])]);
        for (version, block_count) in [(4, 0), (5, 3)] {
            let placement = Placement {
                code_object_version: Some(version),
                buffers: &[5],
                ..Placement::default()
            };
            let bytes = segment(&Kernel::default(), &launch, &placement).bytes;
            assert_eq!([0, 8, 16, 24].map(|offset| bytes[offset]), [1, 5, 2, block_count]);
        }
    }

    #[test]
    fn lds_pointers_follow_the_static_and_the_dynamic_lds() {
        let kernel =
            kernel(&[(LDS_POINTER, 0, 4), (LDS_POINTER, 4, 4), ("hidden_dynamic_lds_size", 8, 4)]);
        let launch = Launch { dynamic_lds: 8, ..launch(&[Argument::Lds(3), Argument::Lds(4)]) };
        let segment =
            segment(&kernel, &launch, &Placement { static_lds: 12, ..Placement::default() });
        assert_eq!([0, 4, 8].map(|offset| segment.bytes[offset]), [32, 48, 40]);
        assert_eq!(segment.group_segment_size, 52);
    }

    #[test]
    fn a_launch_that_disagrees_with_the_kernel_is_refused() {
        let scalar = kernel(&[(SCALAR, 0, 4), ("hidden_none", 8, 8)]);
        let int = || Argument::Scalar(vec![0; 4]);
        let limited = Kernel { max_workgroup_size: Some(64), ..scalar.clone() };
        let fixed = Kernel { required_workgroup_size: Some([64, 1, 1]), ..scalar.clone() };
        let bare = Kernel { args: None, kernarg_size: 4, ..scalar.clone() };
        for (kernel, args, reason) in [
            (&scalar, vec![], "takes 1 argument, but `args` has 0"),
            (&scalar, vec![buffer()], "takes a scalar of 4 bytes, but args[0] is a buffer"),
            (&scalar, vec![Argument::Scalar(vec![0; 8])], "args[0] is a scalar of 8 bytes"),
            (&scalar, vec![Argument::NullPointer], "but args[0] is a null pointer"),
            (
                &scalar,
                vec![int(), int(), Argument::NullPointer],
                "has 3; it takes a scalar of 4 bytes",
            ),
            (&limited, vec![int()], "allows 64 work-items in a workgroup, but `workgroup` has 128"),
            (&fixed, vec![int()], "requires a workgroup of [64, 1, 1]"),
            (&bare, vec![buffer()], "takes 4 bytes of arguments, but `args` needs 8"),
            (&kernel(&[(SCALAR, u32::MAX, 4)]), vec![int()], "claims 4294967295 bytes"),
        ] {
            let refusal = fit(kernel, &launch(&args)).unwrap_err();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
