//! The rules on cells that the real tools are slow or unable to produce here.

use rocmatrix::amdgpu::code_object::{CodeObject, ObjectDefect};

use crate::axis::{Axes, Axis};
use crate::diagnose::causes::RelatedCells;
use crate::diagnose::{BuildChoices, annotate, causes_of, try_fixes};
use crate::results::{
    CallStatus, Cause, Cell, Crash, HsaAgent, ObjectRecord, Outcome, RuntimeRecord, Stage,
    StageRecord,
};

/// A cell that failed with a sound gfx900 object of version 5, until a test changes that.
struct Case {
    cell: Cell,
    object: CodeObject,
}

fn failed(stage: Stage) -> Case {
    let mut cell = Cell::new(Axes::new("6.1", Some("19"), "gfx900", "saxpy"), Outcome::Fail);
    cell.stage = Some(stage);
    let target = "gfx900".parse().ok();
    Case { cell, object: CodeObject { target, version: Some(5), ..CodeObject::default() } }
}

fn status(code: u32) -> Option<CallStatus> {
    Some(CallStatus { code, name: None, call: Some("call".into()) })
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut Cell, &mut CodeObject)) -> Self {
        change(&mut self.cell, &mut self.object);
        self
    }

    fn axis(self, axis: Axis, value: &str) -> Self {
        self.with(|cell, _| cell.axes.set(axis, value))
    }

    fn hsa(self, code: u32) -> Self {
        self.with(|cell, _| cell.hsa_status = status(code))
    }

    fn outcome(self, outcome: Outcome) -> Self {
        self.with(|cell, _| cell.outcome = outcome)
    }

    fn problem(self, problem: ObjectDefect) -> Self {
        self.with(|_, object| object.problems.push(problem))
    }

    fn printed(self, stage: Stage, log: &str) -> Self {
        self.with(|cell, _| {
            cell.message = log.lines().next().map(Into::into);
            let record = StageRecord {
                stage,
                command: Vec::new(),
                status: "SIGSEGV".into(),
                seconds: 0.0,
                cached: false,
                log: log.to_owned(),
            };
            cell.details.stages.push(record);
        })
    }

    fn on(self, isa: &str) -> Self {
        let gpu =
            HsaAgent { isas: vec![isa.into()], is_gpu: true, chosen: true, ..HsaAgent::default() };
        self.with(|cell, _| {
            cell.details.runtime =
                Some(RuntimeRecord { agents: vec![gpu], ..RuntimeRecord::default() })
        })
    }

    fn causes(&self) -> Vec<Cause> {
        causes_of(&self.cell, Some(&Ok(self.object.clone())), &RelatedCells::default())
    }

    #[track_caller]
    fn assert_causes(self, expected: &[&str]) -> Vec<Cause> {
        let causes = self.causes();
        assert_eq!(
            causes.iter().map(|cause| &cause.id).collect::<Vec<_>>(),
            expected,
            "{causes:#?}"
        );
        causes
    }
}

#[test]
fn an_ambiguous_status_with_nothing_to_decide_it_has_no_cause() {
    failed(Stage::Load).hsa(0x1010).assert_causes(&[]);
    failed(Stage::Load).hsa(0x100d).assert_causes(&[]);
    failed(Stage::Init).hsa(0x1008).assert_causes(&[]);
    failed(Stage::Run).printed(Stage::Run, "3 tests failed").assert_causes(&[]);
}

#[test]
fn one_status_has_different_causes_at_different_stages() {
    failed(Stage::Dispatch).hsa(0x1008).assert_causes(&["out-of-resources"]);
    failed(Stage::Dispatch).hsa(0x1010).assert_causes(&["invalid-dispatch"]);
    failed(Stage::Dispatch).hsa(0x1016).assert_causes(&["kernel-trap"]);
    failed(Stage::Init)
        .hsa(0x1008)
        .axis(Axis::Gpu, "gfx1201")
        .assert_causes(&["runtime-lacks-gpu"]);
}

#[test]
fn a_runtime_of_unknown_age_is_too_old_only_if_nothing_else_explains_it() {
    let refused = || failed(Stage::Load).hsa(0x1010).axis(Axis::Rocm, "site");
    refused().assert_causes(&["code-object-too-new"]);
    refused().problem(ObjectDefect::NotLinked).assert_causes(&["malformed-code-object"]);
    refused().problem(ObjectDefect::NoProcessor).assert_causes(&["compiler-lacks-target"]);
}

#[test]
fn a_runtime_that_loaded_the_version_in_another_cell_is_not_too_old() {
    let refused = failed(Stage::Load).hsa(0x1010).axis(Axis::Rocm, "site");
    let mut other = failed(Stage::Verify).axis(Axis::Rocm, "site").cell;
    other.details.object =
        Some(ObjectRecord { code_object_version: Some(5), ..ObjectRecord::default() });
    assert_eq!(
        causes_of(&refused.cell, Some(&Ok(refused.object)), &RelatedCells::of(&[other])),
        []
    );
}

#[test]
fn a_runtime_from_before_v3_gets_the_flag_of_its_day() {
    let case = failed(Stage::Load).hsa(0x1010).axis(Axis::Rocm, "2.0");
    let causes =
        case.with(|_, object| object.version = Some(3)).assert_causes(&["code-object-too-new"]);
    assert!(causes[0].fix.contains("-mno-code-object-v3"));
}

#[test]
fn the_fix_never_names_a_flag_that_the_compiler_lacks() {
    let fix = |llvm| {
        let case = failed(Stage::Load).hsa(0x1010).axis(Axis::Rocm, "2.7").axis(Axis::Llvm, llvm);
        case.assert_causes(&["code-object-too-new"]).remove(0).fix
    };
    assert!(fix("17").starts_with("Build with -mcode-object-version=3,"));
    assert!(fix("18").starts_with("Build with LLVM 17 or earlier and -mcode-object-version=3,"));
}

#[test]
fn an_override_is_suggested_only_within_a_family() {
    let fix = |gpu| {
        let case = failed(Stage::Load).hsa(0x100d).on(gpu);
        let case = case.with(|_, object| object.target = "gfx1030".parse().ok());
        case.assert_causes(&["target-mismatch"]).remove(0).fix
    };
    assert!(fix("gfx1031").contains("HSA_OVERRIDE_GFX_VERSION=10.3.0"));
    assert_eq!(fix("gfx1010"), "Build for gfx1010.");
}

#[test]
fn the_cells_llvm_is_blamed_only_for_the_processor_that_it_refused() {
    let prebuilt = failed(Stage::Load).hsa(0x1010).problem(ObjectDefect::NoProcessor);
    let for_host = failed(Stage::Compile).printed(Stage::Compile, "unknown target CPU 'znver9'");
    for case in [prebuilt, for_host] {
        assert!(!case.assert_causes(&["compiler-lacks-target"])[0].summary.contains("gfx900"));
    }
}

#[test]
fn an_old_runtime_that_does_not_mention_xnack_has_it_off() {
    let case = failed(Stage::Load).hsa(0x1017).axis(Axis::Rocm, "2.7").on("gfx900");
    let case = case.with(|_, object| {
        object.version = Some(3);
        object.target = "gfx900:xnack+".parse().ok();
    });
    assert!(
        case.assert_causes(&["target-feature-mismatch"])[0]
            .fix
            .starts_with("Build for gfx900:xnack-")
    );
}

#[test]
fn a_hip_that_is_stricter_than_its_runtime_is_too_old() {
    let case =
        failed(Stage::Load).axis(Axis::Rocm, "5.2").with(|cell, _| cell.hip_status = status(303));
    case.printed(Stage::Load, "Error: COMGR failed to get code object ISA name.")
        .assert_causes(&["code-object-too-new"]);
}

#[test]
fn the_cause_of_the_status_comes_before_those_that_it_hides() {
    let case = || failed(Stage::Load).on("gfx906").problem(ObjectDefect::NoProgramHeaders);
    case().hsa(0x100d).assert_causes(&["target-mismatch", "malformed-code-object"]);
    case().hsa(0x1010).assert_causes(&["malformed-code-object", "target-mismatch"]);
}

#[test]
fn undefined_symbols_are_read_from_the_object() {
    let case = failed(Stage::Load).with(|cell, object| {
        cell.hip_status = status(209);
        object.undefined_symbols.push("helper".into());
    });
    assert!(case.assert_causes(&["undefined-symbol"])[0].summary.contains("helper"));
}

#[test]
fn what_may_have_led_to_a_bad_run_is_listed_with_it() {
    let conflict = ObjectDefect::VersionConflict { header: 4, metadata: 5..=6 };
    failed(Stage::Verify).problem(conflict).assert_causes(&["abi-mismatch", "wrong-result"]);

    let old_libraries = failed(Stage::Verify).axis(Axis::DeviceLibs, "2.7");
    old_libraries.printed(Stage::Bitcode, "").assert_causes(&["abi-mismatch", "wrong-result"]);
    failed(Stage::Verify).axis(Axis::DeviceLibs, "2.7").assert_causes(&["wrong-result"]);

    let defect =
        ObjectDefect::BadDescriptor { symbol: "k.kd".into(), defect: "is cut short".into() };
    failed(Stage::Dispatch)
        .hsa(0x29)
        .problem(defect)
        .assert_causes(&["memory-fault", "bad-descriptor"]);

    let overridden = failed(Stage::Dispatch).hsa(0x2a).axis(Axis::Gpu, "gfx1010").on("gfx900");
    overridden
        .with(|cell, _| {
            cell.details.env.insert("HSA_OVERRIDE_GFX_VERSION".into(), "9.0.0".into());
        })
        .assert_causes(&["illegal-instruction", "gfx-override"]);
}

#[test]
fn a_dispatch_without_a_status_was_refused_hung_or_faulted() {
    let dispatch = |log| failed(Stage::Dispatch).printed(Stage::Dispatch, log);
    dispatch("the kernel takes 4 arguments").assert_causes(&["argument-mismatch"]);
    dispatch("did not complete").outcome(Outcome::Timeout).assert_causes(&["gpu-hang"]);
    dispatch("Memory access fault by GPU node-1").assert_causes(&["memory-fault"]);
}

#[test]
fn general_causes_give_way_to_particular_ones() {
    let compile = |log| failed(Stage::Compile).printed(Stage::Compile, log);
    compile("k.cl:3:1: error: expected ';'").assert_causes(&["source-error"]);
    compile("k.cl:3:1: error: use of unknown builtin '__builtin_amdgcn_x'")
        .assert_causes(&["unsupported-feature"]);
    compile("").outcome(Outcome::Crash).assert_causes(&["compiler-crash"]);
    compile("LLVM ERROR: Unexpected code object version")
        .outcome(Outcome::Crash)
        .assert_causes(&["compiler-lacks-code-object"]);
}

#[test]
fn a_crash_at_shutdown_points_to_gpus_of_different_kinds_and_the_kernel_log() {
    let gpu = |name: &str| HsaAgent { name: name.into(), is_gpu: true, ..HsaAgent::default() };
    let case = failed(Stage::Shutdown).outcome(Outcome::Crash).with(|cell, _| {
        let agents = vec![gpu("gfx902"), gpu("gfx803")];
        cell.details.runtime = Some(RuntimeRecord { agents, ..RuntimeRecord::default() });
        cell.details.crash = Some(Crash { kernel_log: vec!["kfd: no".into()], ..Crash::default() });
    });
    let expected = ["the GPUs differ: gfx902, gfx803", "the kernel log: kfd: no"];
    assert_eq!(case.assert_causes(&["shutdown-crash"])[0].evidence, expected);
}

#[test]
fn a_warning_of_an_earlier_stage_is_no_cause() {
    failed(Stage::Link)
        .printed(Stage::Codegen, "'x' is not a recognized processor for this target")
        .printed(Stage::Link, "")
        .assert_causes(&[]);
}

#[test]
fn an_error_cell_can_only_blame_the_machine() {
    let error = |log| failed(Stage::Init).outcome(Outcome::Error).printed(Stage::Init, log);
    error("libpci.so.3: cannot open shared object file").assert_causes(&["missing-library"]);
    error("cannot open /dev/kfd: Permission denied").assert_causes(&["device-permission"]);
    error("The GPU node has an unrecognized id").assert_causes(&[]);
}

#[test]
fn the_neighbours_that_pass_are_evidence() {
    let passing =
        |rocm, llvm| Cell::new(Axes::new(rocm, Some(llvm), "gfx900", "saxpy"), Outcome::Pass);
    let mut cells = vec![failed(Stage::Verify).cell];
    cells.extend([
        passing("6.1", "17"),
        passing("6.1", "9"),
        passing("6.3", "19"),
        passing("6.0", "22"),
    ]);
    annotate(&mut cells, |_| None);
    let evidence = &cells[0].cause.as_ref().unwrap().evidence;
    assert_eq!(evidence, &["the same cell passes with rocm 6.3, or with llvm 9, 17"]);
    assert_eq!(cells[1].cause, None);
}

#[test]
fn a_fix_that_changes_nothing_is_tried_once() {
    let mut cell = failed(Stage::Load).hsa(0x100d).axis(Axis::Gpu, "gfx906");
    cell.cell.cause = cell.causes().pop();
    let still_failing = |axes: &Axes| Ok(Cell { axes: axes.clone(), ..cell.cell.clone() });
    let tried = try_fixes(&cell.cell, BuildChoices::default, still_failing).unwrap();
    let summaries: Vec<_> = tried.iter().map(|fix| &fix.summary).collect();
    assert_eq!(summaries, ["fails at load with -mcpu=gfx906 (target-mismatch)"]);
}

#[test]
fn a_finding_comes_before_the_fault_or_the_wrong_result_that_it_led_to() {
    let found = |stage, log| failed(stage).printed(Stage::Dispatch, log);
    found(Stage::Dispatch, "virtual GPU: out-of-bounds: past args[0]")
        .hsa(0x2b)
        .assert_causes(&["out-of-bounds", "memory-fault"]);
    found(
        Stage::Verify,
        "1 of 4 elements differ in args[0]\nvirtual GPU: data-race: waves 0 and 1",
    )
    .assert_causes(&["data-race", "wrong-result"]);
    found(Stage::Verify, "virtual GPU: missing-nop: too soon").assert_causes(&["missing-nop"]);
    found(Stage::Dispatch, "kernel `k` at 0x10\nvirtual GPU: missing-wait: v1")
        .assert_causes(&["missing-wait"]);
    found(Stage::Verify, "virtual GPU: warning: missing-wait: v1").assert_causes(&["wrong-result"]);
}

/// What `--try-fixes` tries for a cell of LLVM 19 at this level, and the fix that it then gives.
fn other_builds(case: Case, level: &str, passes: fn(&Axes) -> bool) -> (Vec<String>, String) {
    let mut cells = [case.cell];
    annotate(&mut cells, |_| None);
    let choices = || BuildChoices { level: Some(level.into()), llvms: vec![15, 17, 19, 20, 22] };
    let run = |axes: &Axes| {
        assert_eq!(axes.get(Axis::Lld), axes.get(Axis::Llvm));
        let outcome = if passes(axes) { Outcome::Pass } else { Outcome::Fail };
        Ok(Cell { axes: axes.clone(), outcome, cause: None, ..cells[0].clone() })
    };
    let tried = try_fixes(&cells[0], choices, run).unwrap();
    let summaries = tried.iter().map(|fix| fix.summary.clone()).collect();
    cells[0].details.tried_fixes = tried;
    annotate(&mut cells, |_| None);
    (summaries, cells[0].cause.take().unwrap().fix)
}

#[test]
fn a_wrong_result_is_tried_at_other_levels_and_with_the_neighbouring_llvms() {
    let passes = |axes: &Axes| axes.name(Axis::Optimize) == "0" || axes.name(Axis::Llvm) == "17";
    let (tried, fix) = other_builds(failed(Stage::Verify), "2", passes);
    let expected = [
        "fails at verify with -O1",
        "passes with -O0",
        "passes with llvm 17",
        "fails at verify with llvm 20",
    ];
    assert_eq!(tried, expected);
    let advice =
        "Build at optimization level 0 (`optimize = \"0\"`), or with LLVM 17, where it passes.";
    assert!(fix.starts_with(advice), "{fix}");
}

#[test]
fn a_finding_that_every_build_has_points_to_the_source() {
    let race = failed(Stage::Dispatch).printed(Stage::Dispatch, "virtual GPU: data-race: LDS 0");
    let (_, fix) = other_builds(race, "0", |_| false);
    let advice =
        "It also fails at level 2, at level 1, at level 3, with LLVM 17, with LLVM 20. Check";
    assert!(fix.starts_with(advice), "{fix}");
}

#[test]
fn an_override_is_blamed_for_a_runtime_without_a_gpu_only_if_it_is_unusable() {
    let started_with = |value: &str| {
        failed(Stage::Init).hsa(0x1008).axis(Axis::Gpu, "gfx1201").with(|cell, _| {
            cell.details.env.insert("HSA_OVERRIDE_GFX_VERSION".into(), value.into());
        })
    };
    for (value, example) in [("", "9.0.0"), ("gfx90a", "9.0.10"), ("11.0.0 ", "9.0.0")] {
        let cause = started_with(value).assert_causes(&["gfx-override"]).remove(0);
        assert!(cause.fix.contains(example), "{cause:?}");
    }
    started_with("11.0.0").assert_causes(&[]);
    let too_new = started_with("12.0.0").assert_causes(&["runtime-lacks-gpu"]);
    assert_eq!(too_new[0].summary, "ROCm 6.1 does not know gfx1200.");
}

#[test]
fn a_users_program_is_advised_for_the_cells_gpu() {
    let log = "RuntimeError: HIP error: invalid device function";
    let mut cells = [failed(Stage::Run).axis(Axis::Gpu, "gfx1032").printed(Stage::Run, log).cell];
    annotate(&mut cells, |_| None);
    let cause = cells[0].cause.as_ref().unwrap();
    assert_eq!(cause.id, "library-lacks-gpu");
    assert!(cause.fix.contains("HSA_OVERRIDE_GFX_VERSION=10.3.0"), "{cause:?}");
}
