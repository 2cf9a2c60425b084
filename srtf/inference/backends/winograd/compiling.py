"""From the kernel to machine code that runs at any address, and so needs no linker to load it."""

import re

import llvmlite.binding as llvm

from srtf.inference.backends.winograd.kernel import native_source
from srtf.inference.backends.winograd.machine_code import Target, this_target

_ENTRY = "convolve"
# Windows may overwrite what lies beyond the stack's top, and it grows a stack page by page.
_CAREFUL_STACK = 'noredzone "probe-stack"="inline-asm"'


def compile_kernel() -> bytes:
    target = this_target()
    return flat_code(assembly(native_source(_ENTRY), target), target)


def assembly(source: str, target: Target) -> str:
    """Of a module in LLVM's text. It calls its own functions directly, and never the C library."""
    source = source.replace("@llvm.memset.", "@llvm.memset.inline.")
    source = re.sub(r"(?m)^(define .*) \{$", rf"\1 {_CAREFUL_STACK} {{", source)
    source = re.sub(rf"(?m)^define (?=.*@{_ENTRY}\()", f"define {target.convention} ", source)
    module, machine = llvm.parse_assembly(source), _machine(target)
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = llvm.Linkage.internal
    return machine.emit_assembly(module)


def flat_code(assembly: str, target: Target) -> bytes:
    """The entry's offset in four bytes, and then all the code and its constants.

    With everything in one section, the assembler itself works out each address.
    """
    lines = [".text", f".long {_ENTRY} - .", *assembly.splitlines()]
    kept = (line for line in lines if not line.lstrip().startswith(".section"))
    escaped = (line.replace("\\", r"\5C").replace('"', r"\22") for line in kept)
    module = llvm.parse_assembly("\n".join(f'module asm "{line}"' for line in escaped))
    module.triple = target.triple
    llvm.initialize_native_asmparser()
    elf = llvm.ObjectFileRef.from_data(_machine(target).emit_object(module))
    sections = {section.name(): section.data() for section in elf.sections()}
    if b".rela.text" in sections:
        raise ValueError("the machine code refers to something outside itself")
    return sections[b".text"]


def _machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.processor, target.features, opt=3, reloc="pic", codemodel="small"
    )
