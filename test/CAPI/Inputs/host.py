"""Plays a host of libgemcut.so: host.py SCENARIO LIBRARY [ARGUMENT...]."""

import os
import random
import sys
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p, create_string_buffer
from pathlib import Path

OK, BAD_INPUT = 0, 2
GEMM = b"gemm --m 16 --n 16 --k 16"


def load(path: str) -> CDLL:
    gemcut = CDLL(path, os.RTLD_GLOBAL)
    gemcut.gemcutLastError.restype = c_char_p
    return gemcut


def create(gemcut: CDLL, function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    status = getattr(gemcut, function)(*arguments, byref(handle))
    assert status == OK, gemcut.gemcutLastError()
    return handle


def compile_and_verify(gemcut: CDLL, in_process: bool = False) -> None:
    problem = create(gemcut, "gemcutProblemParse", GEMM)
    options = create(gemcut, "gemcutOptionsCreate")
    gemcut.gemcutOptionsSetInProcess(options, in_process)
    plan = create(gemcut, "gemcutCompile", problem, options)
    simulator = create(gemcut, "gemcutTestbedCreate", 0, 0)
    assert gemcut.gemcutTestbedVerify(simulator, problem, plan) == OK


def emit_with_llvm(llvm: CDLL) -> None:
    """Writes an empty AMDGPU module with LLVM's own C API."""
    for name in ["GetFirstTarget", "CreateTargetMachine", "ModuleCreateWithName"]:
        getattr(llvm, "LLVM" + name).restype = c_void_p
    assert llvm.LLVMGetFirstTarget() is None, "Gemcut's targets leaked into it"
    for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"]:
        getattr(llvm, "LLVMInitializeAMDGPU" + part)()
    triple = b"amdgcn-amd-amdhsa"
    target, error, output = c_void_p(), c_char_p(), c_void_p()
    assert not llvm.LLVMGetTargetFromTriple(triple, byref(target), byref(error))
    machine = llvm.LLVMCreateTargetMachine(target, triple, b"gfx90a", b"", 2, 0, 0)
    module = llvm.LLVMModuleCreateWithName(b"empty")
    assert not llvm.LLVMTargetMachineEmitToMemoryBuffer(
        c_void_p(machine), c_void_p(module), 1, byref(error), byref(output)
    )
    assert llvm.LLVMGetBufferSize(output) > 0


def beside_llvm(library: str, llvm_library: str, first: str) -> None:
    if first == "llvm":
        llvm = CDLL(llvm_library, os.RTLD_GLOBAL)
    gemcut = load(library)
    compile_and_verify(gemcut, in_process=True)
    if first == "gemcut":
        llvm = CDLL(llvm_library, os.RTLD_GLOBAL)
    emit_with_llvm(llvm)
    compile_and_verify(gemcut, in_process=True)
    compile_and_verify(gemcut)


def signal_handlers(library: str) -> None:
    def handlers() -> list[bytes]:
        actions = {n: create_string_buffer(256) for n in range(1, 32)}
        for number, action in actions.items():
            CDLL(None).sigaction(number, None, action)
        return [action.raw[:8] for action in actions.values()]

    before = handlers()
    compile_and_verify(load(library))
    assert handlers() == before


def damaged_bytecode(library: str, path: str) -> None:
    gemcut = load(library)

    def check(data: bytes | bytearray) -> int:
        size = c_size_t(len(data))
        problem = create(gemcut, "gemcutProblemFromMlir", bytes(data), size, None)
        return int(gemcut.gemcutCheckSupport(problem, None))

    whole = Path(path).read_bytes()
    assert check(whole) == OK, gemcut.gemcutLastError()
    choose = random.Random(1)
    statuses = [check(whole[:length]) for length in range(4, len(whole), 61)]
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[choose.randrange(4, len(whole))] = choose.randrange(256)
        statuses.append(check(damaged))
    assert BAD_INPUT in statuses and set(statuses) <= {OK, BAD_INPUT}, statuses


def count_hits(library: str) -> None:
    gemcut = load(library)
    # The worker must be found all the same.
    os.chdir("/")
    compile_and_verify(gemcut)
    print("hits:", gemcut.gemcutCacheHits())


def replace_library(library: str, other: str) -> None:
    gemcut = load(library)
    os.replace(other, library)
    problem = create(gemcut, "gemcutProblemParse", GEMM)
    print(gemcut.gemcutCheckSupport(problem, None), gemcut.gemcutLastError())


def change_build_id(library: str, copy: str) -> None:
    """Makes what stands for another build of the same release."""
    data = bytearray(Path(library).read_bytes())
    data[data.index(b"\3\0\0\0GNU\0") + 8] ^= 1
    Path(copy).write_bytes(data)


globals()[sys.argv[1]](*sys.argv[2:])
