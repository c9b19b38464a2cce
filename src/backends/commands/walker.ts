// The walker runs an encoded command list. It is written in the vector IR, so each back end emits it as it does a kernel.

import { KernelBuilder } from "../../compiler/ir/builder.ts";
import type { Address, Int, Kernel } from "../../compiler/ir/instructions.ts";
import type { Target } from "../../compiler/ir/target.ts";
import { STATUS } from "../threads/protocol.ts";
import { emitPost, emitTakeTasks, emitWaitForTasks } from "../threads/work-stealing.ts";
import { COMMAND_WORDS, LAUNCH_FIELDS, LAUNCH_WORDS, OPCODES } from "./encode.ts";

/** A run normally pauses after a kernel, but a loop may have none. */
const JUMPS_BEYOND_BUDGET = 2 ** 16;

function emitCopy(k: KernelBuilder, to: Int, from: Int, bytes: Int): void {
  const index = k.set(0);
  const lastVector = k.sub(bytes, k.target.vectorBytes);
  k.while(index, "<=", lastVector, () => {
    k.store({ base: to, index }, k.load("i32", { base: from, index }));
    k.advance(index, k.target.vectorBytes);
  });
  k.while(index, "<", bytes, () => {
    k.storeInt({ base: to, index }, k.loadInt({ base: from, index }, "u8"), "u8");
    k.advance(index, 1);
  });
}

/**
 * Its arguments are the address of the frame, where to go on from, a budget of cost, the address of the pool's control
 * block (0 to run without the pool), and the address of the threads' scratch memory. It returns where to go on from: the
 * offset of a command, plus a `STATUS` in the two low bits.
 */
export function buildWalker(target: Target): Kernel {
  const k = new KernelBuilder(target);
  const [frame, resume, budget, control, scratch] = k.args;
  const position = k.int("and", resume, ~STATUS.mask);
  const isPosted = k.int("and", resume, STATUS.mask);

  const word = (index: number): Int => k.loadInt({ base: frame, index: position, offset: 4 * index });
  const register = (index: number): Address => ({ base: frame, index: word(index) });
  const read = (index: number): Int => k.loadInt(register(index), "pointer");
  const spend = (cost: Int | number, least: number): void => {
    k.int("sub", budget, cost, budget);
    k.if(budget, "<=", least, () => k.return(position));
  };

  const launch = (): void => {
    const field = (name: (typeof LAUNCH_FIELDS)[number]): Int => word(1 + LAUNCH_FIELDS.indexOf(name));
    const job = () => ({
      code: k.loadInt({ base: frame, index: field("code") }, "pointer"),
      parameters: k.add(frame, field("parameters")),
      table: k.add(frame, field("table")),
      firstUnit: field("firstUnit"),
      units: field("units"),
    });
    const tasks = field("tasks");
    k.if(control, "==", 0, () => k.set(1, tasks));
    const alone = (): void => {
      const { code, parameters, table, firstUnit, units } = job();
      k.call(code, [parameters, table, firstUnit, k.add(firstUnit, units), scratch]);
    };
    k.if(tasks, "==", 1, alone, () => {
      k.if(isPosted, "==", 0, () => {
        const mustWake = emitPost(k, control, { ...job(), tasks, inOrder: field("inOrder"), scratch });
        k.if(mustWake, "!=", 0, () => k.return(k.add(position, STATUS.mustWake)));
      });
      k.set(0, isPosted);
      emitTakeTasks(k, control, k.set(0));
      emitWaitForTasks(k, control, () => k.return(k.add(position, STATUS.mustWait)));
    });
    const cost = field("cost");
    k.advance(position, 4 * LAUNCH_WORDS);
    spend(cost, 0);
  };

  const jumpIf = (is: "<" | "==") => (): void =>
    k.if(read(1), is, read(2), () => {
      k.set(word(4), position);
      spend(1, -JUMPS_BEYOND_BUDGET);
      k.advance(position, -4 * COMMAND_WORDS);
    });
  const bySize = (move: (type: "u8" | "i32") => void) => (): void =>
    k.if(
      word(4),
      "==",
      1,
      () => move("u8"),
      () => move("i32"),
    );
  const others: [number, () => void][] = [
    [OPCODES.multiplyAdd, () => k.storeInt(register(1), k.add(read(2), k.mul(read(3), read(4))), "pointer")],
    [OPCODES.jumpIfEqual, jumpIf("==")],
    [OPCODES.jumpIfLess, jumpIf("<")],
    [OPCODES.load, bySize((type) => k.storeInt(register(1), k.loadInt({ base: read(2) }, type), "pointer"))],
    [OPCODES.store, bySize((type) => k.storeInt({ base: read(2) }, read(1), type))],
    [OPCODES.copy, () => emitCopy(k, read(1), read(2), read(3))],
    [OPCODES.exit, () => k.return(STATUS.done)],
  ];

  k.loop(() => {
    const opcode = word(0);
    const choose = ([[code, run], ...rest]: typeof others): void =>
      rest.length === 0 ? run() : k.if(opcode, "==", code, run, () => choose(rest));
    k.if(opcode, "==", OPCODES.launch, launch, () => {
      choose(others);
      k.advance(position, 4 * COMMAND_WORDS);
    });
  });
  return k.finish();
}
