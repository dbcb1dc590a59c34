<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="rocmatrix" tests="29" skipped="6" failures="12" errors="1">
    <testsuite name="gfx900" tests="23" skipped="4" errors="1" failures="8">
        <testcase name="rocm-6.1_llvm-19_gfx900_math" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <skipped message="skip: left out on purpose"></skipped>
        </testcase>
        <testcase name="rocm-6.1_llvm-19_gfx900_saxpy" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.1_llvm-22_gfx900_math" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at link: ld.lld: error: undefined symbol: __oclc_ABI_version" type="device-libs-missing">The device libraries of ROCm 6.1 predate code object v6, and have no oclc_abi_version_600.
Fix: Build with -mcode-object-version=5, or use the device libraries of a newer ROCm.
ld.lld: error: undefined symbol: __oclc_ABI_version
&gt;&gt;&gt; referenced by kernel.o:(math)
&gt;&gt;&gt; referenced by kernel.o:(math)
&gt;&gt;&gt; referenced by kernel.o:(__clang_ocl_kern_imp_math)
&gt;&gt;&gt; referenced 1 more times
</failure>
        </testcase>
        <testcase name="rocm-6.1_llvm-22_gfx900_saxpy" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at load (0x1010) on the virtual GPU: hsa_executable_load_agent_code_object gave HSA_STATUS_ERROR_INVALID_CODE_OBJECT (0x1010)" type="code-object-too-new">0x1010 HSA_STATUS_ERROR_INVALID_CODE_OBJECT
The object is code object v6, and ROCm 6.1 loads v5 at most.
Fix: Build with -mcode-object-version=5, or use ROCm 6.2 or later.</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_aborts" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="crash at run: sh died of SIGABRT"></failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_absent" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <error message="error at run: cannot start absent: No such file or directory (os error 2); it is not in [PROJECT]"></error>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_built-in" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_fails" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at run (0x100f): error: HSA_STATUS_ERROR_INVALID_ISA">0x100f HSA_STATUS_ERROR_INVALID_ISA
error: HSA_STATUS_ERROR_INVALID_ISA
</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_faults" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at dispatch on the virtual GPU: Memory access fault by GPU node-1 (Agent handle: [ADDRESS]) on address 0x1000. Reason: Page not present or supervisor privilege." type="memory-fault">The kernel read or wrote memory that is not mapped for the GPU.
Fix: Check the kernel&apos;s indexing, that every pointer is GPU memory, and that the arguments lie at the offsets that `rocmatrix inspect` shows. A wrong HSA_OVERRIDE_GFX_VERSION faults too.
Memory access fault by GPU node-1 (Agent handle: [ADDRESS]) on address 0x1000. Reason: Page not present or supervisor privilege.
virtual GPU: wrote to address 0x1000, which is not mapped for it
virtual GPU: memory-fault: wrote to address 0x1000, which is not mapped for it; no buffer is near it
  at    wild+0x10: global_store_dword v[0:1], v2, off
  in    workgroup (0, 0, 0), wave 0, lane 0
</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_loaded" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <skipped message="partial after symbol on the virtual GPU: the kernel has neither `args` nor `run`, so it was only loaded"></skipped>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_math" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_no-compile" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at compile: [PROJECT]/kernels.cl:6:2: error: this does not compile" type="source-error">This compiler rejects the kernel&apos;s source.
Fix: Mend the line that the message names, or exclude the LLVM releases that lack what it uses.
[PROJECT]/kernels.cl:6:2: error: this does not compile
    6 | #error this does not compile
      |  ^
1 error generated.
</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_own-compiler" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_passes" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_prints" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <skipped message="partial after symbol on the virtual GPU: the kernel calls the host, as printf and malloc do, and only `loader = &quot;hip&quot;` answers"></skipped>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_saxpy" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_unchecked" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <skipped message="partial after dispatch on the virtual GPU: no argument has `expect`, so no output was compared"></skipped>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_undefined" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at link: ld.lld: error: undefined hidden symbol: missing" type="undefined-symbol">The code uses a function or variable that nothing defines.
Fix: Link what defines it: `__ocml_` and `__ockl_` names come from ROCm&apos;s device libraries. `ld.lld --no-undefined` catches this before the loader does.
ld.lld: error: undefined hidden symbol: missing
&gt;&gt;&gt; referenced by kernel.o:(calls)
&gt;&gt;&gt; referenced by kernel.o:(calls)
</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx900_wrong" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at verify on the virtual GPU: 1 of 1 elements differ in args[0]: [0] is 1, expected 2" type="wrong-result">The kernel ran to its end, but its output is not what was expected.
Fix: It also fails at level 1, at level 0, at level 3, with LLVM 18, with LLVM 20. Check the kernel&apos;s source and what is expected of it. If those are right, try LLVM releases that are further away.</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_lld-22_libs-6.1_gfx900_v5_hip_math" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_lld-22_libs-6.1_gfx900_v5_hsa-legacy_math" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.3_llvm-22_gfx900_math" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
        <testcase name="rocm-6.3_llvm-22_gfx900_saxpy" classname="gfx900" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
        </testcase>
    </testsuite>
    <testsuite name="gfx90a:xnack+" tests="6" skipped="2" errors="0" failures="4">
        <testcase name="rocm-6.3_llvm-19_gfx90a~3axnack~2b_on-gfx700_hip_saxpy" classname="gfx90a:xnack+" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <skipped message="partial after link: the virtual GPU cannot play gfx700"></skipped>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx90a~3axnack~2b_on-gfx700_saxpy" classname="gfx90a:xnack+" time="[TIME]">
            <properties>
                <property name="device" value="none"/>
                <property name="runner" value="local"/>
            </properties>
            <skipped message="partial after link: the virtual GPU cannot play gfx700"></skipped>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx90a~3axnack~2b_on-gfx90a~3axnack-_hip_saxpy" classname="gfx90a:xnack+" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at load (0x100d) on the virtual GPU: hipModuleLoadData gave hipErrorNoBinaryForGpu (209)" type="target-feature-mismatch">0x100d HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
The code is for gfx90a:xnack+ and the GPU is gfx90a:sramecc-:xnack-, but xnack must agree.
Fix: Build for gfx90a:sramecc-:xnack-, or leave xnack open in code object v4 or later. Or set HSA_XNACK=1 where the GPU allows it.
:1:devprogram.cpp           :1838: [TIME] us:  Error: The program ISA amdgcn-amd-amdhsa--gfx90a:xnack+ is not compatible with the device ISA amdgcn-amd-amdhsa--gfx90a:sramecc-:xnack-
Error: create kernel metadata map using COMgr
Error: Cannot Find Global Var Sizes
Error: Cannot create kernels.


LoaderError: code object&apos;s ISA (amdgcn-amd-amdhsa--gfx90a:xnack+) is not supported by the agent
</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx90a~3axnack~2b_on-gfx90a~3axnack-_saxpy" classname="gfx90a:xnack+" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at load (0x100d) on the virtual GPU: LoaderError: code object&apos;s ISA (amdgcn-amd-amdhsa--gfx90a:xnack+) is not supported by the agent" type="target-feature-mismatch">0x100d HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
The code is for gfx90a:xnack+ and the GPU is gfx90a:sramecc-:xnack-, but xnack must agree.
Fix: Build for gfx90a:sramecc-:xnack-, or leave xnack open in code object v4 or later. Or set HSA_XNACK=1 where the GPU allows it.
LoaderError: code object&apos;s ISA (amdgcn-amd-amdhsa--gfx90a:xnack+) is not supported by the agent
</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx90a~3axnack~2b_on-gfx1030_hip_saxpy" classname="gfx90a:xnack+" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at load (0x100d) on the virtual GPU: hipModuleLoadData gave hipErrorNoBinaryForGpu (209)" type="target-mismatch">0x100d HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
The code was built for gfx90a, but the GPU is gfx1030.
Fix: Build for gfx1030.
:1:devprogram.cpp           :1838: [TIME] us:  Error: The program ISA amdgcn-amd-amdhsa--gfx90a:xnack+ is not compatible with the device ISA amdgcn-amd-amdhsa--gfx1030
Error: create kernel metadata map using COMgr
Error: Cannot Find Global Var Sizes
Error: Cannot create kernels.


LoaderError: code object&apos;s ISA (amdgcn-amd-amdhsa--gfx90a:xnack+) is not supported by the agent
</failure>
        </testcase>
        <testcase name="rocm-6.3_llvm-19_gfx90a~3axnack~2b_on-gfx1030_saxpy" classname="gfx90a:xnack+" time="[TIME]">
            <properties>
                <property name="device" value="virtual"/>
                <property name="runner" value="local"/>
            </properties>
            <failure message="fail at load (0x100d) on the virtual GPU: LoaderError: code object&apos;s ISA (amdgcn-amd-amdhsa--gfx90a:xnack+) is not supported by the agent" type="target-mismatch">0x100d HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
The code was built for gfx90a, but the GPU is gfx1030.
Fix: Build for gfx1030.
LoaderError: code object&apos;s ISA (amdgcn-amd-amdhsa--gfx90a:xnack+) is not supported by the agent
</failure>
        </testcase>
    </testsuite>
</testsuites>
