// A compiler of one expression in reverse Polish notation, such as "x x * 1 +", into a kernel that
// applies it to each element of a buffer.
//
// Usage: rpn PROCESSOR EXPRESSION OBJECT_FILE

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRIPLE "amdgcn-amd-amdhsa"

enum { GLOBAL_ADDRESS_SPACE = 1, STACK_DEPTH = 16 };

static void fail(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static LLVMOpcode opcode_of(const char *word) {
  if (strcmp(word, "+") == 0) return LLVMAdd;
  if (strcmp(word, "-") == 0) return LLVMSub;
  if (strcmp(word, "*") == 0) return LLVMMul;
  return 0;
}

static LLVMValueRef build_operand(const char *word, LLVMValueRef x) {
  if (strcmp(word, "x") == 0) return x;
  if (word[strspn(word, "0123456789")] != '\0') fail("a word is x, a number, +, - or *");
  return LLVMConstIntOfString(LLVMTypeOf(x), word, 10);
}

static LLVMValueRef build_expression(LLVMBuilderRef builder, char *expression, LLVMValueRef x) {
  LLVMValueRef stack[STACK_DEPTH];
  int depth = 0;
  for (char *word = strtok(expression, " "); word; word = strtok(NULL, " ")) {
    LLVMOpcode opcode = opcode_of(word);
    if (opcode) {
      if (depth < 2) fail("an operator needs two operands");
      depth--;
      stack[depth - 1] = LLVMBuildBinOp(builder, opcode, stack[depth - 1], stack[depth], "");
    } else {
      if (depth == STACK_DEPTH) fail("the expression is too deep");
      stack[depth++] = build_operand(word, x);
    }
  }
  if (depth != 1) fail("the expression must leave one value");
  return stack[0];
}

// kernel void apply(global int *values) { values[id] = expression(values[id]); }
static void build_kernel(LLVMModuleRef module, char *expression) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef i32 = LLVMInt32TypeInContext(context);
  LLVMTypeRef pointer = LLVMPointerType(i32, GLOBAL_ADDRESS_SPACE);
  LLVMTypeRef kernel_type = LLVMFunctionType(LLVMVoidTypeInContext(context), &pointer, 1, 0);
  LLVMValueRef kernel = LLVMAddFunction(module, "apply", kernel_type);
  LLVMSetFunctionCallConv(kernel, LLVMAMDGPUKERNELCallConv);

  LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, kernel, "entry"));
  LLVMTypeRef id_type = LLVMFunctionType(i32, NULL, 0, 0);
  LLVMValueRef get_id = LLVMAddFunction(module, "llvm.amdgcn.workitem.id.x", id_type);
  LLVMValueRef id = LLVMBuildCall2(builder, id_type, get_id, NULL, 0, "id");
  LLVMValueRef element = LLVMBuildGEP2(builder, i32, LLVMGetParam(kernel, 0), &id, 1, "element");
  LLVMValueRef x = LLVMBuildLoad2(builder, i32, element, "x");
  LLVMBuildStore(builder, build_expression(builder, expression, x), element);
  LLVMBuildRetVoid(builder);
  LLVMDisposeBuilder(builder);
}

static LLVMTargetMachineRef create_machine(const char *processor) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMTargetRef target;
  char *error;
  if (LLVMGetTargetFromTriple(TRIPLE, &target, &error)) fail(error);
  return LLVMCreateTargetMachine(target, TRIPLE, processor, "", LLVMCodeGenLevelDefault,
                                 LLVMRelocPIC, LLVMCodeModelDefault);
}

int main(int argc, char **argv) {
  if (argc != 4) fail("usage: rpn PROCESSOR EXPRESSION OBJECT_FILE");
  LLVMTargetMachineRef machine = create_machine(argv[1]);
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("rpn", LLVMContextCreate());
  LLVMSetTarget(module, TRIPLE);
  LLVMSetModuleDataLayout(module, LLVMCreateTargetDataLayout(machine));
  build_kernel(module, argv[2]);
  char *error;
  if (LLVMTargetMachineEmitToFile(machine, module, argv[3], LLVMObjectFile, &error)) fail(error);
  return 0;
}
