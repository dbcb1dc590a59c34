// A work-item's place in the first dimension, for OpenCL C and HIP, with no device library.
#pragma once

#ifdef __OPENCL_C_VERSION__
#define PACKET_SPACE __constant
#else
#define PACKET_SPACE __attribute__((address_space(4)))
#endif

// Old releases of clang have no builtin for the size, so it is read from the dispatch packet.
#define DISPATCH_PACKET ((PACKET_SPACE const unsigned short *)__builtin_amdgcn_dispatch_ptr())
#define GROUP_SIZE ((unsigned)DISPATCH_PACKET[2])

#define LOCAL_ID ((unsigned)__builtin_amdgcn_workitem_id_x())
#define GROUP_ID ((unsigned)__builtin_amdgcn_workgroup_id_x())
#define GLOBAL_ID (GROUP_ID * GROUP_SIZE + LOCAL_ID)
