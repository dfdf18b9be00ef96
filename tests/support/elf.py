"""Writes small shared objects directly, which is a hundred times faster than a linker and allows what one would refuse.

The real loader loads them. They hold no code: each export is a word of data, each import a relocation.
"""

import platform
import struct
from dataclasses import dataclass, field

MACHINES = {"x86_64": (62, 6, 7), "aarch64": (183, 1025, 1026)}  # e_machine, GLOB_DAT, JUMP_SLOT
PT_LOAD, PT_DYNAMIC, PT_GNU_STACK = 1, 2, 0x6474E551
TAGS = dict(
    NEEDED=1, PLTRELSZ=2, PLTGOT=3, HASH=4, STRTAB=5, SYMTAB=6, RELA=7, RELASZ=8, RELAENT=9, STRSZ=10, SYMENT=11,
    SONAME=14, RPATH=15, PLTREL=20, JMPREL=23, RUNPATH=29, GNU_HASH=0x6FFFFEF5, VERSYM=0x6FFFFFF0, FLAGS_1=0x6FFFFFFB,
    VERDEF=0x6FFFFFFC, VERDEFNUM=0x6FFFFFFD, VERNEED=0x6FFFFFFE, VERNEEDNUM=0x6FFFFFFF,
)  # fmt: skip
BIND_NOW, NO_DLOPEN, NO_DEFAULT_PATHS = 0x1, 0x40, 0x800
HEADERS_SIZE = 64 + 3 * 56
HIDDEN = 0x8000


@dataclass
class Symbol:
    name: str
    version: str = ""
    library: str = ""  # where an import expects its version
    weak: bool = False
    hidden: bool = False  # an export that is not the default version
    use: str = "call"  # an import's relocation: call, data or none


@dataclass
class Library:
    """Symbols may be given as plain names."""

    soname: str = ""
    needs: list = field(default_factory=list)
    exports: list = field(default_factory=list)
    imports: list = field(default_factory=list)
    rpath: str = ""
    runpath: str = ""
    flags: int = 0
    executable_stack: bool = False
    gnu_hash: bool = True
    machine: str = platform.machine()
    text: bytes = b""  # anything else that the file should hold

    def __bytes__(self):
        return Writer(self).finish()


def sysv_hash(name):
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value


def gnu_hash(name):
    value = 5381
    for byte in name.encode():
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


def words(values):
    return struct.pack(f"<{len(values)}I", *values)


class Writer:
    BUCKETS = 3

    def __init__(self, library):
        self.library = library
        self.imports, exports = (
            [Symbol(symbol) if isinstance(symbol, str) else symbol for symbol in symbols]
            for symbols in (library.imports, library.exports)
        )
        self.exports = sorted(exports, key=lambda symbol: gnu_hash(symbol.name) % self.BUCKETS)
        self.image = bytearray(HEADERS_SIZE) + library.text
        self.strings = bytearray(1)
        self.dynamic = []

    def string(self, text):
        self.strings += text.encode() + b"\0"
        return len(self.strings) - len(text.encode()) - 1

    def place(self, tag, content):
        self.image += bytes(-len(self.image) % 8)
        address = len(self.image)
        self.image += content
        if tag:
            self.dynamic.append((tag, address))
        return address

    def write_symbols(self):
        data = self.place(None, bytes(8))
        table = bytes(24)
        for symbols, section, value in (self.imports, 0, 0), (self.exports, 1, data):
            for symbol in symbols:
                kind = (2 if symbol.weak else 1) << 4 | 2
                table += struct.pack("<IBBHQQ", self.string(symbol.name), kind, 0, section, value, 0)
        self.place("SYMTAB", table)
        self.dynamic.append(("SYMENT", 24))

    def write_sysv_hash(self):
        buckets, chains = [0] * self.BUCKETS, [0]
        for index, symbol in enumerate(self.imports + self.exports, 1):
            bucket = sysv_hash(symbol.name) % self.BUCKETS
            chains.append(buckets[bucket])
            buckets[bucket] = index
        self.place("HASH", words([self.BUCKETS, len(chains), *buckets, *chains]))

    def write_gnu_hash(self):
        first, shift = len(self.imports) + 1, 6
        hashes = [gnu_hash(symbol.name) for symbol in self.exports]
        buckets, chains, bloom = [0] * self.BUCKETS, [], 0
        for index, value in enumerate(hashes):
            bucket = value % self.BUCKETS
            buckets[bucket] = buckets[bucket] or first + index
            chains.append(value & ~1 | all(later % self.BUCKETS != bucket for later in hashes[index + 1 :]))
            bloom |= 1 << value % 64 | 1 << (value >> shift) % 64
        self.place("GNU_HASH", struct.pack("<4IQ", self.BUCKETS, first, 1, shift, bloom) + words(buckets + chains))

    def write_versions(self):
        defined = list(dict.fromkeys(("", symbol.version) for symbol in self.exports if symbol.version))
        needed = list(dict.fromkeys((symbol.library, symbol.version) for symbol in self.imports if symbol.version))
        if not defined and not needed:
            return
        numbers = {version: number for number, version in enumerate(defined + needed, 2)}
        table = [numbers.get((s.library, s.version), 1) | HIDDEN * s.hidden for s in self.imports + self.exports]
        self.place("VERSYM", struct.pack(f"<{len(table) + 1}H", 0, *table))

        entries, names = b"", [self.library.soname or "base"] + [name for _, name in defined]
        for number, name in enumerate(names, 1):
            entries += struct.pack("<4H3I", 1, number == 1, number, 1, sysv_hash(name), 20, 28 * (number < len(names)))
            entries += words([self.string(name), 0])
        if defined:
            self.place("VERDEF", entries)
            self.dynamic.append(("VERDEFNUM", len(names)))

        entries = b""
        for library, name in needed:
            entries += struct.pack("<2H3I", 1, 1, self.string(library), 16, 32 * ((library, name) != needed[-1]))
            entries += struct.pack("<I2H2I", sysv_hash(name), 0, numbers[library, name], self.string(name), 0)
        if needed:
            self.place("VERNEED", entries)
            self.dynamic.append(("VERNEEDNUM", len(needed)))

    def write_relocations(self):
        _, data_type, call_type = MACHINES[self.library.machine]
        slots = self.place("PLTGOT", bytes(8 * (len(self.imports) + 4))) + 24
        for use, kind, tag, size_tag in (
            ("data", data_type, "RELA", "RELASZ"),
            ("call", call_type, "JMPREL", "PLTRELSZ"),
        ):
            indexes = [index for index, symbol in enumerate(self.imports, 1) if symbol.use == use]
            self.place(tag, b"".join(struct.pack("<QIIq", slots + 8 * index, kind, index, 0) for index in indexes))
            self.dynamic.append((size_tag, 24 * len(indexes)))
        self.dynamic += [("RELAENT", 24), ("PLTREL", TAGS["RELA"])]

    def write_names(self):
        library = self.library
        names = [("NEEDED", name) for name in library.needs]
        names += [("SONAME", library.soname), ("RPATH", library.rpath), ("RUNPATH", library.runpath)]
        self.dynamic += [(tag, self.string(name)) for tag, name in names if name]
        self.place("STRTAB", self.strings)
        self.dynamic += [("STRSZ", len(self.strings)), ("FLAGS_1", library.flags)]

    def finish(self):
        self.write_symbols()
        self.write_gnu_hash() if self.library.gnu_hash else self.write_sysv_hash()
        self.write_versions()
        self.write_relocations()
        self.write_names()
        entries = b"".join(struct.pack("<qQ", TAGS[tag], value) for tag, value in self.dynamic) + bytes(16)
        dynamic = self.place(None, entries)

        machine = MACHINES[self.library.machine][0]
        headers = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
            "<HHIQQQI6H", 3, machine, 1, 0, 64, 0, 0, 64, 56, 3, 64, 0, 0
        )
        for kind, flags, start, size, alignment in (
            (PT_LOAD, 6, 0, len(self.image), 65536),
            (PT_DYNAMIC, 6, dynamic, len(entries), 8),
            (PT_GNU_STACK, 6 | self.library.executable_stack, 0, 0, 16),
        ):
            headers += struct.pack("<II6Q", kind, flags, start, start, start, size, size, alignment)
        self.image[:HEADERS_SIZE] = headers
        return bytes(self.image)
