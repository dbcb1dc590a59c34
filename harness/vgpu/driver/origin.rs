//! Tells the program's kernels from the runtime's own, which copy and fill memory.
//!
//! Only the count of dispatches, the check of bounds and the severity of findings depend on this.
//! It goes by how code came to be on the GPU:
//!
//! - ROCr writes its kernels into system memory, while its loader puts all others in video memory.
//! - HIP and OpenCL build theirs and load them right after they create their first queue on a GPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::call_stack::Frame;
use super::gpu::lock;
use super::loaded_objects::{LoadedObject, ObjectList, ROCR};

/// The libraries that are built on ROCclr.
const LANGUAGE_RUNTIMES: [&str; 2] = ["libamdhip64", "libamdocl"];

/// The language runtimes that have created queues on one GPU.
///
/// They are kept by the place from which they called ROCr. That keeps their queues apart from those
/// that ROCr creates for itself in the middle of other calls.
#[derive(Default)]
pub struct LanguageRuntimes(Mutex<BTreeMap<usize, Arc<RuntimeCode>>>);

impl LanguageRuntimes {
    /// `stack` is that of a thread which is creating a queue. `None` unless HIP or OpenCL asked for it.
    pub fn code_of_caller(&self, stack: &[Frame]) -> Option<Arc<RuntimeCode>> {
        let is_rocr = |frame: &&Frame| frame.is_in(ROCR);
        let mut from_rocr = stack.iter().skip_while(|frame| !is_rocr(frame));
        let caller = from_rocr.find(|frame| !is_rocr(frame))?;
        if !LANGUAGE_RUNTIMES.iter().any(|library| caller.is_in(library)) {
            return None;
        }
        let list = ObjectList::of(stack)?;
        let mut runtimes = lock(&self.0);
        let code = runtimes.entry(caller.address).or_insert_with(|| RuntimeCode::next_in(list));
        Some(code.clone())
    }
}

/// The code object with a language runtime's own kernels.
pub struct RuntimeCode {
    list: ObjectList,
    loaded_earlier: Vec<LoadedObject>,
    /// Found at the first dispatch, by which time the object is loaded. It is never unloaded.
    addresses: OnceLock<Option<Range<u64>>>,
}

impl RuntimeCode {
    fn next_in(list: ObjectList) -> Arc<Self> {
        Arc::new(Self { list, loaded_earlier: list.read(), addresses: OnceLock::new() })
    }

    pub fn contains(&self, address: u64) -> bool {
        self.addresses.get_or_init(|| self.find()).as_ref().is_some_and(|it| it.contains(&address))
    }

    fn find(&self) -> Option<Range<u64>> {
        let mut later = self.list.read();
        later.retain(|object| !self.loaded_earlier.contains(object));
        // An object from a file was not built here, so another thread of the program loaded it.
        later.iter().find(|object| !object.is_from_file())?.addresses()
    }
}
