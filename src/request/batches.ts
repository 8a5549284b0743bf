import type { Driver } from '../engine/driver.ts'
import type { LanePlan } from '../engine/lane.ts'
import type { Made, Turn, Workload } from '../workload/workload.ts'

/** A lane whose every run is `size` runs of this one, all at once. */
export function inBatches<Input>(
  { driver, workload, options }: LanePlan<Input>,
  size: number,
): LanePlan<Turn<Input>[]> {
  type Batch = Turn<Turn<Input>[]>
  const together = async ({ run, input }: Batch, make: (turn: Turn<Input>) => Promise<Made>): Promise<Made> => {
    const made = await Promise.all(input.map(make))
    return { number: run, calls: made.flatMap(({ calls }) => calls) }
  }
  const batchDriver: Driver<Turn<Input>[]> = {
    fingerprint: (track) => driver.fingerprint(track),
    prepare: () => driver.prepare(),
    calibrate: async () => driver.calibrate?.(),
    warmUp: (batch) => together(batch, (turn) => driver.warmUp(turn)),
    settle: () => driver.settle(workload.warmUp()),
    run: (batch) => together(batch, (turn) => driver.run(turn)),
    close: () => driver.close(workload.warmUp()),
    setup: () => driver.setup(),
    replay: (track) => driver.replay(track),
  }
  let given = 0
  const batchWorkload: Workload<Turn<Input>[]> = {
    length: workload.length / size,
    fingerprint: workload.fingerprint,
    warmUp: () => ({ run: 0, input: Array.from({ length: size }, () => workload.warmUp()) }),
    async next() {
      const turns = await Promise.all(Array.from({ length: size }, () => workload.next()))
      return turns.every((turn) => turn !== undefined) ? { run: ++given, input: turns } : undefined
    },
    notices: () => workload.notices?.() ?? [],
  }
  return { driver: batchDriver, workload: batchWorkload, options }
}
