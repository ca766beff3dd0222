"""Walks a stack by its unwind rules, starting from as little as a stack pointer and a pc."""

from contextlib import suppress

from hangdog.capture import guess
from hangdog.capture.arch import ARCH
from hangdog.capture.elfutils import Rule
from hangdog.capture.expressions import CutShort, evaluate, locate
from hangdog.capture.memory import Stack
from hangdog.capture.space import AddressSpace, Trace

MAX_FRAMES = 1024
_MAX_GUESSES = 64  # for one stack, however many of its frames need one
_FP, _SP, _PC = ARCH.fp, ARCH.sp, ARCH.pc


def unwind(space: AddressSpace, stack: Stack, registers: dict[int, int]) -> Trace:
    """`registers` is by DWARF number, and has at least the stack pointer and the pc."""
    walk = _Walk(space, stack, registers, [_MAX_GUESSES])
    stack.frame_starts = walk.sps
    return walk.finish()


class _Unknown(CutShort):
    def __init__(self) -> None:
        super().__init__("an unwind rule needs a register that only a stop would show")


class _Walk:
    def __init__(
        self, space: AddressSpace, stack: Stack, registers: dict[int, int], guesses: list[int]
    ) -> None:
        self.space, self.stack, self.registers = space, stack, registers
        self.guesses = guesses  # how many are left, shared with the walks that try them
        self.sp, self.site = registers[_SP], registers[_PC]
        self.addresses, self.exact, self.inferred = [self.site], [0], list[int]()
        self.sps = [self.sp]
        # The frames passed since `registers` held. Few rules need more than the stack pointer, so
        # the others are looked up here on demand.
        self.passed: list[tuple[int, dict[int, int]]] = []

    def finish(self) -> Trace:
        truncated = None
        try:
            self._run()
        except CutShort as reason:
            truncated = str(reason)
        return Trace(tuple(self.addresses), tuple(self.exact), tuple(self.inferred), truncated)

    def register(self, number: int) -> int:
        if number in (_SP, _PC):
            return self.sp if number == _SP else self.addresses[-1]
        for cfa, saved in reversed(self.passed):
            if number in saved:
                return self.stack.word(cfa + saved[number])
        if number in self.registers and (not self.passed or number in ARCH.callee_saved):
            return self.registers[number]
        raise _Unknown

    def _run(self) -> None:
        rules = self.space.rules
        while len(self.addresses) < MAX_FRAMES:
            rule = rules.get(self.site) or self.space.rule(self.site)
            if rule is None:
                self._step_without_rule()
                continue
            saved, computed = rule.saved, rule.computed
            if _PC not in saved and _PC not in computed:
                return  # the thread's first function says that it has no caller
            try:
                cfa = self._frame_address(rule)
            except _Unknown:
                self._finish_by_guessing(rule)
                return
            if not (self._step_computed(rule, cfa) if computed else self._step(saved, cfa)):
                return
        raise CutShort(f"it is more than {MAX_FRAMES} frames deep")

    def _frame_address(self, rule: Rule) -> int:
        if rule.cfa_register is None:
            return evaluate(rule.cfa_expression, self.register, self.stack.word)
        return self.register(rule.cfa_register) + rule.cfa_offset

    def _step(self, saved: dict[int, int], cfa: int) -> bool:
        if cfa <= self.sp:
            raise CutShort("a caller's frame lies below its callee's; the stack may be corrupt")
        self.passed.append((cfa, saved))
        return self._enter(self.stack.word(cfa + saved[_PC]), cfa)

    def _step_computed(self, rule: Rule, cfa: int) -> bool:
        registers = {_SP: cfa}
        for number in {*ARCH.callee_saved, *rule.saved, *rule.computed}:
            with suppress(CutShort):
                if number in rule.computed:
                    value = locate(rule.computed[number], self.register, self.stack.word, cfa)
                elif number in rule.saved:
                    value = self.stack.word(cfa + rule.saved[number])
                else:
                    value = self.register(number)
                registers[number] = value
        if _PC not in registers:
            raise _Unknown
        self.registers, self.passed = registers, []
        return self._enter(registers[_PC], registers[_SP], interrupted=rule.is_signal)

    def _enter(self, address: int, sp: int, *, interrupted: bool = False) -> bool:
        """Move to the caller's frame, or say that there is none."""
        if interrupted:
            self.exact.append(len(self.addresses))
        elif address == 0:
            return False
        elif address - 1 not in self.space.rules and not self.space.is_code(address - 1):
            raise CutShort("a return address points at no code; the stack may be corrupt")
        self.addresses.append(address)
        self.sps.append(sp)
        self.sp, self.site = sp, address - (not interrupted)
        return True

    def _step_without_rule(self) -> None:
        """Generated code and some assembly have no rules, but may keep the usual frame."""
        space, word, frame = self.space, self.stack.word, None
        is_innermost = self.exact[-1] == len(self.addresses) - 1
        if is_innermost and guess.has_return_address(space, word, self.sp + 8):
            frame = guess.LEAF_FRAME, self.sp + 8
        else:
            with suppress(CutShort):
                cfa = self.register(_FP) + 16
                # An interpreter pushes return addresses that follow no call.
                if 0 < cfa - self.sp <= guess.MAX_FRAME_SIZE and space.is_code(word(cfa - 8)):
                    frame = guess.USUAL_FRAME, cfa
        if frame:
            self.inferred.append(len(self.addresses))
            self._step(*frame)
            return
        module = self.space.module_at(self.site)
        where = module.library.module if module else "generated code"
        raise CutShort(f"{where} has no unwind rule for its last frame")

    def _finish_by_guessing(self, rule: Rule) -> None:
        """/proc shows no frame pointer. Take the first guess that unwinds to the thread's start."""
        best = None
        for cfa in guess.frame_addresses(self.space, self.stack.word, rule, self.site, self.sp):
            self.guesses[0] -= 1
            if self.guesses[0] < 0:
                break
            walk = _Walk(self.space, self.stack, {_SP: self.sp, _PC: self.site}, self.guesses)
            walk._step(rule.saved, cfa)
            trace = walk.finish()
            if best is None or not trace.truncated:
                best = walk, trace
            if not trace.truncated:
                break
        if best is None:
            raise CutShort("the frame pointer is not visible without a stop, and no guess fits")
        self._adopt(*best)

    def _adopt(self, walk: "_Walk", trace: Trace) -> None:
        """Take over the frames of a walk that began at our last one."""
        skipped = len(self.addresses) - 1
        self.addresses += walk.addresses[1:]
        self.sps += walk.sps[1:]
        self.exact += [skipped + index for index in walk.exact[1:]]
        self.inferred += [skipped + index for index in (1, *walk.inferred)]
        if trace.truncated:
            raise CutShort(trace.truncated)
